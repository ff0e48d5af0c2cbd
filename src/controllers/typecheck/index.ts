import { isDeepStrictEqual } from 'node:util';
import { timeToNextExpiry } from '../../api/exceptions/expiry.js';
import { isDerivedName } from '../../api/tenants/names.js';
import type { Webhook } from '../../api/webhook.js';
import { backoff } from '../../common/clock.js';
import type { Run } from '../../runtime/reconciler.js';
import {
  checkWebhook,
  expiredExceptions,
  hasChecks,
  ofOtherSet,
  podOnlyStepWarnings,
  type Report,
} from '../../typecheck/index.js';
import type { Context, WebhookTarget } from '../context.js';
import { followApis } from '../objects/apis.js';
import { allSets, intent, readSet } from '../objects/ownership.js';
import { conversionFindings } from './conversion.js';
import { NOTHING_TO_CHECK, statusOf } from './status.js';

/** Checks one webhook when it is edited, and when an API that it matches changes. */
export class TypeCheckReconciler {
  private webhook?: Webhook;
  /** Kept so that an edit to a sibling costs no check. */
  private check?: Promise<Report>;
  private failures = 0;

  constructor(
    private readonly context: Context,
    private readonly target: WebhookTarget,
  ) {}

  async reconcile(run: Run): Promise<void> {
    const set = await readSet(run, this.target);
    const index = set?.spec.webhooks.findIndex(({ name }) => name === this.target.webhook) ?? -1;
    // The spec, not what was accepted: an edit that was refused is the one that needs the warnings.
    const webhook = set?.spec.webhooks[index];
    if (!isDeepStrictEqual(webhook, this.webhook) || !webhook) this.check = undefined;
    this.webhook = webhook;
    if (!set) return;
    const found = webhook
      ? statusOf(await this.checked(run, webhook, set.spec.webhooks), index)
      : NOTHING_TO_CHECK;
    // The condition speaks of expressions and defaults. Any webhook can have warnings.
    const status = webhook && hasChecks(webhook) ? found : { ...NOTHING_TO_CHECK, fields: found.fields };
    this.context.report({ generation: set.metadata.generation, webhooks: { [this.target.webhook]: status } });
  }

  private async checked(run: Run, webhook: Webhook, siblings: Webhook[]): Promise<Report> {
    const { clock, discovery, logger, settings } = this.context;
    followApis(run, discovery, webhook, () => (this.check = undefined));
    if (!this.check) logger.debug('Checking types');
    const report = await (this.check ??= checkWebhook(webhook, discovery, settings)).catch(
      (error: unknown) => {
        this.check = undefined;
        throw error;
      },
    );
    const failed = report.unchecked.find(({ error }) => error);
    this.failures = failed ? this.failures + 1 : 0;
    if (failed) {
      logger[this.failures === 1 ? 'warn' : 'debug']('Not checked', {
        cause: failed.text,
        error: failed.error,
      });
      this.check = undefined;
      run.again(backoff(this.failures, 1000, 60_000));
    }
    const now = clock.now();
    const wait = timeToNextExpiry(webhook.exceptions, now);
    if (wait !== undefined) run.again(wait);
    const further = [
      ...expiredExceptions(webhook, now),
      ...(await podOnlyStepWarnings(webhook, [...siblings, ...(await this.otherWebhooks(run, webhook))])),
      ...(await conversionFindings(run, webhook)),
    ];
    return { ...report, findings: [...report.findings, ...further] };
  }

  /** A tenant learns nothing of other sets, and its own steps reach only its namespace. */
  private async otherWebhooks(run: Run, { policy }: Webhook): Promise<Webhook[]> {
    if (!policy?.workloads || isDerivedName(this.target.set)) return [];
    return (await run.list(allSets, { select: intent }))
      .filter(({ metadata: { name } }) => name !== this.target.set && !isDerivedName(name))
      .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))
      .flatMap(({ metadata, spec }) => ofOtherSet(metadata.name, spec.webhooks));
  }
}
