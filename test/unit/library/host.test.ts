import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { uniqueIngressHost } from '../../../src/plugins/unique-ingress-host.js';
import { defaultsPlugin, defaultTolerationSeconds, hostWebhooks } from '../../../src/index.js';
import { settle } from '../../support/clock.js';
import {
  authority,
  manualClock,
  patchIn,
  recordingLogger,
  reviewOf,
  send,
  until,
} from '../server/support.js';

describe('hosting webhooks from a mounted Secret', () => {
  let ca, issue, directory, clock, logger, host, first;
  let generation = 0;

  /** As the kubelet does it: the files are links through `..data`, which is swapped. */
  function mount({ cert, key }) {
    const target = join(directory, `..${generation++}`);
    mkdirSync(target);
    writeFileSync(join(target, 'tls.crt'), cert);
    writeFileSync(join(target, 'tls.key'), key);
    symlinkSync(target, join(directory, '..new'));
    renameSync(join(directory, '..new'), join(directory, '..data'));
  }
  const start = async (webhooks) =>
    (host = await hostWebhooks({
      webhooks,
      secretDirectory: directory,
      address: { host: '127.0.0.1', port: 0 },
      logger,
      clock,
      drainMs: 0,
    }));
  const call = (path) => send({ port: host.address.port, ca, servername: 'a.svc', path, body: reviewOf({}) });
  const refusal = (webhooks) =>
    start(webhooks).then(
      () => expect.fail('it started'),
      (error) => error.message,
    );

  beforeEach(async () => {
    ({ ca, issue } = await authority());
    [directory, clock, logger] = [mkdtempSync(join(tmpdir(), 'secret-')), manualClock(), recordingLogger()];
    for (const file of ['tls.crt', 'tls.key']) symlinkSync(join('..data', file), join(directory, file));
    mount((first = await issue('a.svc')));
  });
  afterEach(async () => {
    await host?.stop();
    rmSync(directory, { recursive: true });
  });

  it('serves handlers and plugins side by side', async () => {
    await start({
      '/deny': { type: 'Validating', handler: { validate: () => ({ deny: 'no' }) } },
      '/fill': { type: 'Mutating', plugin: defaultsPlugin, config: { defaults: [{ path: '/a', value: 1 }] } },
    });
    expect(JSON.parse((await call('/deny')).text).response.allowed).false;
    expect(patchIn(JSON.parse((await call('/fill')).text).response)).to.eql([
      { op: 'add', path: '/a', value: 1 },
    ]);
  });

  it('keeps its certificate through half-written files, and then takes the new one', async () => {
    await start({});
    const next = await issue('a.svc');
    for (const [files, served] of [
      [{ cert: next.cert, key: first.key }, first],
      [{ cert: next.cert.slice(0, 200), key: next.key }, first],
      [{ cert: next.cert + next.cert.slice(0, 200), key: next.key }, first],
      [{ cert: '', key: '' }, first],
      [next, next],
    ]) {
      mount(files);
      clock.advance(1000);
      await until(() => clock.timers.size > 0);
      expect((await call('/')).certificate).to.equal(served.cert.trim());
    }
    expect(logger.lines[1]).to.include({ error: 'tls.key does not belong to tls.crt' });
    await host.stop();
    expect(clock.timers).to.be.empty;
  });

  it('disposes of each handler once, after the call in flight, whatever another one throws', async () => {
    const steps = [];
    let answer;
    const shared = {
      validate: () => new Promise((resolve) => (answer = () => resolve(void steps.push('answer')))),
      dispose: () => steps.push('handler'),
    };
    const init = () => ({ validate() {}, dispose: () => (steps.push('plugin'), JSON.parse('{')) });
    await start({
      '/a': { type: 'Validating', plugin: { ...defaultTolerationSeconds, init } },
      '/b': { type: 'Validating', handler: shared },
      '/c': { type: 'Validating', handler: shared },
    });
    const slow = call('/b');
    await until(() => answer);
    const stopped = Promise.all([host.stop(), host.stop()]);
    await settle();
    answer();
    await stopped;
    expect((await slow).status).to.equal(200);
    expect(steps).to.eql(['answer', 'plugin', 'handler']);
    expect(logger.lines.at(-1).message).to.equal("The handler's dispose failed");
  });

  it("aborts a call's signal at its deadline, and logs the timeout alone", async () => {
    let signal;
    const validate = (_, call) => sleep(60_000, undefined, { signal: (signal = call.signal) });
    await start({ '/': { type: 'Validating', handler: { validate } } });
    const slow = call('/?timeout=1s');
    await until(() => signal);
    clock.advance(899);
    expect(signal.aborted).to.equal(false);
    clock.advance(25);
    expect((await slow).text).to.equal('the handler did not answer within 900 ms');
    expect(signal.aborted).to.equal(true);
    expect(logger.lines.map(({ message }) => message))
      .to.include('Call timed out')
      .and.not.include('Call failed');
  });

  it('does not start without a certificate', async () => {
    rmSync(join(directory, 'tls.key'));
    expect(await refusal({})).to.match(/no usable tls.crt and tls.key in .*ENOENT/);
  });

  it('does not start a plugin that wants a cluster it was not given', async () => {
    expect(await refusal({ '/': { type: 'Validating', plugin: uniqueIngressHost } })).to.include(
      'wants "caches"',
    );
  });
});
