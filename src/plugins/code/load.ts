import { readFile } from 'node:fs/promises';
import { messageOf } from '../../common/errors.js';
import { PluginError } from '../load.js';
import { importModule, type ModuleSource } from '../module.js';
import type { Plugin } from '../../server/plugin.js';
import { shorten } from '../../common/words.js';

/** A line of what `webhookset build` prints. A hashbang or a licence header may come before it. */
export const BANNER = '// Made by webhookset build.';

const LONGEST_MESSAGE = 1000;

// The build puts them in dist/chunks/supplied, beside the chunk that this code is in.
export const suppliedUrl = (name: string): string => new URL(`./supplied/${name}.js`, import.meta.url).href;

export interface BuiltModule {
  /** What stack traces call it. */
  url: string;
  code: string;
}

/**
 * Runs a module on this thread. `plugin.code`, and a file that `build` made, get the supplied packages. `beforeRun` is
 * called when only the module itself is left to load.
 */
export async function loadModule(
  source: ModuleSource,
  beforeRun?: (built?: BuiltModule) => void,
): Promise<Plugin[]> {
  const { name } = source;
  const run = (url: string, code: string): Promise<Plugin[]> => {
    beforeRun?.({ url: encodeURI(name), code });
    return importLinked(name, url);
  };
  if ('code' in source) {
    const url = await link(name, source.code).catch((error) => {
      throw new PluginError('InvalidCode', `plugin.code ${messageOf(error)}.`);
    });
    return run(url, source.code);
  }
  // If this is no readable file, `import` below finds the module, or throws an error that says why not.
  const text = await readFile(URL.parse(source.url) ?? '', 'utf8').catch(() => '');
  if (!text.split('\n').some((line) => line.trim() === BANNER)) {
    beforeRun?.();
    return importModule(source);
  }
  const url = await link(name, text).catch((error) => {
    throw new Error(`plugin module ${name} ${messageOf(error)}`);
  });
  return run(url, text);
}

/**
 * A `data:` URL of the module, with its imports pointing at the supplied packages. Node's resolve hooks could do
 * that, but on Node 20 they take another thread for each module.
 */
async function link(name: string, code: string): Promise<string> {
  // On demand, so that other modules' threads do not hold a parser.
  const { suppliedImports } = await import('./syntax.js');
  const imports = suppliedImports(code);
  // Now, so that their time does not count as the module's.
  await Promise.all(imports.map((one) => import(suppliedUrl(one.name))));
  const linked = imports.reduceRight(
    (text, { name, start, end }) =>
      text.slice(0, start) + JSON.stringify(suppliedUrl(name)) + text.slice(end),
    code,
  );
  // Without a name of its own, each line of a stack trace would hold the whole URL.
  const named = `${linked}\n//# sourceURL=${encodeURI(name)}`;
  return `data:text/javascript;base64,${Buffer.from(named).toString('base64')}`;
}

const importLinked = (name: string, url: string): Promise<Plugin[]> =>
  importModule({ name, url }).catch((error: unknown) => {
    const message = messageOf(error)
      .replaceAll(url, name)
      .replace(/file:\S*\/supplied\/(\w+)\.[jt]s/g, '$1');
    throw new Error(shorten(message, LONGEST_MESSAGE));
  });
