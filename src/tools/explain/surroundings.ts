import { printSelector } from '../../api/matching.js';
import { type LooseObject, namespaceNamed } from '../../control-plane/store.js';
import { type Crd, crds, namespaces, type Resource, resource } from '../../kube/resources.js';
import { type Fixture, implied, keyOf } from '../../sandbox/plan.js';
import { parseApiVersion } from '../../schema/catalog.js';
import { type ExplainedCluster, UNREADABLE } from './cluster.js';
import type { ParamSource } from './links.js';

type Kind = Pick<Resource, 'apiVersion' | 'kind'>;

const serviceAccounts = resource('v1', 'ServiceAccount', 'serviceaccounts');
const limitRanges = resource('v1', 'LimitRange', 'limitranges');

/** What Kubernetes' own admission reads, by the kind that it admits. */
const READ_FOR: Record<string, Resource[] | undefined> = {
  Pod: [
    limitRanges,
    resource('scheduling.k8s.io/v1', 'PriorityClass', 'priorityclasses'),
    resource('node.k8s.io/v1', 'RuntimeClass', 'runtimeclasses'),
  ],
  PersistentVolumeClaim: [limitRanges, resource('storage.k8s.io/v1', 'StorageClass', 'storageclasses')],
  Ingress: [resource('networking.k8s.io/v1', 'IngressClass', 'ingressclasses')],
};

const isOf = ({ apiVersion, kind }: Kind, object: Kind): boolean =>
  object.kind === kind && parseApiVersion(object.apiVersion).group === parseApiVersion(apiVersion).group;

function defines(object: LooseObject, wanted: Kind): boolean {
  const { spec } = object as unknown as Partial<Crd>;
  return (
    isOf(crds, object) && isOf(wanted, { apiVersion: `${spec?.group}/v`, kind: spec?.names?.kind ?? '' })
  );
}

/** Nothing here runs the controllers that an owner or a finalizer stands for. */
function copied(object: LooseObject): Fixture {
  const { ownerReferences, finalizers, deletionTimestamp, deletionGracePeriodSeconds, ...metadata } =
    object.metadata;
  const status = object.kind === namespaces.kind || object.kind === crds.kind ? undefined : object.status;
  return {
    object: { ...object, metadata, status },
    diagnose: ({ message }) => ({ severity: 'warning', message: `cannot copy from the cluster: ${message}` }),
  };
}

/**
 * Finds the objects that admission reads. The cluster's come first. One that it lacks is taken from the files that are
 * explained, since a chart brings its own Namespace, ServiceAccounts and CRDs.
 */
export class Surroundings {
  /** The params that may exist, and could not be read. */
  readonly unreadable = new Set<ParamSource['paramRef']>();

  constructor(
    private readonly cluster: ExplainedCluster | undefined,
    private readonly inFiles: LooseObject[],
  ) {}

  /** Only the CRD of this kind, however many there are. */
  async definitionOf(kind: Kind): Promise<Fixture[]> {
    const { group } = parseApiVersion(kind.apiVersion);
    const served = group.includes('.')
      ? await this.cluster?.kinds.find(kind.apiVersion, kind.kind)
      : undefined;
    const read = served && (await this.cluster?.get(crds, `${served.resource.plural}.${group}`));
    return this.merged(read, (one) => defines(one, kind));
  }

  async isServed({ apiVersion, kind }: Kind): Promise<boolean> {
    return (await this.cluster?.kinds.find(apiVersion, kind)) !== undefined;
  }

  /** With no cluster, or no right to read it, a namespace is taken to exist. */
  async namespace(name: string, { needed = false } = {}): Promise<Fixture[]> {
    const read = await this.cluster?.get(namespaces, name);
    const found = this.merged(read, (one) => isOf(namespaces, one) && one.metadata.name === name);
    return found.length > 0 || (Array.isArray(read) && !needed) ? found : [implied(namespaceNamed(name))];
  }

  async serviceAccount(namespace: string, name: string): Promise<Fixture[]> {
    const read = await this.cluster?.get(serviceAccounts, name, namespace);
    const { apiVersion, kind } = serviceAccounts;
    const bare = { apiVersion, kind, metadata: { name, namespace } };
    const found = this.merged(read, (one) => keyOf(one) === keyOf(bare));
    // A namespace that is yet to be made will get its default account.
    const isNew =
      name === 'default' && this.inFiles.some((one) => keyOf(one) === keyOf(namespaceNamed(namespace)));
    return found.length > 0 || (Array.isArray(read) && !isNew) ? found : [implied(bare)];
  }

  async readFor(kind: string, inNamespaces: string[]): Promise<Fixture[]> {
    const lists = (READ_FOR[kind] ?? []).flatMap((of) =>
      (of === limitRanges ? inNamespaces : [undefined]).map(async (namespace) => {
        const read = await this.cluster?.list({ resource: of, namespace });
        return this.merged(
          read,
          (one) => isOf(of, one) && (!namespace || one.metadata.namespace === namespace),
        );
      }),
    );
    return (await Promise.all(lists)).flat();
  }

  async params({ paramKind, paramRef }: ParamSource, inNamespaces: string[]): Promise<Fixture[]> {
    if (!paramKind || !paramRef) return [];
    const { cluster } = this;
    const { name, selector } = paramRef;
    const served = await cluster?.kinds.find(paramKind.apiVersion, paramKind.kind);
    const homes = !served?.namespaced
      ? [undefined]
      : paramRef.namespace
        ? [paramRef.namespace]
        : inNamespaces;
    const lists = homes.map(async (namespace) => {
      const labelSelector = selector && printSelector(selector);
      const read =
        served &&
        (await (name
          ? cluster?.get(served.resource, name, namespace)
          : cluster?.list({ resource: served.resource, namespace, labelSelector })));
      if (read === UNREADABLE) this.unreadable.add(paramRef);
      return this.merged(read, (one) => isOf(paramKind, one) && (!name || one.metadata.name === name));
    });
    return (await Promise.all(lists)).flat();
  }

  private merged(
    read: LooseObject[] | typeof UNREADABLE | undefined,
    wanted: (object: LooseObject) => boolean,
  ): Fixture[] {
    const stored = Array.isArray(read) ? read : [];
    const keys = new Set(stored.map(keyOf));
    const written = this.inFiles.filter((one) => one.metadata.name && wanted(one) && !keys.has(keyOf(one)));
    // Every API server makes the PriorityClasses of the system itself.
    const own = stored.filter(
      ({ kind, metadata }) => kind !== 'PriorityClass' || !metadata.name?.startsWith('system-'),
    );
    return [...own.map(copied), ...written.map(implied)];
  }
}
