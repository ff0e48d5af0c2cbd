import { access, chmod, constants, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { messageOf } from '../../common/errors.js';

const BOM = '\ufeff';

/** Replaces a file's text in one step, so that a full disk cannot leave half of it. Its BOM, mode and links stay. */
export async function updateFile<Edited extends { text: string }>(
  name: string,
  cwd: string,
  edit: (text: string) => Edited,
): Promise<Edited & { changed: boolean }> {
  const { path, before } = await read(resolve(cwd, name)).catch((error) => {
    throw new Error(`${name} cannot be read: ${messageOf(error)}`);
  });
  const bom = before.startsWith(BOM) ? BOM : '';
  const edited = edit(before.slice(bom.length));
  const changed = bom + edited.text !== before;
  if (changed)
    await replace(path, bom + edited.text).catch((error) => {
      throw new Error(`${name} cannot be written: ${messageOf(error)}`);
    });
  return { ...edited, changed };
}

async function read(file: string): Promise<{ path: string; before: string }> {
  const path = await realpath(file);
  return {
    path,
    before: new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(await readFile(path)),
  };
}

async function replace(path: string, text: string): Promise<void> {
  await access(path, constants.W_OK);
  const { mode } = await stat(path);
  const temporary = `${path}.${process.pid}.tmp`;
  try {
    await writeFile(temporary, text, { mode });
    await chmod(temporary, mode);
    await rename(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}
