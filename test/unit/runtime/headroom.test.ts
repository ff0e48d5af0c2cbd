import { expect } from 'chai';
import { Headroom } from '../../../src/runtime/headroom.js';

describe('headroom', () => {
  /** The pauses before each of `count` tasks of `ms`, with `calls` arriving during each. */
  async function pauses({ count, ms, calls }) {
    const state = { time: 0, busy: 0, calls: 0 };
    const after = (delay, wake) => {
      state.time += delay;
      queueMicrotask(wake);
      return () => {};
    };
    const clock = { monotonic: () => state.time, after };
    const headroom = new Headroom({ clock, busyTime: () => state.busy, callCount: () => state.calls });
    const taken = [];
    for (let task = 0; task < count; task++) {
      const asked = state.time;
      await headroom.leave();
      taken.push(state.time - asked);
      state.time += ms;
      state.busy += ms;
      state.calls += calls;
    }
    return taken;
  }

  for (const [title, work, last] of [
    ['takes no pause while nobody calls', { count: 1000, ms: 4, calls: 0 }, 0],
    ['takes none for a short burst of work', { count: 15, ms: 4, calls: 1 }, 0],
    ['leaves calls three fifths of the time during lasting work', { count: 1000, ms: 4, calls: 1 }, 6],
    ['lets work go on however busy the process is', { count: 10, ms: 1000, calls: 1 }, 50],
  ])
    it(title, async () => expect(Math.max(...(await pauses(work)))).to.be.closeTo(last, 0.001));
});
