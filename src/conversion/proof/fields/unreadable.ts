import type { FieldRule } from '../../../api/conversion.js';
import { type Json, printJson } from '../../../common/json.js';
import { parsePointer } from '../../../common/pointer.js';
import type { Version } from '../../../schema/custom.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { schemaAt } from '../../../schema/structural.js';
import { converterFor } from '../../converter.js';
import { shorten, some } from '../../../common/words.js';
import { formatExamples } from '../objects/constraints.js';
import { scalarsOf } from '../objects/scalars.js';
import type { Observation, Spoke } from '../versions.js';

/** The side on which each shape reads text. */
const READS: Partial<Record<NonNullable<FieldRule['as']>, 'from' | 'to'>> = {
  Number: 'from',
  Seconds: 'from',
  Bytes: 'from',
  Split: 'from',
  Join: 'to',
  String: 'to',
  Duration: 'to',
  Quantity: 'to',
};

const REMEDIES = { enum: 'Map it with "values"', pattern: 'Narrow the pattern', format: 'Add a pattern' };

/** Free text is left alone: its schema promises nothing, and every such rule would be warned of. */
const limitOf = (schema: CrdSchema): keyof typeof REMEDIES | undefined =>
  schema.enum ? 'enum' : schema.pattern !== undefined ? 'pattern' : formatExamples(schema) && 'format';

/** Asks the converter itself, with the rule's two fields as a CRD of their own. */
function readerFor(rule: FieldRule, route: Version[], hub: string): (text: string) => boolean {
  const fields = [{ ...rule, from: '/it', to: '/it', deprecated: undefined }];
  const convert = converterFor(
    { hub, versions: route.filter(({ name }) => name !== hub).map(({ name }) => ({ name, fields })) },
    route.map(({ name, schema }) => ({ name, schema: { type: 'object', properties: { it: schema } } })),
  );
  return (text) => convert({ it: text }).it !== undefined;
}

export interface Unreadable {
  /** The side that has the text. */
  side: 'from' | 'to';
  /** The field in that version, and in the other. */
  path: string[];
  target: string[];
  example: Json;
  warning: Observation;
}

/** Rules whose `as` cannot read a value that the schema names or describes. */
export function unreadableValues({ spoke, hub, fields, index }: Spoke): Unreadable[] {
  return fields.flatMap((rule, at): Unreadable[] => {
    const side = rule.as && READS[rule.as];
    const narrowed = ({ name, schema }: Version, pointer = ''): Version => ({
      name,
      schema: schemaAt(schema, parsePointer(pointer)) ?? {},
    });
    const [here, there] = [narrowed(spoke, rule.from), narrowed(hub, rule.to)];
    const [source, target] = side === 'from' ? [here, there] : [there, here];
    const limit = limitOf(source.schema);
    const fallback = target.schema.default;
    // `conversionWarnings` names what reads as a default, unless that takes a pattern to tell.
    if (!side || !limit || (fallback !== undefined && limit !== 'pattern')) return [];
    const reads = readerFor(rule, [source, target], hub.name);
    const unread = scalarsOf(source.schema).filter(
      // Any pattern for digits allows a number that is too large. That alone is no news.
      (value) =>
        typeof value === 'string' &&
        !reads(value) &&
        (limit === 'enum' || !reads(value.replace(/\d+/g, '1'))),
    );
    const [example] = unread;
    if (example === undefined) return [];
    const examples = unread.slice(0, 3).map((value) => shorten(printJson(value)));
    const effect =
      fallback === undefined
        ? `does not show in ${target.name}`
        : `reads in ${target.name} as its default, ${printJson(fallback)}`;
    const message = `the ${limit} of ${rule[side]} in ${source.name} allows ${some(examples)}, which "as: ${rule.as}" cannot read; such a value ${effect}. ${REMEDIES[limit]}, or convert the field in code`;
    return [
      {
        side,
        path: parsePointer(rule[side] ?? ''),
        target: parsePointer(rule[side === 'from' ? 'to' : 'from'] ?? ''),
        example,
        warning: { path: ['versions', index, 'fields', at], severity: 'warning', message },
      },
    ];
  });
}
