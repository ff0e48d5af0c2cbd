import type { Identity } from '../../admission/workloads/lineage.js';
import { type Clock, sleep } from '../../common/clock.js';
import { ADMISSION_TIMEOUT, type ApiAnswer, asDryRun, ask } from '../../kube/answer.js';
import type { Client, Page } from '../../kube/client.js';
import { KindFinder } from '../../kube/kind-finder.js';
import { metricsText } from '../../kube/metrics.js';
import { type Collection, type KubeObject, namespaces, pathOf, type Resource } from '../../kube/resources.js';
import type { Request } from '../../kube/transport.js';
import type { Labels } from '../../admission/selectors.js';

export type Operation = 'CREATE' | 'UPDATE';

// An object can have 1.5 MB, and a page is all that is held at once.
const PAGE_SIZE = 100;

/** Every request of an audit, at no more than `qps` a second. None of them stores anything. */
export class AuditApi {
  private readonly client: Client;
  readonly kinds: KindFinder;
  private nextTurn = 0;
  private readonly labels = new Map<string, Promise<Labels | undefined>>();

  constructor(
    client: Client,
    private readonly clock: Clock,
    private readonly qps: number,
  ) {
    this.client = client.with({ timeout: ADMISSION_TIMEOUT });
    this.kinds = new KindFinder(this.client);
  }

  /** Undefined if the cluster does not say. */
  async identity(): Promise<Identity | undefined> {
    await this.turn();
    const review = await this.client
      .send<{ status: { userInfo: Partial<Identity> } }>({
        method: 'POST',
        path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
        query: { dryRun: 'All' },
        body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
      })
      .catch(() => undefined);
    const { username, groups = [] } = review?.status.userInfo ?? {};
    return username === undefined ? undefined : { username, groups };
  }

  async *pages<T extends KubeObject>(resource: Resource<T>): AsyncGenerator<Page<T>> {
    const { apiVersion, kind } = resource;
    await this.turn();
    for await (const page of this.client.pages({ resource }, PAGE_SIZE)) {
      yield { ...page, items: page.items.map((item) => ({ ...item, apiVersion, kind })) };
      if (page.next) await this.turn();
    }
  }

  async hasAny(collection: Collection): Promise<boolean> {
    await this.turn();
    return (await this.client.list({ ...collection, metadataOnly: true })).items.length > 0;
  }

  async list<T extends KubeObject>(resource: Resource<T>): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(resource)) items.push(...page.items);
    return items;
  }

  /** Undefined if it does not exist. */
  async get(resource: Resource, name: string, namespace?: string): Promise<KubeObject | undefined> {
    await this.turn();
    return this.client.get(resource, name, namespace);
  }

  /** Undefined if the namespace cannot be read. */
  labelsOf(namespace: string): Promise<Labels | undefined> {
    const labels =
      this.labels.get(namespace) ??
      this.get(namespaces, namespace).then(
        (found) => found?.metadata.labels,
        () => undefined,
      );
    this.labels.set(namespace, labels);
    return labels;
  }

  /** The creation of `object`, or an update of it that changes nothing. */
  async dryRun(
    operation: Operation,
    resource: Resource,
    object: KubeObject,
    fieldManager: string,
    identity?: Identity,
  ): Promise<ApiAnswer> {
    const { name, namespace } = object.metadata;
    const request: Request =
      operation === 'CREATE'
        ? { method: 'POST', path: pathOf(resource, namespace), body: object }
        : {
            method: 'PATCH',
            path: pathOf(resource, namespace, name),
            contentType: 'application/merge-patch+json',
            body: {},
          };
    const as = identity && { user: identity.username, groups: identity.groups };
    await this.turn();
    return ask(this.client, asDryRun({ ...request, as, query: { fieldManager } }));
  }

  async metrics(): Promise<string> {
    await this.turn();
    return metricsText(this.client.transport);
  }

  private async turn(): Promise<void> {
    const now = this.clock.monotonic();
    const at = Math.max(now, this.nextTurn);
    this.nextTurn = at + 1000 / this.qps;
    if (at > now) await sleep(this.clock, at - now);
  }
}
