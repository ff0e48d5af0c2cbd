import * as z from 'zod';
import { dnsName, text, withRules } from '../fields.js';
import { selector } from '../matching.js';
import { DOTTED_BUILT_IN_GROUPS, isCustomGroup } from '../reach.js';
import { API_VERSION, GROUP, MAX_WEBHOOKS } from '../webhookset.js';

export const GRANT_KIND = 'WebhookGrant';
export const GRANT_PLURAL = 'webhookgrants';
export const GRANT_CRD_NAME = `${GRANT_PLURAL}.${GROUP}`;

const resources = withRules(
  z.strictObject({
    apiGroups: z
      .array(text(253).regex(/^[-a-z0-9.]*$/, 'must be an API group, without a version or "*"'))
      .min(1)
      .max(16)
      .describe('API groups by name; "" is the core group.'),
    resources: z
      .array(
        text(253).regex(
          /^(\*|[-a-z0-9]+)(\/[-a-zA-Z0-9]+)?$/,
          'must be a plural in lower case or "*", and may name one subresource, as in pods/exec',
        ),
      )
      .min(1)
      .max(64)
      .describe('Plural names. A subresource is granted only by name, and "*" only in custom groups.'),
  }),
  [
    {
      cel: `!self.resources.exists(r, r.startsWith('*')) || self.apiGroups.all(g, g.contains('.') && !(g in ${JSON.stringify(DOTTED_BUILT_IN_GROUPS)}))`,
      holds: (self) =>
        !self.resources.some((one) => one.startsWith('*')) || self.apiGroups.every(isCustomGroup),
      message: '"*" is only for custom groups; name the resources of a built-in group',
      field: 'resources',
    },
    {
      cel: `!('${GROUP}' in self.apiGroups)`,
      holds: (self) => !self.apiGroups.includes(GROUP),
      message: `${GROUP} cannot be granted: a webhook could block its own repair`,
      field: 'apiGroups',
    },
  ],
);

export const grantSpec = z.strictObject({
  namespaceSelector: selector.describe('The namespaces that may have webhooks. {} is all of them.'),
  resources: z.array(resources).min(1).max(32).describe('What their webhooks may see.'),
  types: z
    .array(z.enum(['Mutating', 'Validating']))
    .min(1)
    .max(2)
    .default(['Mutating', 'Validating'])
    .describe('The types of webhook that they may have.'),
  maxWebhooks: z
    .int32()
    .min(0)
    .max(MAX_WEBHOOKS)
    .default(10)
    .describe('How many webhooks each namespace may have, in all its sets.'),
  maxTimeoutSeconds: z.int32().min(1).max(30).default(5).describe('The longest timeoutSeconds.'),
  exemptGroups: z
    .array(text(253).min(1))
    .max(16)
    .default(['system:masters'])
    .describe('Their webhooks never see a request by a member of these groups.'),
});
export type GrantSpec = z.infer<typeof grantSpec>;

/** A WebhookGrant as a person writes it. */
export const grantManifest = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal(GRANT_KIND),
  metadata: z.looseObject({ name: dnsName }),
  spec: grantSpec,
});

export interface WebhookGrant {
  metadata: { name: string };
  spec: GrantSpec;
}
