import { allows } from '../../../api/reach.js';
import type { Selector } from '../../../api/matching.js';
import { type Labels, selects } from '../../../admission/selectors.js';
import type { Entry } from './injection-targets.js';

/** Something that the operator has to write before a backend can get its certificate. */
export interface Write {
  group: string;
  /** The plural, with its subresource if there is one. */
  resource: string;
  namespace?: { name: string; labels: Labels };
  labels: Labels;
}

function namesResource(entry: string, resource: string): boolean {
  const [[plural = '', sub], [wanted = '', wantedSub]] = [entry.split('/'), resource.split('/')];
  return allows([plural], wanted) && (sub === '*' || sub === wantedSub);
}

/** Whether a write fails while this webhook's backend is down. Match conditions are left to the caller. */
export function blocks(webhook: NonNullable<Entry['webhook']>, write: Write): boolean {
  const { rules = [], failurePolicy, namespaceSelector, objectSelector } = webhook;
  const matched = rules.some(
    ({ apiGroups = [], operations = [], resources = [], scope = '*' }) =>
      allows(apiGroups, write.group) &&
      (allows(operations, 'CREATE') || allows(operations, 'UPDATE')) &&
      resources.some((entry) => namesResource(entry, write.resource)) &&
      allows([scope], write.namespace ? 'Namespaced' : 'Cluster'),
  );
  return (
    matched &&
    failurePolicy !== 'Ignore' &&
    (!write.namespace || selects(namespaceSelector as Selector, write.namespace.labels)) &&
    selects(objectSelector as Selector, write.labels)
  );
}

export const describeWrite = ({ resource, namespace }: Write): string =>
  namespace ? `${resource} in namespace ${namespace.name}` : resource;
