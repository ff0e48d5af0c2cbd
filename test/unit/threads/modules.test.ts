import { expect } from 'chai';
import { ModuleChecker } from '../../../src/operator/modules/checker.js';
import { CodeModules } from '../../../src/operator/modules/code.js';
import { inspectModule, Modules } from '../../../src/operator/modules/modules.js';
import { ModuleRunner } from '../../../src/operator/modules/runner.js';
import { Crash } from '../../../src/operator/threads/thread.js';
import { Deadline } from '../../../src/server/deadlines.js';
import { manualClock, settle } from '../../support/clock.js';
import { rejection } from '../../support/wait.js';

const SOURCE = { name: 'mine.mjs', url: 'file:///mine.mjs' };
const webhook = (config = {}) => ({ name: 'hook', type: 'Mutating', plugin: { name: 'mine', config } });
const VERSION = { set: 'shop', path: '/shop/hook', revision: '1', webhook: webhook() };
const ENFORCED = { version: VERSION, role: 'enforced' };
const BODY = Buffer.alloc(2 ** 20);

/** Threads that do whatever `world.respond(method, args, thread)` does. */
function fakeThreads() {
  const clock = manualClock();
  const world = {
    clock,
    threads: [],
    crashes: [],
    failing: [],
    respond: (method) => (method === 'check' ? {} : undefined),
  };
  const start = (_, onCrash) => {
    const { promise: ended, reject } = withResolvers();
    ended.catch(() => {});
    const call = (method, ...args) =>
      Promise.race([ended, Promise.resolve().then(() => world.respond(method, args, thread))]);
    const thread = {
      startedAt: clock.time,
      running: true,
      suspected: 0,
      channel: {
        call,
        notify() {},
        ping: () =>
          call('ping').then(
            () => true,
            () => false,
          ),
      },
      suspect: () => thread.suspected++,
      stop(reason = new Error('stopped')) {
        thread.running = false;
        reject(reason);
      },
      crash(crash = new Crash('exit', 'it exited')) {
        if (!thread.running) return;
        thread.stop(crash);
        onCrash(crash);
      },
    };
    world.threads.push(thread);
    return thread;
  };
  world.options = {
    start,
    budget: { backlog: 2 * BODY.length },
    clock,
    onCrash: ({ cause }, sets) => world.crashes.push([cause, ...sets]),
    onFailing: (_, message) => world.failing.push(message),
  };
  world.gaps = () =>
    world.threads.slice(1).map(({ startedAt }, at) => startedAt - world.threads[at].startedAt);
  return world;
}

function withResolvers() {
  const result = {};
  result.promise = new Promise((resolve, reject) => Object.assign(result, { resolve, reject }));
  return result;
}

const never = () => new Promise(() => {});

describe("a module's runner", () => {
  let world, runner;
  beforeEach(() => {
    world = fakeThreads();
    runner = new ModuleRunner(SOURCE, world.options);
  });

  it('has a thread from its first handler until 30 s after its last', async () => {
    expect(world.threads).to.be.empty;
    for (const { release } of [await runner.load(VERSION), await runner.load(VERSION)]) release();
    await world.clock.advance(29_000);
    expect(world.threads.map(({ running }) => running)).to.eql([true]);
    await world.clock.advance(1000);
    expect(world.threads.map(({ running }) => running)).to.eql([false]);
  });

  it('backs off from a module that crashes by itself, and reports it until it has run for a while', async () => {
    const { remote } = await runner.load(VERSION);
    world.respond = (_, __, thread) => thread.crash();
    world.threads[0].crash();
    await world.clock.advance(100_000);
    expect(world.gaps()).to.eql([0, 250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
    expect(world.crashes[0]).to.eql(['exit', 'shop']);
    expect(await remote.answer(BODY, {})).to.include({ status: 500 });
    expect((await rejection(runner.load(VERSION))).message).to.include('it exited');
    expect(remote.failing()).to.equal(true);

    world.respond = () => undefined;
    await world.clock.advance(40_000);
    expect(world.failing).to.eql(['The plugin keeps crashing: it exited', undefined]);
    expect(remote.failing()).to.equal(false);
  });

  it('is back within 5 s, however many calls have crashed it', async () => {
    const { remote } = await runner.load(VERSION);
    world.respond = (method, _, thread) => (method === 'answer' ? thread.crash() : undefined);
    for (let round = 0; round < 12; round++) {
      await rejection(remote.answer(BODY, {}));
      await world.clock.advance(5000);
      expect(world.threads.at(-1).running).to.equal(true);
    }
  });

  it('does not take a thread that is stuck for one that is stable', async () => {
    const { remote } = await runner.load(VERSION);
    world.respond = (method) => (method === 'ping' ? never() : undefined);
    for (let round = 0; round < 3; round++) {
      await world.clock.advance(15_000);
      world.threads.at(-1).crash();
    }
    expect(remote.failing()).to.equal(true);
  });

  it('reports and retries a handler that does not start again after a crash', async () => {
    await runner.load(VERSION);
    world.respond = () => ({ reason: 'WantUnmet', message: 'no cache' });
    world.threads[0].crash();
    await settle();
    world.respond = () => undefined;
    await world.clock.advance(5000);
    expect(world.failing).to.eql(['no cache', undefined]);
    expect(world.threads).to.have.length(2);
  });

  it('refuses calls while too many that timed out still wait for the thread', async () => {
    const { remote } = await runner.load(VERSION);
    const { promise, resolve } = withResolvers();
    world.respond = () => promise;
    const deadlines = Array.from({ length: 10 }, () => new Deadline());
    const answers = deadlines.map((deadline) => remote.answer(BODY, deadline));
    for (const deadline of deadlines.slice(0, 3)) deadline.pass();
    expect((await remote.answer(BODY, {})).failure).to.include('busy with calls that have timed out');
    resolve({ status: 200 });
    expect(await Promise.all(answers)).to.eql(deadlines.map(() => ({ status: 200 })));
    await settle();
    expect(await remote.answer(BODY, {})).to.eql({ status: 200 });
  });

  it('holds a missed deadline against the thread, unless it is still starting', async () => {
    const { remote } = await runner.load(VERSION);
    remote.overdue();
    world.respond = never;
    world.threads[0].crash();
    remote.overdue();
    expect(world.threads.map(({ suspected }) => suspected)).to.eql([1, 0]);
  });
});

describe("a module's checker", () => {
  it('backs off from a config that crashes, and accepts one that was checked beside it', async () => {
    const world = fakeThreads();
    const checker = new ModuleChecker(SOURCE, world.options);
    world.respond = (_, [{ plugin }], thread) => (plugin.config.bad ? thread.crash() : {});
    const checkBoth = async () =>
      (await Promise.all([{ bad: true }, {}].map((config) => checker.check(webhook(config))))).map(
        ({ refusal }) => refusal?.reason,
      );
    expect(await checkBoth()).to.eql(['PluginFailed', 'PluginFailed']);
    for (let second = 0; second < 60; second++) {
      await world.clock.advance(1000);
      expect(await checkBoth()).to.eql(['PluginFailed', undefined]);
    }
    expect(world.crashes).to.have.length(6);
    expect(world.threads.filter(({ running }) => running)).to.be.empty;
  });
});

describe('the modules of plugin.code', () => {
  let world, modules;
  const running = () => world.threads.map((thread) => thread.running);
  beforeEach(() => {
    world = fakeThreads();
    modules = new CodeModules(world.options);
  });

  it('have one thread for each text, which ends with the last version that uses it', async () => {
    const [first, second] = await Promise.all(
      ['a', 'a', 'b'].map((code) => modules.of(code).runner.load(ENFORCED)),
    );
    await first.release();
    await world.clock.advance(100_000);
    expect(running()).to.eql([true, true]);
    await second.release();
    await world.clock.advance(1);
    expect(running()).to.eql([false, true]);
    modules.stop();
    expect(running()).to.eql([false, false]);
  });

  it('end the thread of a check, and that of a load that was refused', async () => {
    await modules.of('a').checker.check(webhook());
    await world.clock.advance(1000);
    expect(running()).to.eql([false]);
    world.respond = () => ({ reason: 'InvalidConfig', message: 'no' });
    await rejection(modules.of('a').runner.load(ENFORCED));
    await world.clock.advance(30_000);
    expect(running()).to.eql([false, false]);
  });

  it('start two at a time, and wait only briefly for those that hang', async () => {
    world.respond = never;
    for (const code of 'aaabbbcde') void modules.of(code).runner.load(ENFORCED);
    await settle();
    await world.clock.advance(5000);
    expect(world.gaps()).to.eql([0, 2000, 0, 2000]);
  });

  it('have three threads for checks at most, whether those hang or refuse', async () => {
    const { promise, resolve } = withResolvers();
    let most = 0;
    world.respond = () => ((most = Math.max(most, running().filter(Boolean).length)), promise);
    const checks = [...'abcdefghij'].map((code) => modules.of(code).checker.check(webhook()));
    await world.clock.advance(9000);
    resolve({ refusal: { reason: 'InvalidConfig', message: 'no' } });
    await Promise.all(checks);
    expect([most, world.threads.length]).to.eql([3, 10]);
  });

  it('are replaced two at a time, with one turn for all webhooks of a module', async () => {
    const begun = [];
    const turns = [...'abcda'].map((code) => modules.turnToReplace(code).finally(() => begun.push(code)));
    await settle();
    expect(begun.toSorted().join('')).to.equal('aab');
    (await turns[0])();
    await settle();
    expect(begun).to.have.length(3);
    (await turns[4])();
    await settle();
    expect(begun.slice(3)).to.eql(['c']);
  });

  it('end at once the thread of a replacement that was refused', async () => {
    world.respond = () => ({ reason: 'InvalidConfig', message: 'no' });
    await rejection(modules.of('a').runner.load({ ...ENFORCED, replaces: true }));
    await world.clock.advance(1);
    expect(running()).to.eql([false]);
  });

  it('keep backing off from code that crashes at import', async () => {
    world.respond = (_, __, thread) => thread.crash(new Crash('load', 'broken'));
    for (let second = 0; second < 100; second += 5) {
      expect((await modules.of('a').checker.check(webhook())).refusal.message).to.include('broken');
      await world.clock.advance(5000);
    }
    expect(world.gaps().at(-1)).to.equal(30_000);
  });
});

describe('a module that cannot load', () => {
  it('is tried again with backoff, and is refused if it then takes a name that is in use', async () => {
    const world = fakeThreads();
    world.respond = (_, __, thread) => thread.crash(new Crash('load', 'a syntax error'));
    const modules = new Modules([await inspectModule(SOURCE, world.options.start)], world.options);
    const failure = async () => (await rejection(modules.find('mine'))).message;
    for (let second = 0; second < 61; second++) {
      expect(await failure()).to.include('a syntax error');
      await world.clock.advance(1000);
    }
    expect(world.gaps()).to.eql([0, 1000, 2000, 4000, 8000, 16_000]);

    world.respond = () => [{ name: 'mine' }, { name: 'unique-ingress-host' }];
    expect(await failure()).to.include('two plugins are named "unique-ingress-host"');
    world.respond = () => [{ name: 'mine' }];
    await world.clock.advance(30_000);
    expect(await modules.find('mine')).to.include({ source: SOURCE });
    expect(await modules.find('other')).to.equal(undefined);
  });
});
