import * as z from 'zod';
// Through `z.core`, a bundle would hold all of zod's translations.
import { toDotPath } from 'zod/v4/core';

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';

export const text = (max: number): z.ZodString => z.string().max(max);
export const dnsLabel = text(63).regex(new RegExp(`^${LABEL}$`), 'must be a DNS label');
export const namespacePattern = text(63).regex(
  new RegExp(`^(${LABEL}|[a-z0-9][-a-z0-9]*\\*)$`),
  'must be the name of a namespace, or the start of one and then *',
);
export const dnsName = text(253).regex(new RegExp(`^${LABEL}(\\.${LABEL})*$`), 'must be a DNS name');
export const domainName = text(253).regex(
  new RegExp(`^${LABEL}(\\.${LABEL}){2,}$`),
  'must be a DNS name of at least three segments, such as orders.example.com',
);
export const pointer = text(1024).regex(
  /^(\/([^/~]|~[01])+)+$/,
  'must be a JSON Pointer such as /spec/replicas, with ~1 for "/" and ~0 for "~" inside a key',
);

export const anyValue = z.unknown().meta({ 'x-kubernetes-preserve-unknown-fields': true });

export interface Rule<T> {
  /** The check as the API server runs it. */
  cel: string;
  /** The same check, for files that never reach an API server. */
  holds: (value: T) => boolean;
  message: string;
  field?: string;
}

/** Adds checks that OpenAPI cannot express to both the parser and the CRD. */
export function withRules<S extends z.ZodType>(schema: S, rules: Rule<z.output<S>>[]): S {
  const validations = rules.map(({ cel, message, field }) => ({
    rule: cel,
    message,
    ...(field && { fieldPath: `.${field}` }),
  }));
  return rules
    .reduce(
      (checked, { holds, message, field }) => checked.refine(holds, { message, path: field?.split('.') }),
      schema,
    )
    .meta({ 'x-kubernetes-validations': validations });
}

/** A list in which no two items have the same name. */
export function namedList<S extends z.ZodType<{ name: string }>>(
  item: S,
  max: number,
  min = 0,
): z.ZodArray<S> {
  return z
    .array(item)
    .min(min)
    .max(max)
    .superRefine((items, context) => {
      items.forEach(({ name }, index) => {
        if (items.findIndex((other) => other.name === name) === index) return;
        context.addIssue({ code: 'custom', path: [index, 'name'], message: `duplicate name "${name}"` });
      });
    })
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] });
}

/** A path as kubectl prints it: `spec.webhooks[0].name`. */
export const fieldPath = (path: readonly PropertyKey[]): string => toDotPath(path);

export const describeIssues = (error: {
  issues: { path: readonly PropertyKey[]; message: string }[];
}): string =>
  error.issues
    .map(({ path, message }) => (path.length ? `${fieldPath(path)}: ${message}` : message))
    .join('; ');
