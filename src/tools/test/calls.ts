import { type Count, type Counters, countersIn, countsBetween } from '../../admission/counters.js';
import { digest } from '../../common/digest.js';
import type { Store } from '../../control-plane/store.js';
import { metricsText } from '../../kube/metrics.js';
import { admissionPolicies, policyBindings } from '../../kube/resources.js';
import { isProtection } from '../../manifests/ownership.js';
import type { PlaneApi } from '../../control-plane/api.js';
import { ownerOf, type Registration } from '../../control-plane/registrations.js';
import { Fixtures } from '../../sandbox/fixtures.js';
import type { Companions } from '../../control-plane/pickup.js';
import { implied } from '../../sandbox/plan.js';
import type { TestObject } from './suite.js';

export interface Calls {
  /** The webhooks, as SET/NAME, that were called or evaluated. */
  reached: Set<string>;
  /** Those that failed in a way that may have let a request pass. */
  ignored: Set<string>;
}

export const readCounters = async (api: PlaneApi): Promise<Counters> =>
  countersIn(await metricsText(api.client.transport));

const WITNESS = 'webhookset-test-witness-';
const witnessName = (name: unknown): string => WITNESS + digest(name);
const isWitness = (name: string): boolean => name.startsWith(WITNESS);

/** Keeps a witness for each validating policy that `Pickup` finds. */
export function witnessesIn(store: Store): Companions {
  const applied = new Fixtures(store);
  return {
    includes: isWitness,
    async follow(policies) {
      const witnesses = witnessesFor(policies).map(implied);
      await applied.prune(witnesses);
      const [refusal] = await applied.apply(witnesses);
      if (refusal) throw new Error(refusal.message);
    },
  };
}

/**
 * The API server does not count a validating policy that allows. So each gets a witness: a policy that
 * matches the same requests and always fails, with no effect but the count.
 */
function witnessesFor(registrations: Registration[]): TestObject[] {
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

function isOf({ kind, metadata, webhooks = [] }: Registration, { of, name }: Count): boolean {
  if (of === 'policy') return kind.endsWith('Policy') && name === metadata.name;
  return kind.startsWith(of) && webhooks.some((entry) => entry.name === name);
}

export const ownersOf = (counts: Count[], registrations: Registration[]): string[] =>
  registrations
    .filter((one) => !isWitness(one.metadata.name) && counts.some((count) => isOf(one, count)))
    .map((one) => ownerOf(one) ?? one.metadata.name);

/** What happened between two readings. `conversions` gives the webhook of each CRD. */
export function callsBetween(
  before: Counters,
  after: Counters,
  registrations: Registration[],
  conversions: Map<string, string>,
): Calls {
  const counts = countsBetween(before, after).filter(({ event }) => event === 'ran' || event === 'failed');
  const witnessed = registrations.filter(
    ({ kind, metadata }) =>
      kind === admissionPolicies.kind && counts.some(({ name }) => name === witnessName(metadata.name)),
  );
  const failures = counts.filter(({ event }) => event === 'failed');
  return {
    reached: new Set([
      // The protection of kept data is called for writes that convert nothing.
      ...ownersOf(
        counts,
        registrations.filter((one) => !isProtection(one)),
      ),
      ...witnessed.flatMap((one) => ownerOf(one) ?? []),
      ...counts.flatMap(({ of, name }) => (of === 'conversion' && conversions.get(name)) || []),
    ]),
    ignored: new Set(ownersOf(failures, registrations)),
  };
}
