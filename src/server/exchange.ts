import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Clock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import { Deadline, type Deadlines, type Expiring } from './deadlines.js';
import { deadlineOf, type Limits } from './limits.js';
import { failed, replyTo } from './reply.js';
import type { Outcome, RemoteRoute, Reply, Route } from './route.js';

export interface Host {
  clock: Clock;
  logger: Logger;
  limits: Limits;
  deadlines: Deadlines;
  send(response: ServerResponse, status: number, body: string, contentType?: string): void;
}

/** One call to a webhook, from its headers to its one answer. */
export class Exchange implements Expiring {
  readonly expiresAt: number;
  readonly deadline = new Deadline();
  private readonly started: number;
  private chunks: Buffer[] = [];
  private over = false;

  constructor(
    private readonly host: Host,
    readonly route: Route | RemoteRoute,
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
  ) {
    this.started = host.clock.monotonic();
    this.expiresAt = this.started + deadlineOf(request.url ?? '', host.limits);
  }

  receive(): void {
    const { request, route, host } = this;
    const limit = route.type === 'Conversion' ? host.limits.conversionBytes : host.limits.admissionBytes;
    // The rest is read and dropped: closing on a client that still writes would cost it the answer.
    const tooLarge = (): void => this.refuse(413, `the body is larger than ${limit} bytes`);
    if (Number(request.headers['content-length']) > limit) return tooLarge();

    host.deadlines.add(this);
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      if ((size += chunk.length) > limit) tooLarge();
      else if (!this.over) this.chunks.push(chunk);
    });
    request.on('end', () => this.handle());
    request.on('error', () => this.refuse(400, 'the connection closed before the body was complete'));
  }

  private handle(): void {
    if (this.over) return;
    const { route, host } = this;
    const body = this.takeBody();
    const amend = route.amend?.(body);
    const reply =
      'remote' in route
        ? route.remote.answer(body, this.deadline)
        : replyTo(body, route, host.limits.depth, this.deadline);
    if (reply instanceof Promise)
      reply.then(
        (late) => this.reply(amend?.(late) ?? late),
        (error) => this.reply(failed(messageOf(error))),
      );
    else this.reply(amend?.(reply) ?? reply);
  }

  private takeBody(): Buffer {
    const { chunks } = this;
    this.chunks = [];
    return chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
  }

  private reply({ outcome, status, body, failure, stack }: Reply): void {
    // The timeout has been logged. This is mostly the handler's signal, thrown back.
    if (this.deadline.passed) return;
    if (status === 400) return this.refuse(status, body);
    if (failure !== undefined) this.logger.error('Call failed', { error: failure, stack });
    this.finish(outcome, status, body, status === 200 ? 'application/json' : undefined);
  }

  expire(): void {
    const ms = Math.round(this.expiresAt - this.started);
    if (!this.request.complete) {
      this.response.setHeader('Connection', 'close');
      return this.refuse(408, `the body did not arrive within ${ms} ms`);
    }
    this.logger.error('Call timed out', { ms });
    // Not 504: the API server shows the text of a 500 only.
    this.finish('timeout', 500, `the handler did not answer within ${ms} ms`);
    this.deadline.pass();
    if ('remote' in this.route) this.route.remote.overdue();
  }

  private refuse(status: number, reason: string): void {
    if (this.over) return;
    this.logger.debug('Request refused', { status, reason });
    this.finish('error', status, reason);
  }

  private finish(outcome: Outcome, status: number, body: string, contentType?: string): void {
    if (this.over) return;
    this.over = true;
    this.chunks = [];
    this.host.deadlines.delete(this);
    this.host.send(this.response, status, body, contentType);
    this.route.observe?.(outcome, (this.host.clock.monotonic() - this.started) / 1000);
  }

  private get logger(): Logger {
    return this.route.logger ?? this.host.logger;
  }
}
