import { KIND } from '../api/webhookset.js';
import type { ControlPlane } from './control-plane.js';
import { crds, type KubeObject, pathOf } from '../kube/resources.js';
import type { Api, Call } from './api.js';
import type { TestObject } from '../tools/test/suite.js';
import { holdsWithin } from '../common/wait.js';

/** Where an object lives in the API. */
export interface Location {
  collection: string;
  path: string;
  plural: string;
  namespace?: string;
  hasStatus: boolean;
}

interface Served {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

/** One manager for the files and the cases, so that an UPDATE removes the fields that it leaves out. */
const MANAGER = 'webhookset-test';
const FINALIZER_TIMEOUT = 5000;

/** Leaves out what ties an exported object to the cluster that it came from. */
export function portable(object: TestObject): TestObject {
  const { uid, resourceVersion, managedFields, creationTimestamp, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** Applying this gives up every field that was applied before. */
export const bare = ({ apiVersion, kind, metadata: { name, namespace } }: TestObject): TestObject => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
});

export const namespaceNamed = (name: string): TestObject => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name },
});

export const application = (path: string, object: TestObject, fieldManager = MANAGER): Call => ({
  method: 'PATCH',
  path,
  query: { fieldManager, force: 'true', fieldValidation: 'Strict' },
  body: portable(object),
});

/** Writes and removes objects of any kind. */
export class Store {
  private readonly discovered = new Map<string, Promise<Served | undefined>>();

  constructor(
    readonly api: Api,
    private readonly plane: Pick<ControlPlane, 'erase'>,
  ) {}

  /** Call after a CRD has changed. */
  forgetDiscovery(): void {
    this.discovered.clear();
  }

  async locate({ apiVersion, kind, metadata }: TestObject): Promise<Location> {
    if (!this.discovered.has(apiVersion))
      this.discovered.set(
        apiVersion,
        this.api.get(`/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`),
      );
    const { resources = [] } = (await this.discovered.get(apiVersion)) ?? {};
    const served = resources.find((one) => one.kind === kind && !one.name.includes('/'));
    if (!served)
      throw new Error(
        `the API server serves no kind ${kind} in ${apiVersion}; correct that, or pass its CRD with -f`,
      );
    const resource = { apiVersion, kind, plural: served.name };
    const namespace = served.namespaced ? (metadata.namespace ?? 'default') : undefined;
    return {
      collection: pathOf(resource, namespace),
      path: pathOf(resource, namespace, metadata.name),
      plural: served.name,
      namespace,
      hasStatus: resources.some(({ name }) => name === `${served.name}/status`),
    };
  }

  /** Resolves to whether the object is new. A status is stored too, unless a controller here keeps it. */
  async apply(object: TestObject, manager?: string): Promise<boolean> {
    const { path, hasStatus } = await this.locate(object);
    const { code } = await this.api.must(application(path, object, manager));
    if (hasStatus && object.status && !hasController(object.kind))
      await this.api.must(application(`${path}/status`, { ...bare(object), status: object.status }, manager));
    return code === 201;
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

/** Only the API server and the operator run here. */
const hasController = (kind?: string): boolean => kind === KIND || kind === crds.kind;
