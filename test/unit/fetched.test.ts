import { expect } from 'chai';
import { Fetched } from '../../src/kube/fetched.js';
import { silent } from '../support/memory.js';

function setUp() {
  const clock = { time: 0, monotonic: () => clock.time };
  const requests = [];
  const fetch = () => new Promise((resolve, reject) => requests.push({ resolve, reject }));
  return { clock, requests, fetched: new Fetched(fetch, clock, silent) };
}

describe('Fetched', () => {
  it('asks once for all callers, and again only when it has expired', async () => {
    const { requests, fetched } = setUp();
    const callers = [fetched.get(), fetched.get()];
    requests[0].resolve('first');
    expect([...(await Promise.all(callers)), await fetched.get()]).to.eql(['first', 'first', 'first']);
    fetched.expire();
    const later = fetched.get();
    requests[1].resolve('second');
    expect(await later).to.equal('second');
    expect(requests).to.have.length(2);
  });

  it('does not keep an answer that was on its way when it expired', async () => {
    const { requests, fetched } = setUp();
    const early = fetched.get();
    fetched.expire();
    const late = fetched.get();
    requests[1].resolve('new');
    requests[0].resolve('old');
    await Promise.all([early, late]);
    expect(fetched.last).to.eql({ value: 'new' });
  });

  it('answers from memory during an outage, without waiting for retries', async () => {
    const { clock, requests, fetched } = setUp();
    const first = fetched.get();
    requests[0].resolve('known');
    await first;
    fetched.expire();
    const failing = fetched.get();
    requests[1].reject(new Error('down'));
    expect([await failing, await fetched.get(), requests.length]).to.eql(['known', 'known', 2]);

    clock.time += 1000;
    expect([await fetched.get(), requests.length]).to.eql(['known', 3]);
    await requests[2].resolve('back');
    expect(await fetched.get()).to.equal('back');
  });
});
