import { expect } from 'chai';
import { Queue } from '../../../src/runtime/queue.js';
import { manualClock, settle } from '../../support/clock.js';

describe('a queue', () => {
  const queueOf = (work, options = {}) => {
    const clock = manualClock();
    const logger = { debug() {}, warn() {} };
    return { clock, queue: new Queue(work, { clock, logger, ...options }) };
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

  it('stops waiting for its turn once it is urgent, and runs once', async () => {
    let [urgent, runs] = [false, 0];
    const turns = [];
    const turn = () => new Promise((resolve) => turns.push(resolve));
    const { queue } = queueOf(async () => void runs++, { turn, urgent: () => urgent });
    await settle(queue.trigger());
    expect(runs).to.equal(0);
    urgent = true;
    await settle(queue.trigger());
    expect(runs).to.equal(1);
    await settle(turns[0]());
    expect([runs, turns.length]).to.eql([1, 1]);
  });

  it('interrupts a run for an urgent one, but not that one', async () => {
    let urgent = false;
    const signals = [];
    const work = () =>
      new Promise((_, reject) => {
        signals.push(queue.interrupted);
        queue.interrupted?.addEventListener('abort', () => reject(queue.interrupted.reason));
      });
    const { queue } = queueOf(work, { urgent: () => urgent });
    for (const now of [false, false, true, true]) {
      urgent = now;
      await settle(queue.trigger());
      expect(signals.map((signal) => signal?.aborted)).to.eql(urgent ? [true, undefined] : [false]);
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
