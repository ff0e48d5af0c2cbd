import { isIPv6 } from 'node:net';
import { InvalidArgumentError } from 'commander';
import type { z } from 'zod';
import { dnsName } from '../api/fields.js';
import type { ListenAddress } from '../operator/health.js';

/** Parses a flag's text with a schema. */
export const checkedBy =
  <T>(schema: z.ZodType<T>) =>
  (text: string): T => {
    const { success, data, error } = schema.safeParse(text);
    if (!success) throw new InvalidArgumentError(error.issues[0]?.message ?? '');
    return data;
  };

export const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function listenAddress(text: string): ListenAddress {
  const [, bracketed, host, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535 || (bracketed && !isIPv6(bracketed))) {
    throw new InvalidArgumentError('must be HOST:PORT, or :PORT for every interface');
  }
  return { host: bracketed ?? (host || undefined), port: Number(port) };
}

export function externalAddress(text: string): Required<ListenAddress> {
  const { host = '', port } = listenAddress(text);
  if (port === 0 || !dnsName.safeParse(host).success) {
    throw new InvalidArgumentError('must be HOST:PORT, with a lower-case DNS name or an IPv4 address');
  }
  return { host, port };
}
