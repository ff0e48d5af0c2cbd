import { SET_LABEL, WEBHOOK_LABEL } from '../api/webhookset.js';
import type { JsonObject } from '../common/json.js';
import {
  admissionPolicies,
  type KubeObject,
  mutatingConfigurations,
  pathOf,
  policyBindings,
  type Resource,
  resource,
  validatingConfigurations,
} from '../kube/resources.js';
import type { PlaneApi } from './api.js';

export interface Registration extends KubeObject {
  apiVersion: string;
  kind: string;
  webhooks?: { name: string }[];
  spec?: JsonObject;
}

export const MUTATING_POLICY = 'MutatingAdmissionPolicy';

const mutatingPolicyKinds = ['v1', 'v1beta1', 'v1alpha1'].flatMap((version) => [
  resource(
    `admissionregistration.k8s.io/${version}`,
    `${MUTATING_POLICY}Binding`,
    'mutatingadmissionpolicybindings',
  ),
  resource(`admissionregistration.k8s.io/${version}`, MUTATING_POLICY, 'mutatingadmissionpolicies'),
]);

export const REGISTRATION_KINDS: Resource[] = [
  mutatingConfigurations,
  validatingConfigurations,
  policyBindings,
  admissionPolicies,
  ...mutatingPolicyKinds,
];

/** Which versions of mutating policies there are depends on the API server's version and flags. */
export async function servedRegistrationKinds(api: PlaneApi): Promise<Resource[]> {
  const lists = await Promise.all(REGISTRATION_KINDS.map((one) => api.get(pathOf(one), { limit: '1' })));
  return REGISTRATION_KINDS.filter((_, index) => lists[index]);
}

/** Every webhook configuration, policy and binding of these kinds, whoever made it. */
export async function listRegistrations(api: PlaneApi, kinds: Resource[]): Promise<Registration[]> {
  const lists = kinds.map(async (one) =>
    (await api.list(pathOf(one))).map((item) => ({ ...item, apiVersion: one.apiVersion, kind: one.kind })),
  );
  return (await Promise.all(lists)).flat();
}

/** SET/NAME, if a set made it. */
export function ownerOf({ metadata: { labels = {} } }: Registration): string | undefined {
  return labels[SET_LABEL] && labels[WEBHOOK_LABEL] && `${labels[SET_LABEL]}/${labels[WEBHOOK_LABEL]}`;
}
