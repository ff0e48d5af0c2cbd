import { messageOf, sourceLineOf } from '../../common/errors.js';
import { copyOf, isContainer, isObject, type Json, type JsonObject, setOwn } from '../../common/json.js';
import type { Version } from '../../schema/custom.js';
import { defaulted } from '../../schema/defaults.js';
import type { Schema } from '../../schema/schema.js';
import { asResource } from '../../schema/structural.js';
import type { Entry } from '../kept.js';
import { takeMaps } from '../metadata.js';
import type { Rule } from '../rules.js';
import { type RuleStep, ruleStep } from '../step.js';
import type { Trail } from '../trail.js';
import { overflowingIn, storable } from './prune.js';

export type ConvertFunction = (from: JsonObject, to: JsonObject) => unknown;

/** A place that rules left empty for a value that they could not carry. A path enters lists by index. */
export interface Vacancy {
  path: string[];
  value: Json;
}

/** Rules and then a function, one way, keeping nothing. */
export class Direction {
  private readonly rules: RuleStep;
  private readonly schema: Schema;

  constructor(
    private readonly from: Version,
    private readonly to: Version,
    rules: Rule[],
    /** What messages call the function. */
    private readonly name: string,
    private readonly code: ConvertFunction | undefined,
  ) {
    this.rules = ruleStep({ source: from.schema, target: to.schema }, rules);
    this.schema = asResource(to.schema);
  }

  /** Leaves the object untouched. Entries that rules alone kept, before there was code, return before it runs. */
  convert(object: JsonObject, keptByRules?: Entry[]): JsonObject {
    const { converted: draft } = this.rules(sorted(object), keptByRules);
    const { apiVersion, kind } = object;
    if (typeof apiVersion === 'string')
      draft.apiVersion = apiVersion.slice(0, apiVersion.indexOf('/') + 1) + this.to.name;
    const fixed = { apiVersion: draft.apiVersion, kind, metadata: object.metadata };
    const made = this.run(sorted(object), draft);
    const mayOverflow = overflowingIn(object, this.from.schema);
    const converted = storable({ ...made, ...fixed }, this.schema, mayOverflow) as JsonObject;
    // A function that returns a new object with no metadata does not mean to delete the labels.
    takeMaps(converted, isObject(made.metadata) ? made : draft);
    return converted;
  }

  /** As the API server stores a result. */
  defaulted(converted: JsonObject): JsonObject {
    return defaulted(converted, this.schema);
  }

  vacancies(object: JsonObject): Vacancy[] {
    const { converted, vacant } = this.rules(copyOf(object));
    return vacant.length > 0 ? locate(converted, vacant) : [];
  }

  private run(from: JsonObject, draft: JsonObject): JsonObject {
    let result: unknown;
    try {
      result = this.code?.(from, draft);
    } catch (error) {
      // The protection turns this into a denial, which logs no stack.
      const line = sourceLineOf(error);
      throw new Error(`${this.name} threw: ${messageOf(error)}${line ? ` (${line})` : ''}`, { cause: error });
    }
    if (result instanceof Promise) {
      // Left unhandled, its rejection would end the process.
      result.catch(() => {});
      throw new Error(`${this.name} returned a promise, but must be synchronous`);
    }
    // An arrow function that assigns to a field returns that field.
    return isObject(result) && !contains(draft, result) ? result : draft;
  }
}

/** Go compares UTF-8 bytes, and JavaScript UTF-16 code units. They differ only past the surrogates. */
const byBytes = (a: string, b: string): number => Buffer.compare(Buffer.from(a), Buffer.from(b));
const SURROGATE = /[\ud800-\udfff]/;

/** A copy with its keys in the API server's order. A function that reads that order gets no other after a real trip. */
function sorted<T extends Json>(value: T): T {
  if (Array.isArray(value)) return value.map(sorted) as T;
  if (!isObject(value)) return value;
  const keys = Object.keys(value);
  const copy: JsonObject = {};
  for (const key of keys.sort(keys.some((one) => SURROGATE.test(one)) ? byBytes : undefined))
    setOwn(copy, key, sorted(value[key] as Json));
  return copy as T;
}

const contains = (value: unknown, part: object): boolean =>
  value === part || (isContainer(value) && Object.values(value).some((member) => contains(member, part)));

function locate(root: JsonObject, vacant: Trail['vacant']): Vacancy[] {
  const paths = new Map<Json, string[] | undefined>(vacant.map(([start]) => [start, undefined]));
  const visit = (value: Json, path: string[]): void => {
    if (paths.has(value)) paths.set(value, path.slice());
    if (!isContainer(value)) return;
    for (const [key, member] of Object.entries(value as JsonObject)) {
      path.push(key);
      visit(member, path);
      path.pop();
    }
  };
  visit(root, []);
  return vacant.flatMap(([start, rest, value]) => {
    const path = paths.get(start);
    return path ? [{ path: [...path, ...rest], value }] : [];
  });
}
