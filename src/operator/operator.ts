import type { KubeConfig } from '@kubernetes/client-node';
import type { Registry } from 'prom-client';
import type { Installation } from '../api/guard.js';
import { CRD_NAME, type WebhookSet } from '../api/webhookset.js';
import type { Clock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import { Shared } from '../common/shared.js';
import { CallWatcher } from '../controllers/answering/index.js';
import { Prober } from '../controllers/backend/prober.js';
import { Reachability } from '../controllers/backend/reachability.js';
import type { Controller, Environment, Settings } from '../controllers/context.js';
import { HandlerFailures } from '../controllers/hosting/failures.js';
import { Hosting } from '../controllers/hosting/index.js';
import { allSets } from '../controllers/objects/ownership.js';
import { Events } from '../controllers/status/events.js';
import { ShadowCounts } from '../controllers/status/shadow-counts.js';
import { SystemWebhook } from '../controllers/system/index.js';
import { superviseTenants } from '../controllers/tenants/index.js';
import type { Cache } from '../kube/cache.js';
import { Caches } from '../kube/caches.js';
import { Client } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { namespaces } from '../kube/resources.js';
import { ApiError, hasCode, Transport } from '../kube/transport.js';
import { Elector } from '../runtime/leases/elector.js';
import { HEARTBEAT_TIMING, type HeartbeatTiming, type Membership } from '../runtime/leases/membership.js';
import { preferredHolder } from '../runtime/leases/placement.js';
import type { Poll } from '../runtime/poll.js';
import { Reconciler } from '../runtime/reconciler.js';
import { Turns } from '../runtime/turns.js';
import { sweepClaims } from './claim-sweeper.js';
import { Metrics } from './metrics.js';
import type { ControlSide, Ports, ServingSide } from './replica.js';
import { Supervisor, type SupervisorOptions } from './supervisor.js';

export interface OperatorOptions extends Installation {
  kubeConfig: KubeConfig;
  identity: string;
  controllers: readonly Controller[];
  externalAddress?: Settings['external'];
  verifiesCallers?: boolean;
  drainTime?: number;
  paramKindDelay?: number;
  moduleLimits?: Settings['moduleLimits'];
  clock: Clock;
  logger: Logger;
  registry: Registry;
  heartbeat?: HeartbeatTiming;
  watchSeconds?: number;
  /** Paces the readings of the API server's counters. */
  callClock?: Clock;
}

/** The control side of a replica: controllers, Leases, and the decisions of what `serving` serves. */
export function createOperator(serving: ServingSide, options: OperatorOptions): ControlSide {
  const { logger, identity, namespace, controllers, registry } = options;
  const client = new Client(new Transport(options.kubeConfig, options.clock));
  const { clock } = client.transport;
  clock.onStep(() => serving.setTime(clock.now()));
  const caches = new Caches({ client, clock, logger, watchSeconds: options.watchSeconds });
  const discovery = new Discovery({ client, caches, clock, logger });
  const handlerFailures = new HandlerFailures();
  const sets = caches.borrow(allSets);
  const events = new Events({ client, clock, logger, identity, sets: sets.value });
  const shadowCounts = new ShadowCounts({ client: caches.client, sets: sets.value, clock, logger });

  // Shutdown steps, run in reverse order. `afterDrain` waits, so that hosted webhooks stay current during the drain.
  const afterDrain: (() => unknown)[] = [
    () => client.transport.close(),
    sets.release,
    () => discovery.stop(),
    () => events.stop(),
    () => shadowCounts.stop(),
  ];
  const beforeDrain: (() => unknown)[] = [];
  const undo = async (steps: (() => unknown)[]): Promise<void> => {
    for (const step of steps.splice(0).reverse()) {
      try {
        await step();
      } catch (error) {
        logger.warn('A step of the shutdown failed', { error: messageOf(error) });
      }
    }
  };

  async function start(): Promise<Ports> {
    await checkInstallation(client, sets.value, namespace);
    const ports = await serving.listen();
    const settings: Settings = {
      namespace,
      serviceAccount: options.serviceAccount,
      webhookPort: ports.webhookPort,
      external: options.externalAddress,
      verifiesCallers: options.verifiesCallers,
      drainTime: options.drainTime,
      paramKindDelay: options.paramKindDelay,
      moduleLimits: options.moduleLimits,
    };
    const environment: Environment = {
      settings,
      reachability: new Reachability({ client, clock, settings }),
      identity,
      clock,
      discovery,
      reader: client,
      serving,
      handlerFailures,
      prober: new Prober(clock),
      turns: new Turns(),
    };
    const runtime = { clock, logger, caches, polls: new Shared<Poll>() };
    const roles = controllers.map(({ name }) => name);
    const metrics = new Metrics(registry, {
      controllers: roles,
      sets: () => sets.value.list(),
      leasesHeld: () => elector?.leasesHeld ?? 0,
      apiServerCalls: () => callWatcher?.totals() ?? [],
    });

    const hosting = new Hosting({ ...environment, ...runtime }, () => serving.setReady());
    afterDrain.push(() => hosting.stop());
    let elector: Elector | undefined = undefined;
    let callWatcher: CallWatcher | undefined = undefined;
    await hosting.start();

    elector = await Elector.start({
      ...runtime,
      identity,
      namespace,
      roles,
      timing: options.heartbeat ?? HEARTBEAT_TIMING,
    });
    beforeDrain.push(() => elector.stop());
    const system = new SystemWebhook({ ...environment, client: caches.client });
    const systemReconciler = new Reconciler((run) => system.reconcile(run), runtime);
    beforeDrain.push(() => systemReconciler.stop());
    const sweeper = new Reconciler((run) => sweepClaims(run, caches.client, namespace), runtime);
    beforeDrain.push(() => sweeper.stop());
    callWatcher = new CallWatcher({
      ...runtime,
      clock: options.callClock ?? clock,
      clusterClock: clock,
      sets: sets.value,
      settings,
      events,
      isReader: () => readsCounters(identity, elector.membership),
    });
    beforeDrain.push(() => callWatcher.stop());
    beforeDrain.push(
      superviseSets({
        sets: sets.value,
        environment,
        runtime,
        controllers,
        elector,
        events,
        metrics,
      }),
    );
    if (roles.includes('webhookset-controller'))
      beforeDrain.push(superviseTenants({ environment, runtime, elector, events }));

    logger.info('Started', { identity, controllers: roles.join(','), ...ports });
    return ports;
  }

  function pluginCrashed(names: string[], cause: string): void {
    const message = `On replica ${identity}, ${cause}. Its calls fail until its thread has started again.`;
    for (const set of names) {
      const uid = sets.value.get(set)?.metadata.uid;
      if (uid)
        events.record(
          { set, uid },
          { type: 'Warning', controller: 'webhookset-controller', reason: 'PluginCrashed', message },
        );
    }
  }

  return {
    start,
    stepDown: () => undo(beforeDrain),
    stop: () => undo(afterDrain),
    metrics: () => registry.metrics(),
    pluginCrashed,
    shadowsCounted: (tallies) => shadowCounts.add(tallies),
    handlerFailing: (set, revision, message) => handlerFailures.report(set, revision, message),
  };
}

/**
 * It needs no Lease, as two readers would only agree. A replica of 18c42de derives Ready without Answering, so the two
 * would keep undoing each other's writes.
 */
function readsCounters(identity: string, membership: Membership): boolean {
  const replicas = membership.replicas();
  if (replicas.some(({ older }) => older)) return false;
  const identities = new Set([identity, ...replicas.map((replica) => replica.identity)]);
  return preferredHolder('counters', [...identities]) === identity;
}

async function checkInstallation(client: Client, sets: Cache<WebhookSet>, namespace: string): Promise<void> {
  const install = 'install it with `kubectl apply -k config/default`';
  await sets.synced().catch((cause: unknown) => {
    if (hasCode(cause, 404)) throw new Error(`the cluster has no CRD ${CRD_NAME}: ${install}`, { cause });
    const problem =
      cause instanceof ApiError ? 'cannot list WebhookSets at' : 'cannot reach the API server at';
    throw new Error(`${problem} ${client.transport.server.origin}: ${messageOf(cause)}`, { cause });
  });
  if (!(await client.get(namespaces, namespace))) {
    throw new Error(`namespace ${namespace} does not exist: ${install}, or pass --namespace`);
  }
}

/** Keeps a Supervisor for every set, until the returned function is called. */
function superviseSets(options: SupervisorOptions): () => void {
  const { sets } = options;
  const supervisors = new Map<string, Supervisor>();
  const update = (current: WebhookSet | undefined, previous?: WebhookSet): void => {
    if (previous && previous.metadata.uid !== current?.metadata.uid) {
      supervisors.get(previous.metadata.uid)?.stop();
      supervisors.delete(previous.metadata.uid);
    }
    if (!current || supervisors.has(current.metadata.uid)) return;
    const { name, uid } = current.metadata;
    supervisors.set(uid, new Supervisor({ set: name, uid }, options));
  };
  const unsubscribe = sets.subscribe(update);
  for (const set of sets.list()) update(set);
  return () => {
    unsubscribe();
    for (const supervisor of supervisors.values()) supervisor.stop();
  };
}
