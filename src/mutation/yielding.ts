// Leaves out the writes that would get an object refused. It knows no rule: it runs the steps again with fewer
// writes, until it finds the one that brings a conflict in.
import type { Step } from '../api/mutations/step.js';
import { isContainer, type Json, type JsonObject, withValueAt } from '../common/json.js';
import { printPointer } from '../common/pointer.js';
import type { Gate } from './engine.js';
import { equal } from './identity.js';

export interface Trial {
  run(object: JsonObject, gate: Gate): JsonObject;
  conflictsIn(object: JsonObject): Set<string>;
  yields(step: Step): boolean;
}

export interface Skip {
  step: Step;
  cause: string;
  /** Where in the step's value, if only that was left out. */
  part?: string[];
}

interface Write {
  step: Step;
  /** The step and the field. */
  key: string;
  trail: string[];
  value: Json;
}

interface Outcome {
  object: JsonObject;
  writes: Write[];
  conflicts: Set<string>;
}

/** By a write's key, or by a step's index for all of its writes. */
type Skips = Map<string, Skip[]>;

// Past either of these, a step that conflicts is left out everywhere, which bounds the work for a huge object.
const MOST_WRITES = 500;
const MOST_SKIPS = 100;
const MOST_ROUNDS = 10;

export function runYielding(sent: JsonObject, trial: Trial): { object: JsonObject; skips: Skip[] } {
  const trimmed: Skip[] = [];
  // A write may have yielded to one that was left out later. It gets its turn now, and not in a second call.
  for (let start = sent, round = 1; ; round++) {
    const { object, skips } = withoutConflicts(start, trial);
    if (round === MOST_ROUNDS || equal(object, start)) return { object, skips: [...trimmed, ...skips] };
    trimmed.push(...skips.filter(({ part }) => part));
    start = object;
  }
}

function withoutConflicts(start: JsonObject, trial: Trial): { object: JsonObject; skips: Skip[] } {
  let skips: Skips = new Map();
  const attempt = (skipped: Skips, most = Infinity): Outcome => outcomeOf(start, trial, skipped, most);
  // The object's own, and those of the steps that enforce. The API server's verdict on them stands.
  const standing = attempt(skips, 0).conflicts;
  for (let count = 0; ; count++) {
    const outcome = attempt(skips);
    const causes = [...outcome.conflicts].filter((one) => !standing.has(one));
    let [cause] = causes;
    if (cause === undefined) return { object: outcome.object, skips: [...skips.values()].flat() };

    // The earliest write first, so that none yields to a write that is itself left out.
    let [without, within] = [0, outcome.writes.length];
    while (within - without > 1) {
      const middle = (without + within) >> 1;
      const { conflicts } = attempt(skips, middle);
      const found = causes.find((one) => conflicts.has(one));
      if (found === undefined) without = middle;
      else [within, cause] = [middle, found];
    }
    const write = outcome.writes[without] as Write;
    const { step, key } = write;
    if (count >= MOST_SKIPS || outcome.writes.length > MOST_WRITES) {
      skips.set(String(step.index), [{ step, cause }]);
      continue;
    }
    const trimmedBy = (part: string[]): Skips =>
      new Map(skips).set(key, [...(skips.get(key) ?? []), { step, cause, part }]);
    const part = partsOf(write).find((one) => !attempt(trimmedBy(one), within).conflicts.has(cause));
    skips = part ? trimmedBy(part) : skips.set(key, [{ step, cause }]);
  }
}

/** Runs the steps with the first `most` writes of those that yield. */
function outcomeOf(start: JsonObject, trial: Trial, skips: Skips, most: number): Outcome {
  const writes: Write[] = [];
  const object = trial.run(start, (step, trail, written) => {
    if (!trial.yields(step)) return written;
    if (writes.length === most || skips.has(String(step.index))) return undefined;
    const key = `${step.index} ${trail.join('/')}`;
    let value = written;
    for (const { part } of skips.get(key) ?? []) {
      if (!part) return undefined;
      value = withValueAt(value, part);
    }
    writes.push({ step, key, trail: [...trail], value });
    return value;
  });
  return { object, writes, conflicts: trial.conflictsIn(object) };
}

/** The parts of a value without which the rest still makes sense. A container without its mount does not. */
const SEPARABLE =
  /\/(resources(\/(requests|limits)(\/[^/]+)?)?|(securityContext|labels|annotations|nodeSelector)\/[^/]+|ports\/\d+\/hostPort)$/;
const MOST_PARTS = 50;

/** The smallest first. */
function partsOf({ step, trail, value }: Write): string[][] {
  const below = (node: unknown): string[][] =>
    isContainer(node)
      ? Object.entries(node).flatMap(([key, child]) => [[key], ...below(child).map((rest) => [key, ...rest])])
      : [];
  const place = step.action.type === 'item' ? [...trail, '0'] : trail;
  return below(value)
    .filter((part) => SEPARABLE.test(printPointer([...place, ...part])))
    .sort((a, b) => b.length - a.length)
    .slice(0, MOST_PARTS);
}
