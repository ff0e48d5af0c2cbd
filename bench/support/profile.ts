import { basename } from 'node:path';
import { short } from './numbers.js';

/** The functions of a CPU profile with the most time of their own, as shares of the time that was not idle. */
export function summarize({ nodes, samples, timeDeltas }, lines = 15) {
  const names = new Map(
    nodes.map(({ id, callFrame: { functionName, url, lineNumber } }) => [
      id,
      `${functionName || '(anonymous)'}${url && ` ${basename(url)}:${lineNumber + 1}`}`,
    ]),
  );
  const times = new Map();
  for (const [index, id] of samples.entries())
    times.set(names.get(id), (times.get(names.get(id)) ?? 0) + timeDeltas[index]);
  times.delete('(idle)');
  const busy = [...times.values()].reduce((sum, time) => sum + time, 0);
  const top = [...times].sort(([, a], [, b]) => b - a).slice(0, lines);
  return [
    `  busy for ${short(busy / 1e6)} s`,
    ...top.map(([name, time]) => `${((100 * time) / busy).toFixed(1).padStart(7)}%  ${name}`),
  ].join('\n');
}
