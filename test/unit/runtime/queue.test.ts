import { expect } from 'chai';
import { Pacer } from '../../../src/runtime/pacer.js';
import { Queue } from '../../../src/runtime/queue.js';
import { manualClock, settle } from '../../support/clock.js';

describe('a queue', () => {
  const queueOf = (work) => {
    const clock = manualClock();
    const logger = { debug() {}, warn() {} };
    return { clock, queue: new Queue(work, { clock, logger, pacer: new Pacer(clock) }) };
  };

  it('merges triggers, and runs once more for those that came during a run', async () => {
    const finishes = [];
    const { queue } = queueOf(() => new Promise((resolve) => finishes.push(resolve)));
    for (const expected of [1, 1]) {
      for (let index = 0; index < 10; index++) queue.trigger();
      await settle();
      expect(finishes).to.have.length(expected);
    }
    for (const index of [0, 1]) {
      finishes[index]();
      await settle();
      expect(finishes).to.have.length(2);
    }
  });

  it('backs off exponentially up to a limit, and starts over after a success', async () => {
    const times = [];
    const { queue, clock } = queueOf(async () => {
      if (times.push(clock.time) !== 13) throw new Error('failed');
    });
    queue.trigger();
    await settle();
    while (clock.pending() > 0) await clock.next();
    expect(times.slice(1).map((time, index) => time - times[index])).to.eql([
      20, 40, 80, 160, 320, 640, 1280, 2560, 5120, 10_240, 15_000, 15_000,
    ]);
    queue.trigger();
    await settle();
    await clock.next();
    expect(times.at(-1) - times.at(-2)).to.equal(20);
  });

  it("leaves the pacer's line once it is urgent, and runs only once", async () => {
    const line = [];
    let [runs, urgent] = [0, false];
    const pacer = { run: (task) => line.push(task) };
    const queue = new Queue(async () => void runs++, { clock: manualClock(), pacer, urgent: () => urgent });
    queue.trigger();
    await settle();
    expect(runs).to.equal(0);
    urgent = true;
    queue.trigger();
    queue.trigger();
    await settle();
    expect(runs).to.equal(1);
    await Promise.all(line.map((task) => task()));
    expect([runs, line.length]).to.eql([1, 1]);
  });

  it('keeps the earliest request, and none after it stops', async () => {
    const times = [];
    const { queue, clock } = queueOf(async () => void times.push(clock.time));
    for (const ms of [500, 100, 300]) queue.triggerAfter(ms);
    await clock.next();
    queue.triggerAfter(50);
    queue.stop();
    queue.trigger();
    await settle();
    expect([times, clock.pending()]).to.eql([[100], 0]);
  });
});

describe('a pacer', () => {
  it('waits for a task that hangs only as long as its patience', async () => {
    const clock = manualClock();
    const pacer = new Pacer(clock, { patience: 20 });
    const started = [];
    for (const name of ['hangs', 'next']) void pacer.run(() => new Promise(() => started.push(name)));
    await settle();
    expect(started).to.eql(['hangs']);
    await clock.next();
    expect([started, clock.time]).to.eql([['hangs', 'next'], 20]);
  });
});
