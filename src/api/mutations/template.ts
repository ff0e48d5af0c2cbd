import { isContainer } from '../../common/json.js';
import { pointer } from '../fields.js';

export interface Placeholder {
  pointer: string;
  /** Where the pointer starts in the template. */
  offset: number;
}

export interface Template {
  parts: (string | Placeholder)[];
  /** Why it is broken. */
  problem?: string;
}

export function parseTemplate(text: string): Template {
  const parts: Template['parts'] = [];
  for (const { 0: token, 1: inner, index } of text.matchAll(/[^$]+|\$[$(]|\$\{([^{}]*)\}|\$\{?/g)) {
    const broken = (what: string): Template => ({ parts, problem: `at character ${index + 1}, ${what}` });
    if (token === '$') return broken('"$" must start ${/pointer}; write $$ for a dollar sign');
    if (token === '${') return broken('"${" has no "}"');
    if (inner === undefined) parts.push(token === '$$' ? '$' : token);
    else if (pointer.safeParse(inner).success) parts.push({ pointer: inner, offset: index + '${'.length });
    else return broken('"${" must be followed by a JSON Pointer, as in ${/namespace}');
  }
  return { parts };
}

/** Each string of a value, with the keys that lead to it. */
export function stringsIn(value: unknown, at: string[] = []): { at: string[]; text: string }[] {
  if (typeof value === 'string') return [{ at, text: value }];
  return isContainer(value)
    ? Object.entries(value).flatMap(([key, one]) => stringsIn(one, [...at, key]))
    : [];
}

interface Templated {
  template?: string;
  templates?: boolean;
  value?: unknown;
  item?: unknown;
}

/** The texts of a step that are filled in. */
export const templatesOf = ({ template, templates, value, item }: Templated): string[] =>
  stringsIn(templates ? (value ?? item) : template).map(({ text }) => text);

export const sourcePointersOf = (step: Templated & { valueFrom?: string }): string[] =>
  step.valueFrom === undefined
    ? templatesOf(step)
        .flatMap(placeholdersOf)
        .map(({ pointer }) => pointer)
    : [step.valueFrom];

export const placeholdersOf = (text: string): Placeholder[] =>
  parseTemplate(text).parts.filter((part) => typeof part !== 'string');
