import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { BinariesOptions } from '../src/control-plane/binaries.js';
import { run } from '../src/control-plane/process.js';
import { unpackVerified } from './download.js';
import { createAtomically, findOnPath, ROOT } from './files.js';

const VERSION = '2.42.0';
const RELEASES = 'https://github.com/prometheus/prometheus/releases/download';

/** The path of promtool: the one on PATH, or else one fetched once. conda-forge's prometheus lacks it. */
export async function promtool({
  env = process.env,
  cache = join(ROOT, '.cache'),
  site = RELEASES,
}: Partial<Pick<BinariesOptions, 'env' | 'cache'>> & { site?: string } = {}): Promise<string> {
  const installed = findOnPath('promtool', env);
  if (installed) return installed;
  const folder = join(cache, 'promtool');
  if (!existsSync(folder)) {
    await createAtomically(folder, (staging) =>
      findOnPath('apt-get', env) ? unpackWithApt(staging) : download(staging, `${site}/v${VERSION}`),
    );
  }
  return join(folder, 'promtool');
}

/** With package lists of its own, so it needs no root and installs nothing. */
async function unpackWithApt(bin: string): Promise<void> {
  const scratch = join(bin, 'apt');
  await mkdir(join(scratch, 'partial'), { recursive: true });
  const options = ['-qq', '-o', `Dir::State::Lists=${scratch}`, '-o', `Dir::Cache=${scratch}`];
  const apt = (...args: string[]): Promise<unknown> =>
    promisify(execFile)('apt-get', [...options, ...args], { cwd: scratch });
  await apt('update');
  // Older releases have it in the prometheus package.
  await apt('download', 'promtool').catch(() => apt('download', 'prometheus'));
  for (const name of await readdir(scratch))
    if (name.endsWith('.deb')) await run('dpkg-deb', ['--extract', join(scratch, name), scratch]);
  await rename(join(scratch, 'usr/bin/promtool'), join(bin, 'promtool'));
  await rm(scratch, { recursive: true });
}

async function download(bin: string, release: string): Promise<void> {
  const folder = `prometheus-${VERSION}.${process.platform}-${process.arch.replace('x64', 'amd64')}`;
  await mkdir(bin, { recursive: true });
  await unpackVerified(bin, {
    release,
    sums: 'sha256sums.txt',
    archive: `${folder}.tar.gz`,
    member: `${folder}/promtool`,
  });
}
