import { EventEmitter, once } from 'node:events';
import https from 'node:https';
import { connect } from 'node:tls';
import { expect } from 'chai';
import { SecureContexts } from '../../../src/server/secure-contexts.js';
import { WebhookServer } from '../../../src/server/server.js';
import { authority, manualClock, patchIn, recordingLogger, reviewOf, send, until } from './support.js';

describe('the webhook server', () => {
  let ca, issue, server, port, clock, logger, outcomes, agent;
  const call = (options) =>
    send({ port, ca, servername: 'a.svc', path: '/hook', body: reviewOf({}), ...options });
  const route = (path, mutate) =>
    server.setRoute(path, {
      type: 'Mutating',
      handler: { mutate },
      revision: 'r1',
      observe: (outcome) => outcomes.push(outcome),
    });
  const failure = (options) =>
    call(options).then(
      () => expect.fail('the call went through'),
      (error) => error.message,
    );

  before(async () => ({ ca, issue } = await authority()));
  beforeEach(async () => {
    [clock, logger, outcomes, agent] = [
      manualClock(),
      recordingLogger(),
      [],
      new https.Agent({ keepAlive: true }),
    ];
    server = new WebhookServer({ logger, clock, limits: { admissionBytes: 100_000 } });
    server.setCertificate('a.svc', await issue('a.svc'));
    route('/hook', (draft) => void (draft.copy = draft.n ?? 1));
    ({ port } = await server.listen({ host: '127.0.0.1', port: 0 }));
  });
  afterEach(async () => {
    agent.destroy();
    await server.drain(0);
  });

  it('presents each name its own certificate, and a new one to the next connection', async () => {
    const resuming = new https.Agent();
    for (const pair of [await issue('b.svc'), await issue('b.svc')]) {
      server.setCertificate('b.svc', pair);
      expect((await call({ servername: 'b.svc', agent: resuming })).certificate).to.equal(pair.cert.trim());
    }
    expect((await call()).status).to.equal(200);
  });

  it('frees a context a few connections after its last one has closed, and no sooner', async () => {
    const [contexts, pair, other] = [new SecureContexts(1), await issue('a.svc'), await issue('b.svc')];
    const sockets = Array.from({ length: 4 }, () => new EventEmitter());
    const [first, second] = [pair, pair, other, other].map((one, index) =>
      contexts.lend(one, sockets[index]),
    );
    expect(second).to.equal(first);
    const isFreedAfter = (index) => sockets[index].emit('close') && first.context.getCertificate() === null;
    expect([0, 2, 1, 3].map(isFreedAfter)).to.eql([false, false, false, true]);
    expect(contexts.lend(pair, sockets[0]).context.getCertificate()).to.be.instanceOf(Buffer);
  });

  it('answers on connections that come and go beside a kept one', async () => {
    for (const options of [{}, { agent }, {}, { maxVersion: 'TLSv1.2' }, { agent }]) {
      const answers = await Promise.all([call(options), call(options)]);
      expect(answers.map(({ status }) => status)).to.eql([200, 200]);
    }
  });

  it('fails the handshake for an unknown, deleted, broken or missing name', async () => {
    server.setCertificate('gone.svc', await issue('gone.svc'));
    server.deleteCertificate('gone.svc');
    server.setCertificate('broken.svc', { cert: 'no', key: 'no' });
    for (const servername of ['other.svc', 'gone.svc', 'broken.svc', ''])
      expect(await failure({ servername })).to.match(/alert handshake failure/);
    expect(logger.lines).to.have.length(1);
    expect(logger.lines[0]).to.include({ serverName: 'broken.svc' });
  });

  it('serves * to any other name and to none', async () => {
    server.setCertificate('*', await issue('other.svc', '127.0.0.1'));
    for (const servername of ['a.svc', 'other.svc', ''])
      expect((await call({ servername })).status).to.equal(200);
    server.deleteCertificate('*');
    expect(await failure({ servername: '' })).to.match(/handshake failure/);
  });

  it("tells a route's revision until it is deleted", async () => {
    const probe = { method: 'GET', path: '/revision/hook', body: undefined };
    expect(await call(probe)).to.include({ status: 200, text: 'r1' });
    server.deleteRoute('/hook');
    expect((await call(probe)).status).to.equal(404);
  });

  it('refuses a route whose handler lacks its method', () => {
    expect(() => server.setRoute('/x', { type: 'Validating', handler: { mutate() {} } })).to.throw(
      'no validate method',
    );
  });

  it('passes long integers digit for digit', async () => {
    const { text } = await call({ body: reviewOf({ n: 9223372036854775807n }) });
    expect(patchIn(JSON.parse(text).response)).to.eql([
      { op: 'add', path: '/copy', value: 9223372036854775807n },
    ]);
  });

  const nested = (depth) =>
    JSON.stringify(reviewOf({ deep: '@' })).replace('"@"', '['.repeat(depth) + ']'.repeat(depth));
  for (const [title, options, status, reason] of [
    ['malformed JSON', { body: '{"password": hunter2}' }, 400, /^the body is not valid JSON$/],
    ['no body', { body: '' }, 400, /not valid JSON/],
    ['JSON that is no review', { body: 'null' }, 400, /expected an AdmissionReview/],
    ['an unknown version', { body: { ...reviewOf({}), apiVersion: 'v2' } }, 400, /admission.k8s.io\/v1/],
    ['a review with no request', { body: { ...reviewOf({}), request: null } }, 400, /request.uid/],
    ['an object that is a list', { body: reviewOf([]) }, 400, /request.object/],
    ['nesting 10,000 deep', { body: nested(10_000) }, 400, /nested 10000 levels/],
    ['an unknown path', { path: '/__proto__' }, 404, /no webhook/],
    ['a wrong method', { method: 'PUT' }, 405, /POST/],
    ['a wrong content type', { headers: { 'content-type': 'application/jsonp' } }, 415, /application\/json/],
    [
      'a length past the limit, before its body',
      { headers: { 'content-length': 1e9 }, body: (request) => request.flushHeaders() },
      413,
      /100000 bytes/,
    ],
    [
      'a stream past the limit',
      { body: (request) => request.write(' '.repeat(200_000)) },
      413,
      /100000 bytes/,
    ],
  ])
    it(`refuses ${title}, and goes on`, async () => {
      const refusal = await call({ agent, ...options });
      expect(refusal.status).to.equal(status);
      expect(refusal.text).to.match(reason);
      expect((await call()).status).to.equal(200);
    });

  it('patches an object nested just short of the limit, and counts no bracket inside a string', async () => {
    for (const body of [nested(9_990), reviewOf({ text: '\\"['.repeat(11_000) })]) await call({ body });
    expect(outcomes).to.eql(['patched', 'patched']);
  });

  it('refuses a body that is still arriving at its deadline, while other calls go on', async () => {
    const slow = call({ agent, path: '/hook?timeout=2s', body: (request) => request.write('{') });
    await until(() => clock.timers.size > 0);
    expect((await call()).status).to.equal(200);
    clock.advance(1800);
    expect(await slow).to.include({ status: 408, text: 'the body did not arrive within 1800 ms' });
  });

  it('fails only the call whose handler throws, rejects or hangs', async () => {
    let finish;
    route('/hang', () => new Promise((_, reject) => (finish = reject)));
    route('/throw', () => expect.fail('thrown'));
    route('/reject', () => Promise.reject(new Error('rejected')));
    const hung = call({ path: '/hang?timeout=10s' });
    await until(() => finish);
    clock.advance(8900);
    expect(await call({ path: '/throw' })).to.include({ status: 500, text: 'the handler failed: thrown' });
    expect(await call({ path: '/reject' })).to.include({ status: 500, text: 'the handler failed: rejected' });
    clock.advance(100);
    expect(await hung).to.include({ status: 500, text: 'the handler did not answer within 9000 ms' });
    finish(new Error('late'));
    await call();
    expect(outcomes).to.eql(['error', 'error', 'timeout', 'patched']);
  });

  it('keeps an idle connection for longer than the API server does', async () => {
    const { headers } = await call({ agent });
    expect(Number(/timeout=(\d+)/.exec(headers['keep-alive'])[1])).to.be.above(90);
  });

  it('drains: asks callers to reconnect, finishes calls in flight and closes unused connections', async () => {
    let finish;
    route('/slow', () => new Promise((resolve) => (finish = resolve)));
    const unused = connect({ host: '127.0.0.1', port, ca, servername: 'a.svc' }).on('error', () => {});
    await once(unused.resume(), 'secureConnect');
    const closed = new Promise((resolve) => unused.on('close', resolve));
    expect((await call({ agent })).headers.connection).to.equal('keep-alive');

    const drained = server.drain(5000);
    expect((await call({ agent })).headers.connection).to.equal('close');
    const slow = call({ path: '/slow' });
    await until(() => finish);
    clock.advance(5000);
    expect(await failure()).to.match(/ECONNREFUSED/);
    finish();
    expect((await slow).status).to.equal(200);
    await Promise.all([drained, closed]);
  });

  it('ends a drain although a call never does', async () => {
    let entered;
    route('/hang', () => new Promise(() => (entered = true)));
    const hung = failure({ path: '/hang?timeout=30s' });
    await until(() => entered);
    const drained = server.drain(0);
    clock.advance(15_000);
    await drained;
    expect(await hung).to.match(/hang up|ECONNRESET/);
  });
});
