import { messageOf } from '../../common/errors.js';
import { REGISTRATION_KINDS, type Registration } from '../../control-plane/registrations.js';
import type { LooseObject } from '../../control-plane/store.js';
import { type ApiAnswer, ask } from '../../kube/answer.js';
import type { Client } from '../../kube/client.js';
import type { Impersonated } from '../../kube/impersonation.js';
import { KindFinder } from '../../kube/kind-finder.js';
import type { Connection } from '../../kube/kubeconfig/connect.js';
import type { Collection, KubeObject, Resource } from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { dryRunOf, type Write } from './writes.js';

export const UNREADABLE = 'unreadable';

/** The user's cluster. It is only read, and sent dry runs. */
export class ExplainedCluster {
  readonly client: Client;
  readonly kinds: KindFinder;
  /** What could not be read, for people. */
  readonly gaps = new Set<string>();
  /** Whether some of its webhooks or policies could not be listed. */
  hidesLinks = false;

  constructor(readonly connection: Connection) {
    this.client = connection.client;
    this.kinds = new KindFinder(this.client);
  }

  /** That of the kubeconfig's context. */
  get namespace(): string | undefined {
    const { config } = this.connection;
    return config.getContextObject(config.getCurrentContext())?.namespace;
  }

  async version(): Promise<string | undefined> {
    const answer = await this.client
      .send<{ gitVersion: string }>({ path: '/version' })
      .catch(() => undefined);
    return answer?.gitVersion;
  }

  async user(): Promise<Impersonated | undefined> {
    const { object, refusal } = await this.dryRun('/apis/authentication.k8s.io/v1/selfsubjectreviews', {
      object: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
    });
    if (refusal) return void this.gaps.add(`cannot ask the cluster who you are: ${refusal.message}`);
    type Review = { status: { userInfo: Omit<Impersonated, 'user'> & { username: string } } };
    const { username, ...rest } = (object as unknown as Review).status.userInfo;
    return { user: username, ...rest };
  }

  /** Whether Pods get a ServiceAccount. One of two built-in plugins refuses this Pod, before any webhook sees it. */
  async admitsServiceAccounts(namespace: string): Promise<boolean> {
    const name = 'webhookset-explain-absent';
    const { refusal } = await this.dryRun(`/api/v1/namespaces/${encodeURIComponent(namespace)}/pods`, {
      object: {
        metadata: { name },
        spec: { serviceAccountName: name, priorityClassName: name, containers: [{ name, image: name }] },
      },
    });
    return !refusal?.message.includes('no PriorityClass');
  }

  /** Each kind in the newest version that is served. */
  async registrations(): Promise<Registration[]> {
    const served = await Promise.all(
      REGISTRATION_KINDS.map(({ apiVersion, kind }) => this.kinds.find(apiVersion, kind)),
    );
    const kinds = new Map(
      served.reverse().flatMap((one) => (one ? [[one.resource.kind, one.resource]] : [])),
    );
    const lists = await Promise.all([...kinds.values()].map((resource) => this.list({ resource })));
    this.hidesLinks = lists.includes(UNREADABLE);
    return lists.flatMap((items) => (items === UNREADABLE ? [] : (items as Registration[])));
  }

  async get(
    resource: Resource,
    name: string,
    namespace?: string,
  ): Promise<LooseObject[] | typeof UNREADABLE> {
    try {
      const object = await this.client.get(resource, name, namespace);
      return object ? [object as unknown as LooseObject] : [];
    } catch (error) {
      return this.gap(`get ${resource.plural} ${name}`, namespace, error);
    }
  }

  async list(collection: Collection): Promise<LooseObject[] | typeof UNREADABLE> {
    const { apiVersion, kind, plural } = collection.resource;
    try {
      const { items } = await this.client.list(collection);
      return items.map((item) => ({ ...item, apiVersion, kind }) as unknown as LooseObject);
    } catch (error) {
      return hasCode(error, 404) ? [] : this.gap(`list ${plural}`, collection.namespace, error);
    }
  }

  /** The stored object of this kind and name. */
  async existing({
    apiVersion,
    kind,
    metadata: { name, namespace },
  }: LooseObject): Promise<KubeObject | undefined> {
    const served = await this.kinds.find(apiVersion, kind);
    const found = served && name ? await this.get(served.resource, name, namespace) : [];
    return found === UNREADABLE ? undefined : (found[0] as KubeObject | undefined);
  }

  dryRun(collection: string, write: Write): Promise<ApiAnswer> {
    return ask(this.client, dryRunOf(collection, write));
  }

  private gap(what: string, namespace: string | undefined, error: unknown): typeof UNREADABLE {
    const cause = hasCode(error, 403) ? 'forbidden' : messageOf(error);
    this.gaps.add(`cannot ${what}${namespace ? ` in ${namespace}` : ''}: ${cause}`);
    return UNREADABLE;
  }
}
