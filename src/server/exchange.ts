import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Clock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import { parseJson, printJson } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import { admit } from './admission.js';
import { convert } from './conversion.js';
import type { Deadlines, Expiring } from './deadlines.js';
import { deadlineOf, type Limits, nestsTo } from './limits.js';
import { type Answer, BadRequest, type Outcome, type Route } from './route.js';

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
  private readonly started: number;
  private chunks: Buffer[] = [];
  private over = false;

  constructor(
    private readonly host: Host,
    private readonly route: Route,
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
    try {
      const answer = (this.route.type === 'Conversion' ? convert : admit)(this.parse(), this.route);
      if (answer instanceof Promise)
        answer.then((late) => this.reply(late)).catch((error) => this.fail(error));
      else this.reply(answer);
    } catch (error) {
      this.fail(error);
    }
  }

  private parse(): unknown {
    const { depth } = this.host.limits;
    const body = this.chunks.length === 1 ? (this.chunks[0] as Buffer) : Buffer.concat(this.chunks);
    this.chunks = [];
    if (nestsTo(depth, body)) throw new BadRequest(`the body is nested ${depth} levels deep or more`);
    try {
      return parseJson(body.toString());
    } catch (error) {
      // The parser's own message quotes the body, which can be a Secret.
      throw new BadRequest(
        error instanceof RangeError
          ? 'the body is nested too deep to read exactly'
          : 'the body is not valid JSON',
      );
    }
  }

  private reply({ outcome, review, failure }: Answer): void {
    if (this.over) return;
    if (failure) this.logger.error('Call failed', { error: failure });
    this.finish(outcome, 200, printJson(review), 'application/json');
  }

  /** An HTTP error and not a denial, so that the webhook's failurePolicy decides. */
  private fail(error: unknown): void {
    if (error instanceof BadRequest) return this.refuse(400, error.message);
    const stack = error instanceof Error ? error.stack : undefined;
    this.logger.error('Call failed', { error: messageOf(error), stack });
    this.finish('error', 500, `the handler failed: ${messageOf(error)}`);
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
