import { GUARD_CONDITION, type Selector } from '../../../api/matching.js';
import { isFailOpenEntry } from '../../../api/names.js';
import { withoutPathSecrets } from '../../../common/secret-path.js';
import type { PatchOperation } from '../../../kube/client.js';
import type { ClientConfig, KubeObject } from '../../../kube/resources.js';
import { renewalPatch } from './renewal.js';

interface Selecting {
  namespaceSelector?: Selector;
}

interface Conditional {
  matchConditions?: { name: string; expression?: string }[];
}

interface ConfigurationEntry extends Selecting, Conditional {
  name?: string;
  clientConfig?: ClientConfig;
  failurePolicy?: string;
  timeoutSeconds?: number;
}

/** The parts of a webhook configuration, a policy or a binding that we look into. */
export interface AdmissionObject extends KubeObject {
  webhooks?: ConfigurationEntry[];
  spec?: Conditional & { matchConstraints?: Selecting & { excludeResourceRules?: unknown } };
}

export const bodyOf = ({ webhooks, spec }: AdmissionObject): object => (webhooks ? { webhooks } : { spec });

/** The parts of a configuration or policy that hold a namespaceSelector. */
export const selectingParts = ({ webhooks, spec }: AdmissionObject): Selecting[] =>
  webhooks ?? (spec?.matchConstraints ? [spec.matchConstraints] : []);

/** A copy without what changes with no edit of the set: the caBundles, the paths' secrets and the guard. */
export function withoutManagedParts(object: AdmissionObject): AdmissionObject {
  const copy = structuredClone(object);
  for (const { clientConfig = {} } of copy.webhooks ?? []) {
    const { service } = clientConfig;
    delete clientConfig.caBundle;
    if (service?.path) service.path = withoutPathSecrets(service.path);
  }
  for (const part of copy.webhooks ?? [copy.spec]) {
    const guard = part?.matchConditions?.find(({ name }) => name === GUARD_CONDITION);
    if (!guard) continue;
    delete guard.expression;
    delete copy.spec?.matchConstraints?.excludeResourceRules;
  }
  return copy;
}

function guardPatch(at: string, existing: Conditional, desired: Conditional): PatchOperation[] {
  const { matchConditions = [] } = existing;
  const index = matchConditions.findIndex(({ name }) => name === GUARD_CONDITION);
  const guard = desired.matchConditions?.find(({ name }) => name === GUARD_CONDITION);
  if (index < 0 || matchConditions[index]?.expression === guard?.expression) return [];
  const path = `${at}/matchConditions/${index}`;
  return [guard ? { op: 'replace', path, value: guard } : { op: 'remove', path }];
}

/**
 * A renewed guard hands requests to the entry that fails open, which a configuration of an earlier release lacks.
 * It starts as a copy of the first entry, so that it keeps whatever was edited there.
 */
function missingFailOpenEntry(
  { webhooks: stored = [] }: AdmissionObject,
  { webhooks: wanted = [] }: AdmissionObject,
): ConfigurationEntry | undefined {
  const [first, missing] = [
    stored.find(({ name }) => name === wanted[0]?.name) ?? stored[0],
    wanted.find(isFailOpenEntry),
  ];
  if (
    !first ||
    !missing ||
    stored.length >= wanted.length ||
    stored.some(({ name }) => name === missing.name)
  )
    return undefined;
  if (guardPatch('', first, wanted[0] ?? {}).length === 0) return undefined;
  const { name, failurePolicy, timeoutSeconds } = missing;
  return { ...first, name, failurePolicy, timeoutSeconds };
}

/** Brings the caBundles, the paths' secrets and the guards of an object up to date, and leaves whatever else was edited. */
export function managedPartsPatch(existing: AdmissionObject, desired: AdmissionObject): PatchOperation[] {
  const { webhooks = [], spec } = existing;
  if (spec && desired.spec) return guardPatch('/spec', spec, desired.spec);
  const added = missingFailOpenEntry(existing, desired);
  if (added) {
    const rest = managedPartsPatch({ ...existing, webhooks: [...webhooks, added] }, desired);
    return [{ op: 'add', path: '/webhooks/-', value: added }, ...rest];
  }
  const entries = (desired.webhooks ?? []).map((wanted, position) => {
    const index = webhooks.findIndex(({ name }) => name === wanted.name);
    // An entry that someone renamed is still in its place.
    return { wanted, index: index < 0 && webhooks.length === desired.webhooks?.length ? position : index };
  });
  return entries.flatMap(({ wanted, index }): PatchOperation[] => {
    const stored = webhooks[index];
    if (!stored) return [];
    const at = `/webhooks/${index}`;
    return [
      ...guardPatch(at, stored, wanted),
      ...renewalPatch(`${at}/clientConfig`, stored.clientConfig, wanted.clientConfig),
    ];
  });
}
