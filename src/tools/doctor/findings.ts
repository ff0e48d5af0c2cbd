import { sourceOfEntry, tenantSetTitle } from '../../api/tenants/names.js';
import { TENANT_SET_KIND } from '../../api/tenants/set.js';
import { KIND, SET_LABEL } from '../../api/webhookset.js';
import { groupBy } from '../../common/group.js';
import type { KubeObject, WebhookConfiguration } from '../../kube/resources.js';
import { some } from '../../common/words.js';
import { type Caller, isConversion } from './inventory.js';

/** What makes calls fail, whether or not one was made. */
const OUTAGES = [
  'ServiceMissing',
  'PortMismatch',
  'NoEndpoints',
  'CABundleMissing',
  'CABundleExpired',
  'CertificateUntrusted',
] as const;

/** Worst first: what fails now, what can keep a cluster down or lose data, and what will fail later. */
export const CHECKS = [
  ...OUTAGES,
  'CallsFailing',
  'PolicyParamsMissing',
  'APIServiceUnavailable',
  'SelfLockout',
  'MutualLockout',
  'SystemLockout',
  'ConversionPrunes',
  'CertificateExpiring',
  'CABundleExpiring',
  'TimeoutBudget',
  'SlowWebhook',
  'SingleEndpoint',
] as const;
export type Check = (typeof CHECKS)[number];

/** What a check found in one webhook, or in a whole object. */
export interface Fault {
  check: Check;
  severity: 'error' | 'warning';
  object: KubeObject;
  webhook?: { name: string };
  /** Faults of one check and one cause are one entry of the text. Default: `why`. */
  cause?: string;
  why: string;
  fix: string;
}

export const isOutage = ({ check }: Fault): boolean => OUTAGES.some((one) => one === check);

/** One fault, with all the webhooks of an object that have it. */
export interface DoctorFinding extends Pick<Fault, 'check' | 'severity' | 'fix'> {
  kind: string;
  name: string;
  webhooks: string[];
  message: string;
}

/** What fails together with a caller's backend. */
export function consequenceOf(caller: Caller): string {
  if (isConversion(caller))
    return caller.failsClosed ? 'requests that need a conversion fail' : 'a second version would not convert';
  if (!caller.webhook) return 'its API is down and namespaces cannot be deleted';
  return caller.failsClosed ? 'the requests that it matches fail' : 'the webhook does nothing';
}

export const warning = ({ object, webhook }: Caller, check: Check, why: string, fix: string): Fault => ({
  check,
  severity: 'warning',
  object,
  webhook,
  why,
  fix,
});

/** A fault that makes calls fail. It is an error where requests fail with them. */
export const outage = (caller: Caller, check: Check, cause: string, fix: string): Fault => ({
  ...warning(caller, check, `${cause}, so ${consequenceOf(caller)}.`, fix),
  severity: caller.failsClosed ? 'error' : 'warning',
  cause,
});

/** The set that made an object. A tenant's shows in the name of the first entry. */
function ownerOf(object: KubeObject): { kind: string; name: string } | undefined {
  const set = object.metadata.labels?.[SET_LABEL];
  if (!set) return undefined;
  const source = sourceOfEntry(set, (object as WebhookConfiguration).webhooks?.[0]?.name ?? '');
  return source ? { kind: TENANT_SET_KIND, name: tenantSetTitle(source) } : { kind: KIND, name: set };
}

function merge(faults: [Fault, ...Fault[]]): DoctorFinding {
  const [{ check, severity, object, why, fix }] = faults;
  const { name } = object.metadata;
  const webhooks = [...new Set(faults.flatMap(({ webhook }) => webhook?.name ?? []))];
  const set = ownerOf(object);
  return {
    check,
    severity,
    kind: object.kind ?? '',
    name,
    webhooks,
    message: webhooks.length > 0 ? `${some(webhooks)}: ${why}` : why,
    fix: set ? `${fix} ${set.kind} ${set.name} owns this object, and undoes edits to it.` : fix,
  };
}

const rank = ({ severity, check }: Pick<Fault, 'severity' | 'check'>): number =>
  CHECKS.indexOf(check) + (severity === 'error' ? 0 : CHECKS.length);

export const findingsOf = (faults: Fault[]): DoctorFinding[] =>
  [
    ...groupBy(faults, ({ check, severity, object, why }) =>
      [check, severity, object.kind, object.metadata.name, why].join('\n'),
    ).values(),
  ]
    .map(merge)
    .sort((a, b) => rank(a) - rank(b) || Number(a.name > b.name) - Number(a.name < b.name));

/** The findings that one cause accounts for, worst first. */
export interface DoctorCause extends Pick<Fault, 'check' | 'severity' | 'why'> {
  findings: DoctorFinding[];
  fixes: string[];
}

function causeOf(faults: Fault[]): DoctorCause {
  const findings = findingsOf(faults);
  const [{ check, severity, message }] = findings as [DoctorFinding];
  const [why = '', ...otherWhys] = new Set(faults.map((fault) => fault.why));
  const owners = groupBy(
    faults.flatMap(({ object }) => ownerOf(object) ?? []),
    ({ kind }) => kind,
  );
  const fixes = new Set(findings.length > 1 ? faults.map(({ fix }) => fix) : findings.map(({ fix }) => fix));
  for (const [kind, sets] of findings.length > 1 ? owners : [])
    fixes.add(
      `${kind} ${some([...new Set(sets.map(({ name }) => name))])} undoes edits to the objects that it owns.`,
    );
  return {
    check,
    severity,
    findings,
    why: findings.length > 1 && otherWhys.length === 0 ? why : message,
    fixes: [...fixes],
  };
}

export const causesOf = (faults: Fault[]): DoctorCause[] =>
  [...groupBy(faults, ({ check, cause, why }) => `${check} ${cause ?? why}`).values()]
    .map(causeOf)
    .sort((a, b) => rank(a) - rank(b) || Number(a.why > b.why) - Number(a.why < b.why));
