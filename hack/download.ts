import { downloadText, unpackPrograms } from '../src/control-plane/download.js';

export interface ReleaseArchive {
  /** The URL that `sums` and `archive` are under. */
  release: string;
  /** The release's list of checksums. */
  sums: string;
  archive: string;
  /** The program's path in the archive. */
  member: string;
}

/** Puts one program from a release's .tar.gz into `bin`. */
export async function unpackVerified(
  bin: string,
  { release, sums, archive, member }: ReleaseArchive,
): Promise<void> {
  const options = { env: process.env };
  const checksums = (await downloadText(`${release}/${sums}`, options)).split('\n');
  const digest = checksums.find((line) => line.endsWith(` ${archive}`))?.split(' ')[0];
  if (!digest) throw new Error(`${release}/${sums} does not list ${archive}`);
  const path = member.split('/');
  await unpackPrograms(
    { url: `${release}/${archive}`, algorithm: 'sha256', digest },
    { folder: path.slice(0, -1), programs: path.slice(-1), bin },
    options,
  );
}
