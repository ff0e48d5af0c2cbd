// What a chart or a GitOps tool writes to an object each time, as opposed to what others have added since.
import * as z from 'zod';
import { type InjectionTarget, targetName } from '../api/injection.js';
import type { Webhook } from '../api/webhook.js';
import { valueAt } from '../common/json.js';
import { type KubeObject, LAST_APPLIED } from '../kube/resources.js';
import { entriesCalling } from './injection-targets.js';

export const CONFLICT =
  'Helm 4 and other server-side applies will conflict with the operator, and any other apply can make calls fail';

// A target from a file has not been through the API server. This is as much as is needed to look into it.
const configuration = z.object({ webhooks: z.array(z.object({})).optional() });
const withSpec = z.object({ spec: z.object({}) });
export const TARGET_SHAPES = {
  MutatingWebhookConfiguration: configuration,
  ValidatingWebhookConfiguration: configuration,
  CustomResourceDefinition: withSpec,
  APIService: withSpec,
};

/**
 * The object as its author applied it. A manifest is returned as it is. For an object from a cluster, only kubectl's
 * last-applied annotation tells.
 */
export function asApplied<T extends KubeObject>(object: T): T | undefined {
  const { uid, resourceVersion, annotations } = object.metadata;
  if (!uid && !resourceVersion) return object;
  try {
    return JSON.parse(annotations?.[LAST_APPLIED] ?? '') as T;
  } catch {
    return undefined;
  }
}

/**
 * Whether a managedFields entry shows that a manifest sets the caBundle. An Update is a job's or an injector's, unless
 * it is Helm 3's, which repeats it at each upgrade.
 */
const appliesBundle = (entry: unknown): boolean =>
  (valueAt(entry, ['operation']) === 'Apply' || valueAt(entry, ['manager']) === 'helm') &&
  JSON.stringify(valueAt(entry, ['fieldsV1']) ?? {}).includes('"f:caBundle"');

function holdsBundle(webhook: Webhook, target: InjectionTarget, applied: KubeObject | undefined): boolean {
  if (!applied || !TARGET_SHAPES[target.kind].safeParse(applied).success) return false;
  return entriesCalling(webhook, target, applied).some(
    ({ clientConfig }) => clientConfig?.caBundle !== undefined,
  );
}

/** A warning if a target's own manifest is seen to set the caBundle that an injection keeps. */
export function bundleConflict(
  webhook: Webhook,
  target: InjectionTarget,
  object: KubeObject,
): string | undefined {
  const { managedFields } = object.metadata;
  const isManaged = Array.isArray(managedFields) && managedFields.some(appliesBundle);
  return isManaged || holdsBundle(webhook, target, asApplied(object))
    ? `${targetName(target)} sets caBundle itself, so ${CONFLICT}. Remove that field from its chart or manifest, even if it is empty`
    : undefined;
}
