// The confinement: from the NamespacedWebhookSets of one namespace to the WebhookSets that run them.
import { NAME_LABEL } from '../../admission/selectors.js';
import type { Reason } from '../../api/reasons.js';
import { exempts, fencedConditions } from '../../api/tenants/fence.js';
import { derivedSetName, tenantConfigurationName, tenantQualifiedName } from '../../api/tenants/names.js';
import { specBytes, TENANT_LIMITS, type TenantSpec } from '../../api/tenants/set.js';
import { DEFAULT_TIMEOUT_SECONDS, type Webhook, webhook as webhookSchema } from '../../api/webhook.js';
import { asStored } from '../../common/json.js';
import type { Remark } from '../../manifests/diagnostic.js';
import { type Entry, versionsOf } from '../record-format.js';
import { allowanceFor, isReserved, type Tenancy } from './grants.js';
import { restrictionOn } from './restrictions.js';

/** Why a tenant's webhook does not run as it is written. `path` starts at the webhook. */
export interface TenantRefusal extends Remark {
  reason: Reason;
}

export interface TenantSetInput {
  name: string;
  spec: TenantSpec;
  /** The size of the spec, if `spec` is only a part of it. */
  bytes?: number;
  /** The record of its derived set, if that runs already. */
  entries?: Entry[];
}

/** What only the operator knows. */
export interface TenantCircumstances {
  /** Why the API server must not call a Service of the namespace. */
  serviceRefusal?(service: string): TenantRefusal | undefined;
  /** Why a version must not run beside the administrator's own mutations. */
  precedenceRefusal?(webhook: Webhook): TenantRefusal | undefined;
  /** Why a version that is new has to wait. */
  delay?(webhook: Webhook): TenantRefusal | undefined;
  /** Whether a version that is beyond the fence has had its moment to be replaced by a granted one. */
  overdue?(key: string): boolean;
}

export interface ConfinedSet {
  name: string;
  derivedName: string;
  /** That of the derived WebhookSet, which is not to exist if it has no webhooks. */
  spec: TenantSpec;
  /** By webhook. The last accepted version of one that is refused stays, while the grants allow that version. */
  refusals: Map<string, TenantRefusal>;
  /** The webhooks that are unregistered because their accepted version is beyond the fence. */
  revoked: Set<string>;
}

export const notGranted = (remark: Remark): TenantRefusal => ({ ...remark, reason: 'NotGranted' });

export function ungranted({ namespace, installation }: Tenancy): TenantRefusal {
  const message = isReserved(namespace, installation)
    ? `namespace ${namespace} cannot have a NamespacedWebhookSet; use a WebhookSet`
    : `no WebhookGrant selects namespace ${namespace}; ask an administrator for one`;
  return notGranted({ path: [], message });
}

/** A tenant's webhook as an ordinary one that can do only what is granted. */
export function confineWebhook(tenancy: Tenancy, set: string, own: Webhook): Webhook | TenantRefusal {
  const { namespace, exemptGroups, installation } = tenancy;
  if (tenancy.grants.length === 0) return ungranted(tenancy);
  const restriction = restrictionOn(namespace, own);
  if (restriction) return notGranted(restriction);
  const allowance = allowanceFor(tenancy, own);
  if ('message' in allowance) return notGranted(allowance);
  const source = { namespace, name: set };
  const confined = asStored<Webhook>({
    ...own,
    rules: own.rules?.map((rule) => ({ ...rule, scope: 'Namespaced' })),
    namespaceSelector: {
      ...own.namespaceSelector,
      matchExpressions: [
        ...(own.namespaceSelector?.matchExpressions ?? []),
        { key: NAME_LABEL, operator: 'In', values: [namespace] },
        // So that a namespace which loses its label loses its webhooks with no operator.
        ...allowance.requirements,
      ],
    },
    matchConditions: fencedConditions(own, exemptGroups, installation),
    configurationName: tenantConfigurationName(source, own.name),
    // A policy ignores these, and its author would be warned of them.
    ...(!own.policy && {
      timeoutSeconds: own.timeoutSeconds ?? Math.min(DEFAULT_TIMEOUT_SECONDS, allowance.maxTimeoutSeconds),
      qualifiedName: tenantQualifiedName(source, own.name),
    }),
  });
  // One webhook that the API server refuses would keep every other change out of the derived set.
  const [issue] = webhookSchema.safeParse(confined).error?.issues ?? [];
  return issue
    ? { reason: 'InvalidSpec', path: issue.path as Remark['path'], message: issue.message }
    : confined;
}

export const isRefusal = (result: Webhook | TenantRefusal): result is TenantRefusal => 'reason' in result;

const refusalNow = (version: Webhook, now: TenantCircumstances): TenantRefusal | undefined =>
  (version.service && now.serviceRefusal?.(version.service.name)) ?? now.precedenceRefusal?.(version);

/** Why a version that was confined earlier may no longer run. */
function revocationOf(
  tenancy: Tenancy,
  version: Webhook,
  now: TenantCircumstances,
): TenantRefusal | undefined {
  const allowance = allowanceFor(tenancy, version);
  if ('message' in allowance) return notGranted(allowance);
  const group = tenancy.exemptGroups.find((one) => !exempts(version, one));
  if (group !== undefined)
    return notGranted({ path: [], message: `the WebhookGrant now exempts the group ${group}` });
  return refusalNow(version, now);
}

/** One webhook name of one set: as it is specified, as it runs, or both. */
interface Claim {
  set: TenantSetInput;
  name: string;
  own?: Webhook;
  wanted?: Webhook | TenantRefusal;
  /** The last accepted version. */
  current?: Webhook;
  /** The same, or the last version of a removed webhook, which may still be registered. */
  latest?: Webhook;
  /** Why one of the versions that may be registered must not be. */
  revocation?: TenantRefusal;
}

/** The specified webhooks that come after the namespace's limit of those that do not run. */
export function unjudged(sets: TenantSetInput[]): Set<Webhook> {
  const pending = sets.flatMap(({ spec, entries = [] }) =>
    spec.webhooks.filter((own) => !entries.some(({ name }) => name === own.name)),
  );
  return new Set(pending.slice(TENANT_LIMITS.pending));
}

const TOO_MANY = notGranted({
  path: [],
  message: `its namespace has ${TENANT_LIMITS.pending} webhooks that do not run, which is the limit`,
});

function claimsOf(
  tenancy: Tenancy,
  set: TenantSetInput,
  surplus: Set<Webhook>,
  now: TenantCircumstances,
): Claim[] {
  const { spec, entries = [], bytes = specBytes(spec) } = set;
  const message = `its set has ${bytes} bytes of JSON, and the limit is ${TENANT_LIMITS.setBytes}`;
  const tooLarge = bytes > TENANT_LIMITS.setBytes ? notGranted({ path: [], message }) : undefined;
  const names = new Set([...spec.webhooks, ...entries].map(({ name }) => name));
  return [...names].map((name) => {
    const own = spec.webhooks.find((one) => one.name === name);
    const entry = entries.find((one) => one.name === name);
    const confined =
      own && (tooLarge ?? (surplus.has(own) ? TOO_MANY : confineWebhook(tenancy, set.name, own)));
    return {
      set,
      name,
      own,
      wanted: confined && !isRefusal(confined) ? (refusalNow(confined, now) ?? confined) : confined,
      current: entry?.current,
      latest: entry && versionsOf(entry).at(-1),
      revocation: (entry ? versionsOf(entry) : [])
        .map((one) => revocationOf(tenancy, one, now))
        .find(Boolean),
    };
  });
}

/** The claims that get one of the namespace's places. What runs keeps its place, so that no edit unseats another set. */
function seated(claims: Claim[], places: number): Set<Claim> {
  const rankOf = ({ set, own, wanted, current, latest, revocation }: Claim): number => {
    const granted = wanted !== undefined && !isRefusal(wanted);
    if (current && (granted || !revocation) && (own ?? set.spec.suspend)) return 0;
    // A webhook that was renamed or replaced stays until the new one is registered, if there is room.
    return granted ? 1 : latest && !revocation ? 2 : Infinity;
  };
  const ranked = claims.filter((claim) => rankOf(claim) < Infinity).sort((a, b) => rankOf(a) - rankOf(b));
  return new Set(ranked.slice(0, places));
}

interface Decision {
  webhook?: Webhook;
  refusal?: TenantRefusal;
  revoked?: boolean;
  /** It is no longer specified. */
  outgoing?: Webhook;
}

function decide(tenancy: Tenancy, claim: Claim, hasPlace: boolean, now: TenantCircumstances): Decision {
  const { set, name, own, wanted, current, latest, revocation } = claim;
  const { namespace, maxWebhooks } = tenancy;
  const full = notGranted({
    path: [],
    message: `namespace ${namespace} may have ${maxWebhooks} webhooks in all its sets, and has no room for this one`,
  });
  let refusal = wanted && (isRefusal(wanted) ? wanted : hasPlace ? now.delay?.(wanted) : full);
  const granted = wanted && !refusal && !isRefusal(wanted) ? wanted : undefined;

  // `disabled` is the one edit that acts in a suspended set and beside an invalid one.
  if (granted) {
    const outdated =
      revocation && (set.spec.suspend === true || (now.overdue?.(`${set.name} ${name}`) ?? true));
    if (!outdated) return { webhook: granted };
    refusal = {
      ...revocation,
      path: [],
      message: `its last accepted version is unregistered: ${revocation.message}`,
    };
    return { webhook: { ...granted, disabled: true }, refusal, revoked: true };
  }
  if (!latest) return { refusal };
  if (hasPlace && !revocation)
    return own
      ? { webhook: current && { ...current, disabled: own.disabled }, refusal }
      : { outgoing: current };
  // Removing it would not do: a suspended set keeps it, and so does a rename. Once it is disabled, it can go.
  const stays = !latest.disabled || (set.spec.suspend === true && own !== undefined);
  return { webhook: stays ? { ...latest, disabled: true } : undefined, refusal, revoked: true };
}

/**
 * Decides what runs for each set of one namespace. Where `maxWebhooks` leaves no room for all, earlier sets come first.
 * Without `entries` and `now`, it decides for sets that are applied for the first time.
 */
export function confine(
  tenancy: Tenancy,
  sets: TenantSetInput[],
  now: TenantCircumstances = {},
): ConfinedSet[] {
  const surplus = unjudged(sets);
  const claims = sets.map((set) => claimsOf(tenancy, set, surplus, now));
  const places = seated(claims.flat(), tenancy.maxWebhooks);
  return sets.map(({ name, spec: { suspend, certificates } }, index) => {
    const decisions = (claims[index] ?? []).map((claim) => ({
      name: claim.name,
      ...decide(tenancy, claim, places.has(claim), now),
    }));
    // A rename is known by one edit that both removes and adds.
    const waits = decisions.some(({ refusal }) => refusal?.reason === 'Progressing');
    const webhooks = decisions.flatMap(
      ({ webhook, outgoing }) => webhook ?? (waits ? outgoing : undefined) ?? [],
    );
    return {
      name,
      derivedName: derivedSetName(tenancy.namespace, name),
      spec: asStored({ suspend, certificates, webhooks }),
      refusals: new Map(decisions.flatMap(({ name, refusal }) => (refusal ? [[name, refusal]] : []))),
      revoked: new Set(decisions.flatMap(({ name, revoked }) => (revoked ? name : []))),
    };
  });
}
