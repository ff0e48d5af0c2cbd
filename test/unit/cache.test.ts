import { expect } from 'chai';
import { Cache } from '../../src/kube/cache.js';
import { manualClock } from '../support/clock.js';

const version = (resourceVersion, spec, data) => ({ metadata: { name: 'a', resourceVersion }, spec, data });

describe('a cached object', () => {
  it('keeps the identity of its spec and its data until they change', async () => {
    const client = {
      list: async () => ({ items: [version('1', { size: 1 }, { key: 'x' })], resourceVersion: '1' }),
      watch: () => new Promise(() => {}),
    };
    const cache = new Cache({}, { client, clock: manualClock() });
    await cache.synced();
    const after = (object) => {
      cache.observe({ type: 'MODIFIED', object });
      return cache.get('a');
    };

    const first = cache.get('a');
    const second = after(version('2', { size: 1 }, { key: 'y' }));
    expect(second.spec).to.equal(first.spec);
    expect(second.data).to.eql({ key: 'y' });
    const third = after(version('3', { size: 2 }, { key: 'y' }));
    expect(third.spec).to.eql({ size: 2 });
    expect(third.data).to.equal(second.data);
  });
});
