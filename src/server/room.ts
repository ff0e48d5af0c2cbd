/** Bytes of which no webhook gets more than it leaves free, so that there are always some for the next. */
class Shares {
  private readonly held = new WeakMap<object, number>();

  constructor(private free: number) {}

  take(webhook: object, bytes: number): boolean {
    const held = (this.held.get(webhook) ?? 0) + bytes;
    if (held > this.free - bytes) return false;
    this.held.set(webhook, held);
    this.free -= bytes;
    return true;
  }

  giveBack(webhook: object, bytes: number): void {
    this.held.set(webhook, (this.held.get(webhook) ?? 0) - bytes);
    this.free += bytes;
  }
}

/** What one call holds. */
export interface Seat {
  readonly webhook: object;
  readonly entryBytes: number;
  bodyBytes: number;
}

interface Wish {
  bytes: number;
  grant: () => void;
}

/**
 * Bounds the memory of the calls in flight. Every call takes a seat, or is refused. A large body then reserves its
 * bytes from another pool, or waits, so large bodies never keep a small call out. One call at a time may exceed that
 * pool: so a body of any allowed size gets its turn, and calls that grow never wait for each other forever.
 */
export class Room {
  private readonly entries: Shares;
  private readonly bodies: Shares;
  private readonly waiting = new Map<Seat, Wish>();
  private exceeding?: Seat;

  constructor(bytes: number) {
    this.entries = new Shares(bytes / 4);
    this.bodies = new Shares((bytes * 3) / 4);
  }

  enter(webhook: object, entryBytes: number): Seat | undefined {
    return this.entries.take(webhook, entryBytes) ? { webhook, entryBytes, bodyBytes: 0 } : undefined;
  }

  /** Reserves `bytes` in all. Returns a promise if the call must wait, which also resolves if it leaves. */
  reserve(seat: Seat, bytes: number): Promise<void> | undefined {
    if (this.tryReserve(seat, bytes)) return undefined;
    return new Promise((grant) => this.waiting.set(seat, { bytes, grant }));
  }

  isWaiting(seat: Seat): boolean {
    return this.waiting.has(seat);
  }

  /** Call it once for a seat. */
  leave(seat: Seat): void {
    this.entries.giveBack(seat.webhook, seat.entryBytes);
    this.waiting.get(seat)?.grant();
    this.waiting.delete(seat);
    if (seat.bodyBytes === 0) return;
    if (seat === this.exceeding) this.exceeding = undefined;
    else this.bodies.giveBack(seat.webhook, seat.bodyBytes);
    // Other webhooks go first, so that none waits behind the whole queue of another.
    const isOwn = ([{ webhook }]: [Seat, Wish]): number => Number(webhook === seat.webhook);
    for (const [next, { bytes, grant }] of [...this.waiting].sort((a, b) => isOwn(a) - isOwn(b)))
      if (this.tryReserve(next, bytes) && this.waiting.delete(next)) grant();
  }

  private tryReserve(seat: Seat, bytes: number): boolean {
    if (bytes <= seat.bodyBytes) return true;
    if (seat !== this.exceeding && !this.bodies.take(seat.webhook, bytes - seat.bodyBytes)) {
      if (this.exceeding) return false;
      this.exceeding = seat;
      this.bodies.giveBack(seat.webhook, seat.bodyBytes);
    }
    seat.bodyBytes = bytes;
    return true;
  }
}
