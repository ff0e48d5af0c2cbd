import {
  type Exception,
  exceptions,
  MAX_EXCEPTION_VALUES,
  MAX_EXCEPTIONS,
} from '../../api/exceptions/schema.js';
import { timestamp } from '../../common/clock.js';
import { groupBy } from '../../common/group.js';
import { printJson } from '../../common/json.js';
import { some } from '../../common/words.js';
import { count } from '../../common/terminal.js';
import type { KubeObject } from '../../kube/resources.js';
import type { AuditFinding } from './findings.js';
import type { AuditedWebhook } from './plan.js';

const FIELD_MANAGER = 'audit';

/** What would let one webhook's findings pass. */
export interface Proposal {
  webhook: string;
  /** Those that it has, and then the new ones. */
  exceptions: Exception[];
  /** What the new ones let past, and what they leave. */
  breadth: string[];
}

/** An exception's `namespaces` also covers those Namespaces. */
const namespaceOf = ({ kind, namespace, name }: AuditFinding): string =>
  namespace || (kind === 'Namespace' ? name : '');

/** The objects that one exception is for. Without `byName`, it is for all in the namespace. */
interface ExceptedObjects {
  namespace: string;
  names: string[];
  byName: boolean;
}

function groupsOf(findings: AuditFinding[]): ExceptedObjects[] {
  return [...groupBy(findings, namespaceOf)].flatMap(([namespace, own]) => {
    const names = [...new Set(own.map(({ name }) => name))];
    if (namespace) return { namespace, names, byName: names.length <= MAX_EXCEPTION_VALUES };
    return Array.from({ length: Math.ceil(names.length / MAX_EXCEPTION_VALUES) }, (_, index) => ({
      namespace,
      names: names.slice(index * MAX_EXCEPTION_VALUES, (index + 1) * MAX_EXCEPTION_VALUES),
      byName: true,
    }));
  });
}

function breadthOf({ namespace, names, byName }: ExceptedObjects): string {
  if (!namespace) return `cluster-scoped: objects named ${some(names)}, also in EVERY namespace`;
  return byName
    ? `namespace ${namespace}: only objects named ${some(names)}`
    : `namespace ${namespace}: EVERY object, also new ones, as its ${count(names.length, 'name')} would not fit`;
}

export function proposalFor(
  { id, webhook }: AuditedWebhook,
  findings: AuditFinding[],
  now: number,
): Proposal | undefined {
  const wanted = groupsOf(findings.filter((one) => one.webhook === id && one.verdict !== 'Error'));
  if (wanted.length === 0) return undefined;
  const { exceptions: existing = [] } = webhook;
  const reason = `Existed at the audit of ${timestamp(now).slice(0, 10)}`;
  const groups = wanted.slice(0, MAX_EXCEPTIONS - existing.length);
  const list = (): Exception[] => [
    ...existing,
    ...groups.map(({ namespace, names, byName }) => ({
      ...(namespace && { namespaces: [namespace] }),
      ...(byName && { names }),
      reason,
    })),
  ];
  // Their size has a limit too. The namespaces with the most names give them up first.
  while (groups.length > 0 && !exceptions.safeParse(list()).success) {
    const [largest] = groups
      .filter(({ namespace, byName }) => namespace && byName)
      .sort((a, b) => b.names.length - a.names.length);
    if (largest) largest.byName = false;
    else groups.pop();
  }
  const left = wanted.slice(groups.length).map(({ namespace }) => namespace || 'cluster-scoped objects');
  return {
    webhook: id,
    exceptions: list(),
    breadth: [
      ...groups.map(breadthOf),
      ...(left.length > 0
        ? [`NOT covered, as a webhook can have no more exceptions: ${some(left, 10)}`]
        : []),
      'Each holds for every user, every kind that the rules match and every later change, until you remove it or set expires',
    ],
  };
}

/** Whether the manual's `kubectl apply` put a webhook's exceptions there. */
function appliedBefore({ metadata }: KubeObject, name: string): boolean {
  const { fieldsV1 } = metadata.managedFields?.find(({ manager }) => manager === FIELD_MANAGER) ?? {};
  return Boolean(fieldsV1?.['f:spec']?.['f:webhooks']?.[`k:${printJson({ name })}`]?.['f:exceptions']);
}

/** An apply deletes what its manager applied before and now leaves out, so a set's earlier exceptions are repeated. */
export function proposalsFor(subjects: AuditedWebhook[], findings: AuditFinding[], now: number): Proposal[] {
  return [...groupBy(subjects, ({ set }) => set).values()].flatMap((ofSet) => {
    const fresh = ofSet.map((subject) => proposalFor(subject, findings, now));
    if (!fresh.some(Boolean)) return [];
    return ofSet.flatMap(
      ({ id, set, webhook: { name, exceptions = [] } }, index) =>
        fresh[index] ?? (appliedBefore(set, name) ? { webhook: id, exceptions, breadth: [] } : []),
    );
  });
}
