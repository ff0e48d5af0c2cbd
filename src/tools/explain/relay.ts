import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { messageOf } from '../../common/errors.js';
import type { ClientConfig } from '../../kube/resources.js';
import { issueCa, issueLeaf } from '../../pki/issue.js';

const DAY = 86_400_000;

/** Answers the body of a call. */
type RelayHandler = (body: string) => Promise<string>;

/** The loopback server that the throwaway API server calls in place of every backend. */
export class Relay {
  private readonly handlers = new Map<string, RelayHandler>();

  static async start(): Promise<Relay> {
    const term = { now: Date.now(), lifetime: DAY };
    const ca = await issueCa('explain', term);
    const { certificate, key } = await issueLeaf(ca, ['127.0.0.1'], term);
    // The API server never sends a call again, so only it may close an idle connection.
    const server = https.createServer({ cert: certificate.pem, key, keepAliveTimeout: DAY });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return new Relay(server, btoa(ca.certificate.pem));
  }

  private constructor(
    private readonly server: https.Server,
    private readonly caBundle: string,
  ) {
    server.on('request', (request, response) => {
      this.answer(request).then(
        (body) => response.writeHead(200, { 'content-type': 'application/json' }).end(body),
        (error) => response.writeHead(502, { 'content-type': 'text/plain' }).end(messageOf(error)),
      );
    });
  }

  /** The path is random, so that no other user of this machine gets through to a backend. */
  serve(handler: RelayHandler): ClientConfig {
    const path = `/${randomUUID()}`;
    this.handlers.set(path, handler);
    const { port } = this.server.address() as AddressInfo;
    return { url: `https://127.0.0.1:${port}${path}`, caBundle: this.caBundle };
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private async answer(request: IncomingMessage): Promise<string> {
    const handler = this.handlers.get(request.url?.split('?')[0] ?? '');
    if (!handler) throw new Error('no such path');
    return handler(await text(request));
  }
}
