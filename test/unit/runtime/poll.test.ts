import { expect } from 'chai';
import { Poll } from '../../../src/runtime/poll.js';
import { manualClock, settle } from '../../support/clock.js';

describe('a poll', () => {
  it('runs the check that is the latest when its turn comes', async () => {
    const clock = manualClock();
    let proceed;
    const checkFor = (value) => ({
      run: async () => value,
      turn: () => new Promise((resolve) => (proceed = resolve)),
      delay: () => 10,
    });
    const poll = new Poll(checkFor('old'), { clock });
    await poll.first;
    await clock.next();
    poll.check = checkFor('new');
    expect(poll.value).to.equal('old');
    proceed();
    await settle();
    expect(poll.value).to.equal('new');
  });
});
