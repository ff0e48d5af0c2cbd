import * as z from 'zod';
import { anyValue, dnsLabel, dnsName, pointer, text, withRules } from './fields.js';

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

export const MAX_CODE_BYTES = 128 * 1024;

export const code = z
  .string()
  .min(1)
  // The API server counts characters, and so lets a little more pass.
  .refine(
    (text) => Buffer.byteLength(text) <= MAX_CODE_BYTES,
    `is over the limit of ${MAX_CODE_BYTES / 1024} KiB`,
  )
  .meta({ maxLength: MAX_CODE_BYTES })
  .describe('The output of webhookset build: one ES module. It runs only under --allow-plugin-code.');

export const plugin = withRules(
  z.strictObject({
    name: dnsName.describe('A plugin in code or module, or else a built-in one or one loaded with --plugin.'),
    code: code.optional(),
    module: dnsName.optional().describe('In place of code: the name of one of spec.modules.'),
    config: z
      .looseObject({})
      .meta({ 'x-kubernetes-preserve-unknown-fields': true })
      .optional()
      .describe("The plugin's settings, checked against its own schema."),
  }),
  [
    {
      cel: '!has(self.code) || !has(self.module)',
      holds: (self) => self.code === undefined || self.module === undefined,
      message: 'set code or module, not both',
      field: 'module',
    },
  ],
);
