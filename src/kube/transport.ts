import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import { type Clock, sleep } from '../common/clock.js';
import { ClusterClock } from '../common/cluster-clock.js';
import { messageOf } from '../common/errors.js';
import { isObject, parseJson, printJson } from '../common/json.js';
import { Limiter } from '../common/limiter.js';
import { withoutPathSecrets } from '../common/secret-path.js';
import { type Impersonated, impersonationHeaders } from './impersonation.js';
import { parseRetryAfter, retryDelay } from './retry.js';

export interface Request {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** The reader of a stream then has to undo the response's Content-Encoding. */
  acceptEncoding?: string;
  /** Whom to impersonate. */
  as?: Impersonated;
  /** Tried once, even if the API server asks for another try. */
  once?: boolean;
  /** Covers everything: the wait for a slot, credentials, the connection, retries and the body. */
  timeout?: number;
  /** Skips the line of waiting requests. For what a busy replica must not delay, such as heartbeats. */
  urgent?: boolean;
  /** Whom the request is for, such as a set. Waiting flows take turns. */
  flow?: string;
  /** Called just before the request leaves, and may throw to hold it back. */
  fence?: () => void;
  /** Called with each response, a refusal too, before its body is read. */
  onResponse?: (response: IncomingMessage) => void;
  signal?: AbortSignal;
}

export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly reason = '',
    /** How long the server asked us to wait, in milliseconds. */
    readonly retryAfter?: number,
    /** If a list's continue token has expired, a token that continues the list in a newer snapshot. */
    readonly resumeAt?: string,
  ) {
    super(withoutPathSecrets(message));
  }
}

/** The deadline passed, or the proxy gave no connection. */
export class NoAnswer extends Error {}

/** `forgetCredentials` is called after a 401, so that a config which keeps credentials fetches new ones. */
export type ClusterAccess = Pick<KubeConfig, 'getCurrentCluster' | 'applyToHTTPSOptions'> & {
  forgetCredentials?(): void;
};

export const retryAfterOf = (error: unknown): number => (error instanceof ApiError && error.retryAfter) || 0;

export const hasCode = (error: unknown, ...codes: number[]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code);

const DEADLINE = 15_000;
const CONCURRENT_REQUESTS = 16;
// Projected tokens and exec credentials change under a running process.
export const CREDENTIALS_LIFETIME = 30_000;
// Below the idle limit of the API server and of common load balancers, so that we close first.
const IDLE_TIMEOUT = 55_000;

/** HTTPS to the API server over one keep-alive pool. client-node supplies the credentials. */
export class Transport {
  /** The API server's time, as its answers show it. */
  readonly clock: ClusterClock;
  readonly server: URL;
  private readonly proxy?: string;
  private readonly agent = new https.Agent({ keepAlive: true, timeout: IDLE_TIMEOUT });
  private readonly pending = new Set<AbortController>();
  private readonly limiter = new Limiter(CONCURRENT_REQUESTS, CONCURRENT_REQUESTS / 2);
  private credentials?: { options: Promise<https.RequestOptions>; until: number };
  private closed = false;

  constructor(
    private readonly config: ClusterAccess,
    clock: Clock,
  ) {
    this.clock = new ClusterClock(clock);
    const cluster = config.getCurrentCluster();
    if (!cluster) throw new Error('the kubeconfig has no current cluster');
    if (!/^https:/i.test(cluster.server))
      throw new Error(`the kubeconfig's server must be an https:// URL, not ${cluster.server}`);
    this.server = new URL(cluster.server);
    if (cluster.proxyUrl) this.proxy = new URL(cluster.proxyUrl).host;
  }

  /** Retries a request that the API server throttled or could not serve, until the deadline. */
  json(request: Request): Promise<unknown> {
    return this.withDeadline(request, async (signal, deadline) => {
      const read = async (body: IncomingMessage): Promise<unknown> => parseJson(await text(body));
      const send = (): Promise<unknown> => unlessAborted(signal, () => this.exchange(request, signal, read));
      for (let failures = 1; ; failures++) {
        try {
          return await (request.urgent ? send() : this.limiter.run(send, request.flow));
        } catch (error) {
          const delay =
            error instanceof ApiError ? retryDelay(request.method ?? 'GET', error, failures) : undefined;
          if (request.once || delay === undefined || this.clock.monotonic() + delay >= deadline) throw error;
          await sleep(this.clock, delay, signal);
        }
      }
    });
  }

  /** Hands a successful response to `read`. It takes no slot, and is tried once. */
  stream<T>(request: Request, read: (body: IncomingMessage) => Promise<T>): Promise<T> {
    return this.withDeadline(request, (signal) => this.exchange(request, signal, read));
  }

  close(): void {
    this.closed = true;
    for (const request of this.pending) request.abort(new NoAnswer('the client is closed'));
    this.agent.destroy();
  }

  private async withDeadline<T>(
    { method = 'GET', path, timeout = DEADLINE, signal }: Request,
    work: (signal: AbortSignal, deadline: number) => Promise<T>,
  ): Promise<T> {
    if (this.closed) throw new NoAnswer('the client is closed');
    signal?.throwIfAborted();
    const own = new AbortController();
    const abort = (): void => own.abort(signal?.reason);
    const cancel = this.clock.after(timeout, () => {
      const route = this.proxy ? ` through the proxy at ${this.proxy}` : '';
      own.abort(new NoAnswer(`${method} ${path} got no answer within ${timeout / 1000}s${route}`));
    });
    signal?.addEventListener('abort', abort);
    this.pending.add(own);
    try {
      return await unlessAborted(own.signal, () => work(own.signal, this.clock.monotonic() + timeout));
    } finally {
      cancel();
      signal?.removeEventListener('abort', abort);
      this.pending.delete(own);
    }
  }

  private async exchange<T>(
    request: Request,
    signal: AbortSignal,
    read: (body: IncomingMessage) => Promise<T>,
  ): Promise<T> {
    const { method = 'GET', body } = request;
    const credentials = await this.authenticate();
    signal.throwIfAborted();
    request.fence?.();
    const payload = body === undefined ? undefined : Buffer.from(printJson(body));
    const sent = this.clock.monotonic();
    const outgoing = https.request(this.urlOf(request), {
      ...credentials,
      method,
      signal,
      // Warnings are headers, and can pass Node's own limit.
      maxHeaderSize: 1 << 20,
      headers: {
        ...credentials.headers,
        ...(request.as && impersonationHeaders(request.as)),
        accept: request.accept ?? 'application/json',
        ...(request.acceptEncoding && { 'accept-encoding': request.acceptEncoding }),
        'user-agent': 'webhookset',
        ...(payload && {
          'content-type': request.contentType ?? 'application/json',
          'content-length': payload.length,
        }),
      },
    });
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const viaProxy = (cause: Error): Error =>
        new NoAnswer(`${messageOf(cause)}, through the proxy at ${this.proxy}`, { cause });
      outgoing.on('error', (error) => reject(this.proxy ? viaProxy(error) : error));
      outgoing.on('response', resolve).end(payload);
    });
    // A load balancer that fails dates its answer by its own clock.
    if ((response.statusCode ?? 500) < 500) this.clock.observe(response.headers.date, sent);
    request.onResponse?.(response);
    if (response.statusCode === 401) {
      this.credentials = undefined;
      this.config.forgetCredentials?.();
    }
    if ((response.statusCode ?? 500) >= 300)
      throw await errorFrom(response, Date.parse(response.headers.date ?? '') || this.clock.now());
    return read(response).catch((error: unknown) => {
      // If the response stayed open, it would later emit an error with no listener, which ends the process.
      response.destroy();
      throw error;
    });
  }

  private urlOf({ path, query = {} }: Request): URL {
    const url = new URL(this.server.href.replace(/\/$/, '') + path);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    return url;
  }

  private authenticate(): Promise<https.RequestOptions> {
    if (!this.credentials || this.clock.monotonic() > this.credentials.until) {
      // Go trusts whatever is in the CA bundle, also an intermediate. The timeout ends a CONNECT that hangs.
      const options: https.RequestOptions = { allowPartialTrustChain: true, timeout: IDLE_TIMEOUT };
      const applied = this.config.applyToHTTPSOptions(options);
      applied.catch(() => (this.credentials = undefined));
      // client-node's own agent opens a connection per request, so it is kept only to reach a proxy.
      const pooled = this.proxy ? {} : { agent: this.agent };
      this.credentials = {
        options: applied.then(() => ({ ...options, ...pooled })),
        until: this.clock.monotonic() + CREDENTIALS_LIFETIME,
      };
    }
    return this.credentials.options;
  }
}

/** Node's own `signal` option has no effect until a request has a socket. */
function unlessAborted<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => reject(signal.reason as Error);
    signal.addEventListener('abort', abort);
    work()
      .finally(() => signal.removeEventListener('abort', abort))
      .then(resolve, reject);
  });
}

async function errorFrom(response: IncomingMessage, serverTime: number): Promise<ApiError> {
  const code = response.statusCode ?? 500;
  const retryAfter = parseRetryAfter(response.headers['retry-after'], serverTime);
  const body = await text(response);
  const status = response.headers['content-type']?.includes('json') ? parseJson(body) : undefined;
  if (!isObject(status) || typeof status.message !== 'string')
    return new ApiError(code, body.trim().slice(0, 200) || `HTTP ${code}`, '', retryAfter);
  const { reason, metadata } = status as { reason?: unknown; metadata?: { continue?: string } };
  return new ApiError(
    code,
    status.message,
    typeof reason === 'string' ? reason : '',
    retryAfter,
    metadata?.continue,
  );
}
