import type { MessagePort } from 'node:worker_threads';
import { messageOf } from '../../common/errors.js';

/** An object's methods take and return plain data, so that another thread can call them. */
export type Methods<T> = { [Name in keyof T]: (...args: never[]) => unknown };

type Request = [id: number, method: string, args: unknown[]];
type Response = [id: number, method: null, result: unknown, error?: string];

const NO_RESPONSE = 0;

const moved = (values: unknown[]): ArrayBuffer[] => values.filter((value) => value instanceof ArrayBuffer);

/**
 * Calls the methods of the thread at the other end of a port, and lets it call ours. Calls arrive in order.
 * A call's argument or result that is a bare ArrayBuffer moves to the other thread. All else is copied.
 */
export class Channel<Theirs extends Methods<Theirs>> {
  /** How many responses have arrived. Requests do not count: an endless loop can still send log lines. */
  responses = 0;
  private readonly pending = new Map<
    number,
    { resolve(result: unknown): void; reject(error: Error): void }
  >();
  private readonly offered: Record<string, (...args: unknown[]) => unknown>[] = [];
  private lastId = NO_RESPONSE;
  private closed?: Error;

  constructor(private readonly port: MessagePort) {
    port.on('message', (message: Request | Response) => {
      if (message[1] === null) this.settle(message);
      else this.serve(message);
    });
  }

  /** Lets the other side call this object's methods. */
  offer(methods: object): void {
    this.offered.push(methods as (typeof this.offered)[number]);
  }

  call<Name extends keyof Theirs & string>(
    method: Name,
    ...args: Parameters<Theirs[Name]>
  ): Promise<Awaited<ReturnType<Theirs[Name]>>> {
    return this.request(method, args) as Promise<Awaited<ReturnType<Theirs[Name]>>>;
  }

  /** A call with no response. If the method throws, that is an uncaught exception of its own thread. */
  notify<Name extends keyof Theirs & string>(method: Name, ...args: Parameters<Theirs[Name]>): void {
    this.port.postMessage([NO_RESPONSE, method, args]);
  }

  /** Resolves to true once the other side's event loop has turned, or to false if the channel closes first. */
  ping(): Promise<boolean> {
    return this.request('', []).then(
      () => true,
      () => false,
    );
  }

  /** Fails the calls that wait, and all later ones. What the other side has sent already still arrives. */
  close(reason: Error): void {
    this.closed = reason;
    for (const call of this.pending.values()) call.reject(reason);
    this.pending.clear();
  }

  private request(method: string, args: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.closed) return reject(this.closed);
      this.port.postMessage([++this.lastId, method, args], moved(args));
      this.pending.set(this.lastId, { resolve, reject });
    });
  }

  private serve([id, method, args]: Request): void {
    const invoke = (): unknown => this.offered.find((methods) => method in methods)?.[method]?.(...args);
    if (id === NO_RESPONSE) return void invoke();
    const succeed = (result: unknown): void => this.port.postMessage([id, null, result], moved([result]));
    const fail = (error: unknown): void => this.port.postMessage([id, null, undefined, messageOf(error)]);
    try {
      const result = invoke();
      if (result instanceof Promise) result.then(succeed).catch(fail);
      else succeed(result);
    } catch (error) {
      fail(error);
    }
  }

  private settle([id, , result, error]: Response): void {
    this.responses++;
    const call = this.pending.get(id);
    this.pending.delete(id);
    if (error === undefined) call?.resolve(result);
    else call?.reject(new Error(error));
  }
}
