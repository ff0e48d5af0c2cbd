import { PassThrough } from 'node:stream';
import { expect } from 'chai';
import { threadLogger } from '../../../src/operator/threads/log.js';
import { LogQuota } from '../../../src/operator/threads/quota.js';
import { manualClock } from '../../support/clock.js';

describe("a thread's quota of log lines", () => {
  it('is shared by its logger and its console, counts what it drops, and is renewed each second', async () => {
    const [clock, quota, stream] = [manualClock(), new LogQuota(), new PassThrough()];
    const [sent, dropped] = [[], []];
    const stop = quota.renew(3 * 512, clock, (lines) => dropped.push(lines));
    const logger = threadLogger({ notify: (...args) => sent.push(args) }, 'info', quota).child({});
    quota.guard(stream);
    stream.write('first');
    for (let line = 0; line < 10; line++) logger.info('Again');
    await new Promise((written) => stream.write('last', written));
    expect([sent.length, String(stream.read())]).to.eql([2, 'first']);

    await clock.advance(1000);
    stream.write('x'.repeat(1e6));
    logger.info('Again');
    stop();
    expect(String(stream.read())).to.match(/^x{16384}… \(983616 more characters\)\n$/);
    expect(dropped).to.eql([9, 1]);
  });
});
