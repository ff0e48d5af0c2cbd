import type { Change } from '../../common/diff.js';
import { isObject, type Json, printJson, valueAt } from '../../common/json.js';
import { withoutPathSecrets } from '../../common/secret-path.js';
import type { ExplainedObject } from './report.js';
import { lastAppliedOf } from './subjects.js';

const HIDDEN = '(hidden)';
/** Stands for a value until all are found, since one may be a part of HIDDEN. */
const MARK = '\uFFFF';
/** Anything shorter is inside most words by chance, so it is hidden only where it stands alone. */
const SHORTEST = 4;

const textsAt = (object: unknown, field: string): string[] => {
  const map = valueAt(object, [field]);
  // YAML reads a PIN without quotes as a number.
  return Object.values(isObject(map) ? map : {}).flatMap((value) =>
    typeof value === 'string'
      ? value
      : typeof value === 'number' || typeof value === 'bigint'
        ? String(value)
        : [],
  );
};

const unicodeEscape = (character: string): string =>
  `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** The ways in which a program prints these bytes. */
function formsOf(bytes: Buffer): string[] {
  const text = bytes.toString();
  const quoted = printJson(text).slice(1, -1);
  return [
    text,
    text.trim(),
    ...text
      .split('\n')
      .map((line) => line.trim())
      .filter(({ length }) => length >= SHORTEST),
    quoted,
    // Go's JSON, and its way to print a []byte.
    quoted.replace(/[<>&]/g, unicodeEscape),
    bytes.join(' '),
    encodeURIComponent(text),
    bytes.toString('base64'),
    bytes.toString('base64url'),
  ];
}

/** Learns the values of Secrets, and takes them out of whatever a webhook or a policy may have copied them into. */
export class SecretValues {
  private readonly values = new Set<string>();
  private patterns?: (string | RegExp)[];

  learn(object: { kind?: unknown }): void {
    if (object.kind !== 'Secret') return;
    for (const secret of [object, lastAppliedOf(object)]) {
      const encoded = textsAt(secret, 'data');
      const values = [
        ...encoded.map((value) => Buffer.from(value, 'base64')),
        ...textsAt(secret, 'stringData').map((value) => Buffer.from(value)),
      ];
      for (const form of [...encoded, ...values.flatMap(formsOf)]) if (form) this.values.add(form);
    }
    this.patterns = undefined;
  }

  readonly hideIn = (text: string): string => {
    this.patterns ??= [...this.values]
      .sort((a, b) => b.length - a.length)
      .map((value) =>
        value.length >= SHORTEST
          ? value
          : new RegExp(`(?<![A-Za-z0-9])${value.replace(/[^]/g, unicodeEscape)}(?![A-Za-z0-9])`, 'g'),
      );
    return this.patterns
      .reduce<string>((rest, pattern) => rest.replaceAll(pattern, MARK), withoutPathSecrets(text))
      .replaceAll(MARK, HIDDEN);
  };

  hideFrom(object: ExplainedObject): ExplainedObject {
    const { hideIn } = this;
    const hide = (value: Json): Json => {
      if (Array.isArray(value)) return value.map(hide);
      if (!isObject(value)) return typeof value === 'string' ? hideIn(value) : value;
      return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, hide(member)]));
    };
    const inChange = ({ path, before, after }: Change): Change => {
      // An annotation may hold a Secret's data in any encoding.
      const whole = object.kind === 'Secret' && !path.startsWith('/metadata/labels/');
      const shown = (value?: Json): Json | undefined =>
        value === undefined ? undefined : whole ? HIDDEN : hide(value);
      return { path, before: shown(before), after: shown(after) };
    };
    return {
      ...object,
      message: object.message && hideIn(object.message),
      notes: object.notes.map(hideIn),
      builtIn: object.builtIn.map(inChange),
      steps: object.steps.map((step) => ({
        ...step,
        message: step.result === 'Skipped' ? step.message : hideIn(step.message),
        warnings: step.warnings?.map(hideIn),
        changes: step.changes.map(inChange),
      })),
    };
  }
}
