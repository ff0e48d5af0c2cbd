import { partsOfGuard } from '../../../api/guard.js';
import { GUARD_CONDITION, type Selector } from '../../../api/matching.js';
import { variablesOf } from '../../../admission/attributes.js';
import { criteriaOfEntry, match } from '../../../admission/match.js';
import type { Ternary } from '../../../admission/ternary.js';
import { type Labels, NAME_LABEL, requirementsOf, selects } from '../../../admission/selectors.js';
import { some } from '../../../common/words.js';
import type { Conditions } from '../../../admission/conditions.js';
import type { AdmissionWebhook } from '../../../kube/resources.js';
import { type Fault, warning } from '../findings.js';
import { type AdmissionCaller, backendOf, type ClusterFacts } from '../inventory.js';
import {
  describeWrite,
  LEADER_ELECTION,
  NODE_LEASES,
  requestsOf,
  SYSTEM_NAMESPACE,
  SYSTEM_WRITES,
  type VitalWrite,
  workloadWrites,
} from '../writes.js';

/** A write that a webhook blocks while it is down. */
interface Blocked {
  write: VitalWrite;
  /** What may let it past after all. */
  doubts: string[];
}

/**
 * Matches a selector against some of an object's labels. False if it needs a label that is not known; unknown if such a
 * label could exclude the object.
 */
function selectsPartly(selector: Selector | undefined, known: Labels): Ternary {
  if (!selects(selector, known)) return false;
  return requirementsOf(selector).every(({ key }) => Object.hasOwn(known, key)) || undefined;
}

const hasPodLabels = ({ resource }: VitalWrite): boolean => ['pods', 'pods/status'].includes(resource);

function selectsOwnObject(caller: AdmissionCaller, write: VitalWrite, surroundings: ClusterFacts): Ternary {
  const { objectSelector } = caller.webhook;
  if (write.resource === 'pods/binding') return selects(objectSelector, {});
  const { service } = backendOf(caller, surroundings);
  const matchLabels = service?.spec?.selector;
  const pods = hasPodLabels(write) ? (surroundings.pods.get(write.namespace ?? '') ?? []) : [];
  const own =
    matchLabels && pods !== 'unreadable' ? pods.filter((labels) => selects({ matchLabels }, labels)) : [];
  if (own.length > 0) return own.some((labels) => selects(objectSelector, labels));

  const known = hasPodLabels(write) ? matchLabels : service?.metadata.labels;
  // Without the Service or its pods, the labels are a guess. Another finding or note already reports what is missing.
  const blind = pods === 'unreadable' || (surroundings.installed && !service);
  return selectsPartly(objectSelector, known ?? {}) ?? (blind ? false : undefined);
}

/** Kubernetes' own objects never have the labels that a webhook selects by, but an add-on's pods may. */
function selectsSystemObject(
  { webhook }: AdmissionCaller,
  write: VitalWrite,
  { pods }: ClusterFacts,
): boolean {
  const known = hasPodLabels(write) ? pods.get(SYSTEM_NAMESPACE) : undefined;
  return [{}, ...(Array.isArray(known) ? known : [])].some((labels) =>
    selects(webhook.objectSelector, labels),
  );
}

/** The writes that a webhook sees or may see, whatever its objectSelector. */
export function seenBy(
  { webhook }: AdmissionCaller,
  writes: VitalWrite[],
  surroundings: ClusterFacts,
  conditions?: Conditions,
): Blocked[] {
  const criteria = criteriaOfEntry({ ...webhook, objectSelector: undefined });
  return writes.flatMap((write) => {
    const { namespace = '' } = write;
    const labels = surroundings.namespaces.get(namespace);
    const namespaceLabels = typeof labels === 'object' ? labels : undefined;
    const matches = requestsOf(write).map((one) => match(criteria, { ...one, namespaceLabels }, conditions));
    if (matches.every(({ answer }) => answer === 'no')) return [];
    const causes = matches.flatMap((one) => one.causes);
    const unsure = causes.some(({ by }) => by === 'namespaceSelector');
    // An unreadable namespace gets an `unchecked` line and no finding. An unknown one is assumed to have only its name
    // label.
    if (unsure && (labels ?? !selects(webhook.namespaceSelector, { [NAME_LABEL]: namespace }))) return [];
    const doubts = [
      ...(unsure ? [`a label of namespace ${namespace}`] : []),
      ...new Set(causes.flatMap(({ subject }) => subject ?? [])),
    ];
    return { write, doubts };
  });
}

const isCertain = ({ write, doubts }: Blocked): boolean => !write.minor && doubts.length === 0;

function lockout(caller: AdmissionCaller, check: Fault['check'], blocked: Blocked[], fix: string): Fault[] {
  const certain = blocked.filter(isCertain);
  const major = blocked.filter(({ write }) => !write.minor);
  const shown = [certain, major, blocked].find((list) => list.length > 0);
  if (!shown?.[0]) return [];
  const { write, doubts } = shown[0];
  const what = some(shown.map((one) => describeWrite(one.write)));
  const own = check === 'SelfLockout' ? ', where its own backend runs' : '';
  const unless = doubts.length > 0 ? ` That holds unless it is exempt by ${doubts.join(' or ')}.` : '';
  const why = `It fails closed on ${what}${own}. While it is down, ${write.effect}.${unless}`;
  return [{ ...warning(caller, check, why, fix), severity: certain.length > 0 ? 'error' : 'warning' }];
}

const exempt = (...namespaces: string[]): string =>
  `Add {key: ${NAME_LABEL}, operator: NotIn, values: [${namespaces.join(', ')}]} to its namespaceSelector`;

function selfLockout(caller: AdmissionCaller, surroundings: ClusterFacts, conditions: Conditions): Fault[] {
  const { service: reference } = caller.clientConfig;
  if (!reference) return [];
  const alias = backendOf(caller, surroundings).service?.spec?.externalName;
  const namespace = /^[^.]+\.([^.]+)\.svc(\.|$)/.exec(alias ?? '')?.[1] ?? reference.namespace;
  const blocked = seenBy(caller, workloadWrites(namespace), surroundings, conditions).flatMap(
    ({ write, doubts }) => {
      const selected = selectsOwnObject(caller, write, surroundings);
      if (selected === false) return [];
      const more = [
        ...(selected ? [] : ['a label that its objectSelector tests']),
        ...(alias ? [`running elsewhere (its Service is an alias of ${alias})`] : []),
      ];
      return { write, doubts: [...doubts, ...more] };
    },
  );
  return lockout(caller, 'SelfLockout', blocked, `${exempt(namespace)}.`);
}

function hasGuard({ matchConditions = [] }: AdmissionWebhook, conditions: Conditions): boolean {
  const guard = matchConditions.find(({ name }) => name === GUARD_CONDITION);
  const [own] = guard ? partsOfGuard(guard.expression) : [];
  return (
    !!own && requestsOf(LEADER_ELECTION).every((one) => conditions.holds(own, variablesOf(one)) === false)
  );
}

function systemLockout(caller: AdmissionCaller, surroundings: ClusterFacts, conditions: Conditions): Fault[] {
  const blocked = seenBy(caller, SYSTEM_WRITES, surroundings, conditions).filter(({ write }) =>
    selectsSystemObject(caller, write, surroundings),
  );
  if (blocked.length === 0) return [];
  if (hasGuard(caller.webhook, conditions)) {
    // The guard does not exempt a resource that a rule names, so the set's author chose this risk.
    const named = blocked.filter(({ write }) => !write.minor);
    const fix =
      'The lockout guard does not exempt what a rule names. Drop that rule, or set failurePolicy: Ignore.';
    return lockout(caller, 'SystemLockout', named, fix).map((fault) => ({ ...fault, severity: 'warning' }));
  }
  const unscoped = [...new Set(blocked.flatMap(({ write }) => (write.namespace ? [] : write.resource)))];
  const steps = [
    ...(blocked.some(({ write }) => write.namespace) ? [`${exempt(SYSTEM_NAMESPACE, NODE_LEASES)}.`] : []),
    ...(unscoped.length > 0
      ? [`No namespaceSelector exempts ${some(unscoped)}: narrow its rules, or set failurePolicy: Ignore.`]
      : []),
  ];
  return lockout(caller, 'SystemLockout', blocked, steps.join(' '));
}

export const checkLockout = (
  caller: AdmissionCaller,
  surroundings: ClusterFacts,
  conditions: Conditions,
): Fault[] =>
  caller.failsClosed
    ? [...selfLockout(caller, surroundings, conditions), ...systemLockout(caller, surroundings, conditions)]
    : [];

/** The namespaces in which the labels of pods decide whether this webhook locks anyone out. */
export function namespacesOfPods(caller: AdmissionCaller, surroundings: ClusterFacts): string[] {
  const { webhook, clientConfig, failsClosed } = caller;
  if (!failsClosed || requirementsOf(webhook.objectSelector).length === 0) return [];
  return [clientConfig.service?.namespace ?? [], SYSTEM_NAMESPACE]
    .flat()
    .filter((name) => seenBy(caller, workloadWrites(name).filter(hasPodLabels), surroundings).length > 0);
}
