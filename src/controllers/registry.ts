import type { Webhook } from '../api/webhook.js';
import type { Reconcile, Run } from '../runtime/reconciler.js';
import { AdmissionReconciler } from './admission/index.js';
import { CertificateReconciler } from './certificates/index.js';
import type { Context, Controller } from './context.js';
import { ConversionReconciler } from './conversion/index.js';
import { TypeCheckReconciler } from './typecheck/index.js';
import { SetReconciler } from './webhookset/index.js';

const creating =
  <Target>(Type: new (context: Context, target: Target) => { reconcile(run: Run): Promise<void> }) =>
  (context: Context, target: Target): Reconcile => {
    const reconciler = new Type(context, target);
    return (run) => reconciler.reconcile(run);
  };

const isDisabled = ({ disabled }: Webhook): boolean => Boolean(disabled);

export const controllers: readonly Controller[] = [
  {
    name: 'webhookset-controller',
    aliases: ['webhookset'],
    description: 'checks and accepts edits, keeps hosted Services, prunes',
    condition: 'Accepted',
    scope: 'set',
    create: creating(SetReconciler),
  },
  {
    name: 'certificate-controller',
    aliases: ['certificates'],
    description: 'issues, renews and rotates certificates',
    condition: 'CertificateReady',
    scope: 'set',
    create: creating(CertificateReconciler),
  },
  {
    name: 'mutating-webhook-controller',
    aliases: ['defaulting'],
    description: 'registers mutating webhooks',
    condition: 'Registered',
    scope: 'webhook',
    types: ['Mutating'],
    urgent: isDisabled,
    create: creating(AdmissionReconciler),
  },
  {
    name: 'validating-webhook-controller',
    aliases: ['validation'],
    description: 'registers validating webhooks and policies',
    condition: 'Registered',
    scope: 'webhook',
    types: ['Validating'],
    urgent: isDisabled,
    create: creating(AdmissionReconciler),
  },
  {
    name: 'conversion-webhook-controller',
    aliases: ['conversion'],
    description: 'points CRDs at conversion webhooks',
    condition: 'Registered',
    scope: 'webhook',
    types: ['Conversion'],
    create: creating(ConversionReconciler),
  },
  {
    name: 'typecheck-controller',
    aliases: ['typecheck'],
    description: "checks expressions and defaults against the cluster's schemas",
    condition: 'TypeChecked',
    scope: 'webhook',
    types: ['Mutating', 'Validating'],
    auxiliary: true,
    create: creating(TypeCheckReconciler),
  },
];
