// What a CRD's `x-kubernetes-validations` hold immutable. The rules are read, not evaluated: a field that a rule
// reads in both `self` and `oldSelf` counts as immutable, since keeping the stored value satisfies `==`, `>=` and their like.
import { memoize } from '../../common/memo.js';
import { childPointer, printPointer } from '../../common/pointer.js';
import { childrenOf } from '../declared.js';
import type { Schema, TransitionRule } from '../schema.js';
import { type Constraint, constraintOf, type ConstraintTable, type FieldConstraint } from './constraint.js';

/** One constraint for each field that a rule of the schema compares with its old value. */
export const transitionConstraints = memoize((schema: Schema): Constraint[] =>
  tablesUnder(schema, '', {}, new Set()).map(constraintOf),
);

/** `lists` has the keys of the lists on the way. `parents` ends a cycle, which an aggregated API's schema can have. */
function tablesUnder(
  schema: Schema,
  pointer: string,
  lists: ConstraintTable,
  parents: Set<Schema>,
): ConstraintTable[] {
  if (parents.has(schema)) return [];
  const own = (schema['x-kubernetes-validations'] ?? []).flatMap((rule) =>
    comparedBy(rule).map(([below, field]): ConstraintTable => {
      // The API server skips a rule where there is no old value, unless the rule asks to be run.
      const onceSet = !rule.optionalOldSelf || rule.rule.includes('oldSelf.hasValue()');
      return below
        ? { ...lists, [pointer]: { onceSet }, [pointer + below]: field }
        : { ...lists, [pointer]: { ...field, onceSet } };
    }),
  );
  const keys = schema['x-kubernetes-list-map-keys'];
  const within = keys ? { ...lists, [pointer]: { keys } } : lists;
  parents.add(schema);
  const nested = childrenOf(schema).flatMap(([key, child]) =>
    tablesUnder(child, childPointer(pointer, key), within, parents),
  );
  parents.delete(schema);
  return [...own, ...nested];
}

// `.name`, `.?name` or `['key']`, but no method.
const STEP = /\.\??(\w+)\b(?!\()|\[\??['"]([^'"]*)['"]\]/g;
const READ = new RegExp(
  `(?<not>!)?(?<has>has\\()?\\b(?<root>self|oldSelf)\\b(?:\\.value\\(\\))?(?<steps>(?:${STEP.source})*)(?<tested>\\.hasValue\\(\\))?`,
  'g',
);
const ESCAPES: Record<string, string> = { dash: '-', dot: '.', slash: '/', underscores: '__' };

const unescape = (name: string): string =>
  name.replace(/__([a-z]+)__/g, (_, word: string) => (Object.hasOwn(ESCAPES, word) && ESCAPES[word]) || word);

interface Read {
  old: boolean;
  pointer: string;
  /** It asks only whether the field is there. */
  presence: boolean;
  /** The rule holds if the field is absent: `!has(x) || ...` or `has(x) ? ... : true`. */
  excuses: boolean;
}

function readsOf(rule: string): Read[] {
  const text = rule.replace(/\s+(?=\W)|(?<=\W)\s+/g, '');
  return [...text.matchAll(READ)].map(({ 0: match, index, groups = {} }) => {
    const { not, has, root, steps = '', tested } = groups;
    const rest = text.slice(index + match.length + (has ? 1 : 0));
    return {
      old: root === 'oldSelf',
      pointer: printPointer([...steps.matchAll(STEP)].map(([, name = '', key]) => key ?? unescape(name))),
      presence: Boolean(has ?? tested),
      excuses: not ? rest.startsWith('||') : /^\?.*:true$/.test(rest),
    };
  });
}

/** The fields that a rule compares, by their pointers from where the rule stands. */
function comparedBy({ rule }: TransitionRule): [string, FieldConstraint][] {
  const reads = readsOf(rule);
  return [...new Set(reads.map(({ pointer }) => pointer))].flatMap((pointer) => {
    const here = reads.filter((read) => read.pointer === pointer);
    const [tests, values] = [here.filter((read) => read.presence), here.filter((read) => !read.presence)];
    const inBoth = (some: Read[]): boolean => some.some(({ old }) => old) && some.some(({ old }) => !old);
    if (!inBoth(values) && !inBoth(tests)) return [];
    const oldTests = tests.filter(({ old }) => old);
    const onceSet = oldTests.length > 0 && oldTests.every(({ excuses }) => excuses);
    return [[pointer, { lock: inBoth(values) ? 'Immutable' : 'Presence', onceSet }]];
  });
}
