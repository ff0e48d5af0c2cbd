import type { Webhook } from '../../api/webhook.js';
import type { Resource } from '../../kube/resources.js';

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
