import { existsSync } from 'node:fs';
import { chmod, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { type BinariesOptions, binaries as find, versionIn } from '../../src/control-plane/binaries.js';
import { downloadFile, downloadText } from '../../src/control-plane/download.js';
import { ENVTEST_PROGRAMS, PLATFORM } from '../../src/control-plane/envtest.js';
import { ROOT } from '../files.js';

const MANAGER = 'kube-controller-manager';

/** The control-plane binaries and kube-controller-manager, with this repository's `.cache` as the cache. */
export async function binaries({
  site = 'https://dl.k8s.io/release',
  ...given
}: Partial<BinariesOptions> & { site?: string } = {}): Promise<string> {
  const programs = [...ENVTEST_PROGRAMS, MANAGER];
  const options = { env: process.env, cache: join(ROOT, '.cache'), log: console.error, programs, ...given };
  const bin = await find(options);
  // conda-forge has it, and an envtest release does not.
  if (!existsSync(join(bin, MANAGER))) {
    const url = `${site}/v${await versionIn(bin)}/bin/${PLATFORM.replace('-', '/')}/${MANAGER}`;
    const digest = (await downloadText(`${url}.sha256`, options)).trim();
    const partial = join(bin, `${MANAGER}.partial-${process.pid}`);
    await downloadFile({ url, algorithm: 'sha256', digest }, partial, options);
    await chmod(partial, 0o755);
    await rename(partial, join(bin, MANAGER));
  }
  return bin;
}
