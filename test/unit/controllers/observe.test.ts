import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect } from 'chai';
import { observeHealth, observeReload } from '../../../src/controllers/backend/observe.js';
import { Lanes } from '../../../src/runtime/lanes.js';
import { Poll } from '../../../src/runtime/poll.js';
import { manualClock } from '../../support/clock.js';

describe('evidence that the servers behind a balancer have reloaded', () => {
  /** The handshakes that it takes to believe it, where `script` spells the first: o for an old certificate, n for a new, t for a timeout. */
  async function handshakes(hosted, script) {
    let count = 0;
    const reasons = { o: 'CertificateUntrusted', t: 'TimedOut' };
    const environment = {
      handshakes: new Lanes(1),
      crypto: { run: async () => ({ reason: reasons[script[count++]] ?? 'Answering' }) },
    };
    let check;
    const run = { poll: (_, given) => (check = given) };
    observeReload(run, environment, { balanced: true }, { serverName: 'a', trust: [] }, hosted);
    const clock = manualClock();
    const poll = new Poll({ ...check, turn: undefined }, { clock });
    await poll.first;
    while (poll.value.reason !== 'Answering' || count < script.length) {
      await clock.next();
    }
    return count - script.length;
  }

  for (const [title, hosted, script, expected] of [
    ["is long for a user's backend", false, '', 128],
    ['is short for our own replicas', true, '', 4],
    ['stays short when they were merely late', true, 'ooo', 4],
    ['is long once they have been late for seconds', true, 'oooooooo', 128],
    ['is long after a timeout between good answers', true, 'nt', 128],
    ['is long once a later check disagrees', true, 'nnnno', 128],
    ['is long once they have disagreed', true, 'no', 128],
    ['stays long after that', true, 'nnooo', 128],
  ])
    it(title, async () => expect(await handshakes(hosted, script)).to.equal(expected));
});

describe('probes of an endpoint that swallows connections', () => {
  it('do not wait for each other to time out', async () => {
    const server = createServer().listen(0, '127.0.0.1').unref();
    await once(server, 'listening');
    const clock = manualClock();
    const environment = { clock, handshakes: new Lanes(1), crypto: { run: (task) => task() } };
    const run = { poll: (_, check) => new Poll(check, { clock }) };
    const endpoint = { host: '127.0.0.1', port: server.address().port, timeout: 3000 };
    for (const serverName of ['a', 'b']) observeHealth(run, environment, endpoint, { serverName, trust: [] });

    const [first] = await once(server, 'connection');
    const [[second]] = await Promise.all([once(server, 'connection'), clock.next()]);
    for (const socket of [first, second]) socket.destroy();
    server.close();
    expect(clock.time).to.equal(500);
  });
});
