import { readdir, readFile, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { Option } from 'commander';
import { messageOf } from '../common/errors.js';
import type { Io } from '../common/io.js';
import { type Manifests, parseManifests } from './parse.js';

const STDIN = '-';

export const filesOption = (): Option =>
  new Option(
    '-f, --filename <file...>',
    'YAML or JSON files, directories of them, or - for standard input',
  ).makeOptionMandatory();

/** Reads files as `kubectl apply -f` would. One that cannot be read is a problem, and the others are still read. */
export async function readManifests(names: string[], io: Io): Promise<Manifests> {
  const results: Manifests[] = [];
  const files = await Promise.all(names.map((name) => filesIn(name, io.cwd)));
  for (const name of new Set(files.flat())) {
    const file = name === STDIN ? '<stdin>' : name;
    try {
      const bytes = await (name === STDIN ? buffer(io.stdin) : readFile(resolve(io.cwd, name)));
      results.push(parseManifests(file, new TextDecoder('utf-8', { fatal: true }).decode(bytes)));
    } catch (error) {
      const message = `cannot be read: ${messageOf(error)}`;
      results.push({ manifests: [], problems: [{ file, severity: 'error', message }] });
    }
  }
  return {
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
