import type { Socket } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';
import { Shared } from '../common/shared.js';

/** A certificate chain and its private key, in PEM. */
export interface PemPair {
  cert: string;
  key: string;
}

/**
 * The TLS contexts that open connections use. Each takes 35 KB that V8 does not count, and so does not hurry to
 * collect. Most serve only a probe, so a context is freed as soon as its last connection closes.
 */
export class SecureContexts {
  private readonly inUse = new Shared<{ secure: SecureContext; stop(): void }, PemPair>();

  /** Throws if the pair is unusable. */
  lend(pair: PemPair, socket: Socket): SecureContext {
    const { value, release } = this.inUse.borrow(pair, () => {
      const secure = createSecureContext(pair);
      return { secure, stop: () => (secure.context as { close(): void }).close() };
    });
    socket.once('close', release);
    return value.secure;
  }
}
