import type { Socket } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { Cancel } from '../common/clock.js';
import { Shared } from '../common/shared.js';

/** A certificate chain and its private key, in PEM. */
export interface PemPair {
  cert: string;
  key: string;
}

/** How many closed connections keep their context. A webhook's probes come one after another. */
const LINGERING = 64;

/**
 * The TLS contexts that open connections use. Each takes 35 KB that V8 does not count, and so does not hurry to
 * collect. Most serve only a few probes, so a context is freed soon after its last connection closes.
 */
export class SecureContexts {
  private readonly inUse = new Shared<{ secure: SecureContext; stop(): void }, PemPair>();
  private readonly closed: Cancel[] = [];

  constructor(private readonly lingering = LINGERING) {}

  /** Throws if the pair is unusable. */
  lend(pair: PemPair, socket: Socket): SecureContext {
    const { value, release } = this.inUse.borrow(pair, () => {
      const secure = createSecureContext(pair);
      return { secure, stop: () => (secure.context as { close(): void }).close() };
    });
    socket.once('close', () => {
      if (this.closed.push(release) > this.lingering) this.closed.shift()?.();
    });
    return value.secure;
  }
}
