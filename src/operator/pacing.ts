import type { Clock } from '../common/clock.js';
import type { Environment } from '../controllers/context.js';
import { Headroom } from '../runtime/headroom.js';
import { Lanes } from '../runtime/lanes.js';
import { Pacer } from '../runtime/pacer.js';
import { Throttle } from '../runtime/throttle.js';
import type { WebhookServer } from '../server/server.js';

export interface Pacing extends Pick<Environment, 'crypto' | 'handshakes' | 'rechecks'> {
  /** Starts the controllers' runs. */
  pacer: Pacer;
  /** For Leases and for what the server presents. Other replicas wait on both, so these leave no headroom. */
  urgentPacer: Pacer;
  /** For statuses that only tell of progress. */
  interimTurns: Throttle;
}

const CRYPTO_PATIENCE = 20;
const HANDSHAKES_PER_ENDPOINT = 6;
const RECHECK_GAP = 2000;
const INTERIM_STATUS_GAP = 2000;

/** What keeps one replica's background work out of the way of its calls, and of itself. */
export function pacingFor(clock: Clock, server: WebhookServer): Pacing {
  const headroom = new Headroom({
    clock,
    busyTime: () => performance.eventLoopUtilization().active,
    callCount: () => server.callCount,
  });
  return {
    pacer: new Pacer(clock, { headroom }),
    urgentPacer: new Pacer(clock),
    crypto: new Pacer(clock, { headroom, patience: CRYPTO_PATIENCE }),
    handshakes: new Lanes(HANDSHAKES_PER_ENDPOINT),
    rechecks: new Throttle(clock, RECHECK_GAP),
    interimTurns: new Throttle(clock, INTERIM_STATUS_GAP),
  };
}
