import { GRANT_CRD_NAME } from '../../api/tenants/grant.js';
import { sourceOf, TENANT_LABEL } from '../../api/tenants/names.js';
import { TENANT_SET_CRD_NAME } from '../../api/tenants/set.js';
import { CRD_NAME } from '../../api/webhookset.js';
import type { Cancel } from '../../common/clock.js';
import { admissionPolicies, crds, type KubeObject, single } from '../../kube/resources.js';
import type { Job } from '../../runtime/leases/candidacy.js';
import type { Elector } from '../../runtime/leases/elector.js';
import { Reconciler, type ReconcilerOptions, type Run, type Select } from '../../runtime/reconciler.js';
import type { Environment } from '../context.js';
import { allSets } from '../objects/ownership.js';
import type { Events } from '../status/events.js';
import { NamespaceReconciler } from './namespace.js';
import { tenantStubs } from './reader.js';
import { ofTenants } from './service-guard.js';

const LEASE = 'whs-tenants';
// A namespace's budget of reads must outlast its last set, or deleting that would refill it.
const IDLE_TIME = 20_000;

const tenantOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[TENANT_LABEL];
const uidOf: Select<KubeObject> = ({ metadata }) => metadata.uid;

interface TenantsOptions {
  environment: Environment;
  runtime: ReconcilerOptions;
  elector: Elector;
  events: Events;
}

const readCrd = (run: Run, name: string): Promise<KubeObject | undefined> =>
  run.get({ ...single(crds, name), metadataOnly: true }, name, uidOf);

/** The namespaces that have a set, or something that was made for one. */
async function readTenants(run: Run, installed: boolean): Promise<Set<string>> {
  const only = { select: tenantOf };
  const objects = [
    ...(await run.list(allSets, only)).filter(sourceOf),
    ...(installed ? await run.list(tenantStubs, only) : []),
    ...(installed ? await run.list(ofTenants(admissionPolicies), only) : []),
  ];
  return new Set(objects.flatMap((object) => tenantOf(object) ?? []));
}

/** Whether both CRDs exist. A cluster that was upgraded by its image alone has neither. */
async function isInstalled(run: Run): Promise<boolean> {
  return Boolean((await readCrd(run, TENANT_SET_CRD_NAME)) && (await readCrd(run, GRANT_CRD_NAME)));
}

/** Offers the Lease for all tenants once there is one, until the returned function is called. */
export function superviseTenants(options: TenantsOptions): Cancel {
  const { environment, runtime, elector } = options;
  const offer = new Reconciler(
    async (run) => {
      const tenants = await readTenants(run, await isInstalled(run));
      const offered = elector.has(LEASE);
      if (tenants.size > 0 && !offered) elector.assign(LEASE, [jobOf(await readCrd(run, CRD_NAME))]);
      if (tenants.size === 0 && offered && run.elapsed('no tenants', IDLE_TIME)) elector.assign(LEASE, []);
    },
    { ...runtime, rest: () => 10 },
  );
  // The CRD owns the Lease, so that an uninstall leaves none.
  const jobOf = (crd: KubeObject | undefined): Job => ({
    lease: {
      name: LEASE,
      namespace: environment.settings.namespace,
      ownerReferences: crd && [
        { apiVersion: crds.apiVersion, kind: crds.kind, name: CRD_NAME, uid: crd.metadata.uid ?? '' },
      ],
    },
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
  function start(namespace: string): Reconciler {
    const flow = `tenant/${namespace}`;
    const client = runtime.caches.client.with({ flow, fence });
    const one = new NamespaceReconciler({ ...environment, client, events }, namespace);
    return new Reconciler(async (run) => one.reconcile(run, await isInstalled(run)), {
      ...runtime,
      logger: runtime.logger.child({ controller: 'webhookset-controller', tenant: namespace }),
      turn: () => environment.turns.next(flow),
      rest: () => one.rest,
    });
  }
  const dispatcher = new Reconciler(
    async (run) => {
      const tenants = await readTenants(run, await isInstalled(run));
      // A run that was under way when the Lease went must start nothing.
      fence();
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
