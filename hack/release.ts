import { existsSync } from 'node:fs';
import { mkdir, realpath, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../src/control-plane/process.js';
import { createAtomically, ROOT } from './files.js';

/** The commit that users upgrade from. */
const RELEASE = '18c42de';

/** The folder of the latest release, with its manifests and its command. It is built once, from the git history. */
export async function release(): Promise<string> {
  const folder = join(ROOT, '.cache', `release-${RELEASE}`);
  if (!existsSync(folder)) await createAtomically(folder, build);
  return folder;
}

async function build(folder: string): Promise<void> {
  const archive = join(folder, 'source.tar');
  await mkdir(folder, { recursive: true });
  await run('git', ['-C', ROOT, 'archive', '--output', archive, RELEASE]).catch((cause: unknown) => {
    throw new Error(`cannot read release ${RELEASE}: it takes a git clone with the full history`, { cause });
  });
  await run('tar', ['-xf', archive, '-C', folder]);
  // Compiling the library would take most of the time, and the command does not use it.
  const nothing = { extends: './tsconfig.json', files: [], include: [] };
  await writeFile(join(folder, 'tsconfig.build.json'), JSON.stringify(nothing));
  // npm takes a prefix behind a symbolic link for another package.
  const prefix = ['--prefix', await realpath(folder)];
  await run('npm', [...prefix, 'ci', '--prefer-offline', '--ignore-scripts', '--no-audit', '--no-fund']);
  await run('npm', [...prefix, 'run', 'build']);
  for (const path of [archive, join(folder, 'node_modules')]) await rm(path, { recursive: true });
}
