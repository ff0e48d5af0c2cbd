import { EVERY, printPointer } from '../../../common/pointer.js';
import { schemaAt } from '../../../schema/structural.js';
import { isBelow, startsWith } from '../../values.js';
import { missingIn } from '../objects/constraints.js';
import type { Field, Mapping } from './mapping.js';

/** A required field that a converted object can lack. */
export interface Gap {
  path: string[];
  /** Some objects do give it a value. */
  sometimes: boolean;
}

function commonStart([first = [], ...others]: string[][]): string[] {
  const end = first.findIndex((key, at) => others.some((other) => other[at] !== key));
  return end < 0 ? first : first.slice(0, end);
}

/** The gaps in objects that are converted into the source of `back`. */
export function gapsIn(back: Mapping): Gap[] {
  const origin = back.target.schema;
  const gaps: Gap[] = [];

  /** The fields of the other version that give this one a value. */
  const feeding = (field: Field): string[][] => {
    const direct = back.counterpart(field);
    return direct ? [direct.path, ...back.fallbacksOf(field.path)] : back.partsOf(field.path);
  };

  /** Whether every object with something at `known` has something at `path`. */
  const follows = (path: string[], known: string[]): boolean =>
    path.every((key, at) => {
      if (startsWith(known, path.slice(0, at + 1))) return true;
      const parent = schemaAt(origin, path.slice(0, at));
      if (key === EVERY) return true;
      return parent?.required?.includes(key) || schemaAt(parent, [key])?.default !== undefined;
    });

  function visit(parent: Field, known: string[]): void {
    const required = new Set(missingIn(parent.schema, {}));
    for (const field of back.children(parent)) {
      const { path } = field;
      if (back.isKey(path)) continue;
      const sources = feeding(field);
      const constants = back.constantsFor(path);
      if (
        required.has(path.at(-1) ?? '') &&
        constants.length === 0 &&
        !sources.some((one) => follows(one, known))
      )
        gaps.push({ path, sometimes: sources.length > 0 });
      const exists = sources.length > 0 || constants.some((one) => isBelow(one, path));
      if (exists && !back.isWhole(path)) visit(field, commonStart(sources));
    }
  }

  visit(back.root, []);
  return gaps;
}

export const describeGap = ({ path, sometimes }: Gap, version: string, origin: string): string =>
  `${printPointer(path)} is required in ${version}, but ${sometimes ? `some objects of ${origin} give it no value` : `gets no value from ${origin}`}`;
