import { KIND } from '../api/webhookset.js';
import { KindFinder } from '../kube/kind-finder.js';
import type { Request } from '../kube/transport.js';
import type { ControlPlane } from './control-plane.js';
import { crds, type KubeObject, pathOf } from '../kube/resources.js';
import type { PlaneApi } from './api.js';
import { holdsWithin } from '../common/wait.js';

/** Where an object lives in the API. */
export interface Location {
  collection: string;
  path: string;
  plural: string;
  namespace?: string;
  hasStatus: boolean;
}

/** An object of any kind, as a file has it. */
export interface LooseObject {
  apiVersion: string;
  kind: string;
  metadata: { name?: string; namespace?: string; [field: string]: unknown };
  [field: string]: unknown;
}

/** One manager for the files and the cases, so that an UPDATE removes the fields that it leaves out. */
const MANAGER = 'webhookset-test';
const FINALIZER_TIMEOUT = 5000;

/** Leaves out what ties an exported object to the cluster that it came from. */
export function portable(object: LooseObject): LooseObject {
  const { uid, resourceVersion, managedFields, creationTimestamp, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** An object with no fields. Applying it gives up every field that the manager applied before. */
export const bare = ({ apiVersion, kind, metadata: { name, namespace } }: LooseObject): LooseObject => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
});

export const namespaceNamed = (name: string): LooseObject => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name },
});

export const application = (path: string, object: LooseObject, fieldManager = MANAGER): Request => ({
  method: 'PATCH',
  path,
  contentType: 'application/apply-patch+yaml',
  query: { fieldManager, force: 'true', fieldValidation: 'Strict' },
  body: portable(object),
});

/** Writes and removes objects of any kind. */
export class Store {
  readonly kinds: KindFinder;

  constructor(
    readonly api: PlaneApi,
    private readonly plane: Pick<ControlPlane, 'erase'>,
  ) {
    this.kinds = new KindFinder(api.client);
  }

  async locate({ apiVersion, kind, metadata }: LooseObject): Promise<Location> {
    const served = await this.kinds.find(apiVersion, kind);
    if (!served)
      throw new Error(
        `the API server serves no kind ${kind} in ${apiVersion}; correct that, or pass its CRD with -f`,
      );
    const { resource, namespaced, hasStatus } = served;
    const namespace = namespaced ? (metadata.namespace ?? 'default') : undefined;
    return {
      collection: pathOf(resource, namespace),
      path: pathOf(resource, namespace, metadata.name),
      plural: resource.plural,
      namespace,
      hasStatus,
    };
  }

  /** Resolves to whether the object is new. A status is stored too, unless a controller here keeps it. */
  async apply(object: LooseObject, manager?: string): Promise<boolean> {
    const { path, hasStatus } = await this.locate(object);
    const { created = false } = await this.api.must(application(path, object, manager));
    if (hasStatus && object.status && !hasController(object.kind))
      await this.api.must(application(`${path}/status`, { ...bare(object), status: object.status }, manager));
    return created;
  }

  /** Resolves once the object is gone, whatever finalizer or webhook holds it. */
  async remove(path: string): Promise<void> {
    const options = { gracePeriodSeconds: 0, propagationPolicy: 'Background' };
    await this.api.send({ method: 'DELETE', path, body: options });
    let left: KubeObject | undefined;
    await holdsWithin(FINALIZER_TIMEOUT, async () => {
      left = await this.api.get(path);
      return !left || !hasController(left.kind);
    });
    if (left?.metadata.resourceVersion) await this.plane.erase(left.metadata.resourceVersion);
  }
}

/** Whether anything writes this kind's status, given that only the API server and the operator run here. */
const hasController = (kind?: string): boolean => kind === KIND || kind === crds.kind;
