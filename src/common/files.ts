import { stat } from 'node:fs/promises';

/** A text that changes when one of the files is written, replaced, created or removed. */
export async function versionsOf(files: string[]): Promise<string> {
  const versions = files.map(async (file) => {
    const found = await stat(file).catch(() => undefined);
    return found?.isFile() ? [file, found.ino, found.ctimeMs, found.size] : [file];
  });
  return JSON.stringify(await Promise.all(versions));
}
