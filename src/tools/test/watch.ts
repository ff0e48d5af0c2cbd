import { readdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { versionsOf } from '../../common/files.js';
import type { EnvironmentSettings } from './environment.js';

const INTERVAL = 100;
const MANIFEST = /\.(ya?ml|json)$/;
const MODULE = /\.[cm]?[jt]s$/;
const SOURCE = /[\w./-]+\.(?:[cm]?[jt]s|py|go|rb|sh)\b/g;

async function filesIn(folder: string, wanted: RegExp): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  return names
    .filter((name) => wanted.test(name))
    .sort()
    .map((name) => join(folder, name));
}

/** Changes when a manifest, a plugin, a module beside a plugin, or a source file in a backend's command does. */
export async function fingerprint(
  filename: string[],
  { modules: plugins, backends, cwd }: EnvironmentSettings,
): Promise<string> {
  const manifests = filename.map(async (name) => {
    const inside = await filesIn(resolve(cwd, name), MANIFEST);
    return inside.length > 0 ? inside : name;
  });
  const modules = plugins.map((one) =>
    filesIn(dirname(resolve(cwd, typeof one === 'string' ? one : one.name)), MODULE),
  );
  const sources = backends.flatMap(({ command }) => command.match(SOURCE) ?? []);
  const files = [...(await Promise.all([...manifests, ...modules])).flat(), ...sources];
  return versionsOf(files.map((file) => resolve(cwd, file)));
}

/**
 * Resolves to what `read` gives once that differs from `known` and has stopped changing.
 * It polls, because a watch on a file is lost when an editor saves by renaming another over it.
 */
export async function nextChange(
  known: string,
  read: () => Promise<string>,
  signal: AbortSignal,
): Promise<string> {
  for (let previous = known; ;) {
    await sleep(INTERVAL, undefined, { signal });
    const current = await read();
    if (current !== known && current === previous) return current;
    previous = current;
  }
}
