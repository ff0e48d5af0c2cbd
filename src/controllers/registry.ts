import type { Reconcile, Run } from '../runtime/reconciler.js';
import { described } from './catalog.js';
import { CertificateReconciler } from './certificates/index.js';
import type { Context, Controller } from './context.js';
import { ADMISSION_KINDS, CONVERSION_KINDS, INJECTION_KINDS } from './registration/kinds/index.js';
import { RegistrationReconciler } from './registration/reconciler.js';
import { pruning } from './registration/removal/pruning.js';
import { releasing } from './registration/removal/releasing.js';
import { keeping } from './registration/removal/removal.js';
import { TypeCheckReconciler } from './typecheck/index.js';
import { SetReconciler } from './webhookset/index.js';

const creating =
  <Target, Rest extends unknown[]>(
    Type: new (context: Context, target: Target, ...rest: Rest) => { reconcile(run: Run): Promise<void> },
    ...rest: Rest
  ) =>
  (context: Context, target: Target): Reconcile => {
    const reconciler = new Type(context, target, ...rest);
    return (run) => reconciler.reconcile(run);
  };

export const controllers: readonly Controller[] = [
  {
    ...described('webhookset-controller'),
    condition: 'Accepted',
    scope: 'set',
    create: creating(SetReconciler),
  },
  {
    ...described('certificate-controller'),
    condition: 'CertificateReady',
    scope: 'set',
    create: creating(CertificateReconciler),
  },
  {
    ...described('mutating-webhook-controller'),
    condition: 'Registered',
    scope: 'webhook',
    types: ['Mutating'],
    create: creating(RegistrationReconciler, ADMISSION_KINDS, pruning),
  },
  {
    ...described('validating-webhook-controller'),
    condition: 'Registered',
    scope: 'webhook',
    types: ['Validating'],
    create: creating(RegistrationReconciler, ADMISSION_KINDS, pruning),
  },
  {
    ...described('conversion-webhook-controller'),
    condition: 'Registered',
    scope: 'webhook',
    types: ['Conversion'],
    create: creating(RegistrationReconciler, CONVERSION_KINDS, releasing),
  },
  {
    ...described('injection-controller'),
    condition: 'Registered',
    scope: 'webhook',
    types: ['Injection'],
    create: creating(RegistrationReconciler, INJECTION_KINDS, keeping),
  },
  {
    ...described('typecheck-controller'),
    condition: 'TypeChecked',
    scope: 'webhook',
    types: ['Mutating', 'Validating', 'Conversion', 'Injection'],
    auxiliary: true,
    create: creating(TypeCheckReconciler),
  },
];
