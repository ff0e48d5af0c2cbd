// Keeps a Secret's values out of logs and errors. A value can be cut, decoded or quoted in any way, so no text is
// filtered: it is withheld whole.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { LogFields, Logger } from '../common/logger.js';
import type { AdmissionRequest, Awaitable } from './plugin.js';

export const WITHHELD = 'its text is withheld, because it may quote a Secret';

export const isAboutSecret = (request: Partial<AdmissionRequest> | undefined): boolean =>
  request?.kind?.kind === 'Secret' || request?.resource?.resource === 'secrets';

/** The class of an error. Its `name` and its stack can be set to anything, like its message. */
export function withheldError(error: unknown): string {
  const type = error instanceof Error && (Object.getPrototypeOf(error) as object).constructor;
  return `${typeof type === 'function' ? type.name : `a thrown ${typeof error}`} (${WITHHELD})`;
}

/**
 * Tells when a plugin's own output may be shown. Once the plugin has seen a Secret, that is only in calls about other
 * resources: a timer or a queue may hold the Secret after its call. Until then it tracks nothing, and costs nothing.
 */
export class Secrecy {
  private readonly calls = new AsyncLocalStorage<{ harmless: boolean }>();

  /** `seen` is nonzero from the first Secret on. It may be in memory that another thread reads. */
  constructor(private readonly seen: Uint8Array = new Uint8Array(1)) {}

  get hasSeenSecret(): boolean {
    return this.seen[0] !== 0;
  }

  get withholds(): boolean {
    return this.hasSeenSecret && !this.calls.getStore()?.harmless;
  }

  /** `call` must not throw. */
  during<T>(secret: boolean, call: () => Awaitable<T>): Awaitable<T> {
    if (secret) this.seen[0] = 1;
    if (!this.hasSeenSecret) return call();
    const state = { harmless: !secret };
    const end = (result: T): T => {
      state.harmless = false;
      return result;
    };
    const result = this.calls.run(state, call);
    return result instanceof Promise ? result.then(end) : end(result);
  }

  logger(inner: Logger): Logger {
    const at =
      (level: Exclude<keyof Logger, 'child'>) =>
      (...entry: [string, LogFields?]): void =>
        this.withholds ? inner[level](`The plugin logged an entry; ${WITHHELD}`) : inner[level](...entry);
    return {
      debug: at('debug'),
      info: at('info'),
      warn: at('warn'),
      error: at('error'),
      child: (fields) => this.logger(this.withholds ? inner : inner.child(fields)),
    };
  }

  /** Only for a stream that the plugin has to itself. */
  guard(stream: NodeJS.WritableStream, onWithheld: () => void): void {
    const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
    stream.write = (chunk: unknown, ...rest: unknown[]): boolean => {
      if (!this.withholds) return write(chunk, ...rest);
      onWithheld();
      return write('', ...rest);
    };
  }
}
