import { once } from 'node:events';
import https from 'node:https';
import { expect } from 'chai';
import { Registry } from 'prom-client';
import { NO_COUNTS, shadowStatus } from '../../../src/api/shadow.js';
import { systemClock } from '../../../src/common/clock.js';
import { applyPatch } from '../../../src/common/patch.js';
import { revisionOf } from '../../../src/model/address.js';
import { ShadowCounts } from '../../../src/controllers/status/shadow-counts.js';
import { ApiError } from '../../../src/kube/transport.js';
import { Relay } from '../../../src/operator/shadow/relay.js';
import { QUEUE } from '../../../src/operator/shadow/shadow.js';
import { Shadows } from '../../../src/operator/shadow/shadows.js';
import { judge, REVIEW_V1 } from '../../../src/operator/shadow/verdict.js';
import { Deadline } from '../../../src/server/deadlines.js';
import { foreignCertificate } from '../../support/backend.js';
import { manualClock } from '../../support/clock.js';
import { rejection } from '../../support/wait.js';
import { labelling } from '../../support/webhooks.js';

const logger = { warn() {}, child: () => logger };
const request = { uid: 'u', kind: { kind: 'Pod' }, name: 'p', object: { a: 1, list: [1, 2] }, options: {} };
const review = (response, apiVersion = REVIEW_V1) => ({
  status: 200,
  body: JSON.stringify({ apiVersion, kind: 'AdmissionReview', response: { uid: 'u', ...response } }),
});
const patching = (...operations) =>
  review({
    allowed: true,
    patchType: 'JSONPatch',
    patch: Buffer.from(JSON.stringify(operations)).toString('base64'),
  });

describe("a shadow's verdict", () => {
  for (const [reply, expected, more] of [
    [review({ allowed: true }), 'Allow '],
    [review({ status: { message: 'no' } }), 'Deny no'],
    [review({ allowed: false }), 'Deny denied without explanation'],
    [patching({ op: 'add', path: '/b', value: 2 }), 'Mutate changes /b'],
    [patching({ op: 'replace', path: '/a', value: 1 }), 'Allow '],
    [
      patching({ op: 'add', path: '/b/c', value: 2 }),
      'Error the patch does not apply: the parent of /b/c is absent',
    ],
    [patching(null), 'Error the patch is not a list of operations'],
    [patching(), 'Error a Validating webhook may not return a patch', { type: 'Validating' }],
    [
      patching({ op: 'remove', path: '/a' }),
      'Error it patches a request that has no object',
      { request: { uid: 'u' } },
    ],
    [review({ allowed: true, patchType: 'JSONPatch' }), 'Error patch and patchType need each other'],
    [review({ allowed: 'yes' }), 'Error response.allowed is not a boolean'],
    [review({ allowed: true, uid: 'other' }), "Error response.uid is not the request's"],
    [review({ allowed: true, uid: 'other' }, ''), 'Allow ', { apiVersion: 'admission.k8s.io/v1beta1' }],
    [{ status: 200, body: '<html>' }, 'Error the answer is not JSON'],
    [{ status: 200, body: 'null' }, 'Error the answer has no response'],
    [{ status: 503, body: 'busy' }, 'Error HTTP 503: busy'],
  ]) {
    it(`is ${expected}`, () => {
      const { verdict, message } = judge(
        { type: 'Mutating', apiVersion: REVIEW_V1, request, ...more },
        reply,
      );
      expect(`${verdict} ${message}`).to.equal(expected);
    });
  }

  it('rests on every operation of JSON Patch, and on a limit to copies', () => {
    const operations = [
      { op: 'test', path: '/list/1', value: 2 },
      { op: 'add', path: '/list/-', value: 3 },
      { op: 'replace', path: '/list/0', value: 0 },
      { op: 'move', from: '/a', path: '/x~1y' },
      { op: 'copy', from: '/list', path: '/copy' },
      { op: 'remove', path: '/list/1' },
    ];
    expect(applyPatch(request.object, operations)).to.eql({ 'x/y': 1, list: [0, 3], copy: [0, 2, 3] });
    const doubling = Array(64).fill({ op: 'copy', from: '/list', path: '/list/-' });
    expect(() => applyPatch(request.object, doubling)).to.throw('copies too much');
  });
});

describe("a shadow's queue", () => {
  function start(answer) {
    const clock = manualClock();
    const seen = { asked: [], tallies: [], overdue: 0 };
    const shadows = new Shadows({
      budget: { shadows: 16 * 2 ** 20 },
      clock,
      logger,
      registry: new Registry(),
      report: (tallies) => seen.tallies.push(...tallies),
    });
    const backend = {
      answer: (body) => (seen.asked.push(JSON.parse(body).request), answer()),
      overdue: () => seen.overdue++,
    };
    const { value } = shadows.borrow({ set: 's', revision: 'r', webhook: labelling('w') }, backend);
    const send = async (more = {}) =>
      JSON.parse((await value.answer(Buffer.from(JSON.stringify({ request: { ...request, ...more } })))).body)
        .response;
    const total = (key) => seen.tallies.reduce((sum, { counts }) => sum + counts[key], 0);
    return { clock, seen, shadows, send, total };
  }
  const hanging = () => new Promise(() => {});

  it('allows before it asks, asks as a dry run, and drops what does not fit', async () => {
    const { clock, seen, shadows, send, total } = start(hanging);
    for (let sent = 0; sent < 1000; sent++) expect(await send()).to.eql({ uid: 'u', allowed: true });
    expect(seen.asked).to.eql([]);
    await clock.advance(1000);
    expect(seen.asked).to.have.length(QUEUE.inFlight);
    expect(seen.asked[0]).to.eql({ ...request, dryRun: true, options: { dryRun: ['All'] } });
    expect([total('calls'), total('dropped')]).to.eql([1000, 1000 - QUEUE.reviews]);
    await clock.advance(10_000);
    expect([total('failed'), seen.overdue]).to.eql([QUEUE.inFlight, QUEUE.inFlight]);
    shadows.stop();
    expect(total('failed') + total('dropped')).to.equal(1000);
  });

  it('is bounded in bytes too', async () => {
    const { clock, send, total } = start(hanging);
    for (let sent = 0; sent < 12; sent++) await send({ padding: 'x'.repeat(2 ** 20) });
    await clock.advance(1000);
    expect(total('dropped')).to.equal(4);
  });

  it("passes on a backend's warnings under a prefix, and counts no dry run", async () => {
    const { shadows, seen, send } = start(async () =>
      review({ allowed: true, warnings: ['shadow s/w: Deny'] }),
    );
    expect((await send({ dryRun: true })).warnings).to.eql(['shadow s/w would warn: shadow s/w: Deny']);
    shadows.stop();
    expect(seen.tallies).to.eql([]);
  });

  it('records only what the status can hold, whatever it is sent', async () => {
    const { clock, seen, send } = start(async () => review({ status: { message: '\ud800\n'.repeat(500) } }));
    for (let sent = 0; sent < 20; sent++) await send({ kind: 7, namespace: 'n'.repeat(500), name: {} });
    await clock.advance(1000);
    expect(shadowStatus.parse({ since: '', ...seen.tallies[0].counts }).denied).to.equal(20);
  });
});

describe('a relay', () => {
  it('sends nothing to a certificate for another name, reuses a connection, and limits the answer', async () => {
    const pems = await foreignCertificate(['backend.shop.svc']);
    const seen = [];
    const server = https.createServer(pems, ({ url, headers, socket }, response) => {
      seen.push(`${headers.host}${url} ${socket.remotePort}`);
      response.end(url.startsWith('/huge') ? Buffer.alloc(6 * 2 ** 20) : 'answer');
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const relays = [];
    const answers = { bytes: 0, limit: 8 * 2 ** 20 };
    const relay = (more) => {
      const endpoints = [{ host: '127.0.0.1', port: server.address().port }];
      const upstream = {
        serverName: 'backend.shop.svc',
        authority: 'backend',
        path: '/p',
        caBundle: pems.ca,
        endpoints,
        ...more,
      };
      const own = new Relay(upstream, 30, systemClock, answers);
      relays.push(own);
      return () => own.answer(Buffer.from('{}'), new Deadline());
    };
    try {
      expect((await rejection(relay({ serverName: 'other.shop.svc' })())).message).to.include(
        'CertificateWrongName',
      );
      expect((await rejection(relay({ caBundle: '' })())).message).to.include('CertificateUntrusted');
      expect(seen).to.eql([]);
      const ask = relay();
      expect(await ask()).to.include({ status: 200, body: 'answer' });
      await ask();
      expect(seen[0]).to.include('backend/p?timeout=30s').and.equal(seen[1]);
      expect((await rejection(relay({ path: '/huge' })())).message).to.include('larger than');
      expect(answers.bytes).to.equal(0);
      answers.bytes = answers.limit;
      expect((await rejection(relay({ path: '/huge' })())).message).to.include('that shadows are reading');
      expect(await ask()).to.include({ body: 'answer' });
    } finally {
      await Promise.all(relays.map((one) => one.close()));
      server.close().closeAllConnections();
    }
  });
});

describe("the writer of shadows' counts", () => {
  function start() {
    const clock = manualClock();
    const webhook = labelling('w', 'yes', { mode: 'Shadow' });
    const revision = revisionOf(webhook);
    const world = {
      writes: [],
      failures: [],
      set: {
        metadata: { name: 's' },
        spec: { webhooks: [webhook] },
        status: { webhooks: [{ name: 'w', revision }] },
      },
    };
    const client = {
      get: async () => world.set,
      async patch(_, set, operations) {
        if (world.failures.length > 0) throw new ApiError(world.failures.shift(), 'refused');
        world.writes.push(clock.time);
        world.set = applyPatch(set, operations);
      },
    };
    const sets = { get: () => world.set, subscribe: (listener) => ((world.changed = listener), () => {}) };
    const counts = new ShadowCounts({ client, sets, clock, logger });
    const count = () =>
      counts.add([{ set: 's', webhook: 'w', revision, counts: { ...NO_COUNTS, calls: 1 } }]);
    return { clock, world, count, calls: () => world.set.status.webhooks[0].shadow.calls };
  }

  it('writes once a minute under load, and not at all when idle', async () => {
    const { clock, world, count, calls } = start();
    for (let second = 0; second < 100; second++) {
      count();
      await clock.advance(1000);
    }
    await clock.advance(600_000);
    expect(world.writes).to.eql([5000, 65_000, 125_000]);
    expect([calls(), clock.pending()]).to.eql([100, 0]);
  });

  it('loses nothing to a conflict or an error', async () => {
    const { clock, world, count, calls } = start();
    world.failures = [409, 500];
    count();
    await clock.advance(10_000);
    count();
    await clock.advance(60_000);
    expect(calls()).to.equal(2);
  });

  it('forgets the counts from before an edit, also if that is undone', async () => {
    const { clock, world, count } = start();
    count();
    world.changed({ ...world.set, spec: { webhooks: [] }, status: {} });
    await clock.advance(600_000);
    expect(world.writes).to.eql([]);
  });
});
