import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { isAbsolute, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as z from 'zod';
import { describeIssues, dnsName } from '../api/fields.js';
import { systemClock } from '../common/clock.js';
import { digest } from '../common/digest.js';
import { messageOf } from '../common/errors.js';
import type { Plugin } from '../server/plugin.js';
import { inTime } from './load.js';
import { plural, rbacSchema } from './rights.js';

// Recognises a zod schema by its shape and not its class, because a user's plugin brings its own copy of zod.
const zodSchema = z.custom(
  (value) => typeof (value as Partial<z.ZodType> | undefined)?.safeParse === 'function',
  'must be a zod schema',
);

const collection = z.object({ resource: z.object({ apiVersion: z.string(), plural }) });

const pluginShape = z.object({
  name: dnsName,
  config: zodSchema.optional(),
  init: z.custom((value) => typeof value === 'function', 'must be a function'),
  wants: z.object({ caches: z.record(z.string(), collection).optional() }).optional(),
  rbac: rbacSchema.optional(),
  flags: z
    .record(
      z.string().regex(/^[a-z][a-z0-9]*(-[a-z0-9]+)*$/),
      z.object({ description: z.string(), schema: zodSchema }),
    )
    .optional(),
});

/** Where a plugin module is. A `data:` URL holds the text itself. */
export interface ModuleLocation {
  /** What messages call it. */
  name: string;
  url: string;
}

export type ModuleSource = ModuleLocation | { name: string; code: string };

export const codeSource = (code: string): ModuleSource => ({ name: `plugin.code@${digest(code)}`, code });

/** Finds `--plugin MODULE`: a file, or a package installed under `cwd`. */
export const locateModule = (specifier: string, cwd: string): ModuleLocation => ({
  name: specifier,
  url: locate(specifier, cwd),
});

const NOT_INSTALLED = /^Cannot find package '(webhookset|zod)'/;

/** Runs a module on this thread. Its default export must be a plugin, or a list of them. */
export async function importModule({ name, url }: ModuleLocation): Promise<Plugin[]> {
  let exported: unknown;
  try {
    ({ default: exported } = (await inTime(systemClock, import(url))) as { default?: unknown });
  } catch (error) {
    const [cause = ''] = messageOf(error).split('\n');
    const advice = NOT_INSTALLED.test(cause)
      ? '. The output of webhookset build needs no installed package'
      : '';
    throw new Error(`cannot load plugin module ${name}: ${cause}${advice}`, { cause: error });
  }
  const plugins: unknown[] = [exported ?? []].flat();
  if (plugins.length === 0)
    throw new Error(`plugin module ${name} must have a plugin, or a list of plugins, as its default export`);
  for (const plugin of plugins) {
    const { error } = pluginShape.safeParse(plugin);
    if (error)
      throw new Error(`plugin module ${name} exports something that is no plugin: ${describeIssues(error)}`);
  }
  return plugins as Plugin[];
}

function locate(specifier: string, cwd: string): string {
  if (specifier.startsWith('file:')) return specifier;
  const file = resolve(cwd, specifier);
  if (specifier.startsWith('.') || isAbsolute(specifier) || existsSync(file)) return pathToFileURL(file).href;
  try {
    return pathToFileURL(createRequire(resolve(cwd, 'index.js')).resolve(specifier)).href;
  } catch {
    // A package that only has an `import` entry is found if it is installed beside this one.
    return specifier;
  }
}
