import * as z from 'zod';
import { dnsLabel, dnsName, text, withRules } from '../fields.js';
import { rule } from '../matching.js';
import { WORKLOAD_KINDS } from '../workloads.js';
import { compileExceptions, CRITERIA } from './match.js';

export const MAX_EXCEPTIONS = 100;
// Status lists each again, and shares 1.5 MiB with the spec.
export const MAX_EXCEPTIONS_IN_SET = 1000;
export const MAX_EXCEPTION_VALUES = 100;
export const MAX_REASON = 256;
// The API server takes an expression of 100,000 characters, and the lockout guard is in the same one.
export const MAX_COMPILED = 64_000;
// Each costs as much as the user has groups. Above a cost of 1,000,000, the API server fails the request.
export const MAX_GROUPS = 100;

const DATE_TIME =
  /^\d{4}-\d{2}-\d{2}T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$/;

/** `Date` takes February 30 for a day in March. */
function isInCalendar(dateTime: string): boolean {
  const day = dateTime.slice(0, 10);
  return new Date(day).toJSON()?.startsWith(day);
}

const expires = text(35)
  .regex(DATE_TIME, {
    error: 'must be an RFC 3339 date, time and zone, such as 2030-01-31T00:00:00Z',
    abort: true,
  })
  .refine(isInCalendar, 'must be a day that exists')
  .meta({ format: 'date-time' });

// An empty list could be read as "all" or as "none", so it is refused.
const values = <T extends z.ZodType>(item: T, max = MAX_EXCEPTION_VALUES): z.ZodOptional<z.ZodArray<T>> =>
  z.array(item).min(1, 'must name at least one, or be left out').max(max).optional();

const workload = z.strictObject({
  kind: z.enum(WORKLOAD_KINDS.map(({ kind }) => kind)).describe('The kind of workload.'),
  name: dnsName.describe('Its name.'),
});

const resource = z.strictObject({
  apiGroup: text(253)
    .regex(/^[-a-z0-9.]*$/, 'must be an API group, without a version or "*"')
    .describe('The API group; "" is the core group.'),
  resource: text(253)
    .regex(/^[-a-z0-9]+(\/[-a-zA-Z0-9]+)?$/, 'must be a plural in lower case, such as pods or pods/exec')
    .describe('A plural name, which includes its subresources, or one subresource, such as pods/exec.'),
});

const exception = withRules(
  z.strictObject({
    namespaces: values(dnsLabel).describe('Requests in these namespaces, and for these Namespaces.'),
    workloads: values(workload).describe(
      'Requests for these workloads, what they own, and the Pods that the control plane creates for them.',
    ),
    resources: values(resource).describe('Requests for these resources.'),
    operations: values(rule.shape.operations.element, 5).describe('These operations; "*" is all.'),
    names: values(text(253).regex(/^[^/%]+$/, 'must be an object name, without its namespace')).describe(
      'Requests for objects with exactly these names.',
    ),
    users: values(text(512).min(1)).describe('Requests by these users.'),
    groups: values(text(512).min(1)).describe('Requests by a member of one of these groups.'),
    reason: text(MAX_REASON).regex(/\S/, 'must say why').describe('Why these requests are let past.'),
    expires: expires.optional().describe('When it stops acting, in RFC 3339. Default: never.'),
  }),
  [
    {
      cel: CRITERIA.map((name) => `has(self.${name})`).join(' || '),
      holds: (self) => CRITERIA.some((name) => self[name] !== undefined),
      message:
        'an exception needs at least one of namespaces, workloads, resources, names, operations, users and groups',
    },
  ],
);
export type Exception = z.infer<typeof exception>;

const sum = (list: Exception[], size: (one: Exception) => number): number =>
  list.reduce((total, one) => total + size(one), 0);

export const exceptions = z
  .array(exception)
  .max(MAX_EXCEPTIONS)
  .refine(
    (list) => sum(list, ({ groups = [] }) => groups.length) <= MAX_GROUPS,
    `may name at most ${MAX_GROUPS} groups in all`,
  )
  .refine(
    (list) => compileExceptions(list).join('').length <= MAX_COMPILED,
    `are too long for a match condition, at over ${MAX_COMPILED} characters of CEL; name fewer objects and users`,
  );

export const exceptionStatus = z.strictObject({
  requests: text(MAX_REASON).describe('Which requests it is for.'),
  reason: text(MAX_REASON).describe('Why they are let past.'),
  expires: expires.optional().describe('When it stops acting.'),
  expired: z.boolean().optional().describe('It has expired, and lets nothing past.'),
});
export type ExceptionStatus = z.infer<typeof exceptionStatus>;
