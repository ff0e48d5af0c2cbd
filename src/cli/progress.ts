import type { Io } from '../common/io.js';

/** One line that is rewritten on a terminal, and a line for each tenth in a log. */
export function progressOn(stderr: Io['stderr'], label: string): (done: number, total: number) => void {
  let shown = 0;
  return (done, total) => {
    if (total === 0) return;
    const line = `${label}: ${done}/${total}`;
    const tenth = Math.floor((10 * done) / total);
    if (stderr.isTTY) stderr.write(`\r${line}${done === total ? '\n' : ''}`);
    else if (tenth !== shown) stderr.write(`${line}\n`);
    shown = tenth;
  };
}
