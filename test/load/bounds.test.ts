import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { MIB } from '../../src/common/budget.js';
import { configMaps } from '../../src/kube/resources.js';
import { webhookSets } from '../../src/kube/sets.js';
import { having, samplesOf } from '../support/metrics.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection, steadily } from '../support/wait.js';
import { labelling, ON_CONFIGMAPS } from '../support/webhooks.js';

const fixture = (name) => fileURLToPath(new URL(`../e2e/fixtures/${name}`, import.meta.url));
const PLUGINS = [`--plugin=${fixture('greedy.mjs')}`];

/** It is called for objects with the label `for: NAME`. */
const calledAs = (name, more = {}) => ({
  name,
  type: 'Mutating',
  rules: ON_CONFIGMAPS,
  objectSelector: { matchLabels: { for: name } },
  plugin: { name: 'greedy' },
  ...more,
});

/** A module of its own, which sets the label NAME to `value`. */
const coded = (name, value) => ({
  name,
  type: 'Mutating',
  rules: ON_CONFIGMAPS,
  plugin: {
    name: 'stamp',
    code: `import { z } from 'zod';
      export default { name: 'stamp', config: z.object({}), init: () => ({
        mutate({ metadata }) { (metadata.labels ??= {})['${name}'] = '${value}'; } }) };`,
  },
});
const namesOf = (prefix, length) => Array.from({ length }, (_, at) => `${prefix}-${at}`);

describe("the bounds on a replica's plugins", () => {
  const t = useCluster();
  before('needs /proc', function () {
    if (process.platform !== 'linux') this.skip();
  });

  const limitOf = (mib) => ({
    // As in the image.
    MALLOC_ARENA_MAX: '2',
    NODE_OPTIONS: `--import=data:text/javascript,process.constrainedMemory=()=>${mib * MIB}`,
  });
  /** A replica that is told of a memory limit, and is killed past it as in a container. */
  async function limitedTo(mib, args = PLUGINS) {
    const replica = await t.replica({ args, env: limitOf(mib), logLevel: 'info' });
    replica.limit = mib;
    let peak = 0;
    const timer = setInterval(() => {
      if (!replica.running) return;
      const status = readFileSync(`/proc/${replica.child.pid}/status`, 'utf8');
      const used = Number(/VmHWM:\s+(\d+)/.exec(status)?.[1] ?? 0) / 1024;
      peak = Math.max(peak, used);
      if (used > replica.limit) replica.child.kill('SIGKILL');
    }, 20);
    t.defer(async () => {
      clearInterval(timer);
      if (!replica.running) await replica.start();
    });
    replica.expectWithinLimit = () => expect(peak, 'peak MiB').to.be.below(replica.limit);
    return replica;
  }
  const call = (name, act = 'behave') => t.cluster.admittedLabels('default', { for: name, act });
  const threadOf = (name) =>
    eventually(async () => {
      const { thread } = await call(name);
      expect(thread).to.exist;
      return thread;
    });
  const metric = async (replica, name, labels = {}) =>
    having(samplesOf((await replica.get('/metrics')).text), name, labels)[0]?.value;
  const crashes = (replica, cause) => metric(replica, 'webhookset_plugin_crashes_total', { cause });

  /** Returns a function that ends the load, and expects no failure. */
  function underLoad(request) {
    const load = steadily(request);
    t.defer(load.stop);
    return async () => {
      await load.pass();
      expect((await load.stop()).failures).to.eql([]);
    };
  }

  it('drop and count the lines of a plugin that logs in a loop', async () => {
    const replica = await limitedTo(512);
    await t.cluster.live('noisy', [calledAs('noisy', { timeoutSeconds: 3 }), labelling('calm')]);
    await threadOf('noisy');
    await eventually(async () => expect(await t.cluster.admittedLabels()).to.eql({ calm: 'yes' }));
    const expectUnharmed = underLoad(() => t.cluster.admittedLabels());
    const dropsMore = async () => {
      const dropped = () => metric(replica, 'webhookset_plugin_log_dropped_total');
      const before = await dropped();
      await eventually(async () => expect(await dropped()).to.be.above(before + 10_000), 15_000);
    };

    for (const [index, act] of ['print', 'log'].entries()) {
      await call('noisy', act);
      await dropsMore();
      await rejection(call('noisy', 'logBlocking'));
      await eventually(async () => expect(await crashes(replica, 'unresponsive')).to.equal(index + 1));
      await threadOf('noisy');
    }
    expect(replica.log).to.include('A plugin module logs too much');
    await expectUnharmed();
    replica.expectWithinLimit();
  });

  it('cut a huge line and a huge error, and refuse a huge answer', async () => {
    const replica = await limitedTo(1024);
    await t.cluster.live('huge', [calledAs('noisy')]);
    await threadOf('noisy');
    await call('noisy', 'logHuge');
    expect((await rejection(call('noisy', 'throwHuge'))).message).to.include('xxx');
    expect((await rejection(call('noisy', 'replyHuge'))).message).to.include('the answer is larger than');
    await eventually(() => expect(replica.log).to.include('Huge').and.include('Call failed'));
    expect(replica.log.length).to.be.below(200_000);
  });

  it("give a thread's memory back after a burst", async () => {
    await limitedTo(1024);
    await t.cluster.live('bursty', [calledAs('bursty')]);
    const thread = await threadOf('bursty');
    const heap = async () => Number((await call('bursty', 'measure')).heap);
    await call('bursty', 'burst');
    expect(await heap()).to.be.above(60 * MIB);
    await eventually(async () => {
      // A thread that is asked without pause is not idle.
      await sleep(1000);
      expect(await heap()).to.be.below(30 * MIB);
    });
    expect(await threadOf('bursty')).to.equal(thread);
  });

  it('let no shadow fail an enforced call of the same module, not even its own canary', async () => {
    const replica = await limitedTo(512);
    const enforceIn = { key: 'kubernetes.io/metadata.name', values: ['kube-public'] };
    await t.cluster.live('shadowed', [
      calledAs('enforced', { timeoutSeconds: 3 }),
      calledAs('canary', { mode: 'Shadow', enforceIn, timeoutSeconds: 3 }),
    ]);
    const inCanary = () => t.cluster.admittedLabels('kube-public', { for: 'canary' });
    const thread = await threadOf('enforced');
    await eventually(async () => expect(await inCanary()).to.include({ thread }));
    const expectUnharmed = underLoad(async () => {
      for (const labels of [await call('enforced'), await inCanary()]) expect(labels).to.include({ thread });
    });

    const metadata = { name: 'loops', namespace: 'default', labels: { for: 'canary', act: 'loop' } };
    await t.cluster.client.create(configMaps, { metadata });
    t.defer(() => t.cluster.delete(configMaps, { metadata }));
    await eventually(async () => expect(await crashes(replica, 'unresponsive')).to.equal(1));
    await expectUnharmed();
  });

  it('end the module that grew, and not one that was busy meanwhile', async () => {
    const replica = await limitedTo(512, ['--allow-plugin-code', ...PLUGINS]);
    const code = `import { z } from 'zod';
      export default { name: 'busy', config: z.object({}), init: () => ({ mutate({ metadata: { labels } }) {
        if (labels.act === 'busy') for (const end = Date.now() + 5000; Date.now() < end;);
        labels.thread = 'answered'; } }) };`;
    await t.cluster.live('growing', [
      calledAs('grows', { timeoutSeconds: 20 }),
      calledAs('busy', { plugin: { name: 'busy', code }, timeoutSeconds: 20 }),
    ]);
    for (const [index, act] of ['grow', 'growBlocking'].entries()) {
      await Promise.all(['grows', 'busy'].map(threadOf));
      const [labels, { message }] = await Promise.all([call('busy', 'busy'), rejection(call('grows', act))]);
      expect(labels).to.include({ thread: 'answered' });
      expect(message).to.include('greedy.mjs ran out of memory');
      expect(await crashes(replica, 'memory')).to.equal(index + 1);
    }
    replica.expectWithinLimit();
  });

  it('refuse by name the modules that do not fit, and keep the rest through an edit and a restart', async () => {
    const replica = await limitedTo(512, ['--allow-plugin-code']);
    const [first, second] = [namesOf('a', 5), namesOf('b', 12)];
    const fitting = [...first, ...second.slice(0, 3)];
    const apply = async (value) => {
      for (const [set, names] of Object.entries({ 'many-a': first, 'many-b': second }))
        await t.cluster.applySet(
          set,
          names.map((name) => coded(name, value)),
        );
    };
    const expectServed = (names, value) =>
      eventually(async () => {
        replica.expectWithinLimit();
        expect(await t.cluster.admittedLabels()).to.eql(Object.fromEntries(names.map((n) => [n, value])));
      });

    await apply('one');
    await expectServed(fitting, 'one');
    for (const name of second.slice(3))
      expect((await t.cluster.reason('many-b', name, 'Accepted', 'ModulesFull')).message).to.include(
        'allows 8',
      );

    const expectUnharmed = underLoad(async () =>
      expect(await t.cluster.admittedLabels()).to.have.keys(fitting),
    );
    await apply('two');
    await expectServed(fitting, 'two');
    await expectUnharmed();

    await replica.stop();
    await replica.start();
    await expectServed(fitting, 'two');

    await t.cluster.delete(webhookSets, { metadata: { name: 'many-a' } });
    await expectServed(second.slice(0, 8), 'two');
  });

  it('keep the modules that were accepted with more room, as far as they fit', async () => {
    const replica = await limitedTo(1024, ['--allow-plugin-code']);
    const names = namesOf('kept', 11);
    await t.cluster.live(
      'kept',
      names.map((name) => coded(name, 'yes')),
    );
    await replica.stop();
    Object.assign(replica, { env: limitOf(512), limit: 512 });
    await replica.start();
    expect((await t.cluster.reason('kept', 'kept-10', 'Accepted', 'ModulesFull')).message).to.include(
      'runs 10',
    );
    for (const name of names.slice(0, 10)) await t.cluster.reason('kept', name, 'Ready', 'Ready');
    expect(
      replica
        .entries()
        .filter(({ webhook }) => webhook === 'kept-10')
        .map(({ error }) => error)
        .join(),
    ).to.include('runs 10');
    replica.expectWithinLimit();
  });
});
