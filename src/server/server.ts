import { constants } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { SecureContext, TLSSocket } from 'node:tls';
import { containerBudget } from '../common/budget.js';
import { type Clock, sleep } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { Limiter } from '../common/limiter.js';
import type { Logger } from '../common/logger.js';
import { release } from './chunks.js';
import { Connections } from './connections.js';
import { Deadlines } from './deadlines.js';
import { Exchange, type Host } from './exchange.js';
import { type Limits, limitsWithin } from './limits.js';
import { PROTECTION_PROTOCOL, PROTECTION_TYPES, protectionPath, protectionRoutes } from './protection.js';
import { Room } from './room.js';
import { METHODS, type ProtectionType, type RemoteRoute, type Route } from './route.js';
import { type PemPair, SecureContexts } from './secure-contexts.js';

export type { Limits } from './limits.js';
export type { Outcome, Route } from './route.js';
export type { PemPair } from './secure-contexts.js';

/** Decides by its client certificate who may send an admission review. */
export interface Callers {
  refusal(socket: TLSSocket): string | undefined;
}

export interface ServerOptions {
  logger: Logger;
  clock: Clock;
  limits?: Partial<Limits>;
  /** Default: anyone. */
  callers?: Callers;
}

/** How the answer to a refused caller starts. The API server puts it into its own error. */
export const CALLER_REFUSED = 'the operator refused the client certificate';

const ANY_NAME = '*';
const REVISION = '/revision';
const JSON_TYPE = /^application\/json\s*(;|$)/i;
// A resumed session shows no certificate, and a rotation waits until it has seen the new one.
const NO_RESUMPTION = { secureOptions: constants.SSL_OP_NO_TICKET };

/** Serves any number of webhooks on one port: a certificate by the name asked for, a handler by the path. */
export class WebhookServer {
  /** How many calls have reached a webhook. */
  callCount = 0;
  private readonly host: Host;
  private readonly server: Server;
  private readonly callers?: Callers;
  private readonly routes = new Map<string, Route | RemoteRoute>();
  private readonly certificates = new Map<string, PemPair>();
  private readonly contexts = new SecureContexts();
  private readonly connections: Connections;
  private readonly quiet = new AbortController();
  private inFlight = 0;
  private protects = false;
  private drained?: Promise<void>;

  constructor({ logger, clock, limits: given, callers }: ServerOptions) {
    const limits = { ...limitsWithin(containerBudget()), ...given };
    const turns = new Limiter(1);
    this.callers = callers;
    this.connections = new Connections(limits.connections);
    this.host = {
      logger,
      clock,
      limits,
      deadlines: new Deadlines(clock),
      room: new Room(limits.inFlightBytes),
      turn: (url) => turns.run(nextTurn, url),
      send: this.send.bind(this),
    };
    const { idleMs, callMs } = limits;
    const select = this.select.bind(this);
    this.server = createServer(
      {
        ...NO_RESUMPTION,
        // With no context, TLS falls back on the one for any name, or else ends the handshake with an alert.
        SNICallback(this: TLSSocket, name, done) {
          done(null, select(name, this));
        },
        ALPNCallback: ({ protocols }) =>
          protocols.find((one) => one === 'http/1.1' || (one === PROTECTION_PROTOCOL && this.protects)),
        requestCert: callers !== undefined,
        rejectUnauthorized: false,
        handshakeTimeout: callMs,
        keepAliveTimeout: idleMs,
        // Node counts these from the handshake, and the API server opens spare connections that it uses later.
        headersTimeout: idleMs,
        requestTimeout: idleMs,
      },
      (request, response) => this.dispatch(request, response),
    );
    this.server.on('connection', (socket: Socket) => this.connections.add(socket));
  }

  async listen(address: { host?: string; port: number }): Promise<AddressInfo> {
    await once(this.server.listen(address), 'listening');
    this.server.on('error', (error) => this.host.logger.error('Cannot accept', { error: messageOf(error) }));
    return this.server.address() as AddressInfo;
  }

  /** `*` serves every other name, and clients that send none. Any other pair is read when first asked for. */
  setCertificate(serverName: string, { cert, key }: PemPair): void {
    const known = this.certificates.get(serverName.toLowerCase());
    if (known?.cert === cert && known.key === key) return;
    if (serverName === ANY_NAME) this.server.setSecureContext({ ...NO_RESUMPTION, cert, key });
    this.certificates.set(serverName.toLowerCase(), { cert, key });
  }

  deleteCertificate(serverName: string): void {
    if (serverName === ANY_NAME) this.server.setSecureContext(NO_RESUMPTION);
    this.certificates.delete(serverName.toLowerCase());
  }

  setRoute(path: string, route: Route | RemoteRoute): void {
    const method = METHODS[route.type];
    if (!('remote' in route) && typeof route.handler[method] !== 'function')
      throw new TypeError(
        `the handler of ${path} has no ${method} method, which a ${route.type} webhook needs`,
      );
    this.routes.set(path, route);
    for (const one of protectionRoutes(route))
      this.routes.set(protectionPath(one.type as ProtectionType, path), one);
    if ('handler' in route && route.handler.protection) this.protects = true;
  }

  deleteRoute(path: string): void {
    this.routes.delete(path);
    for (const type of PROTECTION_TYPES) this.routes.delete(protectionPath(type, path));
  }

  /** Resolves once the calls that are now in flight on `route` have been answered, or have missed their deadline. */
  async callsEnded(route: Route | RemoteRoute): Promise<void> {
    await Promise.all([route, ...protectionRoutes(route)].map((one) => this.host.deadlines.ended(one)));
  }

  /**
   * Serves for `ms` more, while the Service stops sending calls here, and asks every caller to reconnect.
   * Then stops listening, finishes the calls in flight and closes what is left.
   */
  drain(ms: number): Promise<void> {
    return (this.drained ??= this.shutDown(ms));
  }

  private async shutDown(ms: number): Promise<void> {
    const { clock, limits } = this.host;
    if (ms > 0 && this.server.listening) await sleep(clock, ms);
    const closed = new Promise((resolve) => this.server.close(resolve));
    if (this.inFlight > 0) await sleep(clock, limits.finishMs, this.quiet.signal);
    this.connections.closeAll();
    this.host.deadlines.clear();
    await closed;
  }

  private select(name: string, socket: TLSSocket): SecureContext | undefined {
    const pair = this.certificates.get(name.toLowerCase());
    try {
      return pair && this.contexts.lend(pair, socket);
    } catch (error) {
      this.host.logger.error('Unusable certificate', { serverName: name, error: messageOf(error) });
      return undefined;
    }
  }

  private dispatch(request: IncomingMessage, response: ServerResponse): void {
    this.inFlight++;
    response.on('close', this.settle);
    const { method, url = '' } = request;
    const query = url.indexOf('?');
    const path = query < 0 ? url : url.slice(0, query);
    const probed = method === 'GET' && path.startsWith(`${REVISION}/`);
    const route = this.routes.get(probed ? path.slice(REVISION.length) : path);

    if (!route) return this.send(response, 404, 'no webhook is served at this path');
    if (probed)
      return 'remote' in route && route.remote.failing()
        ? this.send(response, 503, 'the handler keeps failing')
        : this.send(response, 200, route.revision);
    if (method !== 'POST') return this.send(response.setHeader('Allow', 'POST'), 405, 'a webhook takes POST');
    // The API server has no setting for a client certificate on a conversion.
    const refusal =
      route.type !== 'Conversion' && !route.protects && this.callers?.refusal(request.socket as TLSSocket);
    if (refusal) {
      route.observe?.('error', 0);
      // Not 401: the API server would not show the text.
      return this.send(response, 403, `${CALLER_REFUSED} (${refusal})`);
    }
    if (!JSON_TYPE.test(request.headers['content-type'] ?? ''))
      return this.send(response, 415, 'the content type must be application/json');
    this.callCount++;
    const connection = this.connections.use(request.socket);
    if (connection) response.on('close', () => connection.calls--);
    new Exchange(this.host, route, request, response).receive();
  }

  private readonly settle = (): void => {
    if (--this.inFlight === 0 && !this.server.listening) this.quiet.abort();
  };

  private send(
    response: ServerResponse,
    status: number,
    body: string | Buffer[],
    type = 'text/plain; charset=utf-8',
  ): void {
    if (this.drained) response.setHeader('Connection', 'close');
    const whole = typeof body === 'string';
    const length = whole ? Buffer.byteLength(body) : body.reduce((sum, part) => sum + part.length, 0);
    response.writeHead(status, { 'Content-Type': type, 'Content-Length': length });
    if (whole) response.end(body);
    else writeInTurn(response, body);
  }
}

/** Written at once, all parts would be encrypted in one turn, into a second copy. */
function writeInTurn(response: ServerResponse, parts: Buffer[]): void {
  const part = parts.shift();
  if (!part) return void response.end();
  response.write(part, (error) => {
    if (error) return;
    release(part);
    writeInTurn(response, parts);
  });
}
