import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import type { Clock } from '../common/clock.js';
import { isObject, parseJson, printJson } from '../common/json.js';

export interface Request {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  timeout?: number;
  /** Skips the line of waiting requests. For heartbeats, which a busy replica must not miss. */
  urgent?: boolean;
  /** Called just before the request leaves, and may throw to hold it back. */
  fence?: () => void;
  signal?: AbortSignal;
}

export class ApiError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly reason = '',
  ) {
    super(message);
  }
}

export const hasCode = (error: unknown, ...codes: number[]): error is ApiError =>
  error instanceof ApiError && codes.includes(error.code);

const DEADLINE = 15_000;
const CONCURRENT_REQUESTS = 16;
// Projected tokens and exec credentials change under a running process.
const CREDENTIALS_LIFETIME = 30_000;

/** HTTPS to the API server over one keep-alive pool. client-node supplies the credentials. */
export class Transport {
  /** How far our clock is ahead of the API server's, in milliseconds, to within a second or two. */
  clockSkew = 0;
  readonly server: URL;
  // Below the idle limit of the API server and of common load balancers, so that we close first.
  private readonly agent = new https.Agent({ keepAlive: true, timeout: 55_000 });
  private readonly limit = pLimit(CONCURRENT_REQUESTS);
  private credentials?: { options: Promise<https.RequestOptions>; until: number };
  private closed = false;

  constructor(
    private readonly config: KubeConfig,
    private readonly clock: Clock,
  ) {
    const cluster = config.getCurrentCluster();
    if (!cluster) throw new Error('the kubeconfig has no current cluster');
    if (!/^https:/i.test(cluster.server))
      throw new Error(`the kubeconfig's server must be an https:// URL, not ${cluster.server}`);
    this.server = new URL(cluster.server);
  }

  async json(request: Request): Promise<unknown> {
    const send = (): Promise<unknown> => this.stream(request, async (body) => parseJson(await text(body)));
    return request.urgent ? send() : this.limit(send);
  }

  /** Hands a successful response to `read`. The deadline covers the whole body. */
  async stream<T>(request: Request, read: (body: IncomingMessage) => Promise<T>): Promise<T> {
    const { method = 'GET', path, body, timeout = DEADLINE, signal } = request;
    const credentials = await this.authenticate();
    if (this.closed) throw new Error('the client is closed');
    request.fence?.();
    const outgoing = https.request(this.urlOf(request), {
      ...credentials,
      method,
      signal,
      headers: {
        ...credentials.headers,
        accept: request.accept ?? 'application/json',
        'user-agent': 'webhookset',
        ...(body !== undefined && { 'content-type': request.contentType ?? 'application/json' }),
      },
    });
    const cancel = this.clock.after(timeout, () => {
      outgoing.destroy(new Error(`${method} ${path} got no answer within ${timeout / 1000}s`));
    });
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        outgoing.on('response', resolve).on('error', reject);
        if (body === undefined) return void outgoing.end();
        const payload = printJson(body);
        outgoing.setHeader('content-length', Buffer.byteLength(payload)).end(payload);
      });
      if (response.headers.date) this.clockSkew = this.clock.now() - Date.parse(response.headers.date);
      if (response.statusCode === 401) this.credentials = undefined;
      if ((response.statusCode ?? 500) >= 300) throw await errorFrom(response);
      return await read(response);
    } finally {
      cancel();
    }
  }

  close(): void {
    this.closed = true;
    this.agent.destroy();
  }

  private urlOf({ path, query = {} }: Request): URL {
    const url = new URL(this.server.href.replace(/\/$/, '') + path);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    return url;
  }

  private authenticate(): Promise<https.RequestOptions> {
    if (!this.credentials || this.clock.monotonic() > this.credentials.until) {
      const options: https.RequestOptions = {};
      const applied = this.config.applyToHTTPSOptions(options);
      applied.catch(() => (this.credentials = undefined));
      // client-node's own agent opens a connection per request, so it is kept only to reach a proxy.
      const pooled = this.config.getCurrentCluster()?.proxyUrl ? {} : { agent: this.agent };
      this.credentials = {
        options: applied.then(() => ({ ...options, ...pooled })),
        until: this.clock.monotonic() + CREDENTIALS_LIFETIME,
      };
    }
    return this.credentials.options;
  }
}

async function errorFrom(response: IncomingMessage): Promise<ApiError> {
  const code = response.statusCode ?? 500;
  const body = await text(response);
  const status = response.headers['content-type']?.includes('json') ? parseJson(body) : undefined;
  return isObject(status) && typeof status.message === 'string'
    ? new ApiError(code, status.message, typeof status.reason === 'string' ? status.reason : '')
    : new ApiError(code, body.trim().slice(0, 200) || `HTTP ${code}`);
}
