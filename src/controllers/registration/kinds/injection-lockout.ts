import { criteriaOfEntry, match } from '../../../admission/match.js';
import type { Labels } from '../../../admission/selectors.js';
import type { AdmissionWebhook } from '../../../kube/resources.js';

/** Something that the operator has to write before a backend can get its certificate. */
export interface Write {
  group: string;
  /** The plural, with its subresource if there is one. */
  resource: string;
  namespace?: { name: string; labels: Labels };
  labels: Labels;
}

/** Whether a write fails while this webhook's backend is down. Match conditions are left to the caller. */
export function blocks(webhook: AdmissionWebhook, write: Write): boolean {
  const { group, resource, namespace, labels } = write;
  const [plural = '', subresource] = resource.split('/');
  const request = {
    endpoint: { group, version: '*', plural, subresource, namespaced: namespace !== undefined },
    namespace: namespace?.name,
    namespaceLabels: namespace?.labels,
    labels: [labels],
  };
  // In whichever version the operator writes.
  const criteria = criteriaOfEntry({ ...webhook, matchPolicy: 'Equivalent' });
  return (
    webhook.failurePolicy !== 'Ignore' &&
    ['CREATE', 'UPDATE'].some((operation) => match(criteria, { ...request, operation }).answer !== 'no')
  );
}

export const describeWrite = ({ resource, namespace }: Write): string =>
  namespace ? `${resource} in namespace ${namespace.name}` : resource;
