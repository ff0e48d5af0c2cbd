// Rewrites the figures and the chart of docs/performance.md from the saved results.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../hack/control-plane/index.js';
import { groupBy } from '../src/common/group.js';
import { scenarios } from './scenarios/index.js';
import { barChart } from './support/chart.js';
import { cellsOf, loadResults } from './support/results.js';

const PAGE = join(ROOT, 'docs/performance.md');
const GENERATED = /(?<=<!-- figures -->\n)[^]*(?=<!-- end of figures -->)/;

const results = loadResults();
const names = Object.keys(scenarios).filter((name) => results[name]);
const missing = Object.keys(scenarios).filter((name) => !results[name]);
if (!results.calls) throw new Error('there is no result to chart: run make bench');

const row = (cells) => `| ${cells.join(' | ')} |`;
const header = ['Scenario', 'Measure', 'At most', 'Measured', 'Target', 'Beside'];
const table = [
  header,
  header.map(() => '---'),
  ...names.flatMap((name) => results[name].figures.map((figure) => [`\`${name}\``, ...cellsOf(figure)])),
].map(row);

const byMachine = groupBy(names, (name) => results[name].machine);
const methods = [...byMachine].map(([machine, measured]) => {
  const commands = new Set(measured.map((name) => `\`${results[name].command}\``));
  const which = byMachine.size > 1 ? ` (${measured.join(', ')})` : '';
  return `Measured with ${[...commands].join(' and ')} on ${machine}${which}.`;
});

const gaps = missing.length > 0 ? [`Not measured: ${missing.join(', ')}.`] : [];
const page = readFileSync(PAGE, 'utf8');
if (!GENERATED.test(page)) throw new Error(`${PAGE} has lost the comments that mark its figures`);
writeFileSync(
  PAGE,
  page.replace(GENERATED, () => ['', ...methods, ...gaps, '', ...table, '', ''].join('\n')),
);
writeFileSync(
  join(ROOT, 'docs/performance.svg'),
  barChart('CPU per admission call, in microseconds (less is better)', results.calls.figures[0].bars),
);
