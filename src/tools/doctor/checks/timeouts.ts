import type { Selector } from '../../../api/matching.js';
import { pluralOf } from '../../../api/reach.js';
import { DEFAULT_TIMEOUT_SECONDS } from '../../../api/webhook.js';
import { groupBy } from '../../../common/group.js';
import { type Labels, requirementsOf, selects, valuesTaken } from '../../../admission/selectors.js';
import { some } from '../../../common/words.js';
import type { Conditions } from '../../../admission/conditions.js';
import { type Fault, warning } from '../findings.js';
import { type AdmissionCaller, isMutating, type ClusterFacts } from '../inventory.js';
import { coversResource } from '../../../admission/rules.js';
import { addresseeOf, LEADER_ELECTION, type Write } from '../writes.js';
import { seenBy } from './lockout.js';

/** The API server ends a write after this many seconds, whatever the failurePolicy. */
const WRITE_DEADLINE = 34;
/** The controller manager's client waits half of its renew deadline of 10 s. */
const LEASE_DEADLINE = 5;

const NO_LABEL = '';

const timeoutOf = ({ webhook }: AdmissionCaller): number => webhook.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS;

/** The webhooks that set how long a request can wait: mutating ones run in turn, validating ones at once. */
function slowestPath(callers: AdmissionCaller[]): { path: AdmissionCaller[]; seconds: number } {
  const validating = callers.filter((one) => !isMutating(one)).sort((a, b) => timeoutOf(b) - timeoutOf(a));
  const path = [...callers.filter(isMutating), ...validating.slice(0, 1)];
  return { path, seconds: path.reduce((sum, caller) => sum + timeoutOf(caller), 0) };
}

function overBudget(callers: AdmissionCaller[], what: string, deadline: number, effect: string): Fault[] {
  const { path, seconds } = slowestPath(callers);
  if (seconds < deadline) return [];
  const waits = some(path.map((caller) => `${caller.webhook.name} ${timeoutOf(caller)} s`));
  const why = `${what} can wait ${seconds} s for slow webhooks (${waits}). After ${deadline} s ${effect}, even under failurePolicy: Ignore.`;
  const fix = `Lower timeoutSeconds to a sum below ${deadline}, or narrow what the webhooks match.`;
  return path.map((caller) => warning(caller, 'TimeoutBudget', why, fix));
}

/** The fewest labels that a selector takes. */
const labelsFor = (selector: Selector | undefined): Labels =>
  Object.fromEntries(
    requirementsOf(selector).flatMap(({ key }) => {
      const [value] = valuesTaken(selector, key);
      return value === undefined ? [] : [[key, value]];
    }),
  );

/** One write for each thing that a webhook's rules name. A `*` stays, and stands for what no rule names. */
const writesOf = ({ webhook: { rules = [] } }: AdmissionCaller): Write[] =>
  rules.flatMap(({ apiGroups, resources, operations, scope }) =>
    apiGroups.flatMap((group) =>
      resources.flatMap((resource) =>
        (operations.includes('*') ? ['CREATE', 'UPDATE', 'DELETE'] : operations)
          .filter((operation) => operation !== 'CONNECT')
          .map((operation) => ({
            operation,
            group,
            resource,
            namespace: scope === 'Cluster' ? undefined : '*',
          })),
      ),
    ),
  );

/** Finds the webhooks whose rules cover a write, without trying each of them. */
function indexByResource(callers: AdmissionCaller[]): (write: Write) => AdmissionCaller[] {
  const entries = callers.flatMap((caller) =>
    (caller.webhook.rules ?? []).flatMap((rule) =>
      rule.apiGroups.flatMap((group) =>
        rule.resources.map((entry) => ({ key: `${group}/${pluralOf(entry)}`, rule, caller })),
      ),
    ),
  );
  const index = groupBy(entries, ({ key }) => key);
  return (write) => {
    const keys = [write.group, '*'].flatMap((group) => [
      `${group}/${pluralOf(write.resource)}`,
      `${group}/*`,
    ]);
    const found = keys
      .flatMap((key) => index.get(key) ?? [])
      .filter(({ rule }) => coversResource(rule, write.operation, addresseeOf(write)));
    return [...new Set(found.map(({ caller }) => caller))];
  };
}

/** Finds the webhooks whose selectors take an object, without trying each of them. */
function indexByLabel(callers: AdmissionCaller[]): (namespace: Labels, object: Labels) => AdmissionCaller[] {
  const entries = callers.flatMap((caller) => {
    const { namespaceSelector, objectSelector } = caller.webhook;
    const required = [namespaceSelector, objectSelector]
      .flatMap(requirementsOf)
      .find(({ operator }) => operator === 'In' || operator === 'Exists');
    const labels =
      required?.operator === 'In'
        ? (required.values ?? []).map((value) => `${required.key}=${value}`)
        : [required?.key ?? NO_LABEL];
    return labels.map((label) => ({ label, caller }));
  });
  const index = groupBy(entries, ({ label }) => label);
  return (namespace, object) => {
    const labels = [...Object.entries(namespace), ...Object.entries(object)].flatMap(([key, value]) => [
      key,
      `${key}=${value}`,
    ]);
    const found = [NO_LABEL, ...labels].flatMap((label) => index.get(label) ?? []);
    return [...new Set(found.map(({ caller }) => caller))].filter(
      ({ webhook }) =>
        selects(webhook.namespaceSelector, namespace) && selects(webhook.objectSelector, object),
    );
  };
}

/** Tries the plainest object that each webhook matches, so labels that opt in to others are not assumed. */
function slowWrites(callers: AdmissionCaller[]): Fault[] {
  const labelsOf = ({ webhook }: AdmissionCaller): [Labels, Labels] => [
    labelsFor(webhook.namespaceSelector),
    labelsFor(webhook.objectSelector),
  ];
  const selecting = indexByLabel(callers);
  const faults: Fault[] = [];
  const reported = new Set<Fault['webhook']>();
  for (const alike of groupBy(callers, (caller) => JSON.stringify(labelsOf(caller))).values()) {
    const selected = selecting(...labelsOf(alike[0]));
    if (slowestPath(selected).seconds < WRITE_DEADLINE) continue;
    const covering = indexByResource(selected);
    for (const [write] of groupBy(alike.flatMap(writesOf), (one) => JSON.stringify(one)).values()) {
      const what = `${write.operation} ${write.resource}`;
      for (const fault of overBudget(covering(write), what, WRITE_DEADLINE, 'the API server fails it')) {
        if (!reported.has(fault.webhook)) faults.push(fault);
        reported.add(fault.webhook);
      }
    }
  }
  return faults;
}

/** TimeoutBudget. */
export function checkTimeouts(
  callers: AdmissionCaller[],
  surroundings: ClusterFacts,
  conditions: Conditions,
): Fault[] {
  const onLeases = callers.filter(
    (caller) =>
      seenBy(caller, [LEADER_ELECTION], surroundings, conditions).some(({ doubts }) => doubts.length === 0) &&
      selects(caller.webhook.objectSelector, {}),
  );
  return [
    ...slowWrites(callers),
    ...overBudget(
      onLeases,
      'UPDATE leases in kube-system',
      LEASE_DEADLINE,
      "the controller manager's renewal of its leadership fails",
    ),
  ];
}
