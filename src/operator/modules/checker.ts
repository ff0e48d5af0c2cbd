import type { Webhook } from '../../api/webhook.js';
import { backoff, type Cancel } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import { Limiter } from '../../common/limiter.js';
import type { TriedHandler } from '../../model/acceptance/handler.js';
import { type Refusal, refusalOf } from '../../plugins/load.js';
import type { ModuleSource } from '../../plugins/module.js';
import type { ModuleThread } from './protocol.js';
import type { RunnerOptions } from './runner.js';

interface Suspect {
  crashes: number;
  refusal: Refusal;
  retryAt: number;
  forget: Cancel;
}

// Longer than the pause between two checks of a webhook that waits for something.
const IDLE = 6000;
// Each edit of `plugin.code` is another module, so idle threads would pile up.
const IDLE_AFTER_GOOD_CODE = 500;
const FIRST_DELAY = 1000;
const LONGEST_DELAY = 30_000;
const FORGET_AFTER = 300_000;

/** Tries edits on a thread that answers no calls, so that an `init` that crashes leaves the last good version alone. */
export class ModuleChecker {
  private thread?: ModuleThread;
  private checks = 0;
  private cancelIdle?: Cancel;
  /** The configs that were being checked when a thread crashed. */
  private readonly suspects = new Map<string, Suspect>();
  private readonly oneAtATime = new Limiter(1);

  constructor(
    private readonly source: ModuleSource,
    private readonly options: RunnerOptions,
  ) {}

  async check(webhook: Webhook, inUse?: boolean): Promise<TriedHandler> {
    const { clock } = this.options;
    const key = digest([webhook.type, webhook.plugin]);
    const suspect = this.suspects.get(key);
    if (suspect && clock.monotonic() < suspect.retryAt) return { refusal: suspect.refusal };
    try {
      return await (suspect
        ? this.oneAtATime.run(() => this.checkAlone(webhook, inUse))
        : this.checkTogether(webhook, inUse));
    } catch (error) {
      const crashes = (suspect?.crashes ?? 0) + 1;
      const refusal = refusalOf(error);
      const retryAt = clock.monotonic() + backoff(crashes, FIRST_DELAY, LONGEST_DELAY);
      this.suspects.get(key)?.forget();
      const forget = clock.after(FORGET_AFTER, () => this.suspects.delete(key));
      this.suspects.set(key, { crashes, refusal, retryAt, forget });
      return { refusal };
    }
  }

  stop(): void {
    this.cancelIdle?.();
    this.thread?.stop();
    this.thread = undefined;
  }

  stopIfIdle(): void {
    if (this.checks === 0) this.stop();
  }

  private async checkTogether(webhook: Webhook, inUse?: boolean): Promise<TriedHandler> {
    const { start, onCrash, clock } = this.options;
    this.cancelIdle?.();
    this.thread ??= start(this.source, (crash) => {
      this.thread = undefined;
      onCrash(crash, []);
    });
    this.checks++;
    let idle = IDLE;
    try {
      const tried = await this.thread.channel.call('check', webhook, inUse);
      if (!tried.refusal && 'code' in this.source) idle = IDLE_AFTER_GOOD_CODE;
      return tried;
    } finally {
      if (--this.checks === 0 && this.thread) this.cancelIdle = clock.after(idle, () => this.stop());
    }
  }

  /** Uses a thread of its own, so that another config's crash is not blamed on this one. */
  private async checkAlone(webhook: Webhook, inUse?: boolean): Promise<TriedHandler> {
    const thread = this.options.start(this.source, (crash) => this.options.onCrash(crash, []));
    return thread.channel.call('check', webhook, inUse).finally(() => thread.stop());
  }
}
