import * as z from 'zod';
import { TENANT_SET_KIND } from '../../api/tenants/set.js';
import { KIND } from '../../api/webhookset.js';
import {
  apiServices,
  type Crd,
  crds,
  mutatingConfigurations,
  type Service,
  validatingConfigurations,
} from '../../kube/resources.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
import {
  apiService,
  configuration,
  namedObject,
  readAs,
  service,
  storingCrd,
  workload,
} from '../../manifests/foreign.js';
import type { Manifest } from '../../manifests/parse.js';
import {
  callersIn,
  criticalAmong,
  type Inventory,
  serviceKey,
  type ClusterFacts,
  unknownSurroundings,
} from './inventory.js';

const WORKLOADS = ['Deployment', 'StatefulSet', 'ReplicaSet'];

const prioritized = z.object({
  spec: z.object({
    template: z.object({ spec: z.object({ priorityClassName: z.string().optional() }).optional() }),
  }),
});

export interface Files {
  inventory: Inventory;
  surroundings: ClusterFacts;
  /** An object with a problem is left out, and the others are still examined. */
  problems: Diagnostic[];
}

export function inventoryOf(manifests: Manifest[]): Files {
  const problems: Diagnostic[] = [];
  const read = <T>(schema: z.ZodType<T>, kinds: string[], apiVersion?: string): T[] =>
    manifests
      .filter((one) => kinds.includes(one.kind) && (apiVersion ?? one.apiVersion) === one.apiVersion)
      .flatMap((manifest) => {
        const { data, remarks } = readAs(schema, manifest);
        problems.push(...remarks.map((remark) => manifest.diagnose(remark)));
        return data ?? [];
      });
  const inventory: Inventory = {
    configurations: read(configuration, [mutatingConfigurations.kind, validatingConfigurations.kind]),
    crds: read(storingCrd, [crds.kind]) as unknown as Crd[],
    apiServices: read(apiService, [apiServices.kind]),
  };
  const services = read(service, ['Service'], 'v1') as Service[];
  const daemonSets = read(workload.and(prioritized), ['DaemonSet'], 'apps/v1');
  const workloads = [...read(workload, WORKLOADS, 'apps/v1'), ...daemonSets];
  const namespaces = read(namedObject, ['Namespace'], 'v1');
  const surroundings: ClusterFacts = {
    ...unknownSurroundings({ installed: false }),
    namespaces: new Map(namespaces.map(({ metadata: { name, labels } }) => [name, labels])),
    criticalDaemonSets: criticalAmong(daemonSets),
  };
  for (const wanted of callersIn(inventory).flatMap((caller) => caller.clientConfig.service ?? [])) {
    // A chart often leaves the namespace to the installer.
    const isNear = ({ metadata: { namespace = wanted.namespace } }: Pick<Service, 'metadata'>): boolean =>
      namespace === wanted.namespace;
    const found = services.findLast((one) => one.metadata.name === wanted.name && isNear(one));
    if (found) surroundings.backends.set(serviceKey(wanted), { service: found });
    const templates = workloads.filter(isNear).map(({ spec }) => spec.template.metadata.labels);
    if (templates.length > 0) surroundings.pods.set(wanted.namespace, templates);
  }
  for (const set of manifests.filter(({ kind }) => kind === KIND || kind === TENANT_SET_KIND))
    problems.push(
      set.diagnose({ path: [], severity: 'note', message: `skipped: \`check\` judges a ${set.kind}` }),
    );
  return { inventory, surroundings, problems };
}
