import { once } from 'node:events';
import { Agent, type ClientRequestArgs, type IncomingMessage, request } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Clock } from '../../common/clock.js';
import { connectTls, verifyPeer } from '../../kube/backend/probe.js';
import type { Upstream } from '../../controllers/hosting/serving.js';
import { type Certificate, parseBundle } from '../../pki/certificate.js';
import type { Deadline } from '../../server/deadlines.js';
import type { Remote, Reply } from '../../server/route.js';
import type { ShadowMemory } from './shadow.js';

// A patch of a whole object, in base64.
const MAX_ANSWER = 5 * 2 ** 20;
const SMALL_ANSWER = 16 * 1024;
const IDLE = 30_000;

/** Hands out a connection only once its certificate passes the API server's checks, so nothing is sent before. */
class VerifyingAgent extends Agent {
  private readonly trust: Certificate[];

  constructor(
    private readonly upstream: Upstream,
    private readonly handshakeTimeout: number,
    private readonly clock: Clock,
  ) {
    super({ keepAlive: true, timeout: IDLE });
    this.trust = parseBundle(upstream.caBundle);
  }

  override createConnection(
    { host, port }: ClientRequestArgs,
    done?: (error: Error | null, socket: Duplex) => void,
  ): undefined {
    const { clock, trust } = this;
    const target = { host: host ?? '', port: Number(port), serverName: this.upstream.serverName, trust };
    const socket = connectTls(target);
    const cancel = clock.after(this.handshakeTimeout, () =>
      socket.destroy(new Error('the handshake timed out')),
    );
    const verify = (): void => {
      const { reason, code } = verifyPeer(socket, target, clock.now());
      if (reason !== 'Answering')
        throw new Error(`its certificate is refused: ${reason}${code ? ` (${code})` : ''}`);
    };
    void once(socket, 'secureConnect')
      .then(verify)
      .then(
        () => done?.(null, socket),
        (error: Error) => done?.(error, socket.destroy()),
      )
      .finally(cancel);
  }
}

/** Calls a user's server as the API server would, taking its endpoints in turn. */
export class Relay implements Remote {
  private readonly agent: Agent;
  private readonly pending = new Set<Promise<unknown>>();
  private turn = 0;

  constructor(
    private readonly upstream: Upstream,
    private readonly timeoutSeconds: number,
    clock: Clock,
    private readonly answers: ShadowMemory,
  ) {
    this.agent = new VerifyingAgent(upstream, timeoutSeconds * 1000, clock);
  }

  answer(body: Uint8Array, { signal }: Deadline): Promise<Reply> {
    const reply = this.post(body, signal);
    this.pending.add(reply);
    return reply.finally(() => this.pending.delete(reply));
  }

  overdue(): void {}

  failing(): boolean {
    return false;
  }

  /** Closes its connections once the calls in flight have ended. */
  async close(): Promise<void> {
    await Promise.allSettled(this.pending);
    this.agent.destroy();
  }

  private async post(body: Uint8Array, signal: AbortSignal): Promise<Reply> {
    const { endpoints, authority, path, problem } = this.upstream;
    const endpoint = endpoints[this.turn++ % endpoints.length];
    if (!endpoint) throw new Error(problem);
    const call = request({
      ...endpoint,
      agent: this.agent,
      method: 'POST',
      path: `${path}?timeout=${this.timeoutSeconds}s`,
      headers: { Host: authority, 'Content-Type': 'application/json', Accept: 'application/json' },
      signal,
    });
    call.on('error', () => undefined).end(body);
    try {
      const [response] = (await once(call, 'response', { signal })) as [IncomingMessage];
      return {
        outcome: 'allowed',
        status: response.statusCode ?? 0,
        body: await textOf(response, this.answers),
      };
    } catch (error) {
      // The server closed an idle connection just as we used it. A dry run is safe to repeat.
      const { code } = error as NodeJS.ErrnoException;
      if (call.reusedSocket && code === 'ECONNRESET') return this.post(body, signal);
      throw error;
    }
  }
}

async function textOf(response: IncomingMessage, all: ShadowMemory): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of response as AsyncIterable<Buffer>) {
      size += chunk.length;
      all.bytes += chunk.length;
      if (size > MAX_ANSWER) throw new Error(`the answer is larger than ${MAX_ANSWER} bytes`);
      // A small answer is not failed for the large ones of another server.
      if (size > SMALL_ANSWER && all.bytes > all.limit)
        throw new Error(`the answers that shadows are reading take more than ${all.limit} bytes`);
      chunks.push(chunk);
    }
  } finally {
    all.bytes -= size;
  }
  return Buffer.concat(chunks).toString();
}
