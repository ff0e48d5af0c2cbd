import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { ExceptionStatus } from '../api/exceptions/schema.js';
import type { Reason } from '../api/reasons.js';
import type { WebhookStatus } from '../api/status.js';
import type { WebhookSet } from '../api/webhookset.js';
import type { WebhookCalls } from '../controllers/answering/index.js';
import { conditionOf } from '../model/summary.js';
import type { QueueObserver } from '../runtime/queue.js';

export interface MetricSources {
  sets(): WebhookSet[];
  leasesHeld(): number;
  apiServerCalls(): WebhookCalls[];
  controllers: readonly string[];
}

const WEBHOOK = ['set', 'webhook'] as const;
const RECONCILER = ['controller', ...WEBHOOK] as const;

type Labels<Names extends readonly string[]> = Record<Names[number], string>;

interface Definition<L extends string> {
  name: string;
  help: string;
  labelNames: readonly L[];
  registers: Registry[];
}

const isTrue = (owner: Parameters<typeof conditionOf>[0], type: string): number | undefined => {
  const condition = conditionOf(owner, type);
  return condition && Number(condition.status === 'True');
};

const hasReason = (entry: WebhookStatus, reason: Reason): number | undefined => {
  const condition = conditionOf(entry, 'CertificateReady');
  return condition && Number(condition.reason === reason);
};

const actingExceptions = ({ exceptions = [] }: WebhookStatus): ExceptionStatus[] =>
  exceptions.filter(({ expired }) => !expired);

/** Every label is a name from a set or from a fixed list, and a series goes when what it measures does. */
export class Metrics {
  private readonly depth: Gauge<(typeof RECONCILER)[number]>;
  private readonly retries: Counter<(typeof RECONCILER)[number]>;
  private readonly duration: Histogram<(typeof RECONCILER)[number]>;

  constructor(registry: Registry, sources: MetricSources) {
    const define = <L extends string>(
      name: string,
      help: string,
      labelNames: readonly L[],
    ): Definition<L> => ({ name: `webhookset_${name}`, help, labelNames, registers: [registry] });
    this.depth = new Gauge(define('queue_depth', "Runs waiting in a reconciler's queue.", RECONCILER));
    this.retries = new Counter(
      define('reconcile_retries_total', 'Runs that failed and are retried.', RECONCILER),
    );
    this.duration = new Histogram({
      ...define('reconcile_duration_seconds', 'Time that a run takes.', RECONCILER),
      buckets: [0.01, 0.1, 1, 10],
    });

    /** A gauge that is read when it is scraped, and so never holds a series of something that is gone. */
    const sampled = (
      name: string,
      help: string,
      labelNames: readonly string[],
      sample: () => [Record<string, string>, number | undefined][],
    ): Gauge =>
      new Gauge({
        ...define(name, help, labelNames),
        collect() {
          this.reset();
          for (const [labels, value] of sample()) if (value !== undefined) this.set(labels, value);
        },
      });
    const perSet = (name: string, help: string, value: (set: WebhookSet) => number | undefined): Gauge =>
      sampled(name, help, ['set'], () =>
        sources.sets().map((set) => [{ set: set.metadata.name }, value(set)]),
      );
    const perWebhook = (
      name: string,
      help: string,
      value: (entry: WebhookStatus) => number | undefined,
    ): Gauge =>
      sampled(name, help, WEBHOOK, () =>
        sources
          .sets()
          .flatMap(({ metadata, status }) =>
            (status?.webhooks ?? []).map((entry): [Labels<typeof WEBHOOK>, number | undefined] => [
              { set: metadata.name, webhook: entry.name },
              value(entry),
            ]),
          ),
      );
    const seconds = (time?: string): number | undefined => (time ? Date.parse(time) / 1000 : undefined);

    sampled('running_controllers', 'The controllers that this replica runs.', ['controller'], () =>
      sources.controllers.map((controller) => [{ controller }, 1]),
    );
    sampled('leases_held', 'Set and webhook Leases that this replica holds.', [], () => [
      [{}, sources.leasesHeld()],
    ]);
    perSet('set_ready', 'Whether the set is Ready.', ({ status }) => isTrue(status, 'Ready') ?? 0);
    perSet('ca_expiry_timestamp_seconds', "When the set's CA expires.", ({ status }) =>
      seconds(status?.caExpiry),
    );
    perSet('ca_rotating', "Whether the set's CA is being rotated.", ({ status }) =>
      Number(Boolean(status?.rotation)),
    );
    perWebhook(
      'certificate_expiry_timestamp_seconds',
      "When the webhook's certificate, or a CA that it needs, expires.",
      (entry) => seconds(entry.certificateExpiry),
    );
    perWebhook(
      'served_certificate_expiry_timestamp_seconds',
      "When the first certificate that the webhook's endpoints serve, or a CA that it needs, expires.",
      (entry) => seconds(entry.servedCertificateExpiry),
    );
    perWebhook(
      'ca_bundle_expiry_timestamp_seconds',
      "When the CA in use of the webhook's Bundle or followed Secret expires.",
      (entry) => seconds(entry.caBundleExpiry),
    );
    perWebhook(
      'certificate_reload_pending',
      'Whether an endpoint has yet to load a renewed certificate.',
      (entry) => hasReason(entry, 'ReloadPending'),
    );
    perWebhook(
      'certificate_stale',
      'Whether an endpoint is running out of time to load a renewed certificate.',
      (entry) => hasReason(entry, 'StaleCertificate'),
    );
    perWebhook('backend_ready', "Whether the webhook's backend is ready.", (entry) =>
      isTrue(entry, 'BackendReady'),
    );
    perWebhook('calls_failing', "Whether the webhook's condition Answering is false.", (entry) =>
      Number(conditionOf(entry, 'Answering')?.status === 'False'),
    );
    new Counter({
      ...define('apiserver_calls_total', 'Calls to the webhook, as the API server counts them.', [
        ...WEBHOOK,
        'outcome',
      ]),
      collect() {
        this.reset();
        for (const { calls, ...labels } of sources.apiServerCalls())
          for (const outcome of ['allowed', 'denied', 'failed'] as const)
            this.inc({ ...labels, outcome }, calls[outcome]);
      },
    });
    new Counter({
      ...define('apiserver_call_seconds_total', 'Time that the API server waited for the webhook.', WEBHOOK),
      collect() {
        this.reset();
        for (const { calls, ...labels } of sources.apiServerCalls()) this.inc(labels, calls.seconds);
      },
    });
    sampled('webhook_disabled', "Whether the webhook's spec has disabled: true.", WEBHOOK, () =>
      sources
        .sets()
        .flatMap(({ metadata, spec }) =>
          spec.webhooks.map(({ name, disabled }): [Labels<typeof WEBHOOK>, number] => [
            { set: metadata.name, webhook: name },
            disabled ? 1 : 0,
          ]),
        ),
    );
    perWebhook('exceptions', "The webhook's exceptions that act.", (entry) =>
      entry.exceptions ? actingExceptions(entry).length : undefined,
    );
    perWebhook(
      'exception_expiry_timestamp_seconds',
      "When the first of the webhook's exceptions that act expires.",
      (entry) => {
        const times = actingExceptions(entry).flatMap(({ expires }) => seconds(expires) ?? []);
        return times.length > 0 ? Math.min(...times) : undefined;
      },
    );
    perWebhook(
      'type_warnings',
      "Type warnings in the webhook's status.",
      (entry) => entry.typeWarnings?.length ?? 0,
    );
  }

  queue(labels: Labels<typeof RECONCILER>): QueueObserver & { stop(): void } {
    this.retries.inc(labels, 0);
    return {
      waiting: (depth) => this.depth.set(labels, depth),
      finished: (seconds, failed) => {
        this.duration.observe(labels, seconds);
        if (failed) this.retries.inc(labels);
      },
      stop: () => [this.depth, this.retries, this.duration].forEach((metric) => metric.remove(labels)),
    };
  }
}
