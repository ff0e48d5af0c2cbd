import { expect } from 'chai';
import { candidatesFor, nextMove, preferredHolder } from '../../../src/runtime/leases/placement.js';

describe('Lease placement', () => {
  const leases = Array.from({ length: 900 }, (_, index) => `lease-${index}`);

  it('spreads evenly, whatever order a replica lists the others in', () => {
    for (const replica of ['a', 'b', 'c']) {
      expect(
        leases.filter((lease) => preferredHolder(lease, ['a', 'b', 'c']) === replica).length,
      ).to.be.within(250, 350);
    }
    expect(leases.map((lease) => preferredHolder(lease, ['c', 'a', 'b']))).to.eql(
      leases.map((lease) => preferredHolder(lease, ['a', 'b', 'c'])),
    );
  });

  it('prefers the replicas that run the most of what a Lease covers', () => {
    const replicas = Object.entries({
      all: ['main', 'extra'],
      main: ['main'],
      extra: ['extra'],
      none: [],
    }).map(([identity, roles]) => ({ identity, roles }));
    expect(candidatesFor(['main', 'extra'], replicas)).to.eql(['all']);
    expect(candidatesFor(['main', 'extra'], replicas.slice(1))).to.eql(['main']);
    expect(candidatesFor(['main'], replicas)).to.eql(['all', 'main']);
  });

  it('gives a replica of the older release only what no newer one runs', () => {
    const replicas = [
      { identity: 'old', roles: ['main', 'extra'], older: true },
      { identity: 'new', roles: ['main'], older: false },
    ];
    expect(candidatesFor(['main'], replicas)).to.eql(['new']);
    expect(candidatesFor(['main', 'extra'], replicas)).to.eql(['old']);
  });

  it('moves only the share of the replica that leaves', () => {
    const moved = leases.filter(
      (lease) => preferredHolder(lease, ['a', 'b', 'c']) !== preferredHolder(lease, ['a', 'b']),
    );
    expect([...new Set(moved.map((lease) => preferredHolder(lease, ['a', 'b', 'c'])))]).to.eql(['c']);
  });

  for (const [liveHolder, preferred, fresh, move] of [
    [undefined, 'me', false, 'write'],
    [undefined, 'other', false, 'wait'],
    ['other', 'me', false, 'wait'],
    ['me', 'me', true, 'hold'],
    ['me', 'me', false, 'write'],
    ['me', 'other', true, 'release'],
  ]) {
    it(`held by ${liveHolder ?? 'nobody'}, meant for ${preferred}${fresh ? ', fresh' : ''}: ${move}`, () => {
      expect(nextMove({ identity: 'me', liveHolder, preferred, fresh })).to.equal(move);
    });
  }
});
