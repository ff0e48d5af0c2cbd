import { Writable } from 'node:stream';
import type { Cancel, Clock } from '../../common/clock.js';

export const LONGEST_LINE = 16 * 1024;
// A short line takes the main thread about as long to write as one of this size.
const LEAST_COST = 512;
const [LEFT, DROPPED] = [0, 1];

type Write = (...args: unknown[]) => boolean;

export const cut = (text: string): string =>
  text.length > LONGEST_LINE
    ? `${text.slice(0, LONGEST_LINE)}… (${text.length - LONGEST_LINE} more characters)`
    : text;

/**
 * How much a thread may still log or print. The main thread renews it, so lines cannot pile up while that thread is
 * held up. It is in shared memory, since a thread that logs in a loop reads no message.
 */
export class LogQuota {
  constructor(readonly shared = new Int32Array(new SharedArrayBuffer(8))) {}

  /** The line that `print` makes, or undefined if it is dropped. */
  take(print: () => string): string | undefined {
    if (Atomics.load(this.shared, LEFT) <= 0) return void Atomics.add(this.shared, DROPPED, 1);
    const line = print();
    Atomics.sub(this.shared, LEFT, Math.max(line.length, LEAST_COST));
    return line;
  }

  /** Holds each write to the stream to this quota. */
  guard(stream: NodeJS.WritableStream): void {
    const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
    const write = stream.write.bind(stream) as Write;
    const discard = nowhere.write.bind(nowhere) as Write;
    stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
      const line = this.take(() => (chunk.length > LONGEST_LINE ? `${cut(String(chunk))}\n` : String(chunk)));
      if (line === undefined) return discard('', ...rest);
      return write(chunk.length > LONGEST_LINE ? line : chunk, ...rest);
    };
  }

  /** For the main thread. `onDropped` hears of each second in which lines were dropped. */
  renew(perSecond: number, clock: Clock, onDropped: (lines: number) => void): Cancel {
    let cancel: Cancel;
    const report = (): void => {
      const lines = Atomics.exchange(this.shared, DROPPED, 0);
      if (lines > 0) onDropped(lines);
    };
    const tick = (): void => {
      report();
      Atomics.store(this.shared, LEFT, perSecond);
      cancel = clock.after(1000, tick);
    };
    tick();
    return () => {
      cancel();
      report();
    };
  }
}
