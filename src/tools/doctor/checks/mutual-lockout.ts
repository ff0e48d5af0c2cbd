import type { Conditions } from '../../../admission/conditions.js';
import { groupBy } from '../../../common/group.js';
import { some } from '../../../common/words.js';
import { type Fault, warning } from '../findings.js';
import { type AdmissionCaller, type ClusterFacts, serviceKey } from '../inventory.js';
import { describeWrite, workloadWrites } from '../writes.js';
import { type BlockGraph, cyclesIn, recoveryOf } from './cycles.js';
import { type Blocked, blockedFor, exemption, homeOf, isCertain, mayBlockPods, seenBy } from './lockout.js';

/** A backend is its Service's key. */
interface Block extends Blocked {
  caller: AdmissionCaller;
  from: string;
  to: string;
}

const MOST_NAMED = 20;

const backendKey = ({ clientConfig: { service } }: AdmissionCaller): string =>
  service ? serviceKey(service) : '';
const unique = (items: string[]): string[] => [...new Set(items)];

/** For each webhook and each backend, the surest write that the first keeps from the second. */
function blocksAmong(callers: AdmissionCaller[], facts: ClusterFacts, conditions: Conditions): Block[] {
  const backends = [...groupBy(callers, backendKey).values()].map(([first]) => first);
  return [...groupBy(backends, (one) => homeOf(one, facts))].flatMap(([namespace = '', residents]) => {
    const writes = workloadWrites(namespace).filter(({ minor }) => !minor);
    return callers.flatMap((caller) => {
      const seen = seenBy(caller, writes, facts, conditions);
      if (seen.length === 0) return [];
      const blocks = residents.flatMap((resident) => {
        const blocked = blockedFor(caller, seen, resident, facts);
        const surest = blocked.find(isCertain) ?? blocked[0];
        return surest ? { ...surest, caller, from: backendKey(caller), to: backendKey(resident) } : [];
      });
      // The fix of its SelfLockout frees its neighbours too.
      const own = blocks.filter(({ from, to }) => from === to);
      return own.length > 0 ? own : blocks;
    });
  });
}

const graphOf = (blocks: Block[]): BlockGraph<string> =>
  new Map(
    [...groupBy(blocks, ({ from }) => from)].map(([from, own]) => [from, new Set(own.map(({ to }) => to))]),
  );

function faultsOf(cycle: string[], all: Block[], severity: Fault['severity']): Fault[] {
  const members = new Set(cycle);
  const blocks = all.filter(({ from, to }) => members.has(from) && members.has(to));
  const mutual = blocks.filter(({ from, to }) => from !== to);
  const { opened, order } = recoveryOf(graphOf(blocks), cycle.toSorted());
  const toOpen = blocks.filter(({ from }) => opened.includes(from));
  const webhooks = some(
    unique(toOpen.map(({ caller }) => `${caller.webhook.name} of ${caller.object.metadata.name}`)),
    MOST_NAMED,
  );
  const links = mutual.map(({ from, to, write }) => `${from} blocks ${describeWrite(write)} for ${to}`);
  const doubts = unique(mutual.flatMap((block) => block.doubts));
  const why = [
    `If Services ${some(cycle.toSorted(), MOST_NAMED)} are down together, none can come back: ${some(unique(links).sort(), 4)}.`,
    ...(doubts.length > 0 ? [`That holds unless one is exempt by ${some(doubts)}.`] : []),
  ].join(' ');
  const fix = [
    `Add ${exemption(unique(toOpen.flatMap(({ write }) => write.namespace ?? [])))} to the namespaceSelector of ${webhooks}.`,
    `To recover, do that or set failurePolicy: Ignore there. The backends can then start in this order: ${some(order, MOST_NAMED)}.`,
  ].join(' ');
  return [...new Set(mutual.map(({ caller }) => caller))].map((caller) => ({
    ...warning(caller, 'MutualLockout', why, fix),
    severity,
  }));
}

/** MutualLockout: an error for a cycle of certain blocks, and a warning for one that needs a doubtful block. */
export function checkMutualLockout(
  all: AdmissionCaller[],
  facts: ClusterFacts,
  conditions: Conditions,
): Fault[] {
  const callers = all.filter((caller) => caller.clientConfig.service && mayBlockPods(caller));
  const possible = blocksAmong(callers, facts, conditions);
  const certain = possible.filter(isCertain);
  const sure = cyclesIn(graphOf(certain));
  const isSure = (cycle: string[]): boolean =>
    sure.some((other) => other.length === cycle.length && other.includes(cycle[0] ?? ''));
  return [
    ...sure.flatMap((cycle) => faultsOf(cycle, certain, 'error')),
    ...cyclesIn(graphOf(possible))
      .filter((cycle) => !isSure(cycle))
      .flatMap((cycle) => faultsOf(cycle, possible, 'warning')),
  ];
}
