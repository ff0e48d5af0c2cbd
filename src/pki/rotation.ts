import {
  type Certificate,
  distinct,
  includes,
  isValidAt,
  type KeyPair,
  renewalTime,
  type Validity,
} from './certificate.js';

/** A set's CAs. Every one of them is in the caBundle. */
export interface Authority<C extends Validity = Certificate> {
  /** Signs the leaves. Absent only after it was lost. */
  current?: KeyPair<C>;
  /** Being published. It signs once every API server trusts it. */
  next?: KeyPair<C>;
  /** Earlier CAs, whose leaves may still be served. */
  previous: C[];
  /** The `rotate-ca` values of the latest rotation, and of the latest complete one. */
  requested?: string;
  handled?: string;
}

export const bundleOf = <C extends Validity>({ current, next, previous }: Authority<C>): C[] =>
  distinct([...previous, ...[current, next].flatMap((pair) => pair?.certificate ?? [])]);

/** What has been seen of the rotation in progress. */
export interface Evidence {
  /** Every registered caBundle holds `next`. */
  published: boolean;
  /** `published` has been true for the settle time. */
  settled: boolean;
  /** Every leaf is signed by `current`. */
  reissued: boolean;
  /** Every endpoint of every registered webhook was seen to serve such a leaf. */
  served: boolean;
}

export interface Circumstances {
  now: number;
  lifetime: number;
  request: string | undefined;
  /** The API server's time has just jumped, so only what is broken may be replaced. */
  unsteady: boolean;
}

export type Step = 'Publishing' | 'Settling' | 'Reissuing' | 'Verifying';

export type Move<C extends Validity> =
  | { kind: 'rest' }
  | { kind: 'wait'; step: Step }
  | { kind: 'store'; authority: Authority<C>; event?: 'promoted' | 'completed' }
  /** Needs a new CA. */
  | { kind: 'create'; authority: (fresh: KeyPair<C>) => Authority<C> };

/** The one next step. It rests on stored state alone, so any replica can take it. */
export function nextMove<C extends Validity>(
  authority: Authority<C>,
  evidence: Evidence,
  { now, lifetime, request, unsteady }: Circumstances,
): Move<C> {
  const alive = (pair?: KeyPair<C>): KeyPair<C> | undefined =>
    pair && isValidAt(pair.certificate, now) ? pair : undefined;
  const [current, next] = [alive(authority.current), alive(authority.next)];
  const previous = authority.previous.filter((certificate) => isValidAt(certificate, now));
  const living = { ...authority, current, next, previous };
  // With no CA left that a caBundle could trust, there is nothing to be careful about.
  const nothingTrusted = !current && previous.length === 0;

  if (next) {
    if (!nothingTrusted && !evidence.published) return { kind: 'wait', step: 'Publishing' };
    if (!nothingTrusted && !evidence.settled) return { kind: 'wait', step: 'Settling' };
    const retired = current ? [...previous, current.certificate] : previous;
    return {
      kind: 'store',
      event: 'promoted',
      authority: { ...living, current: next, next: undefined, previous: retired },
    };
  }
  if (nothingTrusted) {
    return { kind: 'create', authority: (fresh) => ({ ...living, current: fresh, requested: request }) };
  }
  const asked = request !== undefined && request !== authority.requested;
  // A `next` that has expired or is not valid yet is replaced, so that its rotation is not taken for complete.
  if (
    !current ||
    authority.next ||
    (!unsteady && (asked || now >= renewalTime(current.certificate, lifetime)))
  ) {
    return { kind: 'create', authority: (fresh) => ({ ...living, next: fresh, requested: request }) };
  }
  if (previous.length > 0 && !(evidence.reissued && evidence.served)) {
    if (previous.length < authority.previous.length) return { kind: 'store', authority: living };
    return { kind: 'wait', step: evidence.reissued ? 'Verifying' : 'Reissuing' };
  }
  if (authority.previous.length === 0 && authority.handled === authority.requested) return { kind: 'rest' };
  return {
    kind: 'store',
    event: authority.previous.length > 0 ? 'completed' : undefined,
    authority: { ...living, previous: [], handled: authority.requested },
  };
}

export interface LeafState<C extends Validity> {
  /** The stored leaf, if it is whole, has the right names and is signed by one of our CAs. */
  leaf: { certificate: Validity; issuer: C } | undefined;
  /** The caBundles under which the API server calls this leaf's server. */
  registered: Validity[][];
  /** Whether its Secret is missing, and only the operator would serve it. */
  hosted?: boolean;
}

/** The CA that should issue a new leaf now, if any should. */
export function issuerFor<C extends Validity>(
  { current, next }: Authority<C>,
  { leaf, registered, hosted }: LeafState<C>,
  { now, lifetime, unsteady }: Omit<Circumstances, 'request'>,
): KeyPair<C> | undefined {
  // After the CA was lost, a server keeps what it has loaded until the new CA is trusted. Our own replicas do
  // that by themselves, and one that has just started has nothing else to serve.
  if (!current || !isValidAt(current.certificate, now))
    return !leaf && (hosted || registered.length === 0) ? next : undefined;
  if (!leaf || !isValidAt(leaf.certificate, now)) return current;
  if (unsteady || !registered.every((bundle) => includes(bundle, current.certificate))) return undefined;
  if (leaf.issuer.fingerprint !== current.certificate.fingerprint) return current;
  const due = now >= renewalTime(leaf.certificate, lifetime);
  // A leaf cannot outlive its CA, so near the CA's end a new one would gain nothing.
  const differs = Math.min(now + lifetime, current.certificate.notAfter) !== leaf.certificate.notAfter;
  return due && differs ? current : undefined;
}

const MAX_OVERLAP = 8;

/**
 * The CAs to trust for a Secret that someone else keeps: its present ones, and each earlier one while an endpoint still
 * needs it.
 */
export function followedBundle<C extends Validity>(
  trusted: C[],
  published: C[],
  served: boolean,
  now: number,
): C[] {
  const earlier = trusted.filter(
    (certificate) => !includes(published, certificate) && certificate.notAfter > now,
  );
  return [...(served ? [] : earlier.slice(0, MAX_OVERLAP)), ...published];
}
