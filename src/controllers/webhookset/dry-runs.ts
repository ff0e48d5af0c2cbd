import type { Webhook } from '../../api/webhook.js';
import { printJson } from '../../common/json.js';
import { describe } from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { webhookOf } from '../../manifests/ownership.js';
import { addressOf } from '../../model/address.js';
import type { Manifest } from '../../model/registration/stored.js';
import type { Context, SetTarget } from '../context.js';
import { nameConflict } from '../objects/creator.js';
import { isOurs } from '../objects/ownership.js';
import { kindOf } from '../registration/kinds/index.js';

/**
 * Asks the API server whether it would take the registrations of one edit. It compiles every expression each time,
 * the guard's too, so registrations that differ only in their derived names share a dry run that passes.
 */
export class DryRuns {
  private readonly underWay = new Map<string, Promise<unknown>>();

  /** `siblings` names the set's webhooks. A configuration of any other of the set is there to be taken over. */
  constructor(
    private readonly context: Context,
    private readonly target: SetTarget,
    private readonly siblings: Set<string>,
  ) {}

  /** Rejects with the API server's refusal, or with a name conflict. Changes nothing. */
  async check(webhook: Webhook): Promise<void> {
    const shape = printJson(await this.manifestsOf({ ...webhook, name: 'any' }));
    const twin = this.underWay.get(shape);
    // A refusal may name the twin, so each webhook asks for its own.
    if (twin)
      return twin.then(
        () => this.requireNames(webhook),
        () => this.send(webhook),
      );
    const own = this.send(webhook).finally(() => this.underWay.delete(shape));
    this.underWay.set(shape, own);
    return own;
  }

  async requireNames(webhook: Webhook): Promise<void> {
    const manifests = await this.manifestsOf(webhook);
    await Promise.all(manifests.map((manifest) => this.requireName(webhook, manifest)));
  }

  private async send(webhook: Webhook): Promise<void> {
    for (const manifest of await this.manifestsOf(webhook)) {
      await this.context.client.dryRun(manifest.resource, manifest.object).catch((error: unknown) => {
        // The name is checked last, so all else is valid.
        if (!hasCode(error, 409)) throw error;
        return this.requireName(webhook, manifest);
      });
    }
  }

  private async requireName({ name }: Webhook, { resource, object: { metadata } }: Manifest): Promise<void> {
    const existing = await this.context.client.get(resource, metadata.name, undefined, {
      metadataOnly: true,
    });
    const owner = existing && webhookOf(existing);
    const taken =
      existing && (!isOurs(existing, this.target) || (owner !== name && this.siblings.has(owner ?? '')));
    if (taken) throw nameConflict(describe(resource, metadata));
  }

  private async manifestsOf(webhook: Webhook): Promise<Manifest[]> {
    const { context, target } = this;
    const candidate = { webhook, clientConfig: addressOf(target.set, webhook, context.settings) };
    return (await kindOf(webhook).dryRunManifests?.(context, target, candidate)) ?? [];
  }
}
