import * as z from 'zod';
import { exceptionStatus, MAX_EXCEPTIONS } from './exceptions/schema.js';
import { text } from './fields.js';
import { MAX_TARGETS } from './injection.js';
import { shadowStatus } from './shadow.js';

export const MAX_MESSAGE = 1024;
export const MAX_TYPE_WARNINGS = 10;
export const MAX_EXEMPTIONS = 64;

const name = text(253).optional();
const time = text(64).meta({ format: 'date-time' });
const generation = z.int().meta({ format: 'int64' });

const condition = z.strictObject({
  type: text(316).describe('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it holds.'),
  reason: text(256).describe('The cause, for programs.'),
  message: text(MAX_MESSAGE).describe('The cause and what to do about it, for people.'),
  observedGeneration: generation.describe('The generation of the set that this speaks of.'),
  lastTransitionTime: time.describe('When status last changed.'),
});
export type Condition = z.infer<typeof condition>;

const conditions = z
  .array(condition)
  .max(16)
  .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
  .optional();

const typeWarning = z.strictObject({
  fieldRef: text(256).describe('The field that holds the expression or path.'),
  warning: text(MAX_MESSAGE).describe('What is wrong, for which kind, and where.'),
});
export type TypeWarning = z.infer<typeof typeWarning>;

const webhookStatus = z.strictObject({
  name: text(63).describe("The webhook's name."),
  configurationName: name.describe(
    "Its webhook configuration, its policy and binding, or the configurations that protect a conversion's kept data.",
  ),
  crd: name.describe('The CRD that it converts.'),
  injected: z.array(text(300)).max(MAX_TARGETS).optional().describe('The targets whose caBundle it keeps.'),
  secretName: name.describe('Its TLS Secret.'),
  secretNamespace: name.describe('The namespace of that Secret.'),
  serviceName: name.describe("Its Service in the operator's namespace, if hosted."),
  leaseName: name.describe("Its Lease in the operator's namespace."),
  holder: name.describe('The identity of the replica that holds its Lease.'),
  certificateExpiry: time.optional().describe('When its certificate, or a CA that it needs, expires.'),
  servedCertificateExpiry: time
    .optional()
    .describe(
      'When the first certificate that its endpoints serve, or a CA that it needs, expires, as probes see them.',
    ),
  caBundleExpiry: time
    .optional()
    .describe(
      'When the CA in use of its Bundle or followed Secret expires, or the last CA if none is known to be in use.',
    ),
  revision: text(16)
    .optional()
    .describe('An opaque id of the spec that BackendReady and Registered speak of.'),
  route: text(16).optional().describe('An opaque id of the backend and trust that are registered.'),
  exemptions: z
    .array(text(MAX_MESSAGE))
    .max(MAX_EXEMPTIONS)
    .optional()
    .describe('What the lockout guard lets past. Each line starts with its tier: skipped, or fails open.'),
  exceptions: z
    .array(exceptionStatus)
    .max(MAX_EXCEPTIONS)
    .optional()
    .describe('The exceptions of the version that is registered.'),
  selectorAdditions: z
    .array(text(MAX_MESSAGE))
    .max(16)
    .optional()
    .describe('namespaceSelector terms that the platform adds, and that are left in place.'),
  shadow: shadowStatus
    .optional()
    .describe('What it would have done in mode Shadow, summed over all replicas.'),
  typeWarnings: z.array(typeWarning).max(MAX_TYPE_WARNINGS).optional().describe('What type checking found.'),
  conditions: conditions.describe(
    'Ready, and where they apply Accepted, CertificateReady, BackendReady, Registered, Answering, TypeChecked and Released.',
  ),
});
export type WebhookStatus = z.infer<typeof webhookStatus>;

export const status = z.strictObject({
  observedGeneration: generation.default(-1).describe('The generation that the conditions speak of.'),
  conditions: conditions.describe('Ready, Reconciling and Stalled.'),
  webhooksReady: text(16).optional().describe('Ready webhooks out of those enabled, such as 2/3.'),
  caSecretName: name.describe("The CA's Secret in the operator's namespace."),
  caExpiry: time.optional().describe('When the CA expires.'),
  rotation: z
    .strictObject({
      step: z.enum(['Publishing', 'Settling', 'Reissuing', 'Verifying']).describe('The current step.'),
      message: text(MAX_MESSAGE).describe('What the step waits for.'),
    })
    .optional()
    .describe('Present while the CA is being rotated.'),
  lastHandledRotateCA: text(262_144)
    .optional()
    .describe('The webhookset.dev/rotate-ca annotation, once the rotation that it asked for is complete.'),
  // Atomic, or the API server would track a manager for each field, and store and send all of that.
  webhooks: z
    .array(webhookStatus)
    .max(1000)
    .optional()
    .describe('Each webhook, and any that is being removed.'),
});
export type Status = z.infer<typeof status>;
