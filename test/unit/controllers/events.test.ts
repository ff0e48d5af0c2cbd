import { expect } from 'chai';
import { Events } from '../../../src/controllers/status/events.js';
import { manualClock, settle } from '../../support/clock.js';

describe('Events', () => {
  async function written(...news) {
    const [clock, events] = [manualClock(), []];
    const client = { create: async (_, event) => events.push(event) };
    const recorder = new Events({ client, clock, identity: 'a' });
    for (const [set, reason, message] of news)
      recorder.record({ set, uid: set }, { type: 'Normal', controller: 'c', reason, message });
    await settle();
    while (clock.pending() > 0) await clock.next();
    return events.map(({ involvedObject, reason, message }) => [involvedObject.name, reason, message]);
  }

  it('joins news of one kind about one set', async () => {
    const apart = [
      ['b', 'Registered', 'Two.'],
      ['a', 'Issued', 'Three.'],
    ];
    expect(await written(['a', 'Registered', 'One.'], ...apart, ['a', 'Registered', 'Four.'])).to.eql([
      ['a', 'Registered', 'One. Four.'],
      ...apart,
    ]);
  });

  it('cuts no message short to join it', async () => {
    const long = ['a', 'Registered', 'x'.repeat(512)];
    expect(await written(long, long)).to.eql([long, long]);
  });
});
