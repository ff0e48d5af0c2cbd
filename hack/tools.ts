import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { BinariesOptions } from '../src/control-plane/binaries.js';
import { run } from '../src/control-plane/process.js';
import { type ReleaseArchive, unpackVerified } from './download.js';
import { createAtomically, findOnPath, ROOT } from './files.js';

type ToolOptions = Partial<Pick<BinariesOptions, 'env' | 'cache'>> & { site?: string };

interface Tool {
  program: string;
  version: string;
  condaPackage: string;
  download: ReleaseArchive;
  /** Whether one on PATH will do, whatever its version. */
  anyVersion: boolean;
}

const HELM_VERSIONS = new Map([
  ['3', '3.19.0'],
  ['4', '4.2.0'],
]);
const OS = process.platform;
const ARCH = process.arch.replace('x64', 'amd64');

/** The path of Helm, in the major version HELM_VERSION. */
export async function helm({ site = 'https://get.helm.sh', ...options }: ToolOptions = {}): Promise<string> {
  const wanted = (options.env ?? process.env).HELM_VERSION;
  const version = HELM_VERSIONS.get(wanted || '4');
  if (!version) throw new Error(`HELM_VERSION must be 3 or 4, not "${wanted}"`);
  const archive = `helm-v${version}-${OS}-${ARCH}.tar.gz`;
  const download = { release: site, sums: `${archive}.sha256sum`, archive, member: `${OS}-${ARCH}/helm` };
  return locate(
    { program: 'helm', version, condaPackage: 'kubernetes-helm', download, anyVersion: !wanted },
    options,
  );
}

export const actionlint = releasedOnGitHub('rhysd/actionlint', 'actionlint', '1.7.12');
export const flux = releasedOnGitHub('fluxcd/flux2', 'flux', '2.8.8');

/** A tool whose release files have GoReleaser's default names. */
function releasedOnGitHub(repository: string, program: string, version: string) {
  return ({
    site = `https://github.com/${repository}/releases/download`,
    ...options
  }: ToolOptions = {}): Promise<string> => {
    const download = {
      release: `${site}/v${version}`,
      sums: `${program}_${version}_checksums.txt`,
      archive: `${program}_${version}_${OS}_${ARCH}.tar.gz`,
      member: program,
    };
    return locate({ program, version, condaPackage: program, download, anyVersion: true }, options);
  };
}

/** Fetches it once from conda-forge. Without micromamba, takes the one on PATH, or else its own release. */
async function locate(
  { program, version, condaPackage, download, anyVersion }: Tool,
  { env = process.env, cache = join(ROOT, '.cache') }: ToolOptions,
): Promise<string> {
  const prefix = join(cache, `${program}-${version}`);
  if (!existsSync(prefix)) {
    const micromamba = findOnPath('micromamba', env);
    const installed = findOnPath(program, env);
    if (!micromamba && installed && anyVersion) return installed;
    await createAtomically(prefix, async (staging) => {
      if (micromamba) {
        const channel = ['--override-channels', '--channel', 'conda-forge'];
        const create = ['create', '--yes', '--quiet', '--prefix', staging];
        await run(micromamba, [...create, ...channel, `${condaPackage}=${version}`]);
      } else {
        await mkdir(join(staging, 'bin'), { recursive: true });
        await unpackVerified(join(staging, 'bin'), download);
      }
    });
  }
  return join(prefix, 'bin', program);
}
