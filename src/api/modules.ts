// Code that several webhooks share. The operator works on webhooks that carry their module's code beside its name. So an
// edit of a module is an edit of each webhook that names it, and a last good version keeps the code that it had.
import * as z from 'zod';
import { digest } from '../common/digest.js';
import { memoize, memoizeWeakly } from '../common/memo.js';
import { code } from './backends.js';
import { dnsName, namedList } from './fields.js';
import type { Webhook } from './webhook.js';

const MAX_MODULES = 32;

export const sharedModule = z.strictObject({
  name: dnsName.describe('What plugin.module refers to.'),
  code,
});
export type SharedModule = z.infer<typeof sharedModule>;

export const modules = namedList(sharedModule, MAX_MODULES);

/** With the code of the module that it names, if there is such a module. */
export function withModuleCode(webhook: Webhook, shared: SharedModule[] = []): Webhook {
  const { plugin } = webhook;
  const found = shared.find(({ name }) => name === plugin?.module);
  return plugin && found ? { ...webhook, plugin: { ...plugin, code: found.code } } : webhook;
}

/** A set's webhooks, in the form in which they are checked, accepted and run. */
export const specifiedWebhooks = memoize(
  (spec: { webhooks: Webhook[]; modules?: SharedModule[] }): Webhook[] =>
    spec.webhooks.map((webhook) => withModuleCode(webhook, spec.modules)),
);

const digests = memoizeWeakly((text: string) => ({ value: digest(text) }));

/** Hashes a module once, however many webhooks share it. */
export const codeDigest = (text: string): string => digests(text).value;
