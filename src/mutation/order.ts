import { overlap } from '../api/defaulting.js';
import { type Step, targetOf } from '../api/mutations/step.js';
import { EVERY } from '../common/pointer.js';
import { referenceDepths } from './variables.js';

/** Whatever can add an item runs before whatever selects it. */
const rank = ({ path, lastSelector }: Step): number =>
  2 * lastSelector + (path[lastSelector] === EVERY ? 1 : 0);

const isDefault = ({ action, tests }: Step): boolean =>
  tests.length === 0 &&
  (action.type === 'valueFrom' || (action.type === 'value' && action.fills.length === 0));

const reads = ({ sources, tests }: Step, writer: Step): boolean =>
  sources.some((path) => overlap(path, targetOf(writer))) ||
  tests.some(({ path, ofNamespace }) => !ofNamespace && overlap(path, targetOf(writer)));

/** Whether `step` can add the items that `selector` goes through. */
const supplies = (step: Step, { path, lastSelector }: Step): boolean =>
  step.action.type !== 'remove' && step.path.length <= lastSelector && overlap(step.path, path);

/** Whether `step` has to run after `other`. */
function waitsFor(step: Step, other: Step): boolean {
  const above = other.index < step.index;
  if (isDefault(step) && isDefault(other)) {
    const outranks = (rank(other) - rank(step) || other.index - step.index) < 0;
    const selected = step.path.slice(0, step.lastSelector + 1);
    return (outranks && overlap(other.path, selected)) || (above && reads(step, other));
  }
  if (supplies(other, step) || supplies(step, other)) return supplies(other, step);
  return above && (reads(step, other) || reads(other, step) || overlap(step.path, other.path));
}

/** By rank, but each step after those that it waits for. */
export function inOrder(written: Step[]): Step[] {
  const ranked = written.toSorted((a, b) => rank(a) - rank(b));
  const depths = referenceDepths(written);
  // A variable is added after those that it refers to, wherever they are written.
  const follows = (step: Step, other: Step): boolean => {
    const deeper = (depths.get(step) ?? NaN) - (depths.get(other) ?? NaN);
    return deeper && overlap(step.path, other.path) ? deeper > 0 : waitsFor(step, other);
  };
  const seen = new Set<Step>();
  const withEarlier = (step: Step): Step[] => {
    if (seen.has(step)) return [];
    seen.add(step);
    return [...ranked.filter((other) => follows(step, other)).flatMap(withEarlier), step];
  };
  return ranked.flatMap(withEarlier);
}

/** Whether a step can find more to do once it and the steps after it have run. */
export const needsRepeating = (ordered: Step[]): boolean =>
  ordered.some(
    (step, at) =>
      step.tests.some(({ path, shared }) => path.includes(EVERY, shared)) ||
      ordered.slice(at).some((later) => reads(step, later) || (later !== step && disturbs(later, step))),
  );

function disturbs(later: Step, step: Step): boolean {
  const selected = step.path.slice(0, step.lastSelector + 1);
  // Past its last `*`, a step creates the parents that it needs.
  const createsItem = later.path.lastIndexOf(EVERY) < step.lastSelector && overlap(later.path, selected);
  return createsItem || overlap(later.path, step.path);
}
