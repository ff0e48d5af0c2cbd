import { partsOfGuard } from '../../../api/guard.js';
import { GUARD_CONDITION, type Selector } from '../../../api/matching.js';
import { variablesOf } from '../../../admission/attributes.js';
import { criteriaOfEntry, match } from '../../../admission/match.js';
import { coversResource } from '../../../admission/rules.js';
import type { Ternary } from '../../../admission/ternary.js';
import { type Labels, NAME_LABEL, requirementsOf, selects } from '../../../admission/selectors.js';
import { some } from '../../../common/words.js';
import type { Conditions } from '../../../admission/conditions.js';
import type { AdmissionWebhook } from '../../../kube/resources.js';
import { type Fault, warning } from '../findings.js';
import { type AdmissionCaller, backendOf, type ClusterFacts } from '../inventory.js';
import {
  addresseeOf,
  daemonWrites,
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
export interface Blocked {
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

function selectsBackend(
  { objectSelector }: AdmissionWebhook,
  resident: AdmissionCaller,
  write: VitalWrite,
  surroundings: ClusterFacts,
): Ternary {
  if (write.resource === 'pods/binding') return selects(objectSelector, {});
  const { service } = backendOf(resident, surroundings);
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

export const isCertain = ({ write, doubts }: Blocked): boolean => !write.minor && doubts.length === 0;

function lockout(caller: AdmissionCaller, check: Fault['check'], blocked: Blocked[], fix: string): Fault[] {
  const certain = blocked.filter(isCertain);
  const major = blocked.filter(({ write }) => !write.minor);
  const shown = [certain, major, blocked].find((list) => list.length > 0);
  if (!shown?.[0]) return [];
  const { write, doubts } = shown[0];
  const what = some([...new Set(shown.map((one) => describeWrite(one.write)))]);
  const own = check === 'SelfLockout' ? ', where its own backend runs' : '';
  const unless = doubts.length > 0 ? ` That holds unless it is exempt by ${doubts.join(' or ')}.` : '';
  const why = `It fails closed on ${what}${own}. While it is down, ${write.effect}.${unless}`;
  return [{ ...warning(caller, check, why, fix), severity: certain.length > 0 ? 'error' : 'warning' }];
}

export const exemption = (namespaces: string[]): string =>
  `{key: ${NAME_LABEL}, operator: NotIn, values: [${namespaces.join(', ')}]}`;

const exempt = (...namespaces: string[]): string => `Add ${exemption(namespaces)} to its namespaceSelector`;

const aliasOf = (caller: AdmissionCaller, surroundings: ClusterFacts): string | undefined =>
  backendOf(caller, surroundings).service?.spec?.externalName;

/** The namespace in which a webhook's backend runs. Undefined for a url. */
export const homeOf = (caller: AdmissionCaller, surroundings: ClusterFacts): string | undefined =>
  /^[^.]+\.([^.]+)\.svc(\.|$)/.exec(aliasOf(caller, surroundings) ?? '')?.[1] ??
  caller.clientConfig.service?.namespace;

/** Of the writes that a webhook has `seen` in the home of `resident`, those that hold up the backend of `resident`. */
export function blockedFor(
  { webhook }: AdmissionCaller,
  seen: Blocked[],
  resident: AdmissionCaller,
  surroundings: ClusterFacts,
): Blocked[] {
  const alias = aliasOf(resident, surroundings);
  return seen.flatMap(({ write, doubts }) => {
    const selected = selectsBackend(webhook, resident, write, surroundings);
    if (selected === false) return [];
    const more = [
      ...(selected ? [] : ['a label that its objectSelector tests']),
      ...(alias ? [`running elsewhere (its Service is an alias of ${alias})`] : []),
    ];
    return { write, doubts: [...doubts, ...more] };
  });
}

function selfLockout(caller: AdmissionCaller, surroundings: ClusterFacts, conditions: Conditions): Fault[] {
  const namespace = homeOf(caller, surroundings);
  if (namespace === undefined) return [];
  const seen = seenBy(caller, workloadWrites(namespace), surroundings, conditions);
  return lockout(
    caller,
    'SelfLockout',
    blockedFor(caller, seen, caller, surroundings),
    `${exempt(namespace)}.`,
  );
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

function daemonLockout(caller: AdmissionCaller, surroundings: ClusterFacts, conditions: Conditions): Fault[] {
  if (!mayBlockPods(caller)) return [];
  const blocked = surroundings.criticalDaemonSets.flatMap(({ namespace, name, podLabels }) =>
    seenBy(caller, daemonWrites(namespace, name), surroundings, conditions).filter(({ write }) =>
      selects(caller.webhook.objectSelector, hasPodLabels(write) ? podLabels : {}),
    ),
  );
  if (blocked.length === 0) return [];
  const homes = [...new Set(blocked.flatMap(({ write }) => write.namespace ?? []))].sort();
  const fix = hasGuard(caller.webhook, conditions)
    ? `Add ${homes.join(', ')} to lockoutGuard.extraNamespaces.`
    : `${exempt(...homes)}.`;
  return lockout(caller, 'SystemLockout', blocked, fix);
}

export const checkLockout = (
  caller: AdmissionCaller,
  surroundings: ClusterFacts,
  conditions: Conditions,
): Fault[] =>
  caller.failsClosed
    ? [selfLockout, systemLockout, daemonLockout].flatMap((check) => check(caller, surroundings, conditions))
    : [];

const ANY_BACKEND = workloadWrites('*').filter(({ minor }) => !minor);

/** Whether it fails closed and its rules name a write that pods need, in whichever namespace. */
export const mayBlockPods = ({ failsClosed, webhook: { rules = [] } }: AdmissionCaller): boolean =>
  failsClosed &&
  ANY_BACKEND.some((write) =>
    rules.some((rule) => coversResource(rule, write.operation, addresseeOf(write))),
  );

/** The namespaces in which the labels of pods decide whether one of these webhooks locks anyone out. */
export function namespacesOfPods(callers: AdmissionCaller[], surroundings: ClusterFacts): string[] {
  const blocking = callers.filter(mayBlockPods);
  const selective = blocking.filter(({ webhook }) => requirementsOf(webhook.objectSelector).length > 0);
  const homes = blocking.flatMap(({ clientConfig }) => clientConfig.service?.namespace ?? []);
  return [...new Set([...homes, SYSTEM_NAMESPACE])].filter((name) =>
    selective.some(
      (caller) => seenBy(caller, workloadWrites(name).filter(hasPodLabels), surroundings).length > 0,
    ),
  );
}
