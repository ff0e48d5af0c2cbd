import { once } from 'node:events';
import { rmSync } from 'node:fs';
import https from 'node:https';
import { connect } from 'node:tls';
import { expect } from 'chai';
import { MIB } from '../../../src/common/budget.js';
import { hostWebhooks } from '../../../src/library/host.js';
import { folderWith } from '../../support/code.js';
import { authority, manualClock, recordingLogger, reviewOf, send, until } from './support.js';

describe("the library's host under load", function () {
  this.timeout(20_000);
  let ca, secretDirectory, host, clock, agent, held, onConvert, leftOpen;
  const target = () => ({ host: '127.0.0.1', port: host.address.port, ca, servername: 'a.svc' });
  const call = (path, body = reviewOf({}), options = {}) =>
    send({ ...target(), path, body, agent, ...options });
  const large = JSON.stringify(reviewOf({ data: 'x'.repeat(MIB) }));
  const listOf = (length, note = '') => ({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'ConversionReview',
    request: {
      uid: 'u1',
      desiredAPIVersion: 'a.test/v2',
      objects: Array.from({ length }, (_, n) => ({ apiVersion: 'a.test/v1', kind: 'A', n, note })),
    },
  });
  const expectSmallCallsAnswered = async () => expect((await call('/other')).status).to.equal(200);

  before(async () => {
    const pki = await authority();
    const { cert, key } = await pki.issue('a.svc');
    [ca, secretDirectory] = [pki.ca, folderWith({ 'tls.crt': cert, 'tls.key': key })];
  });
  after(() => rmSync(secretDirectory, { recursive: true }));
  afterEach(async () => {
    for (const open of [agent, ...leftOpen]) open.destroy();
    const stopped = host.stop();
    clock.advance(15_000);
    await stopped;
  });

  /** With 8.5 MiB, one webhook has room for one review of 1 MiB, and a second may run beside it. */
  async function start(limits = {}) {
    [clock, held, leftOpen, agent] = [manualClock(), [], [], new https.Agent({ keepAlive: true })];
    onConvert = (object) => object;
    host = await hostWebhooks({
      webhooks: {
        '/hold': { type: 'Validating', handler: { validate: () => new Promise((end) => held.push(end)) } },
        '/other': { type: 'Validating', handler: { validate() {} } },
        '/convert': { type: 'Conversion', handler: { convert: (object) => onConvert(object) } },
      },
      limits: { inFlightBytes: 8.5 * MIB, ...limits },
      address: { host: '127.0.0.1', port: 0 },
      logger: recordingLogger(),
      drainMs: 0,
      secretDirectory,
      clock,
    });
  }

  /** Starts a call whose answer nobody reads. */
  function begin(path, headers = {}) {
    const options = { ...target(), path, method: 'POST', agent: false };
    const request = https.request({
      ...options,
      headers: { 'content-type': 'application/json', ...headers },
    });
    leftOpen.push(request.on('error', () => {}));
    return request;
  }

  /** Gives calls that are not held back the time to reach their handler. */
  async function settle() {
    for (let round = 0; round < 50; round++) await expectSmallCallsAnswered();
  }

  for (const [framing, headers] of [
    ['with', {}],
    ['without', { 'transfer-encoding': 'chunked' }],
  ])
    it(`lets large reviews ${framing} a Content-Length take turns, while small calls go on`, async () => {
      await start();
      const calls = Array.from({ length: 8 }, () => call('/hold', large, { headers }));
      for (let left = calls.length; left > 0; left--) {
        await until(() => held.length > 0);
        if (left === calls.length) await settle();
        expect(held.length).to.be.at.most(2);
        held.shift()();
      }
      expect((await Promise.all(calls)).map(({ status }) => status)).to.eql(Array(8).fill(200));
    });

  it('tells a review that waited until its deadline why, and gives the room back', async () => {
    await start();
    const first = [call('/hold?timeout=30s', large), call('/hold?timeout=30s', large)];
    await until(() => held.length === 2);
    const waiting = call('/hold?timeout=1s', large);
    await settle();
    clock.advance(900);
    const { status, text } = await waiting;
    expect([status, text]).to.eql([
      500,
      'the server has no memory left for calls to this webhook: this one waited behind other large ones, and its 900 ms are up',
    ]);
    clock.advance(27_000);
    await Promise.all(first);
    for (let n = 0; n < 2; n++) call('/hold', large).catch(() => {});
    await until(() => held.length === 4);
  });

  it("refuses a flood of small calls to one webhook at once, and answers another's", async () => {
    await start({ inFlightBytes: MIB });
    const refusals = [];
    for (let n = 0; n < 40; n++) call('/hold').then((answer) => refusals.push(answer), String);
    await until(() => held.length + refusals.length === 40);
    expect(held.length).to.equal(15);
    expect(refusals[0].text).to.match(/no memory left .* too many are in flight/);
    await expectSmallCallsAnswered();
  });

  it("lets callers that send slowly hold up only their own webhook's large calls, until their deadline", async () => {
    await start();
    for (let n = 0; n < 2; n++)
      begin('/hold?timeout=1s', { 'content-length': large.length }).write(large.slice(0, 100_000));
    await settle();
    call('/hold', large).catch(() => {});
    expect((await call('/other', reviewOf({ data: 'x'.repeat(200_000) }))).status).to.equal(200);
    await settle();
    expect(held).to.eql([]);
    clock.advance(900);
    await until(() => held.length === 1);
  });

  it('counts an answer until it is read, and cuts off a caller that never reads', async () => {
    await start();
    const body = JSON.stringify(listOf(3000, 'x'.repeat(10_000)));
    const [unread] = await once(begin('/convert').end(body), 'response');
    let converted = 0;
    onConvert = (object) => (converted++, object);
    const next = call('/convert?timeout=30s', body);
    await settle();
    await settle();
    expect(converted).to.equal(0);
    clock.advance(10_000);
    expect((await next).status).to.equal(200);
    const [error] = await once(unread.resume(), 'error');
    expect(error.code).to.equal('ECONNRESET');
  });

  it('answers small calls in the middle of a long list', async () => {
    await start();
    await expectSmallCallsAnswered();
    let [converted, small] = [0, undefined];
    onConvert = (object) => {
      if (converted++ === 0) small = call('/other').then(() => converted);
      return object;
    };
    const list = listOf(5000, 'x'.repeat(1000));
    const { convertedObjects } = JSON.parse((await call('/convert', list)).text).response;
    expect(convertedObjects.map(({ n }) => n)).to.eql(list.request.objects.map(({ n }) => n));
    expect(await small).to.be.below(2500);
  });

  it('fails a long list for its last object, or for growing past the limit', async () => {
    await start({ conversionBytes: 3 * MIB });
    const list = listOf(2000, 'x'.repeat(1000));
    onConvert = (object) => (object.n === 1999 ? expect.fail('odd') : object);
    expect(JSON.parse((await call('/convert', list)).text).response).to.eql({
      uid: 'u1',
      result: { status: 'Failure', message: 'cannot convert A  to v2: odd' },
    });
    onConvert = (object) => ({ ...object, note: object.note.repeat(3) });
    expect((await call('/convert', list)).text).to.include(
      `the converted list is larger than ${4 * MIB} bytes`,
    );
  });

  it('reads a body that comes a byte at a time', async () => {
    await start();
    const body = (request) => {
      for (const byte of JSON.stringify(reviewOf({ data: 'x'.repeat(5000) }))) request.write(byte);
      request.end();
    };
    expect((await call('/other', body)).status).to.equal(200);
  });

  it('closes idle connections to admit new ones: first those that never called, and none with a call', async () => {
    await start({ connections: 8 });
    const busy = call('/hold', undefined, { agent: false });
    await until(() => held.length === 1);
    await expectSmallCallsAnswered();
    const [[kept]] = Object.values(agent.freeSockets);
    let closed = 0;
    for (let n = 0; n < 20; n++) {
      const socket = connect(target()).on('error', () => {});
      leftOpen.push(socket.on('close', () => closed++));
      await once(socket.resume(), 'secureConnect');
    }
    expect((await call('/other', undefined, { agent: false })).status).to.equal(200);
    await until(() => closed === 15);
    expect(kept.destroyed).to.equal(false);
    held[0]();
    expect((await busy).status).to.equal(200);
  });
});
