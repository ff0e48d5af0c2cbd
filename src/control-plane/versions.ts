/** The oldest minor version of Kubernetes that the operator runs on. */
export const OLDEST_MINOR = 30;

/** 34 for `1.34.3`, `v1.34.3-eks-1` or `Kubernetes v1.34.3`, and NaN if `version` has none. */
export const minorOf = (version: string): number => Number(/(?:^|v)1\.(\d+)/.exec(version)?.[1]);

const patchOf = (version: string): number => Number(version.split('.')[2]);

/**
 * The latest patch of the minor version nearest to `minor`, leaving out pre-releases. Of two that are as near it is
 * the newer, which knows every field of the other.
 */
export function nearestRelease<T extends { version: string }>(releases: T[], minor: number): T | undefined {
  const distance = (version: string): number => Math.abs(minorOf(version) - minor);
  return releases
    .filter(({ version }) => /^1\.\d+\.\d+$/.test(version) && minorOf(version) >= OLDEST_MINOR)
    .sort(
      ({ version: a }, { version: b }) =>
        distance(a) - distance(b) || minorOf(b) - minorOf(a) || patchOf(b) - patchOf(a),
    )[0];
}
