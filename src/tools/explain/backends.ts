import { once } from 'node:events';
import http from 'node:http';
import type { Duplex } from 'node:stream';
import type { KubeConfig } from '@kubernetes/client-node';
import { systemClock } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { shorten } from '../../common/words.js';
import { type Endpoint, endpointsOf, nameOf } from '../../kube/backend/endpoints.js';
import { portForward, type Tunnel } from '../../kube/backend/port-forward.js';
import { connectTls, type Probe, PROBE_TIMEOUT, verifyPeer } from '../../kube/backend/probe.js';
import type { Client } from '../../kube/client.js';
import { type ClientConfig, endpointSlices, services, SERVICE_NAME_LABEL } from '../../kube/resources.js';
import { serverNameOf } from '../../model/address.js';
import { decodeCaBundle } from '../../pki/certificate.js';

/** The cluster that has a backend's Service. `config` is absent where no pod runs. */
export interface BackendHome {
  client: Client;
  config?: KubeConfig;
  /** A Service or port that it lacks may be installed together with the files of --with. */
  incomplete?: boolean;
}

/** `failed` would happen to the API server too. `unseen` may be only how things look from here. */
export type BackendAnswer = { ms: number } & ({ body: string } | { failed: string } | { unseen: string });

/** What keeps the API server from calling the backend too. */
class BackendFault extends Error {}

const MOST_ENDPOINTS = 2;
const LONGEST_QUOTE = 300;
const MOST_BYTES = 32 << 20;
const CLIENT_CERTIFICATE = /CERTIFICATE_REQUIRED|BAD_CERTIFICATE|ALERT_HANDSHAKE_FAILURE/;
const WANTS_CERTIFICATE = 'it wants a client certificate, and only the API server has that';

function causeOf(error: unknown): string {
  const { code = '' } = error as NodeJS.ErrnoException;
  return CLIENT_CERTIFICATE.test(code) ? WANTS_CERTIFICATE : shorten(messageOf(error).trim(), 300);
}

/** A server that webhooks call. It is reached by a port-forward or directly, and verified as the API server would. */
class Backend {
  private readonly agent = new http.Agent({ keepAlive: true });
  /** How the first connection came about, or why none did. Later ones do not search again. */
  private route?: Promise<() => Promise<Duplex>>;
  private unused?: Duplex;

  constructor(
    private readonly address: ClientConfig,
    private readonly home?: BackendHome,
  ) {
    const createConnection = (_: unknown, done: (error: unknown, socket?: Duplex) => void): void =>
      void this.connect().then((socket) => done(null, socket), done);
    Object.assign(this.agent, { createConnection });
  }

  /** The time runs from when there is a connection, since the API server keeps its own open. */
  async post(path: string, body: string, seconds: number): Promise<BackendAnswer> {
    const headers = {
      host: `${serverNameOf(this.address)}:${portOf(this.address)}`,
      'content-type': 'application/json',
      accept: 'application/json',
      'user-agent': 'webhookset-explain',
    };
    const request = http.request({ agent: this.agent, method: 'POST', path, headers });
    const answered = once(request.end(body), 'response') as Promise<[http.IncomingMessage]>;
    let [start, late, cancel] = [NaN, false, (): void => undefined];
    request.on('error', () => undefined);
    request.once('socket', () => {
      start = systemClock.monotonic();
      cancel = systemClock.after(seconds * 1000, () => {
        late = true;
        request.destroy();
      });
    });
    const ms = (): number => Math.round(systemClock.monotonic() - start) || 0;
    try {
      const [response] = await answered;
      const text = await textOf(response);
      const { statusCode = 0 } = response;
      if (statusCode >= 200 && statusCode <= 206) return { body: text, ms: ms() };
      // A text that is cut could end in half of a Secret's value, which nothing would recognise.
      const said = `it answered ${statusCode} ${text.length > LONGEST_QUOTE ? '' : text.trim()}`.trim();
      return statusCode === 401 || statusCode === 403
        ? { unseen: `${said}; it may want the API server's client certificate or token`, ms: ms() }
        : { failed: said, ms: ms() };
    } catch (error) {
      if (late) return { failed: `it timed out: no answer within ${seconds}s`, ms: ms() };
      // The backend may close an idle connection just as it is used.
      if (request.reusedSocket && !(error instanceof RangeError)) return await this.post(path, body, seconds);
      if (error instanceof BackendFault || error instanceof RangeError)
        return { failed: error.message, ms: ms() };
      return { unseen: `it cannot be reached from here: ${causeOf(error)}`, ms: ms() };
    } finally {
      cancel();
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private async connect(): Promise<Duplex> {
    const open = await (this.route ??= this.search());
    const socket = this.unused;
    this.unused = undefined;
    return socket ?? open();
  }

  private async search(): Promise<() => Promise<Duplex>> {
    const failures: string[] = [];
    const { config } = this.home ?? {};
    const namespace = this.address.service?.namespace;
    for (const endpoint of (await this.endpoints()).slice(0, MOST_ENDPOINTS)) {
      const { pod, port } = endpoint;
      const routes: Record<string, () => Promise<Duplex>> = {
        ...(config &&
          namespace &&
          pod && {
            [`port-forward to pod ${namespace}/${pod}`]: async () =>
              this.shakeHands(endpoint, await portForward(config, { namespace, pod, port })),
          }),
        [nameOf({ ...endpoint, pod: undefined })]: () => this.shakeHands(endpoint),
      };
      for (const [name, open] of Object.entries(routes)) {
        try {
          this.unused = await open();
          return open;
        } catch (error) {
          if (error instanceof BackendFault) throw error;
          failures.push(`${name}: ${causeOf(error)}`);
        }
      }
    }
    throw new Error(failures.slice(0, 2).join('; '));
  }

  private async endpoints(): Promise<Endpoint[]> {
    const { service } = this.address;
    if (!service)
      return [{ host: serverNameOf(this.address), port: portOf(this.address), balanced: true, ready: true }];
    const { namespace, name } = service;
    if (!this.home) throw new Error(`its Service ${namespace}/${name} is in a cluster, and none is used`);
    const { client } = this.home;
    const found = await client.get(services, name, namespace);
    const labelSelector = `${SERVICE_NAME_LABEL}=${name}`;
    const slices =
      found && !found.spec?.externalName
        ? (await client.list({ resource: endpointSlices, namespace, labelSelector })).items
        : [];
    const endpoints = endpointsOf(service, found, slices);
    if (Array.isArray(endpoints)) return endpoints.filter(({ ready }) => ready);
    throw new (endpoints.reason === 'NoEndpoints' || !this.home.incomplete ? BackendFault : Error)(
      endpoints.message,
    );
  }

  /** A review may hold a Secret, so nothing is sent to a server that the API server would not trust. */
  private async shakeHands({ host, port }: Endpoint, tunnel?: Tunnel): Promise<Duplex> {
    const trust = decodeCaBundle(this.address.caBundle);
    const target: Probe = {
      host,
      port,
      trust,
      serverName: serverNameOf(this.address),
      tunnel: tunnel?.stream,
    };
    const socket = connectTls(target).once('close', () => tunnel?.stream.destroy());
    const cancel = systemClock.after(PROBE_TIMEOUT, () =>
      socket.destroy(new Error(`no TLS handshake within ${PROBE_TIMEOUT / 1000}s`)),
    );
    try {
      await once(socket, 'secureConnect');
      const { reason, code } = verifyPeer(socket, target, systemClock.now());
      if (reason === 'Answering') return socket.setNoDelay();
      const message = `its certificate is refused: ${reason}${code ? ` (${code})` : ''}`;
      // Without a caBundle it depends on the API server's own roots.
      throw trust.length > 0 ? new BackendFault(message) : new Error(`${message}, and it has no caBundle`);
    } catch (error) {
      socket.destroy();
      throw tunnel?.complaint() ? new Error(tunnel.complaint()) : error;
    } finally {
      cancel();
    }
  }
}

const portOf = ({ service, url = '' }: ClientConfig): number =>
  service ? (service.port ?? 443) : Number(new URL(url).port || 443);

async function textOf(response: http.IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > MOST_BYTES)
      throw new RangeError(`its answer is over ${MOST_BYTES >> 20} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

/** The backends whose Services are in one cluster. Webhooks of one server share its connections. */
export class Backends {
  private readonly known = new Map<string, Backend>();

  constructor(private readonly home?: BackendHome) {}

  post(address: ClientConfig, body: string, seconds: number): Promise<BackendAnswer> {
    const { service, url = '', caBundle } = address;
    const key = [Boolean(service), serverNameOf(address), portOf(address), caBundle].join(' ');
    const backend = this.known.get(key) ?? new Backend(address, this.home);
    this.known.set(key, backend);
    const path = (service ? service.path : new URL(url).pathname) || '/';
    return backend.post(`${path}?timeout=${seconds}s`, body, seconds);
  }

  close(): void {
    for (const backend of this.known.values()) backend.close();
  }
}
