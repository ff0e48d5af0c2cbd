import type { Webhook } from '../../api/webhook.js';
import { admissionPolicies, policyBindings, resource, type Resource } from '../../kube/resources.js';
import { unlessEmpty } from './stored.js';

/** One version of Kubernetes' validating or mutating admission policies. */
export interface PolicyApi {
  policies: Resource;
  bindings: Resource;
  /** The fields of each spec that the other type of policy lacks, as the API server stores them. */
  policyFields(webhook: Pick<Webhook, 'policy' | 'reinvocationPolicy'>): object;
  bindingFields(webhook: Pick<Webhook, 'policy'>): object;
  /** A policy that is valid and does nothing. */
  noOp: NonNullable<Webhook['policy']>;
}

export const POLICY_GROUP = 'admissionregistration.k8s.io';
export const MUTATING_POLICY = 'MutatingAdmissionPolicy';

export const VALIDATING_API: PolicyApi = {
  policies: admissionPolicies,
  bindings: policyBindings,
  policyFields: ({ policy = {} }) => ({
    validations: unlessEmpty(
      policy.validations?.map((one) => ({ ...one, message: one.message || undefined })),
    ),
    auditAnnotations: unlessEmpty(policy.auditAnnotations),
  }),
  bindingFields: ({ policy }) => ({ validationActions: policy?.validationActions ?? ['Deny'] }),
  noOp: { validations: [{ expression: 'true' }], validationActions: ['Audit'] },
};

/** Newest first. */
export const MUTATING_APIS = ['v1', 'v1beta1', 'v1alpha1'].map((version): PolicyApi => ({
  policies: resource(`${POLICY_GROUP}/${version}`, MUTATING_POLICY, 'mutatingadmissionpolicies'),
  bindings: resource(
    `${POLICY_GROUP}/${version}`,
    `${MUTATING_POLICY}Binding`,
    'mutatingadmissionpolicybindings',
  ),
  policyFields: ({ policy, reinvocationPolicy = 'Never' }) => ({
    mutations: policy?.mutations,
    reinvocationPolicy,
  }),
  bindingFields: () => ({}),
  noOp: { mutations: [{ patchType: 'ApplyConfiguration', applyConfiguration: { expression: 'Object{}' } }] },
}));
