import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../hack/control-plane/index.js';
import { short } from './numbers.js';

export const FOLDER = join(ROOT, '.cache/bench');
const FILE = join(FOLDER, 'results.json');

/** A row of the table. The target is met when `value` is at most `limit`. */
export interface Figure {
  measure: string;
  value: number;
  limit: number;
  /** With its leading space, if it takes one. */
  unit: string;
  beside?: string;
  /** Microseconds of CPU per call by server, for the chart. */
  bars?: Record<string, number>;
}

export interface Result {
  figures: Figure[];
  command: string;
  machine: string;
}

export const loadResults = (): Record<string, Result> =>
  existsSync(FILE) ? JSON.parse(readFileSync(FILE, 'utf8')) : {};

export const saveResult = (scenario: string, result: Result) =>
  writeFileSync(FILE, JSON.stringify({ ...loadResults(), [scenario]: result }, null, 2));

export const cellsOf = ({ measure, value, limit, unit, beside = '' }: Figure) => [
  measure,
  `${short(limit)}${unit}`,
  `${short(value)}${unit}`,
  value <= limit ? 'met' : '**missed**',
  beside,
];
