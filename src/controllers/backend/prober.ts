import type { Clock } from '../../common/clock.js';
import { Limiter } from '../../common/limiter.js';
import { Shared } from '../../common/shared.js';
import { type Probe, probe, type ProbeReason, type ProbeResult } from '../../kube/backend/probe.js';

// A new certificate costs a server milliseconds at its first handshake, so a burst would delay its calls.
const PROBES_PER_ENDPOINT = 2;
const RECENT = 5000;

/** These say that the endpoint is down, whatever name was asked for. */
const ENDPOINT_DOWN: ProbeReason[] = ['ConnectionRefused', 'TimedOut', 'Unreachable'];

interface EndpointState {
  limiter: Limiter;
  last?: ProbeResult;
  stop(): void;
}

const keyOf = ({ host, port }: Pick<Probe, 'host' | 'port'>): string => `${host} ${port}`;

/** Probes endpoints for all webhooks of a replica, of which a thousand may share one endpoint. */
export class Prober {
  private readonly endpoints = new Shared<EndpointState>();
  private readonly answered = new Map<string, number>();

  constructor(
    private readonly clock: Clock,
    private readonly connect = probe,
  ) {}

  /** If the endpoint is found to be down while this probe waits for its turn, that is its result too. */
  probe(set: string, target: Probe, signal: AbortSignal): Promise<ProbeResult> {
    const key = keyOf(target);
    const { value: endpoint, release } = this.endpoints.borrow(key, () => ({
      limiter: new Limiter(PROBES_PER_ENDPOINT),
      stop() {},
    }));
    const before = endpoint.last;
    const inTurn = async (): Promise<ProbeResult> => {
      if (signal.aborted) return { reason: 'TimedOut' };
      if (endpoint.last && endpoint.last !== before && ENDPOINT_DOWN.includes(endpoint.last.reason))
        return endpoint.last;
      const result = (endpoint.last = await this.connect(target, this.clock));
      this.note(key, result);
      return result;
    };
    return endpoint.limiter.run(inTurn, set).finally(release);
  }

  /** Whether the last probe of this endpoint, for any webhook, was answered within `RECENT`. */
  answeredRecently(endpoint: Pick<Probe, 'host' | 'port'>): boolean {
    return this.clock.monotonic() - (this.answered.get(keyOf(endpoint)) ?? -Infinity) < RECENT;
  }

  /** The map is kept in order of time, so that endpoints that are gone leave it from the front. */
  private note(key: string, { reason }: ProbeResult): void {
    const now = this.clock.monotonic();
    this.answered.delete(key);
    if (reason === 'Answering') this.answered.set(key, now);
    for (const [other, at] of this.answered) {
      if (now - at < RECENT) break;
      this.answered.delete(other);
    }
  }
}
