const LOOSE = 1024;

/**
 * Frees bytes that nothing will read again, unless they share their memory. Left to V8, every few megabytes of them
 * cost a collection of the whole heap. Node 20 has no `transfer`, and so does leave them to V8.
 */
export function release({ buffer, length }: Uint8Array): void {
  if (length === buffer.byteLength) (buffer as { transfer?(length: number): void }).transfer?.(0);
}

/** Bytes as they arrive. A Buffer costs far more than one byte, so a body that comes in tiny chunks is joined as it goes. */
export class Chunks {
  length = 0;
  private parts: Buffer[] = [];
  private joined = 0;

  push(chunk: Buffer): void {
    this.length += chunk.length;
    if (this.parts.push(chunk) - this.joined < LOOSE) return;
    this.joined = this.parts.push(Buffer.concat(this.parts.splice(this.joined)));
  }

  /** Everything so far, which it then forgets. */
  take(): Buffer {
    const parts = this.takeParts();
    return parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
  }

  takeParts(): Buffer[] {
    const { parts } = this;
    this.parts = [];
    this.length = this.joined = 0;
    return parts;
  }
}
