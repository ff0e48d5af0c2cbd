/**
 * What a reason means for a webhook. `progressing` clears by itself, `waiting` clears when something outside the set
 * changes, and `stalled` needs an edit.
 */
type ReasonCategory = 'done' | 'progressing' | 'waiting' | 'stalled' | 'unknown';

export const REASONS = {
  // Any condition
  Ready: 'done',
  Progressing: 'progressing',
  Suspended: 'stalled',
  Deleting: 'progressing',
  NameConflict: 'waiting',
  Forbidden: 'waiting',
  RequestFailed: 'waiting',
  Unsupported: 'waiting',
  APIUnavailable: 'waiting',

  // Accepted
  Accepted: 'done',
  InvalidSpec: 'stalled',
  UnknownPlugin: 'stalled',
  InvalidPluginConfig: 'stalled',
  PluginMethodMissing: 'stalled',
  PluginUnavailable: 'waiting',
  PluginCodeDisabled: 'stalled',
  RecordFull: 'stalled',
  ModulesFull: 'waiting',
  InvalidConversion: 'stalled',
  CRDMissing: 'waiting',
  NotGranted: 'waiting',

  // CertificateReady
  Issued: 'done',
  Provided: 'done',
  ReloadPending: 'done',
  StaleCertificate: 'waiting',
  CABundleExpired: 'waiting',
  SecretImmutable: 'waiting',
  NamespaceMissing: 'waiting',
  SecretMissing: 'waiting',
  SecretInvalid: 'waiting',
  RestartFailed: 'waiting',
  ClockSkew: 'done',

  // BackendReady
  Answering: 'done',
  NotProbed: 'done',
  ParamsResolved: 'done',
  ServiceMissing: 'waiting',
  PortMissing: 'waiting',
  NoEndpoints: 'waiting',
  ConnectionRefused: 'waiting',
  TimedOut: 'waiting',
  Unreachable: 'waiting',
  HandshakeFailed: 'waiting',
  CertificateUntrusted: 'waiting',
  CertificateWrongName: 'waiting',
  CertificateExpired: 'waiting',
  HandlerNotLoaded: 'waiting',
  APIServerBlocked: 'waiting',
  ClientCertificateRefused: 'waiting',
  ParamsMissing: 'waiting',

  // Registered
  Registered: 'done',
  Disabled: 'stalled',
  WaitingForBackend: 'progressing',
  Contested: 'waiting',
  CRDClaimed: 'stalled',
  TargetMissing: 'waiting',
  TargetInvalid: 'waiting',
  TargetClaimed: 'stalled',
  BlocksOperator: 'done',

  // Answering
  CallsFailing: 'waiting',

  // TypeChecked
  TypeChecked: 'done',
  TypeMismatch: 'stalled',
  NotChecked: 'unknown',

  // Released
  ConversionStillNeeded: 'stalled',
} as const satisfies Record<string, ReasonCategory>;

export type Reason = keyof typeof REASONS;

export type ConditionType =
  'Accepted' | 'CertificateReady' | 'BackendReady' | 'Registered' | 'Answering' | 'TypeChecked' | 'Released';

/** An unknown reason, which a newer release wrote, counts as `waiting`. */
export const categoryOf = (reason: string): ReasonCategory =>
  (REASONS as Record<string, ReasonCategory>)[reason] ?? 'waiting';

/** What a controller found out. The message names the cause and what to do, and is the same on every retry. */
export interface Finding {
  reason: Reason;
  message: string;
}

export const finding = (reason: Reason, message: string): Finding => ({ reason, message });

export const CHECKING = finding('Progressing', 'Checking this version.');
export const isDone = (found: Finding | undefined): boolean =>
  found !== undefined && categoryOf(found.reason) === 'done';

/** Adds a warning to a condition's message, and to one that is true gives its reason if that is true as well. */
export const withWarning = (found: Finding, warning: Finding | undefined): Finding =>
  warning
    ? finding(
        isDone(found) && isDone(warning) ? warning.reason : found.reason,
        `${found.message} ${warning.message}`,
      )
    : found;
