import { systemClock as clock } from '../../common/clock.js';
import type { Logger } from '../../common/logger.js';
import type { Credentials } from '../../kube/kubeconfig/access.js';
import { Caches } from '../../kube/caches.js';
import type { Client } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { type Crd, crds, type KubeObject, type Resource } from '../../kube/resources.js';
import { servingCrd } from '../../manifests/foreign.js';
import type { Catalog } from '../../schema/catalog.js';
import { builtInCatalog, withCrds } from '../../typecheck/index.js';
import {
  type ClusterChoice,
  type Connection,
  credentialsOf,
  openCluster,
  optionalCluster,
} from '../../kube/kubeconfig/connect.js';
import { type Diagnostic, PARSE_OPTIONS, remarksOf } from '../../manifests/diagnostic.js';
import { withoutNulls } from '../../manifests/nulls.js';
import type { Manifest } from '../../manifests/parse.js';

/** The API that the sets would be applied to: the given files, on top of a cluster or the snapshot. */
export interface TargetApi {
  /** Where built-in kinds come from, for people. */
  source: string;
  catalog: Catalog;
  cluster?: { client: Client; caches: Caches };
  /** With these, a plugin's thread connects to `cluster`. */
  credentials?: Credentials;
  /** Those of the files. */
  objects: KubeObject[];
  /** Finds a cluster-scoped object in the files, or else in the cluster. */
  find: <T extends KubeObject>(resource: Resource<T>, name: string) => Promise<T | undefined>;
  diagnostics: Diagnostic[];
  close(): void;
}

type Base = Pick<TargetApi, 'source' | 'catalog' | 'cluster' | 'credentials' | 'close'>;

async function clusterBase({ config, client, name }: Connection, logger: Logger): Promise<Base> {
  const caches = new Caches({ client, clock, logger });
  const catalog = new Discovery({ client, caches, clock, logger });
  const close = (): void => {
    catalog.stop();
    client.transport.close();
  };
  await catalog.contents().catch((error: unknown) => {
    close();
    throw error;
  });
  return { source: name, catalog, cluster: { client, caches }, credentials: credentialsOf(config), close };
}

async function snapshotBase(): Promise<Base> {
  const catalog = await builtInCatalog();
  return { source: `the built-in kinds of Kubernetes ${catalog.kubernetes}`, catalog, close: () => {} };
}

export async function surroundingsOf(
  manifests: Manifest[],
  choice: ClusterChoice,
  logger: Logger,
): Promise<TargetApi> {
  const diagnostics: Diagnostic[] = [];
  const given = manifests.flatMap((manifest) => {
    const object = withoutNulls(manifest.object, ['default']) as unknown as KubeObject;
    const isCrd = manifest.kind === crds.kind;
    const remarks = isCrd ? remarksOf(servingCrd.safeParse(object, PARSE_OPTIONS).error) : [];
    diagnostics.push(...remarks.map((remark) => manifest.diagnose(remark)));
    return remarks.length > 0 || !manifest.name ? [] : object;
  });

  const base = await optionalCluster(
    choice,
    (config) => openCluster(config, (connection) => clusterBase(connection, logger)),
    (reason) => diagnostics.push({ severity: 'note', message: `${reason}; checking without it` }),
  );
  const { cluster, catalog, ...rest } = base ?? (await snapshotBase());
  return {
    ...rest,
    cluster,
    diagnostics,
    objects: given,
    catalog: withCrds(catalog, given.filter(({ kind }) => kind === crds.kind) as Crd[]),
    find: async <T extends KubeObject>(resource: Resource<T>, name: string) =>
      (given.findLast(({ kind, metadata }) => kind === resource.kind && metadata.name === name) as
        T | undefined) ?? (await cluster?.client.get(resource, name)),
  };
}
