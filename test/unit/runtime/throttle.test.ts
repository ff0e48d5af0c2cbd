import { expect } from 'chai';
import { Throttle } from '../../../src/runtime/throttle.js';
import { manualClock, settle } from '../../support/clock.js';

describe('a throttle', () => {
  it('lets callers through a gap apart, and gives no turn to one that has aborted', async () => {
    const clock = manualClock();
    const throttle = new Throttle(clock, 100);
    const callers = [0, 1, 2, 3].map(() => new AbortController());
    const times = [];
    callers.forEach(({ signal }, index) => throttle.wait(signal).then(() => (times[index] = clock.time)));
    await settle();
    callers[1].abort();
    await settle();
    while (clock.pending() > 0) await clock.next();
    expect(times).to.eql([0, 0, 100, 200]);
  });

  it('lets a caller go when its patience ends, and the next takes its turn', async () => {
    const clock = manualClock();
    const throttle = new Throttle(clock, 100);
    const times = [];
    [undefined, undefined, 30, undefined].forEach((patience, index) =>
      throttle.wait(new AbortController().signal, patience).then(() => (times[index] = clock.time)),
    );
    await settle();
    while (clock.pending() > 0) await clock.next();
    expect(times).to.eql([0, 100, 30, 200]);
  });
});
