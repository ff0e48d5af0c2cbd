import { type InjectionTarget, targetName } from '../api/injection.js';
import { type Finding, finding } from '../api/reasons.js';
import type { Webhook } from '../api/webhook.js';
import {
  type AdmissionWebhook,
  type ApiService,
  apiServices,
  type ClientConfig,
  type Crd,
  crds,
  type KubeObject,
  mutatingConfigurations,
  type Resource,
  validatingConfigurations,
  type WebhookConfiguration,
} from '../kube/resources.js';
import { creatorOf } from './ownership.js';

// Where each kind of target keeps its caBundles, and which targets have to be left alone.

/** A place in a target that names a backend and has a caBundle. */
export interface Entry {
  /** A JSON Pointer to the object that holds the caBundle. */
  path: string;
  clientConfig: ClientConfig | undefined;
  /** In a webhook configuration, the whole webhook. */
  webhook?: AdmissionWebhook;
}

const webhookEntries = ({ webhooks = [] }: WebhookConfiguration): Entry[] =>
  webhooks.map((webhook, index) => ({
    path: `/webhooks/${index}/clientConfig`,
    clientConfig: webhook.clientConfig,
    webhook,
  }));

export const TARGETS: Record<
  InjectionTarget['kind'],
  { resource: Resource; entries(object: KubeObject): Entry[] }
> = {
  MutatingWebhookConfiguration: { resource: mutatingConfigurations, entries: webhookEntries },
  ValidatingWebhookConfiguration: { resource: validatingConfigurations, entries: webhookEntries },
  CustomResourceDefinition: {
    resource: crds,
    entries: ({ spec }: Crd) => [
      { path: '/spec/conversion/webhook/clientConfig', clientConfig: spec.conversion?.webhook?.clientConfig },
    ],
  },
  APIService: {
    resource: apiServices,
    entries: ({ spec }: ApiService) => [{ path: '/spec', clientConfig: spec }],
  },
};

/** The Service and port that a webhook or an entry calls, whatever the path. */
export const backendName = ({ service }: ClientConfig = {}): string | undefined =>
  service && `${service.namespace}/${service.name}:${service.port ?? 443}`;

export const entriesCalling = (webhook: Webhook, { kind }: InjectionTarget, object: KubeObject): Entry[] =>
  TARGETS[kind]
    .entries(object)
    .filter(({ clientConfig }) => backendName(clientConfig) === backendName(webhook));

const INJECTORS: Record<string, string> = {
  'cert-manager.io/inject-ca-from': "cert-manager's CA injector",
  'cert-manager.io/inject-ca-from-secret': "cert-manager's CA injector",
  'cert-manager.io/inject-apiserver-ca': "cert-manager's CA injector",
  'service.beta.openshift.io/inject-cabundle': "OpenShift's service CA",
  'service.alpha.openshift.io/inject-cabundle': "OpenShift's service CA",
};

/** The annotation that asks another controller to write the caBundle, if there is one. */
export const injectorAnnotation = (annotations: Record<string, string> = {}): string | undefined =>
  Object.keys(INJECTORS).find((key) => annotations[key] && annotations[key] !== 'false');

/** Why a target that exists must not be written to, as far as the target itself tells. */
export function refusalOf(
  webhook: Webhook,
  target: InjectionTarget,
  object: KubeObject,
): Finding | undefined {
  const what = targetName(target);
  const set = creatorOf(object);
  if (set) {
    return finding(
      'TargetClaimed',
      `${what} was created for set ${set}, which keeps its caBundle. Remove it from into.`,
    );
  }
  if (entriesCalling(webhook, target, object).length === 0) {
    const called = TARGETS[target.kind]
      .entries(object)
      .flatMap(({ clientConfig }) => backendName(clientConfig) ?? clientConfig?.url ?? []);
    const instead = [...new Set(called)].slice(0, 3).join(', ') || 'no backend';
    return finding(
      'TargetInvalid',
      `${what} has no entry that calls Service ${backendName(webhook)}, so it is left alone. It calls ${instead}. Correct service or into.`,
    );
  }
  if (target.kind === 'APIService' && (object as ApiService).spec.insecureSkipTLSVerify) {
    return finding(
      'TargetInvalid',
      `${what} has insecureSkipTLSVerify, which rules out a caBundle, so it is left alone. Remove that field.`,
    );
  }
  const asked = injectorAnnotation(object.metadata.annotations);
  return asked
    ? finding(
        'Contested',
        `${what} has the annotation ${asked}, so ${INJECTORS[asked]} keeps its caBundle and it is left alone. Remove the annotation.`,
      )
    : undefined;
}
