import { getOwn, isContainer, type Json } from '../../../common/json.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { fieldOf } from '../../../schema/structural.js';

/**
 * A CEL rule of the schema that may forbid the object that failed, since nothing here evaluates CEL.
 * With a path, only a rule that can be about that field counts.
 */
export function ruleAgainst(
  schema: CrdSchema | undefined,
  value: Json | undefined,
  path?: string[],
): string | undefined {
  if (!schema || value === undefined) return undefined;
  const [next] = path ?? [];
  const mayConcern = (rule: string): boolean =>
    !rule.includes('oldSelf') &&
    // A name with other characters is escaped in CEL.
    (next === undefined || !schema.properties || /\W/.test(next) || rule.split(/\W+/).includes(next));
  const own = schema['x-kubernetes-validations']?.find(({ rule }) => mayConcern(rule))?.rule;
  if (own !== undefined || !isContainer(value)) return own;
  for (const key of next === undefined ? Object.keys(value) : [next]) {
    const field = Array.isArray(value) ? schema.items : fieldOf(schema, key);
    const rule = ruleAgainst(field, getOwn(value, key), next === undefined ? undefined : path?.slice(1));
    if (rule !== undefined) return rule;
  }
  return undefined;
}
