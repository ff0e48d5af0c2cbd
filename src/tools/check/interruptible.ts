import { createContext, Script } from 'node:vm';
import { isConversionPlugin } from '../../conversion/define.js';
import type { Handler, Plugin } from '../../server/plugin.js';

// Just past the deadline of `init` and of a call, so that those are missed first.
const LIMIT_MS = 10_100;

type Work = (...args: never[]) => unknown;

/** `check` runs plugins on its own thread, where no timer can end an endless loop. One after an `await` escapes this too. */
export function interruptible(plugin: Plugin, ms = LIMIT_MS): Plugin {
  const context = createContext({});
  const script = new Script('work()');
  const run = (work: () => unknown): unknown => {
    context.work = work;
    try {
      return script.runInContext(context, { timeout: ms, displayErrors: false });
    } catch (error) {
      if ((error as NodeJS.ErrnoException | undefined)?.code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      throw new Error(`it ran for ${Math.floor(ms / 1000)} s, as in an endless loop`, { cause: error });
    }
  };
  const methodsOf = <T extends object>(owner: T | undefined, names: (keyof T)[]): Partial<T> =>
    Object.fromEntries(
      names
        .filter((name) => typeof owner?.[name] === 'function')
        .map((name) => [name, (...args: never[]) => run(() => (owner?.[name] as Work).apply(owner, args))]),
    ) as Partial<T>;

  // A conversion awaits its schemas before it calls these.
  if (isConversionPlugin(plugin))
    for (const [version, code] of plugin.code)
      plugin.code.set(version, methodsOf(code, ['toHub', 'fromHub']));

  const { name, config, flags, wants } = plugin;
  const init: Plugin['init'] = async (setup) =>
    methodsOf((await run(() => plugin.init(setup))) as Handler, ['mutate', 'validate', 'convert', 'dispose']);
  return { name, config, flags, wants, init };
}
