import type { MatchRule } from '../api/matching.js';
import { allows } from '../api/reach.js';
import type { Endpoint } from '../schema/catalog.js';
import type { Addressee } from './attributes.js';

const ADMISSION_GROUP = 'admissionregistration.k8s.io';
export const REVIEW_GROUPS = ['authentication.k8s.io', 'authorization.k8s.io'];

/** Whether a rule takes an operation on a resource, in any version and whatever the object's name. */
export const coversResource = (rule: MatchRule, operation: string, at: Omit<Addressee, 'version'>): boolean =>
  allows(rule.operations, operation) &&
  allows(rule.apiGroups, at.group) &&
  allows([rule.scope ?? '*'], at.namespaced ? 'Namespaced' : 'Cluster') &&
  rule.resources.some((entry) => {
    const [plural = '', subresource = ''] = entry.split('/');
    return allows([plural], at.plural) && allows([subresource], at.subresource ?? '');
  });

export const covers = (rule: MatchRule, operation: string, at: Addressee): boolean =>
  allows(rule.apiVersions, at.version) && coversResource(rule, operation, at);

/** Whether a rule, or only `entry` of its resources, takes any operation that an endpoint has. */
export const coversEndpoint = (rule: MatchRule, endpoint: Endpoint, entry?: string): boolean =>
  endpoint.operations.some((operation) =>
    covers(entry === undefined ? rule : { ...rule, resources: [entry] }, operation, endpoint),
  );

/** Why the API server shows no request for a resource to any policy, or to any webhook, whatever its rules. */
export function whyWithheld(isPolicy: boolean, group: string, plural: string): string | undefined {
  if (!isPolicy)
    return group === ADMISSION_GROUP ? `the API server calls no webhook for ${ADMISSION_GROUP}` : undefined;
  if (group === ADMISSION_GROUP && /admissionpolic(ies|ybindings)$/.test(plural))
    return 'the API server runs no policy on policies and their bindings';
  return REVIEW_GROUPS.includes(group)
    ? 'the API server runs no policy on token and access reviews'
    : undefined;
}
