// The engine repeats the steps until a pass changes nothing. These are the steps for which that would never happen,
// or would happen only because one step takes back what another does.
import { isDeepStrictEqual } from 'node:util';
import { isObject } from '../common/json.js';
import { EVERY, isIndex } from '../common/pointer.js';
import { overlap } from '../api/defaulting.js';
import { feeds } from '../api/mutations/image.js';
import {
  actsInside,
  NAMESPACE_OBJECT,
  opposedTests,
  sameSubject,
  type Step,
  targetOf,
  type Test,
} from '../api/mutations/step.js';
import { holdsAt, member } from '../api/mutations/where.js';

export interface Unsettled {
  index: number;
  message: string;
}

const nameOf = ({ index }: Step): string => `mutations[${index}]`;
const refuse = ({ index }: Step, message: string): Unsettled => ({ index, message });

/** The first reason why the steps do not settle. */
export function unsettled(steps: Step[]): Unsettled | undefined {
  const byIndex = steps.find(removesByIndex);
  if (byIndex)
    return refuse(
      byIndex,
      'never settles: the next item takes the place of the one that is removed; choose the item with * and where',
    );
  for (const later of steps)
    for (const earlier of steps.filter(({ index }) => index < later.index)) {
      const remedy = contradiction(earlier, later, steps);
      if (remedy) return refuse(later, `this step and ${nameOf(earlier)} undo each other; ${remedy}`);
    }
  return endlessRewrite(steps) ?? lostItem(steps) ?? feedback(steps);
}

/** Without a schema, a number is a key only in the maps that are known by name. */
const MAPS = ['labels', 'annotations', 'data', 'binaryData', 'stringData'];

const removesByIndex = ({ action, path }: Step): boolean =>
  action.type === 'remove' && isIndex(path.at(-1) ?? '') && !MAPS.includes(path.at(-2) ?? '');

const creates = ({ action }: Step): boolean => action.type !== 'remove' && action.type !== 'registry';

/** Whether `outer` writes the same field as `inner`, or one that holds it. */
function encloses(outer: Step, inner: Step): boolean {
  const [a, b] = [targetOf(outer), targetOf(inner)];
  return a.length <= b.length && overlap(a, b);
}

const sameField = (a: Step, b: Step): boolean => encloses(a, b) && encloses(b, a);

/** Whether the test is about the literal that `writer` sets, or a part of it. */
function isOnLiteral(test: Test, writer: Step): boolean {
  const target = targetOf(writer);
  return (
    'value' in writer.action &&
    !test.ofNamespace &&
    test.path.length >= target.length &&
    overlap(test.path, target) &&
    !writer.action.fills.some(({ at }) => overlap(test.path, [...target, ...at]))
  );
}

const failsOnLiteral = (test: Test, writer: Step): boolean =>
  'value' in writer.action &&
  isOnLiteral(test, writer) &&
  !holdsAt(writer.action.value, test, targetOf(writer).length);

const sameTest = (a: Test, b: Test): boolean =>
  sameSubject(a, b) && a.operator === b.operator && isDeepStrictEqual(a.values, b.values);

/** Whether `b` is sure to act wherever `a` has, by the tests that they share and by what `a` writes. */
const follows = (b: Step, a: Step): boolean =>
  b.tests.every((test) =>
    isOnLiteral(test, a) ? !failsOnLiteral(test, a) : a.tests.some((other) => sameTest(test, other)),
  );

/** Whether at most one of the steps acts in a whole call, by a test of one field that no step writes. */
const areExclusive = (a: Step, b: Step, steps: Step[]): boolean =>
  opposedTests(a, b).some(
    ({ path, ofNamespace }) =>
      !path.includes(EVERY) && (ofNamespace || !steps.some((step) => overlap(step.path, path))),
  );

/** Whether the test holds only where `writer` has nothing to copy. */
function lacksSourceOf({ action }: Step, { operator, ofNamespace, path }: Test): boolean {
  const texts = 'fills' in action ? action.fills : action.type === 'template' ? [action] : [];
  const sources = action.type === 'valueFrom' ? [action.source] : texts.flatMap(({ parts }) => parts);
  const tested = [ofNamespace ? NAMESPACE_OBJECT : 'object', ...path];
  return operator === 'DoesNotExist' && sources.some((source) => isDeepStrictEqual(source, tested));
}

/** The remedy, if one of the steps takes back what the other does. */
function contradiction(earlier: Step, later: Step, steps: Step[]): string | undefined {
  if (removes(earlier, later) || removes(later, earlier))
    return 'to replace a value, keep one step with overwrite: true, or else keep them apart with where';
  if (replacesByOtherKeys(earlier, later, steps) || replacesByOtherKeys(later, earlier, steps))
    return 'give both the same keys';
  return overwrites(later, earlier) ? 'delete one, or keep them apart with where' : undefined;
}

function removes(remover: Step, writer: Step): boolean {
  if (remover.action.type !== 'remove' || !creates(writer) || !encloses(remover, writer)) return false;
  if (follows(remover, writer)) return true;
  const testsValue = remover.tests.some(
    ({ path, ofNamespace }) =>
      !ofNamespace && path.length >= remover.path.length && overlap(path, remover.path),
  );
  const apart =
    opposedTests(remover, writer).length > 0 || remover.tests.some((test) => lacksSourceOf(writer, test));
  return sameField(remover, writer) && !testsValue && !apart;
}

/** A later step that is narrower makes an exception, which is no contradiction. */
function overwrites(later: Step, earlier: Step): boolean {
  const [{ action: a }, { action: b }] = [earlier, later];
  const asWide = later.path.every((key, depth) => key === EVERY || key === earlier.path[depth]);
  if (!earlier.overwrite || !later.overwrite || !sameField(earlier, later) || !asWide) return false;
  if (!follows(later, earlier) || isDeepStrictEqual(a, b)) return false;
  if (a.type === 'item' && b.type === 'item') {
    // Mounts of one volume share a name, and are told apart by their path.
    const keys = b.keys ?? (later.path.at(-1) === 'volumeMounts' ? ['mountPath'] : ['name']);
    return keys.some((key) => member(b.value, key)) && agree(a.value, b.value, keys);
  }
  // With a source that may be absent, the earlier step is the fallback.
  return a.type !== 'item' && b.type === 'value' && b.fills.length === 0;
}

const agree = (a: unknown, b: unknown, keys: string[]): boolean =>
  keys.every((key) => isDeepStrictEqual(member(a, key), member(b, key)));

/** The other step would miss its item, and add it again. */
function replacesByOtherKeys(replacer: Step, other: Step, steps: Step[]): boolean {
  const [{ action: a }, { action: b }] = [replacer, other];
  if (a.type !== 'item' || b.type !== 'item' || !replacer.overwrite || !sameField(replacer, other))
    return false;
  const keys = a.keys ?? a.knownKeys;
  if (!isObject(a.value) || isDeepStrictEqual(keys, b.keys ?? b.knownKeys)) return false;
  const mayAgree = (key: string): boolean =>
    agree(a.value, b.value, [key]) ||
    [...a.fills, ...b.fills].some(({ at }) => at[0] === key) ||
    steps.some((third) => changesField(third, other, key));
  // A field that the other item lacks may be filled in by the API server.
  return keys
    ? keys.every((key) => member(b.value, key) === undefined || mayAgree(key))
    : a.fills.length + b.fills.length > 0 ||
        Object.keys(a.value).some((key) => agree(a.value, b.value, [key]));
}

/** Whether `step` can change this field of the item that `adder` adds. */
const changesField = (step: Step, { path, action }: Step, key: string): boolean =>
  action.type === 'item' &&
  actsInside(step, path) &&
  overlap(step.path, [...path, EVERY, key]) &&
  (step.overwrite || step.action.type !== 'value' || member(action.value, key) === undefined);

/** An `item` step that would not know its item again, because of what another step does inside the list. */
function lostItem(steps: Step[]): Unsettled | undefined {
  for (const adder of steps)
    for (const other of steps) {
      const remedy = disguises(other, adder, steps);
      if (remedy)
        return refuse(
          adder,
          `may never settle: ${nameOf(other)} changes what identifies this item; ${remedy}`,
        );
    }
  return undefined;
}

function disguises(other: Step, adder: Step, steps: Step[]): string | undefined {
  const { action, path } = adder;
  const depth = path.length + 1;
  if (action.type !== 'item' || !actsInside(other, path)) return undefined;
  const inside = steps.filter((step) => actsInside(step, path));
  if (inside.length === 1 && other.tests.some((test) => test.shared >= depth && failsOnLiteral(test, adder)))
    return undefined;
  if (action.keys) {
    const spared = other.action.type === 'registry' && other.tests.every(({ shared }) => shared >= depth);
    return action.keys.some((key) => changesField(other, adder, key)) && !spared
      ? 'choose other keys'
      : undefined;
  }
  if (action.knownKeys?.every((key) => !inside.some((step) => changesField(step, adder, key))))
    return undefined;
  if (other.path.length === depth && other.overwrite) return 'change its fields, and not the whole item';
  // The engine foresees what becomes of an item, unless that depends on the rest of the list.
  const beyondItem = other.tests.flatMap((test) =>
    test.ofNamespace || test.shared >= depth ? [] : [test.path],
  );
  const shifted =
    other.path[path.length] !== EVERY &&
    steps.some((step) => step !== adder && sameField(step, adder) && movesItems(step));
  return shifted || [...other.sources, ...beyondItem].some((read) => overlap(read, path))
    ? 'set keys that it leaves alone'
    : undefined;
}

const movesItems = ({ action }: Step): boolean => action.type === 'item' && action.first;

/** The shortest way from `start` to `end` along `next`, with both ends. */
function pathBetween(start: Step, end: Step, next: Map<Step, Step[]>): Step[] | undefined {
  const ways = new Map([[start, [start]]]);
  for (const [step, way] of ways)
    for (const other of next.get(step) ?? []) if (!ways.has(other)) ways.set(other, [...way, other]);
  return ways.get(end);
}

const graphOf = (steps: Step[], leadsTo: (a: Step, b: Step) => boolean): Map<Step, Step[]> =>
  new Map(steps.map((a) => [a, steps.filter((b) => leadsTo(a, b))]));

/** A cycle in `graph` that takes one of `edges`. Its last step is the one that was written last. */
function cycleIn(graph: Map<Step, Step[]>, edges = graph): Step[] | undefined {
  for (const [from, targets] of edges)
    for (const to of targets) {
      const cycle = pathBetween(to, from, graph);
      if (cycle) return cycle.toSorted((a, b) => a.index - b.index);
    }
  return undefined;
}

function endlessRewrite(steps: Step[]): Unsettled | undefined {
  const rewritesAgain = (a: Step, b: Step): boolean =>
    a.action.type === 'registry' &&
    b.action.type === 'registry' &&
    sameField(a, b) &&
    feeds(a.action, b.action) &&
    !areExclusive(a, b, steps);
  const others = cycleIn(graphOf(steps, rewritesAgain));
  const last = others?.pop();
  if (!others || !last) return undefined;
  return refuse(
    last,
    others.length > 0
      ? `never settles: this step and ${others.map(nameOf).join(', ')} rewrite each other's images`
      : 'never settles: an image under registry.to can match registry.from again',
  );
}

/**
 * Most steps act once on a field and are then content. A step can act in every pass only if it overwrites with a
 * copy, or if another one resets its field. Those steps settle unless what one of them reads depends on itself.
 */
function feedback(steps: Step[]): Unsettled | undefined {
  const canRestore = (remover: Step, step: Step): boolean =>
    creates(step) &&
    overlap(remover.path, targetOf(step)) &&
    (encloses(remover, step)
      ? step.lastSelector < remover.path.length - Number(remover.path.at(-1) === EVERY)
      : step.overwrite);
  const contested = new Set(
    steps.filter(
      (step) =>
        step.overwrite || (step.action.type === 'remove' && steps.some((other) => canRestore(step, other))),
    ),
  );
  const resets = (a: Step, b: Step): boolean => {
    if (a === b || !contested.has(a) || !encloses(a, b) || areExclusive(a, b, steps)) return false;
    // A value that is overwritten stays present, and an item keeps its keys.
    return !(a.overwrite && sameField(a, b) && creates(b) && !b.overwrite);
  };
  const restless = steps.filter(
    (step) =>
      ((step.overwrite || hasFilledKeys(step)) && step.sources.length > 0) ||
      steps.some((other) => resets(step, other) || resets(other, step)),
  );
  const reads = graphOf(
    restless,
    (a, b) => copiesFrom(b, a) || isTestedBy(a, b, resets(a, b) || resets(b, a)),
  );
  const graph = graphOf(restless, (a, b) => resets(a, b) || (reads.get(a)?.includes(b) ?? false));
  const others = cycleIn(graph, reads);
  const last = others?.pop();
  if (!others || !last) return undefined;
  return refuse(
    last,
    others.length > 0
      ? `may never settle: this step and ${others.map(nameOf).join(', ')} change what each other reads or writes`
      : `never settles: it ${last.overwrite ? 'overwrites' : 'changes'} what it reads`,
  );
}

/** Such a step adds a further item whenever its source changes. */
function hasFilledKeys({ action }: Step): boolean {
  if (action.type !== 'item') return false;
  const keys = action.keys ?? action.knownKeys;
  return action.fills.some(({ at: [key = ''] }) => keys?.includes(key) ?? true);
}

function copiesFrom(reader: Step, writer: Step): boolean {
  // As with `format: Label`, to clean a value in place.
  const inPlace = reader.action.type === 'valueFrom' && isDeepStrictEqual(reader.sources, [reader.path]);
  return (
    !(reader === writer && inPlace) && reader.sources.some((source) => overlap(source, targetOf(writer)))
  );
}

/** Whether what `writer` does can decide if `reader` acts. */
function isTestedBy(writer: Step, reader: Step, rivals: boolean): boolean {
  if (!rivals && isDeepStrictEqual(writer.path, reader.path)) return false;
  const tests = reader.tests.filter(
    ({ path, ofNamespace }) => !ofNamespace && overlap(path, targetOf(writer)),
  );
  // As in a mapping of old values to new ones, the reader passes over what the writer has put in its field.
  const spared = encloses(reader, writer) && tests.some((test) => failsOnLiteral(test, writer));
  return tests.length > 0 && !spared;
}
