import * as z from 'zod';
import { anyValue, dnsLabel, dnsName, namedList, pointer, text, withRules } from './fields.js';
import { expression, selector } from './matching.js';

export const service = z.strictObject({
  namespace: dnsLabel.describe("The Service's namespace. An issued Secret is put there too."),
  name: dnsLabel.describe("The Service's name."),
  port: z.int32().min(1).max(65_535).optional().describe("The Service's port. Default: 443."),
  path: text(1024)
    .regex(
      /^\/$|^(\/[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)+\/?$/,
      'must start with "/" and have segments of lower-case letters, digits, "-" and "."',
    )
    .optional()
    .describe('The URL path that the API server posts to.'),
});

export const url = withRules(
  text(2048).regex(
    /^https:\/\/([-A-Za-z0-9._]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(\/[^?#\s]*)?$/,
    'must be https://host[:port][/path], with no user, query or fragment',
  ),
  [
    {
      cel: "isURL(self) && (url(self).getPort() == '' || int(url(self).getPort()) <= 65535)",
      holds: (value) => URL.canParse(value),
      message: 'must be a valid https URL',
    },
  ],
);

const defaultRule = z
  .strictObject({
    path: pointer.describe(
      'Where to set the value: a JSON Pointer in which * is every item of a list or map.',
    ),
    value: anyValue.optional().describe('The value to set.'),
    valueFrom: pointer
      .optional()
      .describe('A JSON Pointer into the admission request to take the value from.'),
    overwrite: z.boolean().optional().describe('Also replace a value that is present. Default: false.'),
  })
  // The API server drops a null before it validates, so null counts as absent here too.
  .refine(({ value, valueFrom }) => ((value ?? undefined) === undefined) !== (valueFrom === undefined), {
    message: 'set exactly one of value and valueFrom',
  })
  .meta({ oneOf: [{ required: ['value'] }, { required: ['valueFrom'] }] });
export type DefaultRule = z.infer<typeof defaultRule>;

export const defaults = z.array(defaultRule).min(1).max(100);

export const plugin = z.strictObject({
  name: dnsName.describe('A built-in plugin, or one loaded with --plugin.'),
  config: z
    .looseObject({})
    .meta({ 'x-kubernetes-preserve-unknown-fields': true })
    .optional()
    .describe("The plugin's settings, checked against its own schema."),
});

const validation = z.strictObject({
  expression: expression.describe('CEL that must be true for the request to pass.'),
  message: text(4096).optional().describe('Shown when the expression is false.'),
  messageExpression: expression.optional().describe('CEL that makes the message.'),
  reason: z
    .enum(['Unauthorized', 'Forbidden', 'Invalid', 'RequestEntityTooLarge'])
    .optional()
    .describe('The status reason of a denial. Default: Invalid.'),
});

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
    variables: namedList(variable, 100).optional().describe('Named values, in order.'),
    auditAnnotations: z.array(auditAnnotation).max(20).optional().describe('Additions to the audit log.'),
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
      cel: 'has(self.validations) || has(self.auditAnnotations)',
      holds: (self) => Boolean(self.validations ?? self.auditAnnotations),
      message: 'set validations or auditAnnotations',
    },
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
