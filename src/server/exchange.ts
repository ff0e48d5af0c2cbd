import type { IncomingMessage, ServerResponse } from 'node:http';
import { MIB } from '../common/budget.js';
import type { Clock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { LogFields, Logger } from '../common/logger.js';
import { Chunks } from './chunks.js';
import { Deadline, type Deadlines, type Expiring } from './deadlines.js';
import { deadlineOf, type Limits } from './limits.js';
import { type Batch, ListAnswer, ListReview, partOf } from './list.js';
import type { Awaitable } from './plugin.js';
import { failed, replyTo } from './reply.js';
import { requestFields } from './request-fields.js';
import type { Room, Seat } from './room.js';
import { BadRequest, type Outcome, type RemoteRoute, type Reply, type Route } from './route.js';

export interface Host {
  clock: Clock;
  logger: Logger;
  limits: Limits;
  deadlines: Deadlines;
  room: Room;
  /** Resolves for one caller in each turn of the event loop, so that small calls are answered between large ones. */
  turn(url?: string): Promise<void>;
  send(response: ServerResponse, status: number, body: string | Buffer[], contentType?: string): void;
}

/** A body up to this size never waits. */
const SMALL = 64 * 1024;
/** Node would read megabytes from one connection before it looks at the next. */
const READ_PER_TURN = 256 * 1024;
/** What a call costs beside its body. */
const CALL_BYTES = 8 * 1024;
/** An AdmissionReview is held as bytes, as text and parsed. */
const ADMISSION_COPIES = 3;
/** A shorter list is not worth another thread. */
const LONG_LIST = MIB;
/** So that the other thread does not wait for this one between batches. */
const BATCHES_AHEAD = 8;
/** A list may grow in conversion, also one of the largest size. */
const ANSWER_GROWTH = 4 / 3;

const NO_ROOM = 'the server has no memory left for calls to this webhook';

/** One call to a webhook, from its headers to its one answer. */
export class Exchange implements Expiring {
  readonly expiresAt: number;
  readonly deadline = new Deadline();
  private readonly started: number;
  private readonly limit: number;
  /** NaN without a Content-Length. */
  private readonly declared: number;
  private received = 0;
  /** Until the call is over. */
  private body?: Chunks | ListReview = new Chunks();
  /** For the log, while the handler has it. */
  private review?: Buffer;
  private seat?: Seat;
  private reserved?: Promise<void>;
  private waited = false;
  private over = false;

  constructor(
    private readonly host: Host,
    readonly route: Route | RemoteRoute,
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
  ) {
    this.started = host.clock.monotonic();
    this.expiresAt = this.started + deadlineOf(request.url ?? '', host.limits);
    this.limit = route.type === 'Conversion' ? host.limits.conversionBytes : host.limits.admissionBytes;
    this.declared = Number(request.headers['content-length']);
  }

  receive(): void {
    const { request, route, host, declared } = this;
    if (declared > this.limit) return this.refuseTooLarge();
    this.seat = host.room.enter(route, CALL_BYTES + (declared < SMALL ? declared : SMALL));
    if (!this.seat) return this.refuseBusy('too many are in flight');

    host.deadlines.add(this);
    request.on('data', (chunk: Buffer) => this.accept(chunk));
    request.on('end', () => {
      if (this.received <= SMALL) this.handle();
      else this.handleLarge().catch((error) => this.reply(failed(error)));
    });
    request.on('error', () => this.refuse(400, 'the connection closed before the body was complete'));
  }

  private accept(chunk: Buffer): void {
    if (!this.body) return;
    const { length } = chunk;
    if ((this.received += length) > this.limit) return this.refuseTooLarge();
    if (this.received <= SMALL) return this.body.push(chunk);

    const converts = this.route.type === 'Conversion';
    try {
      if (converts && this.body instanceof Chunks) {
        chunk = Buffer.concat([this.body.take(), chunk]);
        this.body = new ListReview(this.host.limits.depth);
      }
      this.body.push(chunk);
    } catch (error) {
      return this.reply(failed(error));
    }
    const expected = this.declared || this.received;
    this.reserved = this.reserve(converts ? expected : expected * ADMISSION_COPIES);
    if (this.reserved) {
      this.waited = true;
      this.pauseUntil(this.reserved);
    } else if (this.received % READ_PER_TURN < length) this.pauseUntil(this.host.turn(this.request.url));
  }

  /** The rest of the body stays with the caller meanwhile. */
  private pauseUntil(ready: Promise<void>): void {
    this.request.pause();
    void ready.then(() => this.request.resume());
  }

  private reserve(bytes: number): Promise<void> | undefined {
    return this.seat && this.host.room.reserve(this.seat, bytes);
  }

  private async handleLarge(): Promise<void> {
    await this.reserved;
    if (this.body instanceof ListReview) return this.convertList(this.body);
    await this.host.turn(this.request.url);
    this.handle();
  }

  private handle(): void {
    if (!(this.body instanceof Chunks)) return;
    const body = (this.review = this.body.take());
    const amend = this.route.amend?.(body);
    const reply = this.answer(body, this.host.limits.depth);
    if (reply instanceof Promise)
      reply.then(
        (late) => this.reply(amend?.(late) ?? late),
        (error) => this.reply(failed(messageOf(error))),
      );
    else this.reply(amend?.(reply) ?? reply);
  }

  private answer(body: Buffer, depth: number): Awaitable<Reply> {
    const { route, deadline } = this;
    return 'remote' in route ? route.remote.answer(body, deadline) : replyTo(body, route, depth, deadline);
  }

  private async convertList(list: ListReview): Promise<void> {
    const longest = Math.floor(this.limit * ANSWER_GROWTH);
    const elsewhere = list.length >= LONG_LIST ? this.route.offload?.() : undefined;
    const answer = new ListAnswer();
    const convert = async ({ review, first }: Batch): Promise<ArrayBuffer | Reply> => {
      if (elsewhere) return elsewhere.answer(review, first).catch(failed);
      await this.host.turn(this.request.url);
      if (this.over) return failed('the call is over');
      // Its depth was counted as it arrived.
      return partOf(await this.answer(Buffer.from(review), Infinity), first);
    };
    try {
      for (const pending of startedAhead(list.reviews(), convert, elsewhere ? BATCHES_AHEAD : 0)) {
        const part = await pending;
        if (this.over) return;
        if (this.request.socket.destroyed) throw new BadRequest('the connection closed before the answer');
        if ('outcome' in part) return this.reply(part);
        answer.push(part);
        if (answer.length > longest)
          throw new Error(`the converted list is larger than ${longest} bytes; list fewer objects at a time`);
        await this.reserve(list.length + answer.length);
      }
      this.finish('converted', 200, answer.take(), 'application/json');
    } finally {
      elsewhere?.close();
    }
  }

  private reply({ outcome, status, body, failure, cause, stack }: Reply): void {
    // The timeout has been logged. This is mostly the handler's signal, thrown back.
    if (this.over || this.deadline.passed) return;
    if (status === 400) return this.refuse(status, body);
    // To wait with an answer that is already made would save nothing.
    if (body.length > 4 * SMALL && this.reserve(body.length))
      return this.refuseBusy(`its answer of ${body.length} bytes does not fit`);
    if (failure !== undefined)
      this.logger.error('Call failed', { request: this.requestFields, error: failure, cause, stack });
    this.finish(outcome, status, body, status === 200 ? 'application/json' : undefined);
  }

  expire(): void {
    const ms = Math.round(this.expiresAt - this.started);
    if (this.seat && (this.host.room.isWaiting(this.seat) || (this.waited && !this.request.complete)))
      return this.refuseBusy(`this one waited behind other large ones, and its ${ms} ms are up`);
    if (!this.request.complete) {
      this.response.setHeader('Connection', 'close');
      return this.refuse(408, `the body did not arrive within ${ms} ms`);
    }
    this.logger.error('Call timed out', { request: this.requestFields, ms });
    const late = this.waited ? ', part of which the call waited behind other large ones' : '';
    // Not 504: the API server shows the text of a 500 only.
    this.finish('timeout', 500, `the handler did not answer within ${ms} ms${late}`);
    this.deadline.pass();
    if ('remote' in this.route) this.route.remote.overdue();
  }

  /** The rest is read and dropped: closing on a client that still writes would cost it the answer. */
  private refuseTooLarge(): void {
    this.refuse(413, `the body is larger than ${this.limit} bytes`);
  }

  /** Not 503, whose text the API server would not show. */
  private refuseBusy(cause: string): void {
    this.refuse(500, `${NO_ROOM}: ${cause}`);
  }

  private refuse(status: number, reason: string): void {
    if (this.over) return;
    this.logger.debug('Request refused', { status, reason });
    this.finish('error', status, reason);
  }

  private finish(outcome: Outcome, status: number, body: string | Buffer[], contentType?: string): void {
    if (this.over) return;
    const { host, seat } = this;
    this.over = true;
    this.body = this.review = this.seat = undefined;
    host.deadlines.delete(this);
    host.send(this.response, status, body, contentType);
    if (seat && (typeof body !== 'string' || body.length > SMALL)) this.leaveOnceRead(seat);
    else if (seat) host.room.leave(seat);
    this.route.observe?.(outcome, (host.clock.monotonic() - this.started) / 1000);
  }

  /** A large answer stays in memory until its caller has read it, or is cut off. */
  private leaveOnceRead(seat: Seat): void {
    const { room, deadlines, clock, limits } = this.host;
    const { socket } = this.request;
    if (socket.destroyed) return room.leave(seat);
    const cutOff: Expiring = {
      route: seat,
      deadline: new Deadline(),
      expiresAt: Math.max(this.expiresAt, clock.monotonic() + limits.callMs),
      expire: () => socket.destroy(),
    };
    const leave = (): void => {
      socket.off('close', leave);
      this.response.off('finish', leave);
      deadlines.delete(cutOff);
      room.leave(seat);
    };
    deadlines.add(cutOff);
    socket.on('close', leave);
    this.response.on('finish', leave);
  }

  private get requestFields(): LogFields | undefined {
    return this.review && requestFields(this.review);
  }

  private get logger(): Logger {
    return this.route.logger ?? this.host.logger;
  }
}

/** Yields what `start` makes of each item, once it has been called for up to `ahead` more. */
function* startedAhead<I, T>(items: Iterable<I>, start: (item: I) => T, ahead: number): Generator<T> {
  const started: T[] = [];
  for (const item of items) if (started.push(start(item)) > ahead) yield started.shift() as T;
  yield* started;
}
