import {
  type Exception,
  exceptions,
  MAX_EXCEPTION_VALUES,
  MAX_EXCEPTIONS,
} from '../../api/exceptions/schema.js';
import { keyOfWorkload } from '../../api/exceptions/workloads.js';
import { allows } from '../../api/reach.js';
import type { Webhook } from '../../api/webhook.js';
import { timestamp } from '../../common/clock.js';
import { groupBy } from '../../common/group.js';
import { printJson } from '../../common/json.js';
import { some } from '../../common/words.js';
import { type KubeObject, LAST_APPLIED } from '../../kube/resources.js';
import { resourceName } from '../../schema/catalog.js';
import type { ObjectPlace } from './findings.js';
import { type AuditedWebhook, OPERATIONS } from './plan.js';

const FIELD_MANAGER = 'audit';

/** What would let one webhook's findings pass. */
export interface Proposal {
  webhook: string;
  /** Those that it has, and then the new ones. */
  exceptions: Exception[];
  /** What the new ones let past. */
  breadth: string[];
  /** What they leave to be denied or changed, and why. */
  uncovered: string[];
  /** A server-side apply of the exceptions alone would delete other fields of the set. */
  copyOnly?: true;
}

/** Workloads, or objects of one resource, that one exception can name. */
interface Batch {
  /** Empty for cluster-scoped objects. */
  namespaces: string[];
  criteria: Pick<Exception, 'workloads' | 'resources' | 'names'>;
  /** For people. */
  members: string[];
}

const sortOf = ({ workload, endpoint }: ObjectPlace): string => (workload ? '' : resourceName(endpoint));
const memberOf = ({ workload, endpoint, name }: ObjectPlace): string =>
  keyOfWorkload(workload ?? { kind: endpoint.kind.kind, name });

const chunksOf = <T>(items: T[]): T[][] =>
  Array.from({ length: Math.ceil(items.length / MAX_EXCEPTION_VALUES) }, (_, index) =>
    items.slice(index * MAX_EXCEPTION_VALUES, (index + 1) * MAX_EXCEPTION_VALUES),
  );

function batchOf(places: ObjectPlace[]): Batch[] {
  const [first] = places;
  if (!first) return [];
  const { namespace, endpoint, workload } = first;
  const criteria = workload
    ? { workloads: places.flatMap((one) => one.workload ?? []) }
    : {
        resources: [{ apiGroup: endpoint.group, resource: endpoint.plural }],
        names: places.map(({ name }) => name),
      };
  return [{ namespaces: namespace ? [namespace] : [], criteria, members: places.map(memberOf) }];
}

/** Workloads come first, as they stop running without an exception. Namespaces with the same members share one. */
function batchesOf(places: ObjectPlace[]): Batch[] {
  const keyOf = (one: ObjectPlace): string => `${sortOf(one)} ${one.namespace} ${memberOf(one)}`;
  const distinct = [...groupBy(places, keyOf)].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, [one]]) => one);
  const batches = [...groupBy(distinct, (one) => `${sortOf(one)} ${one.namespace}`).values()]
    .flatMap(chunksOf)
    .flatMap(batchOf);
  return [...groupBy(batches, ({ criteria }) => printJson(criteria)).values()].flatMap((same) => {
    const [first] = same;
    const namespaces = same.flatMap((one) => one.namespaces);
    return namespaces.length > 0
      ? chunksOf(namespaces).map((chunk) => ({ ...first, namespaces: chunk }))
      : first;
  });
}

function describeBatch({ namespaces, members }: Batch, most: number): string {
  const where = `namespace${namespaces.length > 1 ? 's' : ''} ${some(namespaces, most)}`;
  return `${namespaces.length > 0 ? where : 'cluster-scoped'}: ${some(members, most)}`;
}

/** An audit judges only writes, so it excepts no deletion or connection. */
const seesMoreThanWrites = ({ rules = [] }: Webhook): boolean =>
  rules.some(({ operations }) => allows(operations, 'DELETE') || allows(operations, 'CONNECT'));

/** `places` are those of the objects that the webhook denies or changes. */
export function proposalFor(
  { id, webhook }: AuditedWebhook,
  places: ObjectPlace[],
  now: number,
): Proposal | undefined {
  if (places.length === 0) return undefined;
  const reason = `Existed at the audit of ${timestamp(now).slice(0, 10)}`;
  const operations = seesMoreThanWrites(webhook) ? { operations: [...OPERATIONS] } : {};
  const proposal: Proposal = {
    webhook: id,
    exceptions: [...(webhook.exceptions ?? [])],
    breadth: [],
    uncovered: [],
  };
  for (const batch of batchesOf(places)) {
    const { namespaces, criteria } = batch;
    const exception = { ...(namespaces.length > 0 && { namespaces }), ...criteria, ...operations, reason };
    const list = [...proposal.exceptions, exception];
    if (list.length <= MAX_EXCEPTIONS && exceptions.safeParse(list).success) {
      proposal.exceptions = list;
      proposal.breadth.push(describeBatch(batch, 3));
    } else
      proposal.uncovered.push(`${describeBatch(batch, Infinity)}: a webhook can have no more exceptions`);
  }
  const replaced = places.flatMap(({ namespace, replacedBy }) =>
    replacedBy
      ? `namespace ${namespace}: the next Pods of ${replacedBy}: no exception can name that kind`
      : [],
  );
  proposal.uncovered.push(...new Set(replaced));
  proposal.breadth.push(
    'Each holds for every user and every later change, until you remove it or set expires',
  );
  return proposal;
}

/** Whether the manual's `kubectl apply` put a webhook's exceptions there. */
function appliedBefore({ metadata }: KubeObject, name: string): boolean {
  const { fieldsV1 } = metadata.managedFields?.find(({ manager }) => manager === FIELD_MANAGER) ?? {};
  return Boolean(fieldsV1?.['f:spec']?.['f:webhooks']?.[`k:${printJson({ name })}`]?.['f:exceptions']);
}

/**
 * A server-side apply takes over the fields of a client-side one, and deletes those that it leaves out.
 * If the API server refuses that deletion, the fields stay with the new manager, whose next apply tries again.
 */
function isAppliedClientSide({ metadata: { managedFields = [] } }: KubeObject): boolean {
  const isShared = managedFields.some((one) => one.operation === 'Apply' && one.manager !== FIELD_MANAGER);
  return managedFields
    .filter(({ fieldsV1 }) => fieldsV1?.['f:metadata']?.['f:annotations']?.[`f:${LAST_APPLIED}`])
    .some(({ manager, operation }) => operation === 'Update' || (manager === FIELD_MANAGER && !isShared));
}

/** An apply deletes what its manager applied before and now leaves out, so a set's earlier exceptions are repeated. */
export function proposalsFor(
  subjects: AuditedWebhook[],
  placesOf: (subject: AuditedWebhook) => ObjectPlace[],
  now: number,
): Proposal[] {
  return [...groupBy(subjects, ({ set }) => set).values()].flatMap((ofSet) => {
    const fresh = ofSet.map((subject) => proposalFor(subject, placesOf(subject), now));
    if (!fresh.some(Boolean)) return [];
    if (isAppliedClientSide(ofSet[0].set))
      return fresh.flatMap((one): Proposal[] => (one ? [{ ...one, copyOnly: true }] : []));
    return ofSet.flatMap(
      ({ id, set, webhook: { name, exceptions = [] } }, index) =>
        fresh[index] ??
        (appliedBefore(set, name) ? { webhook: id, exceptions, breadth: [], uncovered: [] } : []),
    );
  });
}
