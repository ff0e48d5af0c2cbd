import type { Webhook } from '../../api/webhook.js';
import { sleep } from '../../common/clock.js';
import { Limiter } from '../../common/limiter.js';
import { type Borrowed, Shared } from '../../common/shared.js';
import type { HostedVersion } from '../../controllers/hosting/serving.js';
import type { Refusal } from '../../plugins/load.js';
import { codeSource } from '../../plugins/module.js';
import { ModuleChecker } from './checker.js';
import type { ModuleThreads } from './modules.js';
import { ModuleRunner, type RunnerOptions, type Running } from './runner.js';

interface CodeModule {
  checker: ModuleChecker;
  runner: ModuleRunner;
  stop(): void;
}

// Longer than a checker or a runner keeps an unused thread, and than the pause before a refused version is tried again.
const FORGET_AFTER = 60_000;
// Threads that all start at once answer no ping and grow the process together, and would be ended for both.
const STARTS_AT_ONCE = 2;
const LONGEST_TURN = 2000;

/** The modules of `plugin.code`, one for each distinct text, for as long as a version uses it. */
export class CodeModules {
  private readonly modules = new Shared<CodeModule>();
  private readonly starts = new Limiter(STARTS_AT_ONCE);
  private readonly turns = new Map<string, Promise<void>>();
  private stopped = false;

  constructor(private readonly options: RunnerOptions) {}

  of(code: string): ModuleThreads {
    return {
      checker: { check: (webhook, inUse) => this.check(code, webhook, inUse) },
      runner: { load: (version) => this.load(code, version) },
    };
  }

  stop(): void {
    this.stopped = true;
    for (const module of this.modules.values()) module.stop();
  }

  private check(code: string, webhook: Webhook, inUse?: boolean): Promise<Refusal | undefined> {
    return this.inTurn(code, () => {
      const { value, release } = this.borrow(code);
      return value.checker.check(webhook, inUse).finally(release);
    });
  }

  private load(code: string, version: HostedVersion): Promise<Running> {
    return this.inTurn(code, async () => {
      const { value, release: giveBack } = this.borrow(code);
      try {
        const { remote, release } = await value.runner.load(version);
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
      const runner = new ModuleRunner(source, this.options);
      return { checker, runner, stop: () => [checker, runner].forEach((part) => part.stop()) };
    });
    return { value, release: () => void this.options.clock.after(FORGET_AFTER, release) };
  }

  /** All that waits for one module shares a turn. A start that hangs goes on, but gives the turn up. */
  private inTurn<T>(code: string, start: () => Promise<T>): Promise<T> {
    const shared = this.turns.get(code);
    if (shared) return shared.then(start);
    const over = new AbortController();
    const turn = new Promise<void>((begin) => {
      void this.starts
        .run(async () => {
          begin();
          await sleep(this.options.clock, LONGEST_TURN, over.signal);
        })
        .then(() => this.turns.delete(code));
    });
    this.turns.set(code, turn);
    return turn.then(start).finally(() => over.abort());
  }
}
