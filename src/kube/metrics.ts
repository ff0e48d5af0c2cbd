import { text } from 'node:stream/consumers';
import type { Transport } from './transport.js';

// The API server's counters tell what its answers do not, such as a failure that was ignored.

/** Hands the /metrics of whichever API server answers to `read`, in pieces. */
export const readMetrics = <T>(
  transport: Pick<Transport, 'stream'>,
  read: (pieces: AsyncIterable<string>) => Promise<T>,
): Promise<T> =>
  transport.stream({ path: '/metrics', accept: 'text/plain' }, (body) => read(body.setEncoding('latin1')));

export const metricsText = (transport: Pick<Transport, 'stream'>): Promise<string> =>
  readMetrics(transport, text);
