import * as z from 'zod';
import { dnsLabel, namedList, text, withRules } from './fields.js';
import { expression, rule, selector } from './matching.js';

const validation = z.strictObject({
  expression: expression.describe('CEL that must be true for the request to pass.'),
  message: text(4096).optional().describe('Shown when the expression is false.'),
  messageExpression: expression.optional().describe('CEL that makes the message.'),
  reason: z
    .enum(['Unauthorized', 'Forbidden', 'Invalid', 'RequestEntityTooLarge'])
    .optional()
    .describe('The status reason of a denial. Default: Invalid.'),
});

const patch = (gives: string): z.ZodObject<{ expression: z.ZodString }, z.core.$strict> =>
  z.strictObject({ expression: expression.describe(`CEL that gives ${gives}.`) });

const mutation = withRules(
  z.strictObject({
    patchType: z.enum(['ApplyConfiguration', 'JSONPatch']).describe('Which of the other two fields is set.'),
    applyConfiguration: patch('an Object{...}')
      .optional()
      .describe('Merged into the object as server-side apply would. It cannot set an atomic list or map.'),
    jsonPatch: patch('a list of JSONPatch{...}')
      .optional()
      .describe('Applied to the object as a JSON Patch.'),
  }),
  [
    {
      cel: "has(self.jsonPatch) == (self.patchType == 'JSONPatch') && has(self.jsonPatch) != has(self.applyConfiguration)",
      holds: (self) =>
        Boolean(self.jsonPatch) === (self.patchType === 'JSONPatch') &&
        !self.jsonPatch !== !self.applyConfiguration,
      message:
        'set applyConfiguration for patchType ApplyConfiguration, or jsonPatch for JSONPatch, and not both',
    },
  ],
);

const variable = z.strictObject({
  name: text(63).min(1).describe('Later expressions read it as variables.NAME.'),
  expression: expression.describe('CEL that gives the value.'),
});

const auditAnnotation = z.strictObject({
  key: text(63).min(1).describe("The annotation's key, after the policy's name."),
  valueExpression: text(5120).min(1).describe('CEL that gives a string, or null for no annotation.'),
});

const paramRef = z.strictObject({
  name: text(253)
    .min(1)
    .regex(/^[^/%,=\\]+$/, 'must be an object name')
    .optional()
    .describe('The one object to use. Set this or selector.'),
  namespace: dnsLabel.optional().describe("Where to look. Default: the request's namespace."),
  selector: selector.optional().describe('Use every object with these labels.'),
  parameterNotFoundAction: z
    .enum(['Allow', 'Deny'])
    .optional()
    .describe('What happens to a request when no object is found. Default: Deny.'),
});

export const policy = withRules(
  z.strictObject({
    validations: z.array(validation).max(100).optional().describe('What a request must satisfy.'),
    mutations: z
      .array(mutation)
      .min(1)
      .max(100)
      .optional()
      .describe('For Mutating: the changes to make, in order.'),
    variables: namedList(variable, 100).optional().describe('Named values, in order.'),
    auditAnnotations: z.array(auditAnnotation).max(20).optional().describe('Additions to the audit log.'),
    workloads: z
      .boolean()
      .optional()
      .describe(
        'For a Validating policy on Pods: also judge the Pod that the template of a Deployment, StatefulSet, DaemonSet, ReplicaSet, Job or CronJob would make.',
      ),
    excludeRules: z
      .array(rule)
      .max(100)
      .optional()
      .describe('Requests to leave out, though the rules match them.'),
    paramKind: z
      .strictObject({
        apiVersion: text(317).min(1).describe('Its group and version.'),
        kind: text(63).min(1).describe('Its kind.'),
      })
      .optional()
      .describe('The kind of object that expressions read as params.'),
    paramRef: paramRef.optional().describe('Which objects of paramKind to use.'),
    validationActions: z
      .array(z.enum(['Deny', 'Warn', 'Audit']))
      .min(1)
      .max(3)
      .optional()
      .describe('What a failed validation does. Default: [Deny].'),
  }),
  [
    {
      cel: 'has(self.validations) || has(self.auditAnnotations) || has(self.mutations)',
      holds: (self) => Boolean(self.validations ?? self.auditAnnotations ?? self.mutations),
      message: 'set validations or auditAnnotations, or for type Mutating, mutations',
    },
    ...(['validations', 'auditAnnotations', 'validationActions'] as const).map((field) => ({
      cel: `!has(self.mutations) || !has(self.${field})`,
      holds: (self: Partial<Record<typeof field | 'mutations', unknown>>) => !self.mutations || !self[field],
      message: `a policy with mutations has no ${field}; put them in a Validating webhook`,
      field,
    })),
    {
      cel: '!has(self.paramRef) || has(self.paramKind)',
      holds: (self) => !self.paramRef || Boolean(self.paramKind),
      message: 'paramRef needs paramKind',
      field: 'paramKind',
    },
    {
      cel: '!has(self.paramRef) || has(self.paramRef.name) != has(self.paramRef.selector)',
      holds: ({ paramRef: ref }) => !ref || (ref.name === undefined) !== (ref.selector === undefined),
      message: 'set exactly one of name and selector',
      field: 'paramRef',
    },
  ],
);
export type Policy = z.infer<typeof policy>;
