import { readFile } from 'node:fs/promises';
import k8sOperator, {
  type ResourceEvent,
  ResourceEventType,
  type ResourceMeta,
  ResourceMetaImpl,
} from '@dot-i/k8s-operator';
import {
  type KubernetesObject,
  loadYaml,
  type V1CustomResourceDefinitionVersion,
} from '@kubernetes/client-node';
import { systemClock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { Limiter } from '../common/limiter.js';
import { holdsWithin } from '../common/wait.js';
import { Cache } from '../kube/cache.js';
import { Client } from '../kube/client.js';
import { resourcesIn } from '../kube/kind-finder.js';
import { type Crd, crds, type KubeObject, pathOf, resource } from '../kube/resources.js';
import { hasCode, Transport } from '../kube/transport.js';
import { apiVersionOf } from '../schema/catalog.js';
import { type HostOptions, hostWebhooks, type WebhookHost } from './host.js';

export type WebhookOperatorOptions = Omit<HostOptions, 'webhooks' | 'kubeConfig'>;

const SERVED_WITHIN = 30_000;

/**
 * An Operator of @dot-i/k8s-operator that serves webhooks from `start` to `stop`.
 *
 * Its watches and writes keep their signatures and run on our client. The inherited watch ends the process
 * when the API server restarts or `stop` is called, which would fail every call in flight, and the inherited
 * writes build no URL under client-node 1.x.
 */
export abstract class WebhookOperator extends k8sOperator.default {
  private readonly api: Client;
  private readonly watches: Cache[] = [];
  private readonly inTurn = new Limiter(1);
  private host?: Promise<WebhookHost>;
  private stopped = false;

  constructor(private readonly hostOptions: WebhookOperatorOptions) {
    super(hostOptions.logger);
    this.api = new Client(new Transport(this.kubeConfig, hostOptions.clock ?? systemClock));
  }

  /** What to serve, by URL path. */
  protected abstract webhooks(): HostOptions['webhooks'];

  /** Serves before `init`: reading a custom resource can need this process's own conversion webhook. */
  override async start(): Promise<void> {
    this.host = hostWebhooks({ ...this.hostOptions, webhooks: this.webhooks(), kubeConfig: this.kubeConfig });
    try {
      await this.host;
      await super.start();
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  /** Ends the watches, finishes the event in hand, and only then drains: its writes may call a webhook. */
  // eslint-disable-next-line @typescript-eslint/no-misused-promises -- callers that do not wait lose nothing
  override async stop(): Promise<void> {
    this.stopped = true;
    for (const watch of this.watches) watch.stop();
    await this.inTurn.run(() => undefined);
    const host = await this.host?.catch(() => undefined);
    await host?.stop();
    this.api.transport.close();
  }

  /** Leaves an existing CRD as it is, like the base class. Resolves once it is served, so that a watch can follow. */
  protected override async registerCustomResourceDefinition(
    crdFile: string,
  ): Promise<{ group: string; versions: V1CustomResourceDefinitionVersion[]; plural: string }> {
    const { clock = systemClock } = this.hostOptions;
    const crd = loadYaml<Crd | undefined>(await readFile(crdFile, 'utf8'));
    if (crd?.apiVersion !== crds.apiVersion || crd.kind !== crds.kind)
      throw new Error(`${crdFile} is not a ${crds.kind} of ${crds.apiVersion}`);
    const { spec } = await this.api.create(crds, crd).catch(async (error: unknown) => {
      const existing = hasCode(error, 409) && (await this.api.get(crds, crd.metadata.name));
      if (!existing) throw error;
      return existing;
    });

    const { group, versions, names } = crd.spec;
    const wanted = spec.versions.filter(({ served }) => served);
    const isServed = async (): Promise<boolean> =>
      this.stopped ||
      (await Promise.all(wanted.map(({ name }) => this.servedKind(group, name, names.plural)))).every(
        Boolean,
      );
    if (!(await holdsWithin(SERVED_WITHIN, isServed, { clock, interval: 100 })))
      throw new Error(`the cluster does not serve CRD ${crd.metadata.name}; its status says why`);
    return { group, versions, plural: names.plural };
  }

  protected override getCustomResourceApiUri(
    group: string,
    version: string,
    plural: string,
    namespace?: string,
  ): string {
    const server = this.kubeConfig.getCurrentCluster()?.server.replace(/\/$/, '');
    return server + pathOf(resource(apiVersionOf({ group, version }), '', plural), namespace);
  }

  protected override async watchResource(
    group: string,
    version: string,
    plural: string,
    onEvent: (event: ResourceEvent) => Promise<void>,
    namespace?: string,
  ): Promise<void> {
    const { logger, clock = systemClock } = this.hostOptions;
    const apiVersion = apiVersionOf({ group, version });
    // The items of a list do not say their kind, and an event must.
    const kind = await this.servedKind(group, version, plural);
    if (!kind) throw new Error(`the cluster serves no ${plural} in ${apiVersion}`);
    // After a signal during `init`, nothing would end this watch, and it would keep the process alive.
    if (this.stopped) return;

    const collection = { resource: resource(apiVersion, kind, plural), namespace };
    const watch = new Cache(collection, { client: this.api, clock, logger });
    this.watches.push(watch);
    watch.subscribe((current, previous) => {
      const { Added, Modified, Deleted } = ResourceEventType;
      const object = structuredClone({ ...(current ?? previous), apiVersion, kind }) as KubernetesObject;
      const meta = ResourceMetaImpl.createWithPlural(plural, object);
      const type = current ? (previous ? Modified : Added) : Deleted;
      this.inTurn
        .run(() => (this.stopped ? undefined : onEvent({ type, meta, object })))
        .catch((error) => this.report('Event failed', meta, error));
    });
  }

  protected override setResourceStatus(meta: ResourceMeta, status: unknown): Promise<ResourceMeta | null> {
    return this.write('PUT', meta, '/status', { status });
  }

  protected override patchResourceStatus(meta: ResourceMeta, status: unknown): Promise<ResourceMeta | null> {
    return this.write('PATCH', meta, '/status', { status });
  }

  protected override async setResourceFinalizers(meta: ResourceMeta, finalizers: string[]): Promise<void> {
    await this.write('PATCH', meta, '', { metadata: { finalizers } });
  }

  private async servedKind(group: string, version: string, plural: string): Promise<string | undefined> {
    const resources = await resourcesIn(this.api, apiVersionOf({ group, version }));
    return resources.find(({ name }) => name === plural)?.kind;
  }

  /** Null after logging a failure, as in the base class. */
  private async write(
    method: 'PUT' | 'PATCH',
    meta: ResourceMeta,
    subresource: string,
    fields: { status?: unknown; metadata?: object },
  ): Promise<ResourceMeta | null> {
    const { id, apiVersion, kind, name, namespace, resourceVersion } = meta;
    const plural = id.slice(0, id.indexOf('.'));
    try {
      const written = await this.api.send<KubeObject>({
        method,
        path: pathOf(resource(apiVersion, kind, plural), namespace, name) + subresource,
        contentType: method === 'PATCH' ? 'application/merge-patch+json' : undefined,
        body: {
          apiVersion,
          kind,
          ...fields,
          metadata: { name, namespace, resourceVersion, ...fields.metadata },
        },
      });
      return ResourceMetaImpl.createWithId(id, written as KubernetesObject);
    } catch (error) {
      this.report('Write failed', meta, error);
      return null;
    }
  }

  private report(message: string, { kind, namespace, name }: ResourceMeta, error: unknown): void {
    this.hostOptions.logger.error(message, { kind, namespace, name, error: messageOf(error) });
  }
}
