import { expect } from 'chai';
import fc from 'fast-check';
import { ClusterClock } from '../../src/common/cluster-clock.js';

const HOUR = 3_600_000;
const START = Date.parse('2030-01-01T00:00:00.400Z');

/** A machine whose clock is `wrong`, and an API server whose clock is `serverWrong`. */
function world(wrong = 0) {
  const self = { wrong, serverWrong: 0, elapsed: 0, steps: 0 };
  const clock = new ClusterClock({
    now: () => START + self.elapsed + self.wrong,
    monotonic: () => self.elapsed,
  });
  clock.onStep(() => self.steps++);
  const answer = (out = 0, back = 0) => {
    const sent = self.elapsed;
    self.elapsed += out + back;
    clock.observe(new Date(START + sent + out + self.serverWrong).toUTCString(), sent);
  };
  return Object.assign(self, { clock, answer, error: () => clock.now() - START - self.elapsed });
}

describe("the API server's time", () => {
  it('stays within a second and one round trip, whatever the local clock does', () => {
    const wrong = fc.integer({ min: -1e12, max: 1e12 });
    const delay = fc.nat(20_000);
    fc.assert(
      fc.property(wrong, fc.array(fc.tuple(wrong, delay, delay), { minLength: 1 }), (start, answers) => {
        const w = world(start);
        let quickest = Infinity;
        for (const [step, out, back] of answers) {
          w.answer(out, back);
          w.wrong = step;
          quickest = Math.min(quickest, out + back);
          expect(Math.abs(w.error())).to.be.at.most(1000 + quickest);
          expect(w.clock.unsteady).to.equal(false);
        }
      }),
      { seed: 1 },
    );
  });

  it('is not moved off a right clock by slow answers, or by a header that is no date', () => {
    const w = world();
    w.answer(10, 90_000);
    w.answer(90_000, 10);
    for (const date of [undefined, 'soon']) w.clock.observe(date, w.elapsed);
    expect([w.error(), w.steps]).to.eql([0, 1]);
  });

  it('tells once of a step of the local clock', () => {
    const w = world();
    w.answer();
    w.wrong = 17 * HOUR;
    w.answer();
    w.answer();
    expect([w.clock.skew, w.steps]).to.eql([17 * HOUR, 2]);
  });

  it('follows a step of the API server, and is unsteady for a minute', () => {
    const w = world();
    w.answer();
    w.serverWrong = -17 * HOUR;
    w.answer();
    expect(w.error()).to.be.closeTo(-17 * HOUR, 1000);
    expect([w.clock.unsteady, w.steps]).to.eql([true, 2]);
    w.answer(60_000);
    expect(w.clock.unsteady).to.equal(false);
  });
});
