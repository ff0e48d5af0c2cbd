import { isDeepStrictEqual } from 'node:util';
import { type Finding, finding } from '../../api/reasons.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { describe, type Resource } from '../../kube/resources.js';
import { Outdated } from '../../runtime/queue.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, WebhookTarget } from '../context.js';
import { confirmSet } from '../objects/confirm.js';
import { Creator, withMarks } from '../objects/creator.js';
import { Keeper } from '../registration/keeper.js';
import type { Registration } from '../state/registrations.js';
import { Additions } from './additions.js';
import { type AdmissionObject, type Manifest, selectingPart } from './manifests.js';

export interface Conditions {
  set: WebhookSet;
  /** Repair nothing; only keep the caBundle current, which renewal needs. */
  suspended: boolean;
  /** Whether the webhook was registered before, so that a missing object was deleted by someone. */
  known: boolean;
  confirm: () => Promise<unknown>;
}

const bodyOf = ({ webhooks, spec }: AdmissionObject): object => (webhooks ? { webhooks } : { spec });

/** Writes one webhook's configuration, or its policy and binding. */
export class Registrar {
  readonly additions: Additions;
  /** When an object was last written, on the monotonic clock. */
  lastWrite = -Infinity;
  private readonly creator: Creator;
  private readonly keepers = new Map<Resource, Keeper>();

  constructor(
    private readonly context: Context,
    target: WebhookTarget,
    toleratedTerms: string[] | undefined,
  ) {
    this.creator = new Creator(context.client, target, target.webhook);
    this.additions = new Additions(toleratedTerms);
  }

  /** Resolves to what is in the way, if anything is. */
  async apply(
    run: Run,
    manifest: Manifest,
    existing: AdmissionObject | undefined,
    conditions: Conditions,
  ): Promise<Finding | undefined> {
    const { client, clock } = this.context;
    const { resource, object: desired } = manifest;
    const { theirs, ours } =
      existing && selectingPart(desired)
        ? this.additions.reconcile(existing, desired, clock.monotonic())
        : { theirs: existing, ours: desired };
    const metadata = existing && {
      ...withMarks(existing.metadata, desired.metadata),
      ownerReferences: desired.metadata.ownerReferences,
    };
    const inSync = Boolean(
      theirs && isDeepStrictEqual([bodyOf(theirs), theirs.metadata], [bodyOf(desired), metadata]),
    );
    if (conditions.suspended && !inSync) return this.renewOnly(manifest, existing, conditions);

    const keeper = this.keepers.get(resource) ?? new Keeper(this.context);
    this.keepers.set(resource, keeper);
    const write = async (): Promise<AdmissionObject> => {
      if (existing || conditions.known) await conditions.confirm();
      if (existing ? !existing.metadata.ownerReferences : conditions.known)
        await confirmSet(client, conditions.set);
      const written = await (metadata
        ? client.replace(resource, { ...existing, ...bodyOf(ours), metadata })
        : this.creator.create(run, resource, desired));
      this.lastWrite = clock.monotonic();
      if (existing) this.additions.replaced(existing, ours, this.lastWrite);
      return written;
    };
    return keeper.keep(run, { resource, metadata: desired.metadata, existing, desired, inSync, write });
  }

  async remove(registrations: Registration[]): Promise<void> {
    for (const { resource, object } of registrations) {
      await this.context.client.delete(resource, object);
      this.keepers.delete(resource);
    }
  }

  private async renewOnly(
    { resource, object }: Manifest,
    existing: AdmissionObject | undefined,
    { confirm }: Conditions,
  ): Promise<Finding> {
    const [wanted, stored] = [object, existing].map((one) => one?.webhooks?.[0]?.clientConfig?.caBundle);
    if (existing?.webhooks?.length && wanted && wanted !== stored) {
      await confirm();
      await this.context.client.patch(resource, existing, [
        { op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: wanted },
      ]);
      throw new Outdated('the caBundle was renewed');
    }
    const what = `${describe(resource, object.metadata)} was ${existing ? 'edited' : 'deleted'}`;
    return finding('Suspended', `${what}, and a suspended set is not repaired. Set spec.suspend to false.`);
  }
}
