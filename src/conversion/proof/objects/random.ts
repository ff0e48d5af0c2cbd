/** Choices that the same seed repeats on every machine. */
export class Random {
  private state: number;
  private readonly decks = new Map<readonly unknown[], unknown[]>();

  constructor(seed: number) {
    // Xorshift never leaves zero, and neighbouring seeds would start alike.
    this.state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  }

  /** From 0 up to, but not including, 1. */
  next(): number {
    this.state ^= this.state << 13;
    this.state ^= this.state >>> 17;
    this.state ^= this.state << 5;
    return (this.state >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  /** Both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<T>(items: readonly T[]): T | undefined {
    return items[this.between(0, items.length - 1)];
  }

  /** Picks every item of a list once before it picks any again. */
  deal<T>(items: readonly T[]): T | undefined {
    if (!this.decks.get(items)?.length) this.decks.set(items, this.shuffled(items));
    return this.decks.get(items)?.pop() as T | undefined;
  }

  shuffled<T>(items: readonly T[]): T[] {
    return items
      .map((item) => ({ item, rank: this.next() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ item }) => item);
  }
}
