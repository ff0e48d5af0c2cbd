// What the schema and the syntax of a field demand, in any kind. Only the fields that the steps reach are looked at.
import { overlap } from '../../api/defaulting.js';
import { type Step, targetOf } from '../../api/mutations/step.js';
import { isAbsent, member, type Value } from '../../api/mutations/where.js';
import type { CheckedField } from '../../api/syntax.js';
import { isContainer, isObject, type Json, type JsonObject } from '../../common/json.js';
import { EVERY, printPointer } from '../../common/pointer.js';
import { declaredAt } from '../../schema/declared.js';
import type { Schema } from '../../schema/schema.js';
import type { Tell } from './pod-view.js';

export interface FieldRule {
  path: string[];
  breaks(value: Value): boolean;
  cause: string;
}

function someAt(node: Value, rule: FieldRule, depth: number): boolean {
  const key = rule.path[depth];
  if (key === undefined) return rule.breaks(node);
  if (key !== EVERY) return someAt(member(node, key), rule, depth + 1);
  return isContainer(node) && (Object.values(node) as Json[]).some((item) => someAt(item, rule, depth + 1));
}

export function fieldConflicts(object: JsonObject, rules: FieldRule[], tell: Tell): void {
  for (const rule of rules) if (someAt(object, rule, 0)) tell(rule.cause);
}

/** The maps that a step can leave incomplete: those that it creates on its way, or removes a field from. */
export function parentsAtRisk({ action, path, lastSelector }: Step): string[][] {
  if (action.type === 'registry' || path[0] === 'metadata') return [];
  if (action.type === 'remove') return [path.slice(0, -1)];
  return path.map((_, depth) => path.slice(0, depth)).slice(lastSelector + 2);
}

export function requiredFields(steps: Step[], schema: Schema): FieldRule[] {
  const rules = steps.flatMap(parentsAtRisk).flatMap((path) =>
    (declaredAt(schema, path)?.required ?? [])
      .filter(
        (name) =>
          declaredAt(schema, [...path, name])?.default === undefined ||
          declaredAt(schema, [...path, name])?.default === '',
      )
      .map((name): FieldRule => ({
        path,
        breaks: (value) => isObject(value) && isAbsent(member(value, name)),
        cause: `${printPointer(path) || 'the object'} would lack the required field ${name}`,
      })),
  );
  return [...new Map(rules.map((rule) => [rule.cause, rule])).values()];
}

/** A literal is checked when the step is accepted. */
const copiesText = ({ action }: Step): boolean =>
  'fills' in action ? action.fills.length > 0 : 'asLabel' in action && !action.asLabel;

export const copiedSyntax = (steps: Step[], fields: CheckedField[]): FieldRule[] =>
  steps.filter(copiesText).flatMap((step) => {
    const target = targetOf(step);
    return fields.flatMap(({ path: pattern, value: syntax }) => {
      if (!syntax || pattern.length < target.length || !overlap(pattern, target)) return [];
      const path = pattern.map((key, depth) => (key === EVERY ? (target[depth] ?? key) : key));
      const breaks = (value: Value): boolean => typeof value === 'string' && !syntax.allows(value);
      return { path, breaks, cause: `${printPointer(path)} would not be ${syntax.name}` };
    });
  });
