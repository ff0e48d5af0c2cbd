import { digest } from '../../common/digest.js';
import { admissionPolicies, policyBindings } from '../../kube/resources.js';
import type { Api } from '../../control-plane/api.js';
import { MUTATING_POLICY, ownerOf, type Registration } from '../../control-plane/registrations.js';
import type { TestObject } from './suite.js';

/** The API server's counters of admission and conversion, by series. */
export type Counters = Map<string, number>;

export interface Calls {
  /** The webhooks, as SET/NAME, that were called or evaluated. */
  reached: Set<string>;
  /** Those that failed in a way that may have let a request pass. */
  ignored: Set<string>;
}

const CALLS = 'apiserver_admission_webhook_request_total';
const FAILED_OPEN = 'apiserver_admission_webhook_fail_open_count';
const VALIDATIONS = 'apiserver_validating_admission_policy_check_total';
const MUTATIONS = 'apiserver_mutating_admission_policy_check_total';
const CONVERSIONS = 'apiserver_crd_conversion_webhook_duration_seconds_count';
const SERIES = new RegExp(
  `^((?:${[CALLS, FAILED_OPEN, VALIDATIONS, MUTATIONS, CONVERSIONS].join('|')})\\{.*\\}) (\\S+)$`,
  'gm',
);

export async function readCounters(api: Api): Promise<Counters> {
  const { text } = await api.must({ path: '/metrics' });
  return new Map([...text.matchAll(SERIES)].map(([, series = '', value]) => [series, Number(value)]));
}

const WITNESS = 'webhookset-test-witness-';
const witnessName = (name: unknown): string => WITNESS + digest(name);
export const isWitness = (name: string): boolean => name.startsWith(WITNESS);

/**
 * The API server does not count a validating policy that allows. So each gets a witness: a policy that
 * matches the same requests and always fails, with no effect but the count.
 */
export function witnessesFor(registrations: Registration[]): TestObject[] {
  return registrations.filter(ownerOf).flatMap(({ apiVersion, kind, metadata, spec = {} }) => {
    const head = { apiVersion, kind, metadata: { name: witnessName(metadata.name) } };
    const { matchConstraints, matchConditions, paramKind, policyName } = spec;
    if (kind === policyBindings.kind)
      return {
        ...head,
        spec: { ...spec, policyName: witnessName(policyName), validationActions: ['Audit'] },
      };
    if (kind !== admissionPolicies.kind) return [];
    const validations = [{ expression: 'false' }];
    return {
      ...head,
      spec: { matchConstraints, matchConditions, paramKind, failurePolicy: 'Ignore', validations },
    };
  });
}

/** What happened between two readings. `conversions` gives the webhook of each CRD. */
export function callsBetween(
  before: Counters,
  after: Counters,
  registrations: Registration[],
  conversions: Map<string, string>,
): Calls {
  const grown = [...after].flatMap(([series, value]) => (value > (before.get(series) ?? 0) ? series : []));
  const of = (metric: string, label: string, value: string): string[] =>
    grown.filter(
      (series) =>
        series.startsWith(`${metric}{`) && series.replace('{', ',').includes(`,${label}="${value}"`),
    );
  const calls: Calls = { reached: new Set(), ignored: new Set() };
  for (const [crd, webhook] of conversions)
    if (of(CONVERSIONS, 'crd_name', crd).length > 0) calls.reached.add(webhook);

  for (const registration of registrations) {
    const { kind, metadata, webhooks = [] } = registration;
    const type = kind.startsWith('Mutating') ? 'type="admit"' : 'type="validating"';
    const ofWebhooks = (metric: string): string[] =>
      webhooks.flatMap(({ name }) => of(metric, 'name', name)).filter((series) => series.includes(type));
    const mutations = kind === MUTATING_POLICY ? of(MUTATIONS, 'policy', metadata.name) : [];
    const validations = kind === admissionPolicies.kind ? of(VALIDATIONS, 'policy', metadata.name) : [];
    const witnessed =
      kind === admissionPolicies.kind ? of(VALIDATIONS, 'policy', witnessName(metadata.name)) : [];
    const ignored = [
      ...ofWebhooks(FAILED_OPEN),
      // A validating policy's `allow` is counted only after an error.
      ...validations.filter((series) => series.includes('enforcement_action="allow"')),
      ...mutations.filter((series) => !series.includes('error_type="no_error"')),
    ];
    const owner = ownerOf(registration) ?? metadata.name;
    if (ignored.length > 0) calls.ignored.add(owner);
    if ([ofWebhooks(CALLS), mutations, validations, witnessed, ignored].some(({ length }) => length > 0))
      calls.reached.add(owner);
  }
  return calls;
}
