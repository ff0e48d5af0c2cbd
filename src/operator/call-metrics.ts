import { Counter, Histogram, type Registry } from 'prom-client';
import { type Borrowed, Shared } from '../common/shared.js';
import type { Outcome } from '../server/server.js';

const LABELS = ['set', 'webhook', 'outcome'] as const;
type Label = (typeof LABELS)[number];

// prom-client looks up a series for each observation, which costs a call several percent unless many are done together.
const BATCH = 128;

interface Series {
  labels: Record<Label, string>;
  /** The durations that are not yet passed to prom-client. */
  seconds: number[];
}

export interface Meter {
  observe: (outcome: Outcome, seconds: number) => void;
}

/** Counts and times the calls to hosted webhooks. A scrape always shows every call so far. */
export class CallMetrics {
  private readonly calls: Counter<Label>;
  private readonly latency: Histogram<Label>;
  private readonly skips: Counter<'set' | 'webhook'>;
  private readonly meters = new Shared<Meter & { series: Map<Outcome, Series>; stop(): void }>();

  constructor(registry: Registry) {
    const collect = (): void => {
      for (const { series } of this.meters.values()) series.forEach((one) => this.flush(one));
    };
    const common = { labelNames: LABELS, registers: [registry], collect };
    this.calls = new Counter({
      ...common,
      name: 'webhookset_calls_total',
      help: 'Calls to hosted webhooks.',
    });
    this.latency = new Histogram({
      ...common,
      name: 'webhookset_call_duration_seconds',
      help: 'Time to answer a call to a hosted webhook.',
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
    });
    this.skips = new Counter({
      name: 'webhookset_steps_skipped_total',
      help: 'Values that defaults and mutations left out, because they conflict with the object.',
      labelNames: ['set', 'webhook'],
      registers: [registry],
    });
  }

  /** The series ends with the webhook's meter. A shadow has none, and changes no object. */
  countSkips(set: string, webhook: string, count: number): void {
    if (this.meters.has(`${set} ${webhook}`)) this.skips.inc({ set, webhook }, count);
  }

  /** Shared between a handler and the one that replaces it, so that an edit resets no counter. */
  meter(set: string, webhook: string): Borrowed<Meter> {
    return this.meters.borrow(`${set} ${webhook}`, () => {
      const series = new Map<Outcome, Series>();
      let stopped = false;
      return {
        series,
        observe: (outcome, seconds) => {
          if (stopped) return;
          let one = series.get(outcome);
          if (!one) series.set(outcome, (one = { labels: { set, webhook, outcome }, seconds: [] }));
          if (one.seconds.push(seconds) === BATCH) this.flush(one);
        },
        stop: () => {
          stopped = true;
          this.skips.remove({ set, webhook });
          for (const { labels } of series.values())
            for (const metric of [this.calls, this.latency]) metric.remove(labels);
        },
      };
    });
  }

  private flush({ labels, seconds }: Series): void {
    if (seconds.length === 0) return;
    this.calls.inc(labels, seconds.length);
    for (const duration of seconds.splice(0)) this.latency.observe(labels, duration);
  }
}
