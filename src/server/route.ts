import type { Logger } from '../common/logger.js';
import { applyDefaults } from '../schema/defaults.js';
import type { GroupVersionKind, Schema, SchemaSource } from '../schema/schema.js';
import { Deadline } from './deadlines.js';
import type { Call, Handler } from './plugin.js';
import type { Secrecy } from './secrecy.js';

export type Outcome = 'allowed' | 'patched' | 'denied' | 'converted' | 'error' | 'timeout';

export type ProtectionType = 'Mutating' | 'Validating';

export interface Route {
  type: 'Mutating' | 'Validating' | 'Conversion';
  handler: Handler;
  /** What `GET /revision<path>` answers, so that a probe can tell which handler is loaded. */
  revision: string;
  logger?: Logger;
  /** Behind `call.schema()` and `call.applyDefaults()`. */
  schemas?: SchemaSource;
  /** Of the plugin's own output. */
  secrecy?: Secrecy;
  /** The caller supplied the object and has no log, so a Secret's errors keep their text. */
  direct?: true;
  /** It protects a conversion's kept data, and may be called by whoever may call the conversion. */
  protects?: true;
  observe?: (outcome: Outcome, seconds: number) => void;
  /** Given a request's bytes, what to do to its reply, if anything. */
  amend?: (body: Buffer) => ((reply: Reply) => Reply) | undefined;
  /** Takes one long list to another thread. */
  offload?: () => Offloaded;
}

/** Converts one list, a batch at a time. */
export interface Offloaded {
  /** Takes over the review, and resolves as `partOf` its reply. */
  answer(review: ArrayBuffer, first: boolean): Promise<ArrayBuffer | Reply>;
  close(): void;
}

/** A handler on another thread. */
export interface Remote {
  /** With `protection`, the body is for that webhook of a conversion. */
  answer(body: Uint8Array, deadline: Deadline, protection?: ProtectionType): Promise<Reply>;
  /** A call has missed its deadline. */
  overdue(): void;
  /** Whether it keeps failing, so that a probe must not take it for loaded. */
  failing(): boolean;
}

export interface RemoteRoute extends Omit<Route, 'handler'> {
  remote: Remote;
}

/** The handler's method that each type of webhook calls. */
export const METHODS = { Mutating: 'mutate', Validating: 'validate', Conversion: 'convert' } as const;

/** A review to send back, and how the call went. */
export interface Answer {
  outcome: Outcome;
  review: object;
  /** For the log, where the review itself reports a failure. */
  failure?: string;
  cause?: string;
  stack?: string;
}

/** A response to send, as plain data. `failure`, `cause` and `stack` are for the log. */
export interface Reply extends Omit<Answer, 'review'> {
  status: number;
  body: string;
}

/** The request is at fault, not the handler. */
export class BadRequest extends Error {}

/** Any promise, also one of another library. */
export const isPending = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as Partial<PromiseLike<unknown>> | undefined)?.then === 'function';

/** A class, because V8 is slow to make an object literal that has a getter. */
class TimedCall implements Call {
  readonly #deadline: Deadline;

  constructor(
    readonly kind: GroupVersionKind,
    readonly schema: Call['schema'],
    readonly applyDefaults: Call['applyDefaults'],
    deadline: Deadline,
  ) {
    this.#deadline = deadline;
  }

  get signal(): AbortSignal {
    return this.#deadline.signal;
  }
}

export function callOn(
  kind: GroupVersionKind,
  schemas: SchemaSource | undefined,
  deadline = new Deadline(),
): Call {
  const schema = (): Promise<Schema | undefined> =>
    schemas?.schemaOf(kind) ?? Promise.reject(new Error('this webhook was given no source of schemas'));
  return new TimedCall(
    kind,
    schema,
    async (object) => applyDefaults((await schema()) ?? {}, object),
    deadline,
  );
}
