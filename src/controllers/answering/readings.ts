import { type CallReading, type Calls, callsBetween, readCalls } from '../../admission/calls.js';
import type { Clock } from '../../common/clock.js';
import { readMetrics } from '../../kube/metrics.js';
import type { Transport } from '../../kube/transport.js';

const MOST_API_SERVERS = 8;

export interface CallInterval {
  /** The monotonic time of the earlier reading. */
  since: number;
  calls: Map<string, Calls>;
}

/** Reads the counters of whichever API server answers, and compares them with the last reading of the same one. */
export class CallReadings {
  private readonly last = new Map<string | undefined, { reading: CallReading; time: number }>();

  constructor(
    private readonly transport: Pick<Transport, 'stream'>,
    private readonly clock: Clock,
  ) {}

  /** Undefined for the first reading of an API server, whose counts may be of any age. */
  async next(): Promise<CallInterval | undefined> {
    const time = this.clock.monotonic();
    const reading = await readMetrics(this.transport, readCalls);
    const before = this.last.get(reading.started);
    this.last.delete(reading.started);
    this.last.set(reading.started, { reading, time });
    if (this.last.size > MOST_API_SERVERS) this.last.delete([...this.last.keys()][0]);
    const calls = before && callsBetween(before.reading, reading);
    return calls && { since: before.time, calls };
  }

  forget(): void {
    this.last.clear();
  }
}
