import { Counter, Gauge, type Registry } from 'prom-client';
import { MAX_RECENT, NO_COUNTS, type Tally } from '../../api/shadow.js';
import type { Budget } from '../../common/budget.js';
import type { Cancel, Clock } from '../../common/clock.js';
import type { Logger } from '../../common/logger.js';
import { type Borrowed, Shared } from '../../common/shared.js';
import type { HostedVersion } from '../../controllers/hosting/serving.js';
import type { Remote } from '../../server/route.js';
import { type Recorder, Shadow, type ShadowMemory, type ShadowOutcome } from './shadow.js';

export interface ShadowsOptions {
  budget: Pick<Budget, 'shadows'>;
  clock: Clock;
  logger: Logger;
  registry: Registry;
  /** Takes what was counted since the last time. */
  report: (tallies: Tally[]) => void;
}

const OUTCOMES: ShadowOutcome[] = ['allowed', 'denied', 'mutated', 'failed', 'dropped'];
const REPORT_AFTER = 500;

/** The shadows of one replica, and their counts for the metrics and the status. */
export class Shadows {
  private readonly running = new Shared<Shadow>();
  private readonly series = new Shared<{ stop(): void }>();
  /** The answers that relays are reading. */
  readonly answers: ShadowMemory;
  private readonly replica: ShadowMemory;
  private readonly tallies = new Map<string, Tally>();
  private readonly calls: Counter<'set' | 'webhook' | 'outcome'>;
  private readonly queued: Gauge<'set' | 'webhook'>;
  private cancelReport?: Cancel;

  constructor(private readonly options: ShadowsOptions) {
    this.replica = { bytes: 0, limit: options.budget.shadows };
    this.answers = { ...this.replica };
    const registers = [options.registry];
    this.calls = new Counter({
      name: 'webhookset_shadow_calls_total',
      help: 'Requests that a shadow saw, by what it would have done. Dry runs are left out.',
      labelNames: ['set', 'webhook', 'outcome'],
      registers,
    });
    this.queued = new Gauge({
      name: 'webhookset_shadow_queue_depth',
      help: "Requests that wait for the verdict of a shadow's backend.",
      labelNames: ['set', 'webhook'],
      registers,
    });
  }

  /** The shadow of this version, which from now on asks `backend`. */
  borrow(version: HostedVersion, backend: Remote): Borrowed<Shadow> {
    const { set, webhook, revision } = version;
    const { clock, logger } = this.options;
    const labels = { set, webhook: webhook.name };
    const series = this.series.borrow(`${set} ${webhook.name}`, () => this.startSeries(labels));
    const { value, release } = this.running.borrow(`${set} ${revision}`, () => {
      const recorder = this.recorderFor({ ...labels, revision });
      const { replica } = this;
      return new Shadow(backend, { set, webhook, recorder, replica, clock, logger: logger.child(labels) });
    });
    value.backend = backend;
    return {
      value,
      release() {
        release();
        series.release();
      },
    };
  }

  /** Reports all that is left. */
  stop(): void {
    for (const shadow of this.running.values()) shadow.stop();
    this.report();
  }

  private startSeries(labels: { set: string; webhook: string }): { stop(): void } {
    for (const outcome of OUTCOMES) this.calls.inc({ ...labels, outcome }, 0);
    this.queued.set(labels, 0);
    return {
      stop: () => {
        for (const outcome of OUTCOMES) this.calls.remove({ ...labels, outcome });
        this.queued.remove(labels);
      },
    };
  }

  private recorderFor(subject: Omit<Tally, 'counts'>): Recorder {
    const { revision, ...labels } = subject;
    const key = `${labels.set} ${revision}`;
    const counts = (): Tally['counts'] => {
      this.cancelReport ??= this.options.clock.after(REPORT_AFTER, () => this.report());
      const tally = this.tallies.get(key) ?? { ...subject, counts: { ...NO_COUNTS } };
      this.tallies.set(key, tally);
      return tally.counts;
    };
    return {
      arrived: () => {
        counts().calls++;
        this.queued.inc(labels);
      },
      ended: (outcome, recent) => {
        this.calls.inc({ ...labels, outcome });
        this.queued.dec(labels);
        if (outcome === 'allowed') return;
        const own = counts();
        own[outcome]++;
        if (recent) own.recent = [recent, ...(own.recent ?? [])].slice(0, MAX_RECENT);
      },
    };
  }

  private report(): void {
    this.cancelReport?.();
    this.cancelReport = undefined;
    if (this.tallies.size > 0) this.options.report([...this.tallies.values()]);
    this.tallies.clear();
  }
}
