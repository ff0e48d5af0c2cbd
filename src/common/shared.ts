import type { Cancel } from './clock.js';

export interface Borrowed<T> {
  value: T;
  release: Cancel;
}

/** Things that run for as long as someone uses them, one per key. */
export class Shared<T extends { stop(): void }, K = string> {
  private readonly entries = new Map<K, { value: T; users: number }>();

  borrow(key: K, start: () => T): Borrowed<T> {
    const entry = this.entries.get(key) ?? { value: start(), users: 0 };
    this.entries.set(key, entry);
    entry.users++;
    let released = false;
    const release = (): void => {
      if (released) return;
      released = true;
      if (--entry.users > 0) return;
      this.entries.delete(key);
      entry.value.stop();
    };
    return { value: entry.value, release };
  }

  has(key: K): boolean {
    return this.entries.has(key);
  }

  *values(): Iterable<T> {
    for (const { value } of this.entries.values()) yield value;
  }
}
