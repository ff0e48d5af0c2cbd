import type { Budget } from '../../common/budget.js';
import { backoff, type Cancel, type Clock } from '../../common/clock.js';
import type { HostedVersion } from '../../controllers/hosting/serving.js';
import type { CallRole } from '../../model/modes/mode.js';
import { PluginError, type Refusal, refusalOf } from '../../plugins/load.js';
import type { ModuleSource } from '../../plugins/module.js';
import type { Deadline } from '../../server/deadlines.js';
import { failed } from '../../server/reply.js';
import type { ProtectionType, Remote, Reply } from '../../server/route.js';
import type { Crash } from '../threads/thread.js';
import type { ModuleThread, StartModule } from './protocol.js';

export interface RunnerOptions {
  start: StartModule;
  budget: Pick<Budget, 'backlog'>;
  clock: Clock;
  /** `sets` have webhooks on the thread that crashed. */
  onCrash: (crash: Crash, sets: string[]) => void;
  /** A version's handler keeps failing, or with no message, works again. */
  onFailing: (version: HostedVersion, message?: string) => void;
}

export interface LoadRequest {
  version: HostedVersion;
  role: CallRole;
  /** Another module's thread stays until this one answers. */
  replaces?: boolean;
}

/** A handler on a module's thread. */
export interface Running {
  remote: Remote;
  release: () => Promise<void>;
}

interface Entry {
  version: HostedVersion;
  /** Why it did not start again after a crash. */
  refusal?: string;
  reported?: string;
}

const FIRST_DELAY = 250;
// A module that crashes on one request must answer the others again within 10 s. One that crashes with no call can wait
// longer.
const LONGEST_DELAY_AFTER_CALL = 5000;
const LONGEST_DELAY = 30_000;
const CRASHES_UNTIL_FAILING = 3;
const STABLE_AFTER = 10_000;
const RELOAD_DELAY = 5000;
const IDLE = 30_000;
const LEAST_CALL_BYTES = 16 * 1024;

/** Shadows get a thread apart, so that one that loops or crashes fails no enforced call. */
export class ModuleRunners {
  private readonly runners: Record<CallRole, ModuleRunner>;

  constructor(source: ModuleSource, options: RunnerOptions) {
    this.runners = { enforced: new ModuleRunner(source, options), shadow: new ModuleRunner(source, options) };
  }

  load({ version, role, replaces }: LoadRequest): Promise<Running> {
    return this.runners[role].load(version, replaces);
  }

  stop(): void {
    for (const runner of Object.values(this.runners)) runner.stop();
  }
}

/** Keeps one module's handlers running on a thread, which it starts with the first and again after a crash. */
export class ModuleRunner {
  private readonly entries = new Map<number, Entry>();
  private thread?: ModuleThread;
  /** The handlers that are starting, in use, or were dropped a moment ago. */
  private users = 0;
  private loading = 0;
  private lastId = 0;
  private lastCall = 0;
  /** The bytes of the calls that have missed their deadline, and that the thread has yet to get to. */
  private backlog = 0;
  private called = false;
  private crashes = 0;
  private lastCrash?: Crash;
  private backingOff = false;
  private cancelTimer?: Cancel;
  private stopped = false;

  constructor(
    private readonly source: ModuleSource,
    private readonly options: RunnerOptions,
  ) {}

  async load(version: HostedVersion, replaces = false): Promise<Running> {
    const id = ++this.lastId;
    this.users++;
    const refusal = await this.send(id, version);
    if (refusal) {
      // A load that was refused is soon tried again, so the thread stays, unless the old one has its place.
      void this.drop(id, replaces ? 0 : IDLE);
      throw new PluginError(refusal.reason, refusal.message);
    }
    const entry: Entry = { version };
    this.entries.set(id, entry);
    this.report();
    const remote: Remote = {
      answer: (body, deadline, protection) => this.answer(id, body, deadline, protection),
      // An import or an `init` may well take longer than a call has.
      overdue: () => void (this.loading === 0 && this.thread?.suspect()),
      failing: () => entry.reported !== undefined,
    };
    const release = (): Promise<void> => {
      this.entries.delete(id);
      if (entry.reported) this.options.onFailing(version);
      // Each edit of `plugin.code` is another module, so idle threads would pile up.
      return this.drop(id, 'code' in this.source ? 0 : IDLE);
    };
    return { remote, release };
  }

  stop(): void {
    this.stopped = true;
    this.cancelTimer?.();
    this.thread?.stop();
  }

  private answer(
    id: number,
    body: Uint8Array,
    deadline: Deadline,
    protection?: ProtectionType,
  ): Promise<Reply> {
    const refuse = (cause: string): Promise<Reply> => Promise.resolve(failed(cause));
    this.called = true;
    if (!this.thread) return refuse(`${this.lastCrash?.message}, and will start again`);
    if (this.backlog > this.options.budget.backlog)
      return refuse(`plugin module ${this.source.name} is still busy with calls that have timed out`);
    const { channel } = this.thread;
    const call = ++this.lastCall;
    const bytes = Math.max(body.length, LEAST_CALL_BYTES);
    const answer = channel.call('answer', id, body, call, protection);
    deadline.onPass = () => {
      channel.notify('expire', call);
      this.backlog += bytes;
      void Promise.allSettled([answer]).then(() => (this.backlog -= bytes));
    };
    return answer;
  }

  private async send(id: number, { set, webhook }: HostedVersion): Promise<Refusal | undefined> {
    if (this.backingOff || this.stopped) return refusalOf(this.lastCrash ?? 'the replica is stopping');
    const { channel } = this.thread ?? this.start();
    this.loading++;
    return channel
      .call('load', id, webhook, { set, webhook: webhook.name })
      .catch(refusalOf)
      .finally(() => this.loading--);
  }

  private async drop(id: number, idle: number): Promise<void> {
    // This fails only with the thread, which takes the handler along.
    await this.thread?.channel.call('release', id).catch(() => undefined);
    this.options.clock.after(idle, () => {
      if (--this.users > 0) return;
      this.thread?.stop();
      this.thread = undefined;
    });
  }

  private start(): ModuleThread {
    const thread = (this.thread = this.options.start(this.source, (crash) => this.crashed(crash)));
    this.called = false;
    this.setTimer(STABLE_AFTER, () => void this.forgetCrashes(thread));
    for (const [id, entry] of this.entries) void this.reload(thread, id, entry);
    return thread;
  }

  private async forgetCrashes(thread: ModuleThread): Promise<void> {
    if (!(await thread.channel.ping())) return;
    this.crashes = 0;
    this.report();
  }

  private async reload(thread: ModuleThread, id: number, entry: Entry): Promise<void> {
    if (thread !== this.thread || !this.entries.has(id)) return;
    const refusal = await this.send(id, entry.version);
    if (thread !== this.thread) return;
    entry.refusal = refusal?.message;
    this.report();
    if (refusal) this.options.clock.after(RELOAD_DELAY, () => void this.reload(thread, id, entry));
  }

  private crashed(crash: Crash): void {
    this.thread = undefined;
    this.lastCrash = crash;
    this.crashes++;
    this.options.onCrash(crash, [...new Set([...this.entries.values()].map(({ version }) => version.set))]);
    this.report();
    const restart = (): void => {
      this.backingOff = false;
      if (this.entries.size > 0) this.start();
    };
    if (this.crashes === 1) return restart();
    this.backingOff = true;
    const longest = this.called && crash.cause !== 'load' ? LONGEST_DELAY_AFTER_CALL : LONGEST_DELAY;
    this.setTimer(backoff(this.crashes - 1, FIRST_DELAY, longest), restart);
  }

  private report(): void {
    const looping = this.crashes >= CRASHES_UNTIL_FAILING;
    for (const entry of this.entries.values()) {
      const message = looping ? `The plugin keeps crashing: ${this.lastCrash?.message}` : entry.refusal;
      if (message !== entry.reported) this.options.onFailing(entry.version, (entry.reported = message));
    }
  }

  private setTimer(ms: number, callback: () => void): void {
    this.cancelTimer?.();
    this.cancelTimer = this.options.clock.after(ms, callback);
  }
}
