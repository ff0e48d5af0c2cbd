import type { Finding } from '../../../api/reasons.js';
import type { Webhook } from '../../../api/webhook.js';
import type { WebhookSet } from '../../../api/webhookset.js';
import type { ClientConfig, KubeObject, Resource } from '../../../kube/resources.js';
import type { StatusFields } from '../../../model/registration/forms.js';
import type { Manifest } from '../../../model/registration/stored.js';
import type { Certificate } from '../../../pki/certificate.js';
import type { Run } from '../../../runtime/reconciler.js';
import type { Context, Environment, SetTarget, WebhookTarget } from '../../context.js';
import type { Creator } from '../../objects/creator.js';
import type { SetRecord } from '../../state/record.js';
import type { PlatformTerms } from './platform-terms.js';

/** One way to register a webhook with the API server. `RegistrationReconciler` runs the same algorithm for each. */
export interface Kind {
  /** Why this version must not be accepted. */
  validate?(run: Run, context: Context, target: SetTarget, webhook: Webhook): Promise<Finding | undefined>;
  /** A digest of what else the dry run depends on. When it changes, the dry run is repeated. */
  dryRunInputs?(run: Run, webhook: Webhook): Promise<string | undefined>;
  /** The objects that the API server must take in a dry run before this version is accepted. */
  dryRunManifests?(context: Context, target: SetTarget, candidate: Candidate): Promise<Manifest[]>;

  /** What is registered now, for one webhook if `target` names it and else for the whole set. Undefined if that cannot be told. */
  observe(
    run: Run,
    environment: Observer,
    target: ObserveTarget,
    versions: Webhook[],
  ): Promise<Registration[] | undefined>;
  /** Runs before the backend is looked at. */
  precheck?(scope: PrecheckScope, webhook: Webhook): Promise<Precheck>;
  /** The objects as they should be, in the order to write them. */
  desired(scope: Scope, candidate: Candidate): Promise<DesiredObject[]>;
  /** Objects that go with the desired ones, once those are written, and that are no registrations. */
  companions?(scope: Scope, candidate: Candidate): Promise<Companions>;
}

export interface Companions {
  desired?: DesiredObject[];
  unwanted?: Pick<Registration, 'resource' | 'object'>[];
  /** Why it is not yet known whether any are needed. */
  waiting?: Finding;
  fields?: StatusFields;
}

export type Observer = Pick<Environment, 'settings' | 'discovery'>;
/** With `everyKind`, an optional kind is looked for even if nothing uses it. */
export type ObserveTarget = SetTarget & { webhook?: string; everyKind?: boolean };
export type PrecheckScope = Pick<Scope, 'run' | 'context'> & { target: SetTarget };

/** A version of a webhook, and how the API server would call it. */
export interface Candidate {
  webhook: Webhook;
  clientConfig: ClientConfig;
  /** How it would call the webhook's shadow, if there is one. */
  shadowConfig?: ClientConfig;
  /** Its backend is ready under this caBundle. */
  verified?: boolean;
}

/** An object that makes the API server run a webhook. */
export interface Registration {
  kind: Kind;
  webhook: string;
  resource: Resource;
  object: KubeObject;
  /** See `destinationOf`. */
  destination: string;
  /** Absent if the API server calls only a shadow. The operator then verifies the backend itself. */
  caBundle?: Certificate[];
  /** It works without any Service, Secret or CA of ours, so it is left as it is when its webhook is removed. */
  selfSufficient?: boolean;
}

/** What a kind works with during one run for one webhook. */
export interface Scope {
  run: Run;
  context: Context;
  target: WebhookTarget;
  set: WebhookSet;
  record: SetRecord | undefined;
  observed: Registration[];
  creator: Creator;
  platformTerms: PlatformTerms;
  /** The desired objects will only be renewed: none is created or repaired. */
  suspended?: boolean;
  /** Throws if the record has changed since this run read it. */
  confirmRecord: () => Promise<void>;
}

export interface Precheck {
  /** Why it cannot be registered, whatever its backend does. */
  obstacle?: Finding;
  /** Why some of its objects cannot be written. The others are. */
  incomplete?: Finding;
  /** A risk that keeps nothing from being registered. */
  warning?: Finding;
  fields?: StatusFields;
  /**
   * What the API server does until we register: `working` if someone else's webhook may be answering, `harmful`
   * if that is worse than calling a backend that is not ready.
   */
  meanwhile?: 'working' | 'harmful';
}

export interface DesiredObject {
  resource: Resource;
  name: string;
  existing: KubeObject | undefined;
  /** Everything that we want of the object. A change to it is our own edit, and not drift. */
  state: unknown;
  inSync: boolean;
  /** The objects after it are written even if it cannot be. */
  independent?: boolean;
  write(): Promise<KubeObject>;
  /** Writes only what even a suspended set keeps current, such as the caBundle and a path's secret. Absent if that is in sync. */
  renew?(): Promise<KubeObject>;
}
