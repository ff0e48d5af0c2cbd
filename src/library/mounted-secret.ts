import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Clock, sleep } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import type { PemPair } from '../server/server.js';

const POLL_MS = 1000;

/**
 * Hands `use` the pair in a mounted TLS Secret, now and after every change, until `signal` aborts. It polls:
 * the kubelet swaps a symbolic link, which a file watch does not follow. Only the first read can reject.
 */
export async function followSecret(
  directory: string,
  use: (pair: PemPair) => void,
  { clock, logger, signal }: { clock: Clock; logger: Logger; signal: AbortSignal },
): Promise<void> {
  let served: PemPair | undefined;
  const load = async (): Promise<void> => {
    const read = (file: string): Promise<string> => readFile(join(directory, file), 'utf8');
    const [cert, key] = await Promise.all([read('tls.crt'), read('tls.key')]);
    if (cert === served?.cert && key === served.key) return;
    // A swap between the two reads, or a half-written file, must not replace a pair that works.
    const certificate = new X509Certificate(cert);
    if (!certificate.checkPrivateKey(createPrivateKey(key)))
      throw new Error('tls.key does not belong to tls.crt');
    use({ cert, key });
    served = { cert, key };
    logger.info('Serving certificate', { directory, expires: certificate.validTo });
  };

  const poll = async (): Promise<void> => {
    let reported: string | undefined;
    for (await sleep(clock, POLL_MS, signal); !signal.aborted; await sleep(clock, POLL_MS, signal)) {
      const problem = await load().then(() => undefined, messageOf);
      if (problem && problem !== reported)
        logger.warn('Keeping the last certificate', { directory, error: problem });
      reported = problem;
    }
  };

  await load().catch((error) => {
    throw new Error(`no usable tls.crt and tls.key in ${directory}: ${messageOf(error)}`, { cause: error });
  });
  void poll();
}
