// A long ConversionReview is never parsed whole. It is cut between objects into short reviews, and their answers are
// joined as bytes. So it costs its own size once, and the parsed form of a few objects.
import { randomUUID } from 'node:crypto';
import { isObject, type JsonObject, valueAt } from '../common/json.js';
import { Chunks, release } from './chunks.js';
import { closingQuote, DEFAULT_LIMITS } from './limits.js';
import { parseBody } from './reply.js';
import { BadRequest, type Reply } from './route.js';

/** A few milliseconds of work, whose garbage dies young. */
const BATCH_BYTES = 96 * 1024;
/** The review without its objects, which each batch repeats. */
const ENVELOPE_BYTES = 64 * 1024;
const OBJECT_BYTES = DEFAULT_LIMITS.admissionBytes;
/** Inside the review, its request and the list. */
const LIST_DEPTH = 3;

const NO_LIST = 'expected a ConversionReview that is short but for the list request.objects';
const OPENING = '"convertedObjects":[';
const CLOSING = ']}}';

/** Some of a list's objects, in a review of their own. */
export interface Batch {
  review: ArrayBuffer;
  first: boolean;
}

/** A ConversionReview as it arrives. It only counts brackets: whether the text is JSON is left to JSON.parse. */
export class ListReview {
  /** The bytes of the objects that have not been taken. */
  length = 0;
  private readonly batches: Buffer[][] = [];
  private readonly pending = new Chunks();
  private head?: Buffer;
  private inList = false;
  private depth = 0;
  private inString = false;
  /** 1 if the last chunk ended in a backslash. */
  private skip = 0;

  constructor(private readonly depthLimit: number) {}

  /** Takes over the chunk. Throws a BadRequest. */
  push(chunk: Buffer): void {
    let from = 0;
    for (let at = this.skip; (at = this.nextMark(chunk, at, from)) < chunk.length; from = ++at) {
      this.pending.push(pieceOf(chunk, from, at));
      if (this.inList) {
        this.length += this.pending.length;
        this.batches.push(this.pending.takeParts());
      } else this.head = this.pending.take();
      this.inList = this.depth === LIST_DEPTH;
    }
    this.pending.push(from === 0 ? chunk : pieceOf(chunk, from));
    if (from > 0) release(chunk);
    if (this.pending.length <= (this.inList ? OBJECT_BYTES : ENVELOPE_BYTES)) return;
    throw new BadRequest(this.inList ? `one object is larger than ${OBJECT_BYTES} bytes` : NO_LIST);
  }

  /** Once all has arrived: a review for each batch, which is forgotten as it is taken. Throws a BadRequest. */
  *reviews(): Generator<Batch> {
    const [head, tail] = this.envelope();
    const alone = this.batches.length === 1;
    for (let batch, first = true; (batch = this.batches.shift()); first = false) {
      // A stray comma, which would vanish with the cut.
      if (!alone && !batch.some((part) => part.includes('{')))
        throw new BadRequest('request.objects must be a list of objects');
      const review = joined([head, ...batch, tail]);
      for (const part of batch) {
        this.length -= part.length;
        release(part);
      }
      yield { review, first };
    }
  }

  private envelope(): [head: Buffer, tail: Buffer] {
    const mark = randomUUID();
    const parts = [this.head ?? Buffer.alloc(0), Buffer.from(`["${mark}"]`), this.pending.take()];
    const review = this.head && parseBody(Buffer.concat(parts), this.depthLimit);
    const objects = valueAt(review, ['request', 'objects']);
    if (!isObject(review) || !Array.isArray(objects) || objects[0] !== mark) throw new BadRequest(NO_LIST);
    const { apiVersion, kind } = review;
    const { uid, desiredAPIVersion } = review.request as JsonObject;
    const text = (value: unknown): unknown => (typeof value === 'string' ? value : undefined);
    const request = { uid: text(uid), desiredAPIVersion: text(desiredAPIVersion), list: mark, objects: [] };
    const empty = JSON.stringify({ apiVersion: text(apiVersion), kind: text(kind), request });
    return [Buffer.from(empty.slice(0, -CLOSING.length)), Buffer.from(CLOSING)];
  }

  /** The index of the next bracket of the list, or of a comma that ends a batch. Otherwise the chunk's length. */
  private nextMark(chunk: Buffer, start: number, from: number): number {
    // Not at the top level, where a bundler makes them variables that are read anew for each byte.
    const QUOTE = 0x22;
    const COMMA = 0x2c;
    const OPEN_LIST = 0x5b;
    const CLOSE_LIST = 0x5d;
    const OPEN_MAP = 0x7b;
    const CLOSE_MAP = 0x7d;
    const { length } = chunk;
    const { inList, depthLimit } = this;
    const full = from + BATCH_BYTES - this.pending.length;
    let { depth } = this;
    let at = this.inString ? closingQuote(chunk, start) + 1 : start;
    for (; at < length; at++) {
      const byte = chunk[at];
      if (byte === QUOTE) {
        at = closingQuote(chunk, at + 1);
      } else if (byte === OPEN_LIST || byte === OPEN_MAP) {
        if (++depth >= depthLimit)
          throw new BadRequest(`the body is nested ${depthLimit} levels deep or more`);
        if (depth === LIST_DEPTH && byte === OPEN_LIST && !this.head) break;
      } else if (byte === CLOSE_LIST || byte === CLOSE_MAP) {
        if (--depth >= LIST_DEPTH || !inList) continue;
        if (byte === CLOSE_MAP) throw new BadRequest('the body is not valid JSON');
        break;
      } else if (byte === COMMA && depth === LIST_DEPTH && inList && at >= full) break;
    }
    this.depth = depth;
    this.inString = at > length;
    this.skip = Math.max(at - length - 1, 0);
    return at;
  }
}

/** Unlike Buffer.concat, never in memory that it shares. */
function joined(parts: Buffer[]): ArrayBuffer {
  const whole = Buffer.allocUnsafeSlow(parts.reduce((sum, { length }) => sum + length, 0));
  parts.reduce((at, part) => at + part.copy(whole, at), 0);
  return whole.buffer;
}

/** A copy, so that each piece of a chunk can be freed with its own batch. */
const pieceOf = (chunk: Buffer, from: number, to?: number): Buffer =>
  Buffer.from(joined([chunk.subarray(from, to)]));

/** What a batch adds to its list's answer, or else the reply that fails the list. */
export function partOf(reply: Reply, first: boolean): ArrayBuffer | Reply {
  const { outcome, body } = reply;
  if (outcome !== 'converted') return reply;
  // The objects come last.
  const text = body.slice(first ? 0 : body.indexOf(OPENING) + OPENING.length - 1, -CLOSING.length);
  const part = Buffer.allocUnsafeSlow(Buffer.byteLength(text));
  part.write(text);
  if (!first) part.write(',');
  return part.buffer;
}

/** The answers to a list's batches, as one. */
export class ListAnswer {
  length = 0;
  private readonly parts: Buffer[] = [];

  push(part: ArrayBuffer): void {
    this.parts.push(Buffer.from(part));
    this.length += part.byteLength;
  }

  take(): Buffer[] {
    return [...this.parts.splice(0), Buffer.from(CLOSING)];
  }
}
