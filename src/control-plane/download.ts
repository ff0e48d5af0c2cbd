import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { HttpsProxyAgent } from 'hpagent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { messageOf } from '../common/errors.js';
import { proxyFor } from '../kube/kubeconfig/proxy.js';
import { run } from './process.js';

const MEGABYTE = 1_000_000;
const MOST_TEXT_BYTES = 5 * MEGABYTE;
const MOST_FILE_BYTES = 1000 * MEGABYTE;
const MOST_REDIRECTS = 5;

export interface DownloadOptions {
  /** Read for HTTPS_PROXY and NO_PROXY. */
  env: NodeJS.ProcessEnv;
  /** PEM of the only CAs to trust. Default: those of Node. */
  ca?: string;
  /** For how many milliseconds the server may be silent. A slow download goes on. */
  patience?: number;
  onMegabyte?: (done: number, total: number) => void;
}

export interface PublishedFile {
  url: string;
  algorithm: 'sha256' | 'sha512';
  /** In hexadecimal. */
  digest: string;
}

export const downloadText = (url: string, options: DownloadOptions): Promise<string> =>
  text(chunksOf(url, MOST_TEXT_BYTES, options));

/** Rejects if what it wrote to `path` is not what was published. The caller must then discard it. */
export async function downloadFile(
  { url, algorithm, digest }: PublishedFile,
  path: string,
  options: DownloadOptions,
): Promise<void> {
  const hash = createHash(algorithm);
  async function* hashed(): AsyncGenerator<Buffer> {
    for await (const chunk of chunksOf(url, MOST_FILE_BYTES, options)) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(hashed, createWriteStream(path));
  const actual = hash.digest('hex');
  if (actual !== digest)
    throw new Error(`${url} has the ${algorithm} digest ${actual}, not the published ${digest}`);
}

/** Puts the `programs` that are in one `folder` of a .tar.gz into `bin`. */
export async function unpackPrograms(
  archive: PublishedFile,
  { folder, programs, bin }: { folder: string[]; programs: string[]; bin: string },
  options: DownloadOptions,
): Promise<void> {
  const file = join(bin, 'archive.tar.gz');
  await downloadFile(archive, file, options);
  const members = programs.map((program) => [...folder, program].join('/'));
  await run('tar', ['-xzf', file, '-C', bin, `--strip-components=${folder.length}`, ...members]);
  await rm(file);
}

async function* chunksOf(url: string, limit: number, options: DownloadOptions): AsyncGenerator<Buffer> {
  const megabytes = (bytes: number): number => Math.floor(bytes / MEGABYTE);
  try {
    const response = await follow(new URL(url), options);
    const total = megabytes(Number(response.headers['content-length'] ?? 0));
    let received = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      const before = megabytes(received);
      received += chunk.length;
      if (received > limit) throw new Error(`it is larger than ${megabytes(limit)} MB`);
      if (megabytes(received) > before) options.onMegabyte?.(megabytes(received), total);
      yield chunk;
    }
  } catch (error) {
    const cut = (error as NodeJS.ErrnoException).code === 'ECONNRESET';
    throw new Error(`cannot download ${url}: ${cut ? 'the connection was cut' : messageOf(error)}`, {
      cause: error,
    });
  }
}

async function follow(url: URL, options: DownloadOptions, redirects = 0): Promise<IncomingMessage> {
  const response = await get(url, options);
  const { statusCode = 0, headers } = response;
  if (statusCode === 200) return response;
  response.destroy();
  if (statusCode < 300 || statusCode >= 400 || !headers.location) throw new Error(`HTTP ${statusCode}`);
  const next = new URL(headers.location, url);
  if (next.protocol !== url.protocol)
    throw new Error(`it redirects from ${url.protocol} to ${next.protocol}`);
  if (redirects === MOST_REDIRECTS) throw new Error(`it redirects more than ${MOST_REDIRECTS} times`);
  return follow(next, options, redirects + 1);
}

function get(url: URL, { env, ca, patience: timeout = 20_000 }: DownloadOptions): Promise<IncomingMessage> {
  const secure = url.protocol === 'https:';
  // NO_PROXY may exempt the host that a redirect leads to, and not the first.
  const proxy = secure ? proxyFor(url.href, undefined, env) : undefined;
  const agent = proxy?.startsWith('socks')
    ? new SocksProxyAgent(proxy, { timeout })
    : proxy !== undefined && new HttpsProxyAgent({ proxy });
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const request = (secure ? https : http).get(url, { agent, ca, timeout }, (answer) =>
      resolve((response = answer)),
    );
    request.on('timeout', () =>
      (response ?? request).destroy(new Error(`no answer for ${timeout / 1000} s`)),
    );
    request.on('error', (error) =>
      reject(proxy ? new Error(`${messageOf(error)}, through HTTPS_PROXY`, { cause: error }) : error),
    );
  });
}
