import { systemClock } from '../common/clock.js';
import { type ApiAnswer, ask } from '../kube/answer.js';
import { Client } from '../kube/client.js';
import type { Impersonated } from '../kube/impersonation.js';
import type { KubeObject } from '../kube/resources.js';
import { type ClusterAccess, type Request, Transport } from '../kube/transport.js';

export interface TokenAccess {
  server: string;
  ca: string;
  token: string;
}

/** Close it with `client.transport.close()`. */
export function clientWith({ server, ca, token }: TokenAccess): Client {
  const access: ClusterAccess = {
    getCurrentCluster: () => ({ name: '', server, skipTLSVerify: false }),
    applyToHTTPSOptions(options) {
      Object.assign(options, { ca, headers: { authorization: `Bearer ${token}` } });
      return Promise.resolve();
    },
  };
  return new Client(new Transport(access, systemClock));
}

/** Calls the throwaway API server as any user. It never retries, and returns refusals and warnings. */
export class PlaneApi {
  /** A client with the administrator's credentials. */
  readonly client: Client;

  /** `as` is the default user of requests. */
  constructor(
    admin: TokenAccess,
    private readonly as: Impersonated,
  ) {
    this.client = clientWith(admin);
  }

  /** Rejects if the API server does not answer. */
  async send(request: Request): Promise<ApiAnswer> {
    const answer = await ask(this.client, { as: this.as, once: true, urgent: true, ...request });
    if (answer.refusal?.code === 0) throw new Error(answer.refusal.message);
    return answer;
  }

  /** Rejects unless the request succeeds. */
  async must(request: Request): Promise<ApiAnswer> {
    const answer = await this.send(request);
    if (answer.refusal) throw new Error(answer.refusal.message);
    return answer;
  }

  async merge(path: string, body: object): Promise<void> {
    await this.must({ method: 'PATCH', path, contentType: 'application/merge-patch+json', body });
  }

  async get<T = KubeObject>(path: string, query?: Request['query']): Promise<T | undefined> {
    const { object, refusal } = await this.send({ path, query });
    if (refusal && refusal.code !== 404) throw new Error(refusal.message);
    return object as T | undefined;
  }

  /** Empty for a kind that is not served. */
  async list<T = KubeObject>(path: string, query?: Request['query']): Promise<T[]> {
    return (await this.get<{ items?: T[] | null }>(path, query))?.items ?? [];
  }

  close(): void {
    this.client.transport.close();
  }
}
