import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { removeAfterExit } from './process.js';

export const findOnPath = (program: string, env: NodeJS.ProcessEnv): string | undefined =>
  env.PATH?.split(delimiter)
    .map((folder) => resolve(folder, program))
    .find(existsSync);

/** `folder` appears whole or not at all. Of several callers at once, the first to finish wins. */
export async function createAtomically(
  folder: string,
  fill: (staging: string) => Promise<void>,
): Promise<void> {
  await mkdir(join(folder, '..'), { recursive: true });
  const scratch = await mkdtemp(`${folder}.partial-`);
  const dismissJanitor = removeAfterExit(scratch);
  try {
    await fill(join(scratch, 'prefix'));
    await rename(join(scratch, 'prefix'), folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    await rm(scratch, { recursive: true, force: true });
    dismissJanitor();
  }
}
