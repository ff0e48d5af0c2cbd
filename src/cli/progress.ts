import type { Clock } from '../common/clock.js';
import type { Io } from './io.js';
import { printable } from '../common/terminal.js';

const ERASE_LINE = '\r\x1b[K';
const LOG_INTERVAL = 5000;

/** One line that is rewritten on a terminal, and a line now and then in a log. */
export class Progress {
  private tenth = 0;
  private loggedAt = -Infinity;

  constructor(private readonly stderr: Io['stderr']) {}

  /** For work of a known size. A log gets each tenth, and a terminal keeps the last line. */
  ofTotal(label: string, done: number, total: number): void {
    if (total === 0) return;
    const before = this.tenth;
    this.tenth = Math.floor((10 * done) / total);
    this.show(`${label}: ${done}/${total}`, this.tenth !== before);
    if (this.stderr.isTTY && done === total) this.stderr.write('\n');
  }

  /** For work of an unknown size. A log gets a line every few seconds. Call `erase` at the end. */
  ofPart(clock: Clock, label: string, done: number, total?: number): void {
    const due = clock.monotonic() - this.loggedAt >= LOG_INTERVAL;
    if (due) this.loggedAt = clock.monotonic();
    this.show(`${label}: ${done}${total ? `/${total}` : ''}`, due);
  }

  /** What is being waited for. Only a terminal shows it. Call `erase` at the end. */
  stage(label: string): void {
    this.show(`${label}...`, false);
  }

  erase(): void {
    if (this.stderr.isTTY) this.stderr.write(ERASE_LINE);
  }

  private show(line: string, inLog: boolean): void {
    if (this.stderr.isTTY) this.stderr.write(ERASE_LINE + printable(line));
    else if (inLog) this.stderr.write(`${printable(line)}\n`);
  }
}
