import { SET_LABEL } from '../../api/webhookset.js';
import { groupBy } from '../../common/group.js';
import type { KubeObject } from '../../kube/resources.js';
import { some } from '../../common/words.js';
import { type Caller, isConversion } from './inventory.js';

/** Worst first: what fails now, what can keep a cluster down or lose data, and what will fail later. */
export const CHECKS = [
  'ServiceMissing',
  'PortMismatch',
  'NoEndpoints',
  'CABundleMissing',
  'CABundleExpired',
  'CertificateUntrusted',
  'APIServiceUnavailable',
  'SelfLockout',
  'SystemLockout',
  'ConversionPrunes',
  'CertificateExpiring',
  'CABundleExpiring',
  'TimeoutBudget',
  'SingleEndpoint',
] as const;
export type Check = (typeof CHECKS)[number];

/** What a check found in one webhook, or in a whole object. */
export interface Fault {
  check: Check;
  severity: 'error' | 'warning';
  object: KubeObject;
  webhook?: { name: string };
  why: string;
  fix: string;
}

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
});

function merge(faults: [Fault, ...Fault[]]): DoctorFinding {
  const [{ check, severity, object, why, fix }] = faults;
  const { name, labels } = object.metadata;
  const webhooks = [...new Set(faults.flatMap(({ webhook }) => webhook?.name ?? []))];
  const set = labels?.[SET_LABEL];
  return {
    check,
    severity,
    kind: object.kind ?? '',
    name,
    webhooks,
    message: webhooks.length > 0 ? `${some(webhooks)}: ${why}` : why,
    fix: set ? `${fix} WebhookSet ${set} owns this object, and undoes edits to it.` : fix,
  };
}

const rank = ({ severity, check }: DoctorFinding): number =>
  CHECKS.indexOf(check) + (severity === 'error' ? 0 : CHECKS.length);

export const findingsOf = (faults: Fault[]): DoctorFinding[] =>
  [
    ...groupBy(faults, ({ check, severity, object, why }) =>
      [check, severity, object.kind, object.metadata.name, why].join('\n'),
    ).values(),
  ]
    .map(merge)
    .sort((a, b) => rank(a) - rank(b) || Number(a.name > b.name) - Number(a.name < b.name));
