import type { FieldRule } from '../../../api/conversion.js';
import { groupBy } from '../../../common/group.js';
import { EVERY, printPointer } from '../../../common/pointer.js';
import { declaredAt } from '../../../schema/declared.js';
import { schemaAt } from '../../../schema/structural.js';
import { shareType } from '../../shapes.js';
import { isBelow, samePath, startsWith } from '../../values.js';
import { descriptionLikeness, fieldsIn, meaningOf, nameLikeness, structureLikeness } from './likeness.js';
import type { Field, Mapping } from './mapping.js';
import { rulesBetween } from './shape.js';

/** A field that only the spoke has, and one that only the hub has, which may be the same. */
export interface Rename {
  from: string[];
  to: string[];
  /** The evidence, such as "the names are alike". */
  reason: string;
  rules: FieldRule[];
  /** Why the evidence is too weak for a rule. */
  doubt?: string;
}

/** A field that the other version does not hold, or a part of one. */
interface Candidate extends Field {
  /** 0 for the outermost such field. */
  depth: number;
  /** The path of that field, its parent, and the list or map around it, each as the hub would have them. */
  place: string;
  parent: string;
  collection: string;
  ownWords: string[];
  /** Of its path below the parent. */
  words: string[];
  required: boolean;
  /** The other version has a field where the outermost one is, though of another type. */
  isInBoth: boolean;
  /** If it stands in an object that is set aside for another version: its namesake beside that object. */
  namesake?: string[];
  /** Its parent has no other field. */
  isAlone: boolean;
}

// Every two are compared.
const MOST_CANDIDATES = 250;
const MOST_DEPTH = 3;
const LIKELY = 0.4;

const isSetAside = (key: string, otherVersion: string): boolean =>
  [otherVersion, 'deprecated', 'legacy', 'next'].includes(key.toLowerCase());

function candidatesOf(mapping: Mapping, unheld: Field[], inHub: (path: string[]) => string[]): Candidate[] {
  const candidates: Candidate[] = [];
  let level = unheld.filter(({ schema }) => schema.type ?? schema['x-kubernetes-int-or-string']);
  for (let depth = 0; depth <= MOST_DEPTH; depth++) {
    level = level
      .filter(({ path }) => !mapping.constantsFor(path).some((one) => startsWith(path, one)))
      .slice(0, MOST_CANDIDATES - candidates.length);
    for (const { path, schema } of level) {
      const outermost = path.slice(0, path.length - depth);
      const aside = path.slice(0, -1).findIndex((key) => isSetAside(key, mapping.target.name));
      const beside = [
        ...path.slice(0, aside),
        ...path.slice(aside).filter((key) => !isSetAside(key, mapping.target.name)),
      ];
      const isInOther = (one: string[]): boolean =>
        declaredAt(mapping.source.schema, one) !== undefined &&
        declaredAt(mapping.target.schema, mapping.destination(one)) !== undefined;
      const parent = schemaAt(mapping.source.schema, path.slice(0, -1));
      candidates.push({
        path,
        schema,
        depth,
        place: printPointer(inHub(outermost)),
        parent: printPointer(inHub(outermost.slice(0, -1))),
        collection: printPointer(inHub(path.slice(0, path.lastIndexOf(EVERY) + 1))),
        ownWords: meaningOf(path.slice(-1)),
        words: meaningOf(path.slice(outermost.length - 1)),
        required: Boolean(parent?.required?.includes(path.at(-1) ?? '')),
        isInBoth: isInOther(outermost),
        namesake: aside >= 0 && isInOther(beside) ? beside : undefined,
        isAlone: Object.keys(parent?.properties ?? {}).length === 1,
      });
    }
    level = level.flatMap((field) => (field.schema.properties ? mapping.children(field) : []));
  }
  return candidates;
}

type Evidence = [score: number, reason: string];

function evidenceFor(a: Candidate, b: Candidate): Evidence | undefined {
  const structure = structureLikeness(a.schema, b.schema);
  const description = descriptionLikeness(a.schema, b.schema);
  const name = nameLikeness(a.words, b.words);
  const hasSameName = a.path.at(-1) === b.path.at(-1);
  const isNear = a.parent === b.parent;
  if (!isNear && a.path[0] !== b.path[0]) return undefined;
  // Two objects with nothing in common are better paired field by field.
  if (structure !== undefined && structure < 0.3 && a.schema.type === 'object' && b.schema.type === 'object')
    return undefined;
  const disagree = description !== undefined && description < 0.3;
  const byName = hasSameName
    ? `the ${a.place === b.place ? 'path' : 'name'} is the same`
    : 'the names are alike';
  const found: Evidence[] = [[0, '']];
  if (name === 1) found.push([isNear ? 1 : 0.8, byName]);
  if (!disagree && a.depth * b.depth === 0 && nameLikeness(a.ownWords, b.ownWords) === 1)
    found.push([0.7, byName]);
  if (!disagree && isNear && name > 0.6) found.push([0.7 * name, byName]);
  if (description && description >= 0.8 && (isNear || name > 0))
    found.push([0.8 * description, 'the descriptions are alike']);
  // Any two references have a name, and little else.
  if (
    isNear &&
    structure &&
    structure >= 0.6 &&
    a.schema.type === b.schema.type &&
    fieldsIn(a.schema).size > 1
  )
    found.push([0.7 * structure, 'the fields in them are alike']);
  const [score, reason] = found.reduce((best, next) => (next[0] > best[0] ? next : best));
  // The rest of the evidence breaks ties, and an outer field goes before its parts.
  const rest = (name + (description ?? 0) + (structure ?? 0) + Number(hasSameName)) / 100;
  return score >= LIKELY ? [score + rest - (a.depth + b.depth) / 20, reason] : undefined;
}

interface Match {
  a: Candidate;
  b: Candidate;
  reason: string;
}

/** Matches by evidence, in groups of equal weight, the strongest first. */
function alike(ours: Candidate[], theirs: Candidate[]): Match[][] {
  const matches = ours.flatMap((a) =>
    theirs.flatMap((b) => {
      const evidence = a.collection === b.collection ? evidenceFor(a, b) : undefined;
      return evidence && rulesBetween(a, b) ? { a, b, score: evidence[0], reason: evidence[1] } : [];
    }),
  );
  return [
    ...groupBy(
      matches.sort((x, y) => y.score - x.score),
      ({ score }) => score,
    ).values(),
  ];
}

/** Matches by type and place alone: among required fields, and then among all. */
function alongside(ours: Candidate[], theirs: Candidate[]): Match[][] {
  const pairs = ours.flatMap((a) =>
    theirs
      // A value that became an object is looked for in that object.
      .filter((b) =>
        a.depth + b.depth === 0 ? a.parent === b.parent : a.place === b.place && a.depth * b.depth === 0,
      )
      .filter((b) => shareType(a.schema, b.schema))
      .map((b) => ({ a, b })),
  );
  const required = pairs.filter(
    ({ a, b }) => (a.required || a.depth < b.depth) && (b.required || b.depth < a.depth),
  );
  return [
    required.map((pair) => ({ ...pair, reason: 'each is the only required one of its type left there' })),
    pairs.map((pair) => ({ ...pair, reason: 'each is the only one of its type left there' })),
  ];
}

const contradict = ({ a, b }: Match): boolean =>
  (descriptionLikeness(a.schema, b.schema) ?? 1) < 0.5 || structureLikeness(a.schema, b.schema) === 0;

/** One kind of evidence is enough only where it is the name. Undefined for a match that can be a rule. */
function doubtOf({ a, b, reason }: Match): string | undefined {
  if (a.place !== b.place && (a.isInBoth || b.isInBoth))
    return `both versions have ${a.isInBoth ? a.place : b.place}`;
  const description = descriptionLikeness(a.schema, b.schema);
  const isDescribed = (description ?? 0) >= 0.8;
  const isWithin = (inner: Candidate, outer: Candidate): boolean =>
    `${inner.parent}/`.startsWith(`${outer.parent}/`);
  if (!isWithin(a, b) && !isWithin(b, a) && !isDescribed) return 'they have different parents';
  const name = nameLikeness(a.words, b.words);
  if (name === 1 || (a.depth * b.depth === 0 && nameLikeness(a.ownWords, b.ownWords) === 1))
    return (description ?? 1) < 0.3 && a.path.at(-1) !== b.path.at(-1)
      ? 'their descriptions differ'
      : undefined;
  const inner = a.depth > b.depth ? a : b;
  if (a.place === b.place && a.depth + b.depth === 1 && inner.isAlone) return undefined;
  const isBuiltAlike = (structureLikeness(a.schema, b.schema) ?? 0) >= 0.6 && fieldsIn(a.schema).size > 1;
  // A word more can turn a switch round, and its description hardly changes.
  const isNamedAlike = name > 0.6 && a.schema.type !== 'boolean' && b.schema.type !== 'boolean';
  const signs = [isNamedAlike, isDescribed, isBuiltAlike].filter(Boolean).length;
  return signs >= 2 ? undefined : `the only sign is that ${reason}`;
}

/** A version may show the next one's field in an object of its own, while the next keeps the old one in another. */
export interface Swap {
  /** In the spoke and in the hub: the field that both have, and its namesake further in. */
  shared: [string[], string[]];
  inner: [string[], string[]];
}

function swapsAmong(ours: Candidate[], theirs: Candidate[]): Swap[] {
  const swaps = ours.flatMap((a) =>
    theirs.flatMap((b): Swap[] =>
      a.namesake && b.namesake && samePath(a.namesake, b.namesake)
        ? [{ shared: [a.namesake, b.namesake], inner: [a.path, b.path] }]
        : [],
    ),
  );
  // An object takes its parts along.
  return swaps.filter(({ inner }) => !swaps.some((other) => isBelow(inner[0], other.inner[0])));
}

const candidatesBetween = (
  [toHub, fromHub]: [Mapping, Mapping],
  [inSpoke, inHub]: [Field[], Field[]],
): [Candidate[], Candidate[]] => [
  candidatesOf(toHub, inSpoke, (path) => toHub.destination(path)),
  candidatesOf(fromHub, inHub, (path) => path),
];

/** Fields that may have changed places with one that both versions have. The schemas cannot tell. */
export const possibleSwaps = (mappings: [Mapping, Mapping], unheld: [Field[], Field[]]): Swap[] =>
  swapsAmong(...candidatesBetween(mappings, unheld));

const overlaps = (a: string[], b: string[]): boolean => startsWith(a, b) || startsWith(b, a);

/** Pairs fields of a spoke with fields of the hub, from those that the other does not hold. */
export function likelyRenames(mappings: [Mapping, Mapping], unheld: [Field[], Field[]]): Rename[] {
  const [toHub] = mappings;
  const [ours, theirs] = candidatesBetween(mappings, unheld);
  const renames = new Map<Candidate, Rename>();
  const taken = new Set<Candidate>();
  const isOpen = ({ a, b }: Match): boolean => !taken.has(a) && !taken.has(b);

  /** A field with two equally good partners gets none. */
  function unrivalled(equals: Match[]): Match[] {
    const open = equals.filter(isOpen);
    const [ofA, ofB] = [groupBy(open, ({ a }) => a), groupBy(open, ({ b }) => b)];
    return open.filter(({ a, b }) => ofA.get(a)?.length === 1 && ofB.get(b)?.length === 1);
  }

  function take(match: Match): void {
    const { a, b, reason } = match;
    const rules = isOpen(match) ? rulesBetween(a, b) : undefined;
    // Two enums at one path may leave nothing to write in a rule.
    if (!rules || (!rules[0]?.as && !rules[0]?.values && samePath(toHub.destination(a.path), b.path))) return;
    renames.set(a, { from: a.path, to: b.path, reason, rules, doubt: doubtOf(match) });
    close(a.path, b.path);
  }

  function close(from: string[], to: string[]): void {
    for (const one of ours) if (overlaps(one.path, from)) taken.add(one);
    for (const one of theirs) if (overlaps(one.path, to)) taken.add(one);
  }

  for (const { inner } of swapsAmong(ours, theirs)) close(...inner);
  for (const equals of alike(ours, theirs)) unrivalled(equals).forEach(take);
  for (const equals of alongside(ours, theirs))
    unrivalled(equals)
      .filter((match) => !contradict(match))
      .forEach(take);
  return ours.flatMap((a) => renames.get(a) ?? []);
}
