import { mkdir } from 'node:fs/promises';
import { parse } from 'yaml';
import * as z from 'zod';
import { type DownloadOptions, downloadText, type PublishedFile, unpackPrograms } from './download.js';

export const ENVTEST_INDEX =
  'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml';
export const ENVTEST_PROGRAMS = ['etcd', 'kube-apiserver', 'kubectl'];

/** This machine, as Go names it. */
export const PLATFORM = `${process.platform}-${process.arch.replace('x64', 'amd64').replace('ppc64', 'ppc64le')}`;

const indexSchema = z.object({
  releases: z.record(z.string(), z.record(z.string(), z.object({ hash: z.string(), selfLink: z.string() }))),
});

/** The archive of each version that the index lists for this machine. */
export async function envtestReleases(
  index: string,
  options: DownloadOptions,
): Promise<Map<string, PublishedFile>> {
  const listed = releasesIn(await downloadText(index, options));
  if (!listed) throw new Error(`${index} is not an index of envtest releases`);
  const found = new Map<string, PublishedFile>();
  for (const [tag, archives] of Object.entries(listed)) {
    const archive = archives[`envtest-${tag}-${PLATFORM}.tar.gz`];
    if (archive)
      found.set(tag.slice(1), { url: archive.selfLink, algorithm: 'sha512', digest: archive.hash });
  }
  return found;
}

function releasesIn(text: string): z.infer<typeof indexSchema>['releases'] | undefined {
  try {
    return indexSchema.parse(parse(text, { schema: 'failsafe', logLevel: 'error' })).releases;
  } catch {
    return undefined;
  }
}

export async function unpackEnvtest(
  archive: PublishedFile,
  bin: string,
  options: DownloadOptions,
): Promise<void> {
  await mkdir(bin, { recursive: true });
  const folder = ['controller-tools', 'envtest'];
  await unpackPrograms(archive, { folder, programs: ENVTEST_PROGRAMS, bin }, options);
}
