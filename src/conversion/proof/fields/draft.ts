import { type Conversion, conversion as conversionSchema, type FieldRule } from '../../../api/conversion.js';
import { printPointer } from '../../../common/pointer.js';
import type { Crd } from '../../../kube/resources.js';
import { schemaAt } from '../../../schema/structural.js';
import { checkRules, misreadValues } from '../../index.js';
import type { Spoke } from '../versions.js';
import { type Field, Mapping } from './mapping.js';
import { likelyRenames } from './renames.js';
import { gapsIn } from './required.js';
import { valuesBetween } from './shape.js';

export interface Draft {
  fields: FieldRule[];
  /** Why each new rule is there. */
  reasons: Map<FieldRule, string>;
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
  return [...likelyRenames(mappings, [unheld, ofHub.unheld]), ...held.flatMap(respelt)];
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
  return { fields, reasons };
}
