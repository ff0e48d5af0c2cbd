import { mkdirSync, readFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { binaries, run } from '../hack/control-plane/index.js';
import { scenarios } from './scenarios/index.js';
import { Bench } from './support/bench.js';
import { short, timed } from './support/numbers.js';
import { cellsOf, FOLDER, saveResult } from './support/results.js';
import { podReview } from './support/reviews.js';

const NAMES = Object.keys(scenarios);

function nameList(list) {
  const names = list.split(',');
  if (names.every((name) => NAMES.includes(name))) return names;
  throw new InvalidArgumentError(`The scenarios are ${NAMES.join(', ')}.`);
}

function fraction(text) {
  if (Number(text) > 0 && Number(text) <= 1) return Number(text);
  throw new InvalidArgumentError('It must be above 0 and at most 1.');
}

const command = new Command('bench')
  .argument('[names]', `comma-separated, of ${NAMES.join(', ')} (default: all but churn)`, nameList)
  .option('--scale <fraction>', 'shrink counts and durations; the results are not saved', fraction, 1)
  .option('--profile', "write the operator's CPU profiles; the results are not saved")
  .option('--review <file>', 'an AdmissionReview of creating a Pod that has labels, but no team label')
  .parse();
const { scale, profile, review } = command.opts();
const [only] = command.processedArgs;
const selected = NAMES.filter((name) => only?.includes(name) ?? name !== 'churn');

const kubernetes = (await run(join(await binaries(), 'kube-apiserver'), ['--version'])).trim();
const hardware = `${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
const context = {
  machine: `${hardware}, Node ${process.version}, ${kubernetes}`,
  command: `make bench${only ? ` ONLY=${only}` : ''}${review ? " ARGS='--review FILE'" : ''}`,
};
console.log(context.machine);

mkdirSync(FOLDER, { recursive: true });
const bench = new Bench({
  scale,
  profile,
  review: review ? JSON.parse(readFileSync(review, 'utf8')) : podReview(),
});

async function measure(name) {
  try {
    const figures = await scenarios[name](bench);
    for (const [what, target, value, verdict, beside] of figures.map(cellsOf))
      console.log(`  ${what}: ${value} (target ${target}, ${verdict}). ${beside}`);
    if (scale === 1 && !profile) saveResult(name, { ...context, figures });
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  }
  await bench.endScenario();
}

try {
  for (const name of selected) {
    console.log(name);
    console.log(`  took ${short((await timed(() => measure(name))) / 1000)} s`);
  }
} finally {
  await bench.end();
}
// A scenario that failed may have left a process or a loop behind.
process.exit();
