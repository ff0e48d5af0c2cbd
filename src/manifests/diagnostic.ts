import type { z } from 'zod';
import { fieldPath } from '../api/fields.js';
import { didYouMean, nearest } from '../common/words.js';
import { printable } from '../common/terminal.js';

export type Path = readonly (string | number)[];

/** A `warning` is valid but will not do what it says; `unchecked` could not be checked; a `note` is advice. */
export type Severity = 'error' | 'warning' | 'unchecked' | 'note';

export interface Position {
  file: string;
  line?: number;
  column?: number;
}

export interface Diagnostic extends Partial<Position> {
  severity: Severity;
  /** The field, as kubectl prints it. */
  path?: string;
  message: string;
  /** The key of the annotation with which a set accepts this warning. */
  acknowledgeWith?: string;
}

/** Something to say about a field, before it is known where the field stands in a file. */
export interface Remark {
  path: Path;
  message: string;
  /** Default: error. */
  severity?: Severity;
  /** An offset into the field's text. */
  offset?: number;
  /** What it is about, where the message may differ between two runs. */
  id?: string;
  acknowledgeWith?: string;
}

export const under = (parent: Path, remarks: readonly Remark[]): Remark[] =>
  remarks.map((remark) => ({ ...remark, path: [...parent, ...remark.path] }));

export const isError = ({ severity = 'error' }: { severity?: Severity }): boolean => severity === 'error';

const MOST_SUGGESTIONS = 100;

/** Says "required" where zod would say "expected string, received undefined". */
export const PARSE_OPTIONS: z.core.ParseContext<z.core.$ZodIssue> = {
  error(issue) {
    if (issue.code !== 'unrecognized_keys') return issue.input === undefined ? 'required' : undefined;
    const known = Object.keys((issue.inst as Partial<z.ZodObject> | undefined)?.shape ?? {});
    return issue.keys
      .slice(0, MOST_SUGGESTIONS)
      .map((key) => `unknown field${didYouMean(nearest(key, known))}`)
      .join('\n');
  },
};

/** One remark for each issue, and for each unknown field. Parse with PARSE_OPTIONS. */
export const remarksOf = (error: z.ZodError | undefined): Remark[] =>
  (error?.issues ?? []).flatMap((issue) => {
    const path = issue.path as Path;
    if (issue.code !== 'unrecognized_keys') return { path, message: issue.message };
    const messages = issue.message.split('\n');
    return issue.keys.map((key, index) => ({
      path: [...path, key],
      message: messages[index] ?? 'unknown field',
    }));
  });

export const pathText = (path: Path): string | undefined => fieldPath(path) || undefined;

/** `file:line:column: severity: path: message`, which editors and CI systems link. */
export function printDiagnostic(diagnostic: Diagnostic): string {
  const { file, line, column, severity, path, acknowledgeWith: key } = diagnostic;
  const message = `${diagnostic.message}${key ? `\nTo accept this, annotate the set with ${key}: REASON` : ''}`;
  const where = [file, line, column].filter(Boolean).join(':');
  return `${printable([where, severity, path, message].filter(Boolean).join(': ')).replaceAll('\n', '\n  ')}\n`;
}
