import { pipeline, type Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import type { Transport } from './transport.js';

// The API server's counters tell what its answers do not, such as a failure that was ignored.

/** Hands the /metrics of whichever API server answers to `read`, in pieces. */
export const readMetrics = <T>(
  transport: Pick<Transport, 'stream'>,
  read: (pieces: AsyncIterable<string>) => Promise<T>,
): Promise<T> =>
  // With a thousand webhooks the text has 12 MB, which would come in 6,000 writes.
  transport.stream({ path: '/metrics', accept: 'text/plain', acceptEncoding: 'gzip' }, (body) => {
    const plain = body.headers['content-encoding'] === 'gzip' ? unzipped(body) : body;
    return read(plain.setEncoding('latin1'));
  });

// Its reader gets an error of either stream, so the callback has nothing to do.
const unzipped = (body: Readable): Readable => pipeline(body, createGunzip({ chunkSize: 1 << 16 }), () => {});

export const metricsText = (transport: Pick<Transport, 'stream'>): Promise<string> =>
  readMetrics(transport, text);
