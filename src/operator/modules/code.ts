import type { Webhook } from '../../api/webhook.js';
import { sleep } from '../../common/clock.js';
import { type Borrowed, Shared } from '../../common/shared.js';
import type { TriedHandler } from '../../model/acceptance/handler.js';
import { codeSource } from '../../plugins/module.js';
import { ModuleChecker } from './checker.js';
import type { ModuleThreads } from './modules.js';
import { type LoadRequest, ModuleRunners, type RunnerOptions, type Running } from './runner.js';
import { ModuleTurns } from './turns.js';

interface CodeModule {
  checker: ModuleChecker;
  runner: ModuleRunners;
  stop(): void;
}

// Longer than a checker or a runner keeps an unused thread, and than the pause before a refused version is tried again.
const FORGET_AFTER = 60_000;
// Threads that all start at once answer no ping, and would be ended for that.
const STARTS_AT_ONCE = 2;
const LONGEST_START = 2000;
// Together, these take the budget's spare threads.
const CHECKS_AT_ONCE = 3;
const REPLACEMENTS_AT_ONCE = 2;

/** The modules of `plugin.code`, one for each distinct text, for as long as a version uses it. */
export class CodeModules {
  private readonly modules = new Shared<CodeModule>();
  private readonly starts = new ModuleTurns(STARTS_AT_ONCE);
  private readonly checks = new ModuleTurns(CHECKS_AT_ONCE);
  private readonly replacements = new ModuleTurns(REPLACEMENTS_AT_ONCE);
  private stopped = false;

  constructor(private readonly options: RunnerOptions) {}

  of(code: string): ModuleThreads {
    return {
      checker: { check: (webhook, inUse) => this.check(code, webhook, inUse) },
      runner: { load: (request) => this.load(code, request) },
    };
  }

  /** Resolves once another module may start beside this one, to a function to call when one of the two is released. */
  turnToReplace(code: string): Promise<() => void> {
    return this.replacements.take(code);
  }

  stop(): void {
    this.stopped = true;
    for (const module of this.modules.values()) module.stop();
  }

  private async check(code: string, webhook: Webhook, inUse?: boolean): Promise<TriedHandler> {
    const leave = await this.checks.take(code);
    return this.inTurn(code, () => {
      const { value, release } = this.borrow(code);
      for (const { checker } of this.modules.values()) if (checker !== value.checker) checker.stopIfIdle();
      return value.checker.check(webhook, inUse).finally(release);
    }).finally(leave);
  }

  private load(code: string, request: LoadRequest): Promise<Running> {
    return this.inTurn(code, async () => {
      const { value, release: giveBack } = this.borrow(code);
      try {
        const { remote, release } = await value.runner.load(request);
        return { remote, release: () => release().finally(giveBack) };
      } catch (error) {
        giveBack();
        throw error;
      }
    });
  }

  private borrow(code: string): Borrowed<CodeModule> {
    if (this.stopped) throw new Error('the replica is stopping');
    const { value, release } = this.modules.borrow(code, () => {
      const source = codeSource(code);
      const checker = new ModuleChecker(source, this.options);
      const runner = new ModuleRunners(source, this.options);
      return { checker, runner, stop: () => [checker, runner].forEach((part) => part.stop()) };
    });
    return { value, release: () => void this.options.clock.after(FORGET_AFTER, release) };
  }

  /** A start that hangs goes on, but gives the turn up. */
  private async inTurn<T>(code: string, start: () => Promise<T>): Promise<T> {
    const leave = await this.starts.take(code);
    const over = new AbortController();
    void sleep(this.options.clock, LONGEST_START, over.signal).then(leave);
    try {
      return await start();
    } finally {
      over.abort();
    }
  }
}
