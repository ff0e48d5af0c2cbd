import { digest } from '../../common/digest.js';

export interface Replica {
  identity: string;
  roles: readonly string[];
  /** It is of release 18c42de. */
  older: boolean;
}

function preferring(replicas: Replica[], suits: (replica: Replica) => boolean): Replica[] {
  const suitable = replicas.filter(suits);
  return suitable.length > 0 ? suitable : replicas;
}

/**
 * The replicas that run the most of `roles`, of which an earlier one outweighs all that follow. Older ones come last,
 * so that in a rollback a newer one keeps its Leases and restores the plain paths. An older one waits for a live holder.
 */
export function candidatesFor(roles: readonly string[], replicas: Replica[]): string[] {
  const able = roles.reduce((left, role) => preferring(left, (one) => one.roles.includes(role)), replicas);
  return preferring(able, ({ older }) => !older).map(({ identity }) => identity);
}

/** Rendezvous hashing: every replica picks the same holder, and one that joins or leaves moves only its share. */
export function preferredHolder(lease: string, candidates: readonly string[]): string | undefined {
  const ranked = candidates.map((identity) => ({ identity, score: digest([lease, identity]) }));
  return ranked.sort((a, b) => (a.score < b.score ? 1 : -1))[0]?.identity;
}

export interface LeaseState {
  identity: string;
  preferred: string | undefined;
  /** The Lease's holder, if that replica has a heartbeat. */
  liveHolder: string | undefined;
  /** Whether the Lease is as we last wrote it, under our present heartbeat, and not due for renewal. */
  fresh: boolean;
}

export function nextMove({
  identity,
  preferred,
  liveHolder,
  fresh,
}: LeaseState): 'write' | 'hold' | 'release' | 'wait' {
  if (liveHolder === identity) {
    if (preferred !== identity) return 'release';
    return fresh ? 'hold' : 'write';
  }
  return liveHolder === undefined && preferred === identity ? 'write' : 'wait';
}
