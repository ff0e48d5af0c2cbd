import { Conditions } from '../admission/conditions.js';
import { isContainer, isObject, type Json, type JsonObject } from '../common/json.js';
import { EVERY, printPointer } from '../common/pointer.js';
import { defaulted } from '../schema/defaults.js';
import type { CrdSchema } from '../schema/schema.js';
import { fieldOf } from '../schema/structural.js';

/** CEL reads these as another type than text. */
const PARSED_FORMATS = ['byte', 'date', 'date-time', 'duration'];

/** The CEL rules of a schema that are sure to refuse a new object. A rule that `Conditions` cannot decide is not among them. */
export function brokenRules(object: JsonObject, root: CrdSchema): string[] {
  const conditions = new Conditions();
  const broken: string[] = [];

  /** Returns the value as a rule may see it: NaN, of which nothing is decided, stands for one that CEL would parse. */
  function visit(value: Json, schema: CrdSchema | undefined, path: string[]): Json {
    if (!schema || value === null) return value;
    if (typeof value === 'string' && PARSED_FORMATS.includes(schema.format ?? '')) return NaN;
    const members = isContainer(value) ? (Object.entries(value) as [string, Json][]) : [];
    const seen = members.map(([key, member]): [string, Json] => {
      const step = Object.hasOwn(schema.properties ?? {}, key) ? key : EVERY;
      return [
        key,
        visit(member, Array.isArray(value) ? schema.items : fieldOf(schema, key), [...path, step]),
      ];
    });
    const self = isObject(value)
      ? Object.fromEntries(seen)
      : Array.isArray(value)
        ? seen.map(([, item]) => item)
        : value;
    for (const { rule } of schema['x-kubernetes-validations'] ?? [])
      if (conditions.ruleHolds(rule, self) === false)
        broken.push(`${printPointer(path) || 'the object'} (${rule})`);
    return self;
  }

  visit(defaulted(object, root), root, []);
  return broken;
}
