import { readdir, readFile, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { messageOf } from '../common/errors.js';
import { type Manifests, parseManifests } from './parse.js';

const STDIN = '-';

export interface ManifestFiles extends Manifests {
  /** The files and directories as they were named, for messages. */
  origin: string;
}

/** Reads files as `kubectl apply -f` would. One that cannot be read is a problem, and the others are still read. */
export async function readManifests(
  names: string[],
  from: { cwd: string; stdin: Readable },
): Promise<ManifestFiles> {
  const results: Manifests[] = [];
  const files = await Promise.all(names.map((name) => filesIn(name, from.cwd)));
  for (const name of new Set(files.flat())) {
    const file = name === STDIN ? '<stdin>' : name;
    try {
      const bytes = await (name === STDIN ? buffer(from.stdin) : readFile(resolve(from.cwd, name)));
      results.push(parseManifests(file, new TextDecoder('utf-8', { fatal: true }).decode(bytes)));
    } catch (error) {
      const message = `cannot be read: ${messageOf(error)}`;
      results.push({ manifests: [], problems: [{ file, severity: 'error', message }] });
    }
  }
  return {
    origin: names.join(', '),
    manifests: results.flatMap(({ manifests }) => manifests),
    problems: results.flatMap(({ problems }) => problems),
  };
}

async function filesIn(name: string, cwd: string): Promise<string[]> {
  const found = name === STDIN ? undefined : await stat(resolve(cwd, name)).catch(() => undefined);
  if (!found?.isDirectory()) return [name];
  const entries = await readdir(resolve(cwd, name));
  return entries
    .filter((entry) => /\.(ya?ml|json)$/.test(entry))
    .sort()
    .map((entry) => join(name, entry));
}
