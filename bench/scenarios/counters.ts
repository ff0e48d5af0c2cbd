import { Writable } from 'node:stream';
import { DEFAULT_INSTALLATION } from '../../src/api/names.js';
import { createLogger } from '../../src/cli/logging.js';
import { systemClock } from '../../src/common/clock.js';
import { Shared } from '../../src/common/shared.js';
import { READ_EVERY } from '../../src/controllers/answering/history.js';
import { CallWatcher } from '../../src/controllers/answering/index.js';
import { allSets } from '../../src/controllers/objects/ownership.js';
import { Caches } from '../../src/kube/caches.js';
import { manualClock } from '../../test/support/clock.js';
import { eventually } from '../../test/support/wait.js';
import { pod, pods } from '../../test/support/webhooks.js';
import { median, megabytes, short } from '../support/numbers.js';

const ROUNDS = 7;

/** Runs a replica's CallWatcher in this process, where nothing else uses the CPU. */
export async function counters(bench) {
  const { cluster, names, webhooks } = await bench.fleet();
  const client = cluster.client.with({ timeout: 60_000 });
  const logger = createLogger('error', new Writable({ write: (_chunk, _encoding, done) => done() }));
  const caches = new Caches({ client, clock: systemClock, logger });
  const sets = caches.borrow(allSets);
  bench.defer(sets.release);
  const clock = manualClock();
  const watcher = new CallWatcher({
    ...{ caches, logger, clock, clusterClock: systemClock, polls: new Shared() },
    ...{ sets: sets.value, settings: DEFAULT_INSTALLATION, events: { record() {} }, isReader: () => true },
  });
  bench.defer(() => watcher.stop());
  const idle = () =>
    eventually(() => clock.pending() || Promise.reject(new Error('the reading has not ended')));

  const rounds = [];
  while (rounds.length < ROUNDS) {
    // A webhook has counters only once it was called. This Pod passes through all of them.
    await eventually(() => cluster.admit(pods, pod('default')), 180_000);
    await idle();
    const before = process.cpuUsage();
    await clock.advance(READ_EVERY);
    await idle();
    const { user, system } = process.cpuUsage(before);
    rounds.push((user + system) / 1000);
  }
  const counted = watcher.totals().filter(({ calls }) => calls.allowed > 0).length;
  if (counted !== names.length * webhooks.length)
    throw new Error(`calls to only ${counted} webhooks were counted`);
  const { length } = await cluster.kubectl(['get', '--raw', '/metrics']);
  return [
    {
      measure: "Reading the API server's counters of 1,000 webhooks: share of a core",
      value: (100 * median(rounds)) / READ_EVERY,
      limit: 1,
      unit: '%',
      beside: `${short(median(rounds))} ms of CPU for ${short(megabytes(length))} MB, every ${READ_EVERY / 1000} s`,
    },
  ];
}
