import * as z from 'zod';
import { duration } from './duration.js';
import { MAX_EXCEPTIONS_IN_SET } from './exceptions/schema.js';
import { dnsName, namedList, withRules } from './fields.js';
import { modules } from './modules.js';
import { status, type Status } from './status.js';
import { webhook } from './webhook.js';

export const GROUP = 'webhookset.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;
export const KIND = 'WebhookSet';
export const PLURAL = 'webhooksets';
export const CRD_NAME = `${PLURAL}.${GROUP}`;

export const SET_LABEL = `${GROUP}/set`;
export const WEBHOOK_LABEL = `${GROUP}/webhook`;
export const ROTATE_CA_ANNOTATION = `${GROUP}/rotate-ca`;
export const FORCE_DELETE_ANNOTATION = `${GROUP}/force-delete`;
/** Names a hub that a conversion may move to although that can hide kept data. */
export const FORCE_HUB_ANNOTATION = `${GROUP}/force-hub`;
export const CONVERSION_FINALIZER = `${GROUP}/conversion`;

export const MAX_WEBHOOKS = 100;

export type CertificateSettings = Record<'duration' | 'caDuration' | 'settleTime', string>;

export const certificatesOf = (shortest: string): z.ZodType<CertificateSettings> =>
  z
    .strictObject({
      duration: duration(shortest).default('2160h').describe("A webhook certificate's lifetime."),
      caDuration: duration(shortest).default('8760h').describe("The CA's lifetime."),
      settleTime: duration('0s').default('1m').describe('Time for every API server to see a new caBundle.'),
    })
    .prefault({})
    .describe('Lifetimes. Renewal starts at two thirds of each.');

const fields = z.strictObject({
  suspend: z
    .boolean()
    .optional()
    .describe(
      'Apply no edits and repair no drift. Renewal, disabled and the expiry of exceptions still act.',
    ),
  certificates: certificatesOf('5s'),
  webhooks: namedList(webhook, MAX_WEBHOOKS, 1).describe('The webhooks, each with exactly one backend.'),
  modules: modules.optional().describe('Plugin code that several webhooks share, through plugin.module.'),
});

export const spec = withRules(fields, [
  {
    cel: `self.webhooks.map(w, has(w.exceptions) ? size(w.exceptions) : 0).sum() <= ${MAX_EXCEPTIONS_IN_SET}`,
    holds: ({ webhooks }) =>
      webhooks.flatMap(({ exceptions = [] }) => exceptions).length <= MAX_EXCEPTIONS_IN_SET,
    message: `a set holds at most ${MAX_EXCEPTIONS_IN_SET} exceptions; split it`,
    field: 'webhooks',
  },
]);
type Spec = z.infer<typeof spec>;

/** A WebhookSet as a person writes it. */
export const manifest = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal(KIND),
  metadata: z.looseObject({ name: dnsName.max(63) }),
  spec,
  status: status.optional(),
});

/** A WebhookSet as the API server returns it. */
export interface WebhookSet {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    uid: string;
    resourceVersion: string;
    generation: number;
    creationTimestamp: string;
    deletionTimestamp?: string;
    annotations?: Record<string, string>;
    finalizers?: string[];
  };
  spec: Spec;
  status?: Status;
}

export const hasFinalizer = ({ metadata }: WebhookSet): boolean =>
  metadata.finalizers?.includes(CONVERSION_FINALIZER) ?? false;
