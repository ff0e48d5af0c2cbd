import { expect } from 'chai';
import fc from 'fast-check';
import { Limiter } from '../../src/common/limiter.js';
import { settle } from '../support/clock.js';

describe('the limiter', () => {
  function limited(slots, perFlow) {
    const limiter = new Limiter(slots, perFlow);
    const [started, running] = [[], []];
    const add = (flow, count = 1) => {
      for (let index = 0; index < count; index++) {
        const task = () =>
          new Promise((resolve, reject) => running.push({ resolve, reject }) && started.push(flow));
        limiter.run(task, flow).catch(() => {});
      }
      return settle();
    };
    const finish = async (count = 1, how = 'resolve') => {
      for (let index = 0; index < count; index++) await settle(running.shift()[how]());
    };
    return { started, running, add, finish };
  }

  it('takes waiting flows in turn', async () => {
    const { started, add, finish } = limited(1);
    await add('a', 3);
    await add('b', 3);
    await finish(5);
    expect(started.join('')).to.equal('ababab');
  });

  it('lets a small flow pass those that have had many turns', async () => {
    const { started, add, finish } = limited(1);
    await add('a', 9);
    await add('b', 9);
    await finish(7);
    await add('c', 3);
    await finish(4);
    expect(started.join('')).to.equal('ababababccca');
  });

  it('keeps slots free of a flow that hangs, unless it has no name', async () => {
    const { started, add } = limited(4, 2);
    await add('hangs', 9);
    await add(undefined, 9);
    expect(started).to.eql(['hangs', 'hangs', undefined, undefined]);
  });

  it('runs every task, never more than its slots at once, whichever fail', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.constantFrom('a', 'b', undefined, 'resolve', 'reject'), { size: 'medium' }),
        async (steps) => {
          const { started, running, add, finish } = limited(3, 2);
          const ends = (step) => step === 'resolve' || step === 'reject';
          for (const step of steps) {
            await (ends(step) ? finish(Math.min(running.length, 1), step) : add(step));
            expect(running.length).to.be.at.most(3);
          }
          while (running.length > 0) await finish();
          expect(started).to.have.length(steps.filter((step) => !ends(step)).length);
        },
      ),
      { seed: 1, numRuns: 50 },
    ));
});
