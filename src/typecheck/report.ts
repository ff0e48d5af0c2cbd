import type { Observation, Path, Source } from './observation.js';
import { NEVER, POSSIBLE } from './reach.js';
import { some } from '../common/words.js';

export interface TypeFinding {
  /** The field inside the webhook, such as `['policy', 'validations', 0, 'expression']`. */
  path: Path;
  /** Absent for an error. */
  severity?: 'warning';
  /** The kinds that it is wrong for, such as `apps/v1 Deployment`. Empty if none is known. */
  kinds: string[];
  /** An offset into the field's text. */
  offset?: number;
  /** One line: what is wrong, and what may have been meant. */
  message: string;
  /** The kinds, position and message, then the line with a caret under it. */
  text: string;
}

export const isWarning = ({ severity }: { severity?: string }): boolean => severity === 'warning';

/** A warning about a whole field, whatever the kind. */
export const warningAt = (path: Path, message: string): TypeFinding => ({
  path,
  severity: 'warning',
  kinds: [],
  message,
  text: message,
});

export interface Unchecked {
  path: Path;
  /** What was not checked, and why. The same on every try. */
  text: string;
  /** There is nothing to check it against: the schema leaves the field open, or no matched kind gets there. */
  inherent?: boolean;
  /** The failure behind it. Another try may go better. */
  error?: string;
}

export interface Report {
  findings: TypeFinding[];
  unchecked: Unchecked[];
  /** The kinds whose schemas were used. Empty if the webhook reads only what all kinds share. */
  kinds: string[];
}

interface Site {
  source: Source;
  offset?: number;
  /** Some kind that gets here finds no error. */
  valid?: boolean;
  /** Some kind that gets here has no warning either. */
  fine?: boolean;
  /** Present if some kind would find one, whether or not it gets here. */
  errors?: Evidence;
  warnings?: Evidence;
}

interface Evidence {
  /** Problems that are mistakes whatever other kinds find. */
  certain?: Problems;
  /** Every problem that some kind gets to. */
  reached?: Problems;
  /** Some of those are a problem in any release of Kubernetes. */
  lasting?: boolean;
}

interface Problems {
  kinds: Set<string>;
  messages: (() => string)[];
}

// Kinds may differ in what they suggest. Of the first few, one that suggests something speaks for all.
const MESSAGES_KEPT = 4;

function collect(problems: Problems | undefined, kind: string | undefined, message: () => string): Problems {
  const { kinds = new Set<string>(), messages = [] } = problems ?? {};
  if (kind) kinds.add(kind);
  if (messages.length < MESSAGES_KEPT) messages.push(message);
  return { kinds, messages };
}

const MOST_PLACES = 200;

/** Weighs what each kind made of each place. */
export class Verdicts {
  private readonly sites = new Map<string, Map<unknown, Site>>();
  private readonly notes = new Map<string, Unchecked>();

  add(observations: Observation[], kind?: string): void {
    for (const seen of observations) {
      const { source, problem, unchecked, inherent, reach } = seen;
      const site = this.siteOf(seen);
      if (problem) {
        const found = (site[isWarning(seen) ? 'warnings' : 'errors'] ??= {});
        if (reach !== NEVER) found.reached = collect(found.reached, kind, problem);
        found.lasting ||= reach !== NEVER && !seen.newer;
        if (reach === POSSIBLE && !seen.harmless) found.certain = collect(found.certain, kind, problem);
        site.offset = seen.offset;
      }
      if (reach !== NEVER) {
        site.fine ||= !problem;
        site.valid ||= !problem || isWarning(seen);
      }
      if (unchecked && reach !== NEVER)
        this.note({ path: source.path, text: unchecked, ...(inherent && { inherent }) });
    }
  }

  /** `selective` if a selector may keep away the kinds for which a place is wrong. */
  conclude(selective = false): Pick<Report, 'findings' | 'unchecked'> {
    const findings = new Map<string, TypeFinding>();
    const sites = [...this.sites.values()].flatMap((one) => [...one.values()]);
    let written = 0;
    for (const { source, offset, valid, fine, errors, warnings } of sites) {
      if (errors && !valid && !errors.reached)
        this.note({ path: source.path, text: 'no matched kind gets to a part of it', inherent: true });
      const error = valid ? errors?.certain : errors?.reached;
      const real = error ?? (fine ? warnings?.certain : warnings?.reached);
      if (!real) continue;
      if (++written > MOST_PLACES) {
        this.note({ path: source.path, text: `only the first ${MOST_PLACES} mistakes are looked into` });
        break;
      }
      const messages = real.messages.map((write) => write());
      const message = messages.find((one) => one.endsWith('?')) ?? messages[0] ?? '';
      if (error && !valid && !errors?.lasting) {
        this.note({ path: source.path, text: `${message}; a newer Kubernetes may have it` });
        continue;
      }
      const key = `${source.path.join()} ${message}`;
      if (findings.has(key)) continue;
      const kinds = [...real.kinds];
      findings.set(key, {
        path: source.path,
        ...((!error || (valid && selective)) && { severity: 'warning' }),
        kinds,
        offset,
        message,
        text: render(source.text, offset, kinds, message),
      });
    }
    return { findings: [...findings.values()], unchecked: [...this.notes.values()] };
  }

  private siteOf({ source, site: id }: Observation): Site {
    const key = source.path.join();
    const sites = this.sites.get(key) ?? new Map<unknown, Site>();
    const site = sites.get(id) ?? { source };
    this.sites.set(key, sites.set(id, site));
    return site;
  }

  private note(note: Unchecked): void {
    this.notes.set(`${note.path.join()} ${note.text}`, note);
  }
}

const CONTEXT = 60;

function render(text: string, offset: number | undefined, kinds: string[], message: string): string {
  const prefix = kinds.length ? `${some(kinds)}: ` : '';
  if (offset === undefined) return prefix + message;
  const lines = text.slice(0, offset).split('\n');
  // By code point, so that the caret stays in place and no character is cut in two.
  const before = [...(lines.at(-1) ?? '')];
  const after = [...(text.slice(offset).split('\n', 1)[0] ?? '')];
  const left = before.length > CONTEXT ? [...'...', ...before.slice(-CONTEXT)] : before;
  const right = after.length > CONTEXT ? [...after.slice(0, CONTEXT), '...'] : after;
  const line = [...left, ...right].join('').replace(/\s/g, ' ').trimEnd();
  return `${prefix}${lines.length}:${before.length + 1}: ${message}\n | ${line}\n | ${'.'.repeat(left.length)}^`;
}
