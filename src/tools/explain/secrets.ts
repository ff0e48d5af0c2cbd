import type { Change } from '../../common/diff.js';
import { isObject, type Json, printJson, valueAt } from '../../common/json.js';
import { withoutPathSecrets } from '../../common/secret-path.js';
import type { ExplainedObject } from './report.js';

const HIDDEN = '(hidden)';
/** Anything shorter is in most texts by chance, and hiding it there would give it away. */
const SHORTEST = 4;

const textsAt = (object: object, field: string): string[] => {
  const map = valueAt(object, [field]);
  return Object.values(isObject(map) ? map : {}).filter((value) => typeof value === 'string');
};

/** Learns the values of Secrets, and takes them out of whatever a webhook or a policy may have copied them into. */
export class SecretValues {
  private readonly values = new Set<string>();
  private longestFirst?: string[];

  learn(object: { kind?: unknown }): void {
    if (object.kind !== 'Secret') return;
    const decoded = textsAt(object, 'data').map((value) => Buffer.from(value, 'base64').toString());
    const plain = [...decoded, ...textsAt(object, 'stringData')];
    const forms = plain.flatMap((value) => [
      value,
      Buffer.from(value).toString('base64'),
      printJson(value).slice(1, -1),
      ...value.split('\n').map((line) => line.trim()),
    ]);
    for (const form of [...forms, ...textsAt(object, 'data')])
      if (form.length >= SHORTEST) this.values.add(form);
    this.longestFirst = undefined;
  }

  readonly hideIn = (text: string): string => {
    this.longestFirst ??= [...this.values].sort((a, b) => b.length - a.length);
    return this.longestFirst.reduce(
      (rest, value) => rest.replaceAll(value, HIDDEN),
      withoutPathSecrets(text),
    );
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
