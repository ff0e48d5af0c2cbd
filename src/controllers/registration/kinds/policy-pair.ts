import { isDeepStrictEqual } from 'node:util';
import { digest } from '../../../common/digest.js';
import type { KubeObject } from '../../../kube/resources.js';
import type { Pair } from '../../../model/registration/policy.js';
import type { DesiredObject, Scope } from './kind.js';
import { desireOwned } from './owned.js';

// A policy and its binding are two writes, and the API server may compile the new one with the old other. It is safe
// to create or delete a pair, because half of one does nothing. So an edit of both goes by way of a stand-in: that is
// created, the pair is deleted and created anew, and the stand-in is deleted.

// So that the API server's two watches have both seen the old pair go.
const DELETION_TIME = 600;

/** The part of a binding that has to agree with its policy. */
function termsOf({
  spec,
}: KubeObject & { spec?: { paramRef?: object; validationActions?: string[] } }): unknown {
  return [spec?.paramRef, spec?.validationActions];
}

/** The policy and the binding to have now: `pairNamed(name)`, or its stand-in. */
export async function desirePair(
  scope: Scope,
  name: string,
  pairNamed: (name: string) => Pair,
): Promise<DesiredObject[]> {
  const { run, observed, suspended } = scope;
  const desire = ([policy, binding]: Pair): Promise<[DesiredObject, DesiredObject]> =>
    Promise.all([desireOwned(scope, policy), desireOwned(scope, binding)]);
  const pair = pairNamed(name);
  const [policy, binding] = await desire(pair);
  const terms = termsOf(pair[1].object);
  const outdated = binding.existing && !isDeepStrictEqual(termsOf(binding.existing), terms);

  const prefix = `${name.slice(0, 230).replace(/[-.]+$/, '')}-next-`;
  const underWay = observed.some(({ object }) => object.metadata.name.startsWith(prefix));
  const standsIn = underWay
    ? outdated || (!binding.existing && (suspended || !run.elapsed(`deleted ${name}`, DELETION_TIME)))
    : outdated && policy.existing && !policy.inSync && !suspended;
  // Named by its terms, so that a further edit never has to change both of its halves.
  return standsIn ? desire(pairNamed(prefix + digest([name, terms]))) : [policy, binding];
}
