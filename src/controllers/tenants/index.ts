import { isDeepStrictEqual } from 'node:util';
import { sourceOf, TENANT_LABEL } from '../../api/tenants/names.js';
import type { Cancel } from '../../common/clock.js';
import { admissionPolicies, type KubeObject, type OwnerReference } from '../../kube/resources.js';
import type { UndoablePolicy } from '../../model/tenants/precedence.js';
import type { Job } from '../../runtime/leases/candidacy.js';
import type { Elector } from '../../runtime/leases/elector.js';
import { Reconciler, type ReconcilerOptions, type Run } from '../../runtime/reconciler.js';
import type { Environment } from '../context.js';
import { allSets } from '../objects/ownership.js';
import type { Events } from '../status/events.js';
import { isInstalled, readInstallOwners } from './installation.js';
import { NamespaceReconciler } from './namespace.js';
import { readUndoablePolicies } from './policies.js';
import { tenantStubs } from './reader.js';
import { ofTenants } from './service-guard.js';

const LEASE = 'whs-tenants';
// A namespace's budget of reads must outlast its last set, or deleting that would refill it.
const IDLE_TIME = 20_000;

const tenantOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[TENANT_LABEL];

interface TenantsOptions {
  environment: Environment;
  runtime: ReconcilerOptions;
  elector: Elector;
  events: Events;
}

/** The namespaces that have a set, or something that was made for one. */
async function readTenants(run: Run): Promise<Set<string>> {
  const installed = await isInstalled(run);
  const only = { select: tenantOf };
  const objects = [
    ...(await run.list(allSets, only)).filter(sourceOf),
    ...(installed ? await run.list(tenantStubs, only) : []),
    ...(installed ? await run.list(ofTenants(admissionPolicies), only) : []),
  ];
  return new Set(objects.flatMap((object) => tenantOf(object) ?? []));
}

/** Offers the Lease for all tenants once there is one, until the returned function is called. */
export function superviseTenants(options: TenantsOptions): Cancel {
  const { environment, runtime, elector } = options;
  const offer = new Reconciler(
    async (run) => {
      const tenants = await readTenants(run);
      const offered = elector.has(LEASE);
      if (tenants.size > 0 && !offered) elector.assign(LEASE, [jobOf(await readInstallOwners(run))]);
      if (tenants.size === 0 && offered && run.elapsed('no tenants', IDLE_TIME)) elector.assign(LEASE, []);
    },
    { ...runtime, rest: () => 10 },
  );
  const jobOf = (ownerReferences: OwnerReference[]): Job => ({
    lease: { name: LEASE, namespace: environment.settings.namespace, ownerReferences },
    roles: ['webhookset-controller'],
    revision: '',
    owns: () => true,
    confirm: () => Promise.resolve(),
    start: (fence) => runNamespaces(options, fence),
    startBlocked: () => () => undefined,
  });
  return () => {
    offer.stop();
    elector.assign(LEASE, []);
  };
}

/** Keeps a reconciler for each namespace, so that each has its own queue and its own share of requests. */
function runNamespaces({ environment, runtime, events }: TenantsOptions, fence: () => void): Cancel {
  const running = new Map<string, Reconciler>();
  // Read once for all, so that one tenant's new policy starts no run for the others.
  let policies: UndoablePolicy[] = [];
  function start(namespace: string): Reconciler {
    const flow = `tenant/${namespace}`;
    const client = runtime.caches.client.with({ flow, fence });
    const one = new NamespaceReconciler({ ...environment, client, events }, namespace);
    return new Reconciler((run) => one.reconcile(run, policies), {
      ...runtime,
      logger: runtime.logger.child({ controller: 'webhookset-controller', tenant: namespace }),
      turn: () => environment.turns.next(flow),
      rest: () => one.rest,
    });
  }
  const dispatcher = new Reconciler(
    async (run) => {
      const tenants = await readTenants(run);
      const found = await readUndoablePolicies(run, environment.discovery);
      // A run that was under way when the Lease went must start nothing.
      fence();
      if (!isDeepStrictEqual(found, policies)) for (const one of running.values()) one.trigger();
      policies = found;
      for (const namespace of tenants) if (!running.has(namespace)) running.set(namespace, start(namespace));
      for (const [namespace, reconciler] of running) {
        if (tenants.has(namespace) || !run.elapsed(`idle ${namespace}`, IDLE_TIME)) continue;
        reconciler.stop();
        running.delete(namespace);
      }
    },
    { ...runtime, rest: () => 10 },
  );
  return () => {
    dispatcher.stop();
    for (const reconciler of running.values()) reconciler.stop();
  };
}
