// The first step in accepting a webhook: the checks that need nothing but the webhook.
// Then come `judgeHandler`, the type check, and `overflowing`.
import { type Webhook, webhook as webhookSchema } from '../../api/webhook.js';
import type { Remark } from '../../manifests/diagnostic.js';
import { refusedSteps } from '../../mutation/refusals.js';
import { parseBundle } from '../../pki/certificate.js';
import { refusalsOf } from '../../typecheck/refusals.js';

/** The mistakes in a webhook of `specifiedWebhooks`, with those that the API server would find in its registration. */
export function judgeSpec(webhook: Webhook): Remark[] {
  const { error } = webhookSchema.safeParse(asInline(webhook));
  // The other checks rely on the schema's limits. For example, they compare steps in pairs, so there must be few.
  if (error) return error.issues.map(({ path, message }) => ({ path: path as Remark['path'], message }));
  return [
    ...refusedSteps(webhook),
    ...moduleRemarks(webhook),
    ...bundleRemarks(webhook),
    ...refusalsOf(webhook),
  ];
}

/** The schema takes a module's name or code, and it is the code that has a limit. */
const asInline = (webhook: Webhook): Webhook =>
  webhook.plugin?.code === undefined
    ? webhook
    : { ...webhook, plugin: { ...webhook.plugin, module: undefined } };

function moduleRemarks({ plugin }: Webhook): Remark[] {
  if (plugin?.module === undefined || plugin.code !== undefined) return [];
  const message = `spec.modules has no module ${plugin.module}; webhookset build --into writes it`;
  return [{ path: ['plugin', 'module'], message }];
}

function bundleRemarks({ tls }: Webhook): Remark[] {
  const message = 'holds no PEM certificate; it takes the text itself, not its base64';
  return tls?.caBundle && parseBundle(tls.caBundle).length === 0
    ? [{ path: ['tls', 'caBundle'], message }]
    : [];
}
