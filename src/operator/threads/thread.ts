import { MessageChannel, type MessagePort, type ResourceLimits, Worker } from 'node:worker_threads';
import type { Cancel, Clock } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import type { Logger } from '../../common/logger.js';
import { withheldError } from '../../server/secrecy.js';
import { Channel, type Methods } from './channel.js';
import { logSink } from './log.js';

export const CAUSES = ['load', 'exception', 'exit', 'memory', 'unresponsive'] as const;

/** Why a thread ended without being asked to. */
export class Crash extends Error {
  constructor(
    override readonly cause: (typeof CAUSES)[number],
    message: string,
    /** The stack of an uncaught exception. */
    readonly trace?: string,
  ) {
    super(message);
  }
}

/** The `workerData` of a thread. */
export interface ThreadData<Settings> {
  /** Not `parentPort`, to which a library of a plugin may write. */
  port: MessagePort;
  settings: Settings;
  /** The thread sets this once it has seen a Secret. Shared memory, since a message could arrive after its crash. */
  seenSecret: Uint8Array<SharedArrayBuffer>;
}

export interface ThreadOptions {
  /** What messages call it. */
  name: string;
  entry: URL;
  settings: unknown;
  heap: ResourceLimits;
  /** How long its event loop may be blocked, in milliseconds. */
  livenessTimeout: number;
  /** If given, it holds in place of `livenessTimeout` until `running` is called. */
  startTimeout?: number;
  /** Called at most once, and never after `stop`. */
  onCrash: (crash: Crash) => void;
  clock: Clock;
  logger: Logger;
}

// Missed pings are counted, not time, so a pause of the whole process ends no thread.
const PINGS = 16;
const PINGS_IF_SUSPECT = 4;

/** A worker thread, watched from the thread that started it. */
export class Thread<Theirs extends Methods<Theirs>> {
  readonly channel: Channel<Theirs>;
  private readonly worker: Worker;
  private cancelPing?: Cancel;
  private unanswered = 0;
  /** Absent once the thread is past its start. */
  private startTimeout?: number;
  private responsesAtPing = 0;
  private readonly ending = new AbortController();

  constructor(private readonly options: ThreadOptions) {
    const { name, entry, settings, heap, logger } = options;
    const { port1, port2: port } = new MessageChannel();
    this.channel = new Channel(port1);
    this.channel.offer(logSink(logger));
    const seenSecret = new Uint8Array(new SharedArrayBuffer(1));
    const uncaught = (text: string, stack?: string): Crash =>
      new Crash('exception', `${name} threw an uncaught exception: ${text}`, stack);
    this.worker = new Worker(entry, {
      workerData: { port, settings, seenSecret } satisfies ThreadData<unknown>,
      transferList: [port],
      resourceLimits: heap,
    });
    this.worker.on('error', (error: NodeJS.ErrnoException | undefined) =>
      this.crash(
        error?.code === 'ERR_WORKER_OUT_OF_MEMORY'
          ? new Crash('memory', `${name} ran out of memory (its limit is ${heap.maxOldGenerationSizeMb} MiB)`)
          : seenSecret[0]
            ? uncaught(withheldError(error))
            : uncaught(messageOf(error), error?.stack),
      ),
    );
    this.worker.on('exit', (status) => this.crash(new Crash('exit', `${name} exited with status ${status}`)));
    this.startTimeout = options.startTimeout;
    this.watch();
  }

  get ended(): AbortSignal {
    return this.ending.signal;
  }

  /** The code that may hang begins now. How long the start took says only how busy the machine is. */
  running(): void {
    this.startTimeout = undefined;
    this.unanswered = 0;
  }

  /** A call has missed its deadline. That ends the thread only if it has been silent for a while, too. */
  suspect(): void {
    if (this.startTimeout !== undefined) return;
    if (this.channel.responses === this.responsesAtPing && this.unanswered >= PINGS_IF_SUSPECT) this.giveUp();
  }

  crash(crash: Crash): void {
    if (this.ended.aborted) return;
    this.stop(crash);
    this.options.onCrash(crash);
  }

  stop(reason = new Error(`${this.options.name} has stopped`)): void {
    this.ending.abort();
    this.cancelPing?.();
    this.channel.close(reason);
    void this.worker.terminate();
  }

  private watch(): void {
    const { clock, livenessTimeout } = this.options;
    if (this.channel.responses !== this.responsesAtPing) this.unanswered = 0;
    const allowed = (PINGS * (this.startTimeout ?? livenessTimeout)) / livenessTimeout;
    if (++this.unanswered >= allowed) return this.giveUp();
    this.responsesAtPing = this.channel.responses;
    void this.channel.ping();
    this.cancelPing = clock.after(livenessTimeout / PINGS, () => this.watch());
  }

  private giveUp(): void {
    const { startTimeout } = this;
    const symptom =
      startTimeout === undefined
        ? 'stopped responding, as in an endless loop'
        : `did not start within ${startTimeout / 1000} s; the machine may be overloaded`;
    this.crash(new Crash('unresponsive', `${this.options.name} ${symptom}`));
  }
}
