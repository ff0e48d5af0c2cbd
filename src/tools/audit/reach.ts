import { type Attributes, variablesOf } from '../../admission/attributes.js';
import { Conditions } from '../../admission/conditions.js';
import { type Cause, match } from '../../admission/match.js';
import type { Ternary } from '../../admission/ternary.js';
import { isShadowed } from '../../admission/webhook.js';
import { partsOfGuard } from '../../api/guard.js';
import { GUARD_CONDITION } from '../../api/matching.js';
import type { Identity } from '../../admission/workloads/lineage.js';
import type { Hook } from './hooks.js';

/**
 * Whether the API server shows a request to a hook.
 * - `maybe`: it depends on a match condition that only the API server can evaluate, or on what could not be read.
 * - `unlikely`: a match condition is false for the object as it is sent, but sees it as earlier steps leave it.
 * - `ifRelabelled`: only if a mutation first gives the object other labels.
 * - `notForYou`: no, though it may if someone else asked.
 */
export type Reach = 'yes' | 'maybe' | 'unlikely' | 'ifRelabelled' | 'notForYou' | 'no';

export const mayReach = (reach: Reach): boolean => reach === 'yes' || reach === 'maybe';

/** Whether a set's webhook only watches this request. Undefined for a canary in a namespace that could not be read. */
export const inShadow = ({ owner }: Hook, request: Attributes): Ternary =>
  owner ? isShadowed(owner.webhook, request) : false;

/** Grades a match by how much of it a mutation, or another requester, could change. */
export class Matcher {
  private readonly conditions = new Conditions();

  constructor(private readonly userInfo: Identity | undefined) {}

  reach(hook: Hook, { object, ...request }: Attributes): Reach {
    const { userInfo, conditions } = this;
    const { answer, causes } = match(hook, { ...request, userInfo }, conditions);
    const isDueTo = (kind: Cause['by']): boolean => causes.every(({ by }) => by === kind);
    const misses = (more: Partial<Attributes>): boolean =>
      match(hook, { ...request, ...more }, conditions).answer === 'no';
    if (answer === 'no' && isDueTo('objectSelector')) return 'ifRelabelled';
    if (answer === 'no') return isDueTo('condition') && !misses({}) ? 'notForYou' : 'no';
    // The version that a rule names is taken to exist.
    if (isDueTo('version')) return 'yes';
    return misses({ userInfo, object }) ? 'unlikely' : 'maybe';
  }

  /** Whether one of a hook's exceptions is for this request by `userInfo`, or with none, by anyone. */
  excepts(
    { conditions }: Hook,
    request: Attributes,
    userInfo: Identity = { username: '', groups: [] },
  ): boolean {
    const guard = conditions.find(({ name }) => name === GUARD_CONDITION);
    const [, unlessExcepted] = partsOfGuard(guard?.expression ?? '');
    if (!unlessExcepted) return false;
    return this.conditions.holds(unlessExcepted, variablesOf({ ...request, userInfo })) === false;
  }
}
