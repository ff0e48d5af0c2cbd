import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf } from '../common/errors.js';
import type { DownloadOptions } from './download.js';
import { ENVTEST_INDEX, envtestReleases, PLATFORM, unpackEnvtest } from './envtest.js';
import { createAtomically, findOnPath } from './files.js';
import { run } from './process.js';
import { minorOf, nearestRelease, OLDEST_MINOR } from './versions.js';

const DEFAULT_MINOR = 34;
const CONDA_VERSIONS = ['1.30.3', '1.31.4', '1.32.3', '1.33.4', '1.34.3'];
const CONDA_ETCD_VERSION = '3.4.16';
const FOLDER_PREFIX = 'kubernetes-';

export interface BinariesOptions extends Pick<DownloadOptions, 'env' | 'ca' | 'patience'> {
  /** The folder that keeps what was fetched. */
  cache: string;
  /** What KUBEBUILDER_ASSETS must hold. */
  programs: string[];
  /** A version such as a cluster's `gitVersion`, to come as near to as can be had. K8S_VERSION overrides it. */
  near?: string;
  /** The URL of the index of envtest releases. */
  index?: string;
  log: (message: string) => void;
  onProgress?: (label: string, done: number, total: number) => void;
}

/** A version, and how to put it into a new folder unless the cache has it. */
interface Offer {
  version: string;
  install?: (prefix: string) => Promise<void>;
}

/** The folder that holds etcd and kube-apiserver. Fetches them once. */
export async function binaries(options: BinariesOptions): Promise<string> {
  const { env, cache, programs, near, log } = options;
  if (env.KUBEBUILDER_ASSETS) return checkAssets(resolve(env.KUBEBUILDER_ASSETS), programs, env.K8S_VERSION);

  const exact = Boolean(env.K8S_VERSION) || !near;
  const minor = env.K8S_VERSION
    ? minorAskedBy(env.K8S_VERSION)
    : Math.max(minorOf(near ?? '') || DEFAULT_MINOR, OLDEST_MINOR);
  const isWanted = (offer?: Offer): boolean => minorOf(offer?.version ?? '') === minor;
  const take = async ({ version, install }: Offer): Promise<string> => {
    const prefix = join(cache, FOLDER_PREFIX + version);
    if (install && !existsSync(prefix)) await createAtomically(prefix, install);
    return join(prefix, 'bin');
  };

  const kept = nearestRelease(cached(cache), minor);
  const atHand = nearer(kept, nearestRelease(condaOffers(options), minor), minor);
  try {
    const best = isWanted(atHand)
      ? atHand
      : nearer(atHand, nearestRelease(await envtestOffers(options), minor), minor);
    if (best && (isWanted(best) || !exact)) return await take(best);
    const hint = best ? `; the nearest is ${best.version}` : '';
    throw new Error(`envtest has no release of Kubernetes 1.${minor} for ${PLATFORM}${hint}`);
  } catch (error) {
    // An offer at hand of the wanted version is what has just failed.
    const other = isWanted(atHand) ? kept : atHand;
    if (exact || !other) {
      const advice = 'To use binaries that you have, set KUBEBUILDER_ASSETS to their folder';
      throw new Error(`${messageOf(error)}. ${advice}`, { cause: error });
    }
    log(`Kubernetes 1.${minor} was not fetched: ${messageOf(error)}`);
    return take(other);
  }
}

function minorAskedBy(variable: string): number {
  if (/^1\.\d+$/.test(variable) && minorOf(variable) >= OLDEST_MINOR) return minorOf(variable);
  throw new Error(`K8S_VERSION must be 1.${OLDEST_MINOR} or a later minor version, not "${variable}"`);
}

/** A later patch is not worth a download, so `first` wins if they have the same minor version. */
function nearer(first: Offer | undefined, second: Offer | undefined, minor: number): Offer | undefined {
  if (!first || !second || minorOf(first.version) === minorOf(second.version)) return first ?? second;
  return nearestRelease([first, second], minor);
}

const cached = (cache: string): Offer[] =>
  (existsSync(cache) ? readdirSync(cache) : [])
    .filter((name) => name.startsWith(FOLDER_PREFIX))
    .map((name) => ({ version: name.slice(FOLDER_PREFIX.length) }));

function condaOffers({ env, log }: BinariesOptions): Offer[] {
  const micromamba = findOnPath('micromamba', env);
  if (!micromamba) return [];
  return CONDA_VERSIONS.map((version) => ({
    version,
    async install(prefix) {
      log(`Fetching Kubernetes ${version} and etcd from conda-forge`);
      await run(micromamba, [
        ...['create', '--yes', '--quiet', '--prefix', prefix],
        ...['--override-channels', '--channel', 'conda-forge'],
        `kubernetes-server=${version}`,
        `kubernetes-client=${version}`,
        `etcd=${CONDA_ETCD_VERSION}`,
      ]);
    },
  }));
}

async function envtestOffers(options: BinariesOptions): Promise<Offer[]> {
  const { index = ENVTEST_INDEX, log, onProgress } = options;
  return [...(await envtestReleases(index, options))].map(([version, archive]) => ({
    version,
    async install(prefix) {
      log(`Fetching Kubernetes ${version} and etcd from ${archive.url}`);
      const onMegabyte = (done: number, total: number): void => onProgress?.('Megabytes', done, total);
      await unpackEnvtest(archive, join(prefix, 'bin'), { ...options, onMegabyte });
    },
  }));
}

/** Such as `1.34.3`. */
export async function versionIn(bin: string): Promise<string> {
  const printed = await run(join(bin, 'kube-apiserver'), ['--version']);
  return printed.trim().replace(/^Kubernetes v/, '');
}

async function checkAssets(folder: string, programs: string[], wanted: string | undefined): Promise<string> {
  const advice = 'unset it to have them fetched';
  const missing = programs.filter((program) => !existsSync(join(folder, program)));
  if (missing.length > 0) {
    throw new Error(`KUBEBUILDER_ASSETS (${folder}) lacks ${missing.join(', ')}: add that, or ${advice}`);
  }
  if (wanted) {
    const found = await versionIn(folder);
    if (!found.startsWith(`${wanted}.`)) {
      throw new Error(
        `K8S_VERSION is ${wanted} but KUBEBUILDER_ASSETS holds Kubernetes v${found}: ${advice}`,
      );
    }
  }
  return folder;
}
