import * as z from 'zod';
import { type DefaultRule, defaults } from '../api/backends.js';
import { type MatchRule, rule } from '../api/matching.js';
import { cloneJson, getOwn, type Json, type JsonObject, setOwn } from '../common/json.js';
import { EVERY, parsePointer } from '../common/pointer.js';
import { type AdmissionRequest, definePlugin } from '../server/plugin.js';

interface Default {
  path: string[];
  /** The last segment that selects items, or -1. Nothing up to it is ever created. */
  lastSelector: number;
  overwrite: boolean;
  valueOf(draft: JsonObject, request: AdmissionRequest): Json | undefined;
}

/** The `defaults` backend. `rules` are the webhook's own, which say what the paths were written for. */
export const defaultsPlugin = definePlugin({
  name: 'defaults',
  config: z.strictObject({ defaults, rules: z.array(rule).default([]) }),
  init({ config }) {
    const steps = config.defaults.map(compile).sort((a, b) => rank(a) - rank(b));
    return {
      mutate(draft, { request }) {
        if (isOtherKind(request) && !namesOnly(config.rules, request.subResource)) return;
        for (const step of steps) {
          const value = step.valueOf(draft, request) ?? undefined;
          if (value !== undefined) set(draft, step, 0, value);
        }
      },
    };
  },
});

const isIndex = (segment: string): boolean => /^(0|[1-9]\d*)$/.test(segment);
const isContainer = (value: unknown): value is object => typeof value === 'object' && value !== null;
const member = (parent: unknown, key: string): Json | undefined =>
  isContainer(parent) && (!Array.isArray(parent) || isIndex(key)) ? getOwn(parent, key) : undefined;

/** Whatever can add an item runs before whatever selects it, so that a second pass finds nothing to do. */
const rank = ({ path, lastSelector }: Default): number =>
  2 * lastSelector + (path[lastSelector] === EVERY ? 1 : 0);

function compile({ path, value, valueFrom, overwrite = false }: DefaultRule): Default {
  const segments = parsePointer(path);
  const lastSelector = segments.findLastIndex((segment) => segment === EVERY || isIndex(segment));
  const compiled = { path: segments, lastSelector, overwrite };
  if (valueFrom === undefined) return { ...compiled, valueOf: () => value as Json };

  const [field = '', ...rest] = parsePointer(valueFrom);
  return {
    ...compiled,
    // Copied, as the source may lie inside what is about to be set.
    valueOf: (draft, request) =>
      cloneJson(rest.reduce(member, field === 'object' ? draft : member(request, field)) ?? null),
  };
}

function set(parent: object, step: Default, depth: number, value: Json): void {
  const segment = step.path[depth] ?? '';
  for (const key of segment === EVERY ? Object.keys(parent) : [segment]) {
    const current = member(parent, key);
    if (current === undefined && Array.isArray(parent)) continue;
    const absent = current === undefined || current === null;
    if (depth === step.path.length - 1) {
      if (absent || step.overwrite) setOwn(parent, key, cloneJson(value));
    } else if (isContainer(current)) {
      set(current, step, depth + 1, value);
    } else if (absent && depth >= step.lastSelector) {
      const created = {};
      set(created, step, depth + 1, value);
      setOwn(parent, key, created);
    }
  }
}

/** A Scale, Eviction or Binding, say. `status` and the likes of `pods/resize` carry the resource's own kind. */
const isOtherKind = ({ subResource, kind, resource }: AdmissionRequest): boolean =>
  Boolean(subResource) && subResource !== 'status' && `${kind.kind.toLowerCase()}s` !== resource.resource;

const namesOnly = (rules: MatchRule[], subResource = ''): boolean =>
  rules.length > 0 &&
  rules.every(({ resources }) => resources.every((name) => name.endsWith(`/${subResource}`)));
