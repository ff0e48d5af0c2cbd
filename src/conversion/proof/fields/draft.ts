import { type Conversion, conversion as conversionSchema, type FieldRule } from '../../../api/conversion.js';
import { printJson } from '../../../common/json.js';
import { printPointer } from '../../../common/pointer.js';
import { some } from '../../../common/words.js';
import type { Crd } from '../../../kube/resources.js';
import { schemaAt } from '../../../schema/structural.js';
import { checkRules, misreadValues } from '../../index.js';
import type { Spoke } from '../versions.js';
import { type Field, Mapping } from './mapping.js';
import { likelyRenames, possibleSwaps } from './renames.js';
import { gapsIn } from './required.js';
import { textsOf, valuesBetween } from './shape.js';

export interface Draft {
  fields: FieldRule[];
  /** Why each new rule is there. */
  reasons: Map<FieldRule, string>;
  /** What the schemas hint at, but only the author can know. */
  doubts: string[];
}

interface Proposal {
  reason: string;
  rules: FieldRule[];
}

// A rule for a list or an object shows what differs inside it, so each round goes a level deeper.
const ROUNDS = 6;

function renamesFor(pair: Spoke): Proposal[] {
  const mappings = Mapping.between(pair);
  const [{ held, unheld }, ofHub] = [mappings[0].sort(), mappings[1].sort()];
  const respelt = ([here, there]: [Field, Field]): Proposal[] => {
    const values = !mappings[0].isNamed(here.path) && valuesBetween(here.schema, there.schema);
    const paths = { from: printPointer(here.path), to: printPointer(there.path) };
    return values
      ? [{ reason: 'each enum has values that the other lacks', rules: [{ ...paths, values }] }]
      : [];
  };
  const renames = likelyRenames(mappings, [unheld, ofHub.unheld]);
  return [...renames.filter(({ doubt }) => !doubt), ...held.flatMap(respelt)];
}

function doubtsAbout(pair: Spoke): string[] {
  const { spoke, hub } = pair;
  const mappings = Mapping.between(pair);
  const [{ held, unheld }, ofHub] = [mappings[0].sort(), mappings[1].sort()];
  const mayBe = (from: string[], to: string[]): string =>
    `${printPointer(from)} of ${spoke.name} may be ${printPointer(to)} of ${hub.name}`;
  const onlyIn = (one: Field, other: Field): string[] =>
    textsOf(one.schema.enum).filter((value) => other.schema.enum?.includes(value) === false);
  return [
    ...possibleSwaps(mappings, [unheld, ofHub.unheld]).map(
      ({ shared, inner }) =>
        `${mayBe(inner[0], shared[1])}, and ${mayBe(shared[0], inner[1])}. If they changed places, add both rules`,
    ),
    ...likelyRenames(mappings, [unheld, ofHub.unheld]).flatMap(({ from, to, doubt, rules }) =>
      doubt ? `${mayBe(from, to)}, but ${doubt}. If it is, add ${rules.map(printJson).join(' and ')}` : [],
    ),
    ...held.flatMap(([here, there]) => {
      const [ours, theirs] = [onlyIn(here, there), onlyIn(there, here)];
      return ours.length > 0 && theirs.length > 0
        ? `${printPointer(here.path)} has ${some(ours)} only in ${spoke.name}, and ${some(theirs)} only in ${hub.name}. If they mean the same, map them with "values"`
        : [];
    }),
  ];
}

const constantsFor = (pair: Spoke): Proposal[] =>
  Mapping.between(pair).flatMap((back, side) =>
    gapsIn(back).flatMap(({ path, sometimes }) => {
      const values = schemaAt(back.source.schema, path)?.enum;
      // A constant would make a parent that the other version lacks, in every object.
      const parent = { path: path.slice(0, -1), schema: {} };
      if (sometimes || values?.length !== 1 || !back.counterpart(parent)) return [];
      const rule = { [side === 0 ? 'from' : 'to']: printPointer(path), constant: values[0] };
      return { reason: 'it is required, and has one possible value', rules: [rule] };
    }),
  );

/** Adds to a version's rules what the two schemas suggest. Every rule that it adds passes `checkConversion`. */
export function draftRules(pair: Spoke, crd: Crd): Draft {
  const { spoke, hub } = pair;
  const versions = crd.spec.versions.filter(({ name }) => name === spoke.name || name === hub.name);
  const both = { ...crd, spec: { ...crd.spec, versions } };
  const stanza = (fields: FieldRule[]): Conversion => ({
    hub: hub.name,
    versions: [{ name: spoke.name, fields }],
  });
  const isValid = (fields: FieldRule[]): boolean =>
    conversionSchema.safeParse(stanza(fields)).success && checkRules(stanza(fields), both).length === 0;

  let { fields } = pair;
  const reasons = new Map<FieldRule, string>();
  const adopted = new Set<string>();
  const idOf = ({ rules }: Proposal): string => rules.map(({ from, to }) => `${from} ${to}`).join();

  /** A check compares every two rules, so proposals go through it together, and in halves where that fails. */
  function add(proposals: Proposal[]): void {
    const extended = [...fields, ...proposals.flatMap(({ rules }) => rules)];
    if (isValid(extended)) {
      if (proposals.length > 0) fields = extended;
      for (const proposal of proposals) {
        adopted.add(idOf(proposal));
        for (const rule of proposal.rules) reasons.set(rule, proposal.reason);
      }
    } else if (proposals.length > 1) {
      add(proposals.slice(0, proposals.length >> 1));
      add(proposals.slice(proposals.length >> 1));
    }
  }

  /** True if any was new and valid. */
  const adopt = (proposals: Proposal[]): boolean => {
    const before = fields;
    add(proposals.filter((proposal) => !adopted.has(idOf(proposal))));
    if (fields === before) return false;
    // A rule that makes a value read as another one is refused too.
    const misread = new Set(misreadValues(stanza(fields), both).map(({ path }) => path[3]));
    const sound = fields.filter((_, at) => at < before.length || !misread.has(at));
    fields = isValid(sound) ? sound : before;
    return true;
  };

  for (let round = 0; round < ROUNDS; round++) if (!adopt(renamesFor({ ...pair, fields }))) break;
  adopt(constantsFor({ ...pair, fields }));
  return { fields, reasons, doubts: doubtsAbout({ ...pair, fields }) };
}
