import type { WebhookSet } from '../api/webhookset.js';
import type { Cancel } from '../common/clock.js';
import type { Context, Controller, Environment, SetTarget } from '../controllers/context.js';
import { confirmSet } from '../controllers/objects/confirm.js';
import { nameConflict } from '../controllers/objects/creator.js';
import { isOurs, readSet } from '../controllers/objects/ownership.js';
import { explain, Problem } from '../controllers/objects/problem.js';
import { RecordCopy } from '../controllers/state/record-copy.js';
import { readRecord } from '../controllers/state/record.js';
import type { Events } from '../controllers/status/events.js';
import { metadataFor } from '../model/metadata.js';
import type { Report } from '../model/report.js';
import { StatusWriter } from '../controllers/status/writer.js';
import type { Cache } from '../kube/cache.js';
import type { Client } from '../kube/client.js';
import { describe, leases } from '../kube/resources.js';
import { ApiError } from '../kube/transport.js';
import type { Job } from '../runtime/leases/candidacy.js';
import type { Elector } from '../runtime/leases/elector.js';
import { isOutdated, Outdated } from '../runtime/queue.js';
import { type Reconcile, Reconciler, type ReconcilerOptions, type Run } from '../runtime/reconciler.js';
import { type Assignment, assignmentsFor } from './jobs.js';
import type { Metrics } from './metrics.js';

export interface SupervisorOptions {
  sets: Cache<WebhookSet>;
  environment: Environment;
  runtime: ReconcilerOptions;
  controllers: readonly Controller[];
  elector: Elector;
  events: Events;
  metrics: Metrics;
}

// A set's controllers wake for each of its webhooks' objects, and each run looks at all of them.
const SET_REST = 15;

/** Offers one set's Leases for election, and runs a reconciler for each controller under those that it wins. */
export class Supervisor {
  private readonly runtime: ReconcilerOptions;
  private readonly client: Client;
  private readonly status: StatusWriter;
  private readonly recordCopy: RecordCopy;
  private readonly reconciler: Reconciler;

  constructor(
    readonly target: SetTarget,
    private readonly options: SupervisorOptions,
  ) {
    const { runtime, elector, events, environment } = options;
    this.runtime = {
      ...runtime,
      logger: runtime.logger.child({ set: target.set }),
      turn: () => environment.turns.next(target.set),
    };
    this.client = runtime.caches.client.with({ flow: target.uid });
    const fence = (): void => {
      if (!elector.membership.incarnation) throw new Outdated('the heartbeat has lapsed');
    };
    const client = this.client.with({ fence });
    this.status = new StatusWriter(target, { ...this.runtime, events, sets: options.sets, client });
    this.recordCopy = new RecordCopy(client, target, environment.settings);
    this.reconciler = new Reconciler((run) => this.assign(run), this.runtime);
  }

  stop(): void {
    this.reconciler.stop();
    this.options.elector.assign(this.target.uid, []);
    this.status.stop();
  }

  private isDisabled(webhook: string): boolean {
    const { webhooks = [] } = this.options.sets.get(this.target.set)?.spec ?? {};
    return webhooks.some(({ name, disabled }) => disabled && name === webhook);
  }

  private async assign(run: Run): Promise<void> {
    const { environment, controllers, elector } = this.options;
    const stored = await readRecord(run, this.target, environment.settings);
    const set = await readSet(run, this.target);
    const jobs = set && assignmentsFor(set, stored?.record, controllers).map((one) => this.jobFor(set, one));
    elector.assign(this.target.uid, jobs ?? []);
    if (set) await this.recordCopy.reconcile(run, set);
  }

  private jobFor(set: WebhookSet, assignment: Assignment): Job {
    const { lease: name, webhook, roles, controllers } = assignment;
    const lease = metadataFor(this.target, {
      name,
      namespace: this.options.environment.settings.namespace,
      webhook,
    });
    return {
      lease,
      roles,
      revision: roles.join(),
      owns: (found) => isOurs(found, this.target),
      confirm: () => confirmSet(this.client, set),
      start: (fence) => {
        const running = controllers.map((controller) => this.start(controller, webhook, fence));
        return () => running.forEach((stop) => stop());
      },
      startBlocked: () => {
        const blocked = (): Reconcile => () => Promise.reject(nameConflict(describe(leases, lease)));
        return this.start({ ...(controllers[0] as Controller), create: blocked }, webhook, () => undefined);
      },
    };
  }

  private start(controller: Controller, webhook: string | undefined, fence: () => void): Cancel {
    const { environment, events, metrics } = this.options;
    const reporter = { controller: controller.name };
    const logger = this.runtime.logger.child({ ...reporter, webhook });
    let stopped = false;
    const context: Context = {
      ...environment,
      set: this.target.set,
      logger,
      client: this.client.with({ fence, signal: () => reconciler.interrupted }),
      report: (report) => {
        if (!stopped) this.status.report(reporter, report);
      },
      recordEvent: (reason, message, type = 'Normal') => {
        logger[type === 'Warning' ? 'warn' : 'info'](message, { reason });
        events.record(this.target, { ...reporter, type, reason, message });
      },
    };
    context.report({ generation: 0, webhooks: {} });
    const reconcile =
      controller.scope === 'set'
        ? controller.create(context, this.target)
        : controller.create(context, { ...this.target, webhook: webhook ?? '' });
    const observer = metrics.queue({ ...reporter, set: this.target.set, webhook: webhook ?? '' });

    const reconciler: Reconciler = new Reconciler(
      (run) =>
        reconcile(run).catch(async (error: unknown) => {
          // If the API server does not answer, the status cannot be written either.
          const worthTelling = error instanceof Problem || (error instanceof ApiError && !isOutdated(error));
          const set = worthTelling && !stopped ? await readSet(run, this.target) : undefined;
          if (set) context.report(failureReport(set, controller, webhook, error));
          if (!(error instanceof Problem)) throw error;
        }),
      {
        ...this.runtime,
        logger,
        observer,
        // The emergency switch waits neither for other sets, nor for this webhook's own requests.
        urgent: webhook ? () => this.isDisabled(webhook) : undefined,
        rest: webhook ? undefined : () => SET_REST,
      },
    );
    return () => {
      stopped = true;
      reconciler.stop();
      observer.stop();
      this.status.withdraw(reporter);
    };
  }
}

function failureReport(
  set: WebhookSet,
  { condition }: Controller,
  webhook: string | undefined,
  error: unknown,
): Report {
  const names = webhook ? [webhook] : set.spec.webhooks.map(({ name }) => name);
  const report = { conditions: { [condition]: explain(error) } };
  return {
    generation: set.metadata.generation,
    webhooks: Object.fromEntries(names.map((name) => [name, report])),
  };
}
