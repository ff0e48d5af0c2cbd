import type { Transport } from './transport.js';

/** Hands the /metrics of whichever API server answers to `read`, in pieces. */
export const readMetrics = <T>(
  transport: Pick<Transport, 'stream'>,
  read: (text: AsyncIterable<string>) => Promise<T>,
): Promise<T> =>
  transport.stream({ path: '/metrics', accept: 'text/plain' }, (body) => read(body.setEncoding('latin1')));
