import { expect } from 'chai';
import { Lanes } from '../../../src/runtime/lanes.js';
import { settle } from '../../support/clock.js';

describe('lanes', () => {
  it('hold back the tasks of a full lane, and those alone', async () => {
    const lanes = new Lanes(2);
    const finishes = new Map();
    for (const name of ['a1', 'a2', 'a3', 'b1'])
      lanes.enter(name[0]).then((leave) => finishes.set(name, leave));
    await settle();
    expect([...finishes.keys()]).to.eql(['a1', 'a2', 'b1']);
    finishes.get('a2')();
    await settle();
    expect(finishes.has('a3')).to.be.true;
  });
});
