import { expect } from 'chai';
import fc from 'fast-check';
import { BACKDATE, includes, renewalTime } from '../../../src/pki/certificate.js';
import { bundleOf, followedBundle, issuerFor, nextMove } from '../../../src/pki/rotation.js';

const LIFETIME = 9000;
const certificate = (fingerprint, issued = 0, lifetime = LIFETIME) => ({
  fingerprint,
  notBefore: issued - BACKDATE,
  notAfter: issued + lifetime,
});
const pair = (...args) => ({ certificate: certificate(...args), key: 'key' });
const names = (certificates) => certificates.map(({ fingerprint }) => fingerprint);

describe('the next step of a rotation', () => {
  const NONE = { published: false, settled: false, reissued: false, served: false };
  const ALL = { published: true, settled: true, reissued: true, served: true };
  const [a, b, old] = [pair('a'), pair('b', 100), certificate('old', -8000)];
  const early = pair('early', 17 * BACKDATE);
  const describeMove = (move) => {
    if (move.kind === 'rest' || move.kind === 'wait') return move.step ?? 'rest';
    const { current, next, previous, handled } =
      move.kind === 'create' ? move.authority(pair('new', 500)) : move.authority;
    return [
      names(previous).join('+'),
      current?.certificate.fingerprint,
      next?.certificate.fingerprint,
      handled,
    ].join('|');
  };

  // The outcome is a step to wait in, or previous|current|next|handled.
  for (const [what, authority, evidence, circumstances, outcome] of [
    ['makes the first CA', {}, NONE, {}, '|new||'],
    ['rests with a young CA', { current: a }, NONE, { now: 5999 }, 'rest'],
    ['starts at two thirds of its life', { current: a }, NONE, { now: 6000 }, '|a|new|'],
    ['starts early when the lifetime is shortened', { current: a }, NONE, { lifetime: 600 }, '|a|new|'],
    ['starts on a request', { current: a }, NONE, { request: 'x' }, '|a|new|'],
    [
      'does not start twice for one request',
      { current: a, requested: 'x', handled: 'x' },
      NONE,
      { request: 'x' },
      'rest',
    ],
    [
      'does not start while the time is unsteady',
      { current: a },
      NONE,
      { now: 6000, request: 'x', unsteady: true },
      'rest',
    ],
    ['waits for the caBundles', { current: a, next: b }, NONE, {}, 'Publishing'],
    ['waits for the API servers', { current: a, next: b }, { ...NONE, published: true }, {}, 'Settling'],
    ['promotes once settled', { current: a, next: b }, ALL, {}, 'a|b||'],
    ['promotes at once when the old CA has expired', { current: a, next: b }, NONE, { now: 9000 }, '|b||'],
    ['waits for the new leaves', { current: a, previous: [old] }, NONE, {}, 'Reissuing'],
    [
      'waits for the endpoints',
      { current: a, previous: [old] },
      { ...NONE, reissued: true },
      {},
      'Verifying',
    ],
    [
      'drops the old CA on evidence',
      { current: a, previous: [old], requested: 'x' },
      ALL,
      { request: 'x' },
      '|a||x',
    ],
    [
      'drops an expired CA without evidence',
      { current: a, previous: [old], requested: 'x' },
      NONE,
      { now: 1000 },
      '|a||x',
    ],
    ['replaces an expired CA at once', { current: a }, NONE, { now: 9000, unsteady: true }, '|new||'],
    ['replaces a CA that is not valid yet at once', { current: early }, NONE, {}, '|new||'],
    [
      'replaces a next CA that is not valid yet',
      { current: a, next: early, requested: 'x' },
      ALL,
      { request: 'x' },
      '|a|new|',
    ],
    [
      'publishes first when a trusted CA is left beside it',
      { current: early, previous: [old] },
      NONE,
      {},
      'old||new|',
    ],
    ['publishes first when the CA is lost but trusted', { previous: [old] }, NONE, {}, 'old||new|'],
  ]) {
    it(what, () => {
      const move = nextMove({ previous: [], ...authority }, evidence, {
        now: 500,
        lifetime: LIFETIME,
        unsteady: false,
        ...circumstances,
      });
      expect(describeMove(move)).to.equal(outcome);
    });
  }

  it('issues nothing from a CA that has expired', () => {
    const state = {
      leaf: { certificate: certificate('leaf'), issuer: a.certificate },
      registered: [[a.certificate]],
    };
    expect(issuerFor({ current: a, next: b }, state, { now: LIFETIME, lifetime: LIFETIME })).to.equal(
      undefined,
    );
  });

  it('replaces a leaf that is not valid yet, also while the time is unsteady', () => {
    const state = {
      leaf: { certificate: early.certificate, issuer: a.certificate },
      registered: [[a.certificate]],
    };
    expect(issuerFor({ current: a }, state, { now: 500, lifetime: LIFETIME, unsteady: true })).to.equal(a);
  });

  it('renews a certificate that was not backdated at two thirds too', () => {
    expect(renewalTime({ notBefore: 0, notAfter: 900 }, LIFETIME)).to.equal(600);
  });

  it("keeps a followed Secret's earlier CAs until they are left or expire, and only so many", () => {
    const [first, second] = [certificate('first'), certificate('second')];
    expect(names(followedBundle([first], [second], false, 0))).to.eql(['first', 'second']);
    expect(names(followedBundle([first, second], [second], true, 0))).to.eql(['second']);
    expect(names(followedBundle([first], [second], false, LIFETIME))).to.eql(['second']);
    const flood = Array.from({ length: 50 }, (_, index) => certificate(`flood-${index}`));
    expect(names(followedBundle([first, ...flood], [second], false, 0)))
      .to.have.length(9)
      .and.include('first');
  });
});

/** Two webhooks with two endpoints each, API servers that lag by up to the settle time, and a controller that crashes. */
class World {
  now = 0;
  serial = 0;
  authority = { previous: [] };
  publishedSince = undefined;
  request = undefined;

  constructor(decide = nextMove) {
    this.decide = decide;
    this.webhooks = [];
    this.reconcileCa();
    this.webhooks = [0, 1].map(() => {
      const leaf = this.issue(this.authority.current);
      const bundle = bundleOf(this.authority);
      return { leaf, endpoints: [leaf, leaf], bundle, seen: [{ bundle, until: Infinity }] };
    });
  }

  static SETTLE = 10;
  static CA_LIFETIME = 1e9;
  static LEAF_LIFETIME = 1e6;

  issue(ca) {
    return {
      certificate: certificate(`leaf-${++this.serial}`, this.now, World.LEAF_LIFETIME),
      issuer: ca.certificate,
    };
  }

  reconcileCa() {
    const { authority, webhooks, now, request } = this;
    const { current, next } = authority;
    if (!current && !next)
      authority.previous = [...authority.previous, ...webhooks.flatMap(({ bundle }) => bundle)];
    const published = Boolean(next) && webhooks.every(({ bundle }) => includes(bundle, next.certificate));
    this.publishedSince = published ? (this.publishedSince ?? now) : undefined;
    const isNew = (leaf) => leaf?.issuer === current?.certificate;
    const evidence = {
      published,
      settled: published && now - this.publishedSince >= World.SETTLE,
      reissued: webhooks.every(({ leaf }) => isNew(leaf)),
      served: webhooks.every(({ endpoints }) => endpoints.every(isNew)),
    };
    const move = this.decide(authority, evidence, {
      now,
      lifetime: World.CA_LIFETIME,
      request,
      unsteady: false,
    });
    if (move.kind === 'store') this.authority = move.authority;
    if (move.kind === 'create')
      this.authority = move.authority(pair(`ca-${++this.serial}`, now, World.CA_LIFETIME));
    if (this.authority.next !== next) this.publishedSince = undefined;
  }

  reconcileLeaf(webhook) {
    const leaf =
      webhook.leaf && includes(bundleOf(this.authority), webhook.leaf.issuer) ? webhook.leaf : undefined;
    const ca = issuerFor(
      this.authority,
      { leaf, registered: [webhook.bundle] },
      { now: this.now, lifetime: World.LEAF_LIFETIME, unsteady: false },
    );
    if (ca) webhook.leaf = this.issue(ca);
  }

  publish(webhook) {
    if (!this.authority.current && !this.authority.next) return;
    webhook.bundle = bundleOf(this.authority);
    webhook.seen.at(-1).until = this.now + World.SETTLE;
    webhook.seen.push({ bundle: webhook.bundle, until: Infinity });
  }

  do([action, index, endpoint]) {
    const webhook = this.webhooks[index];
    ({
      ca: () => this.reconcileCa(),
      leaf: () => this.reconcileLeaf(webhook),
      publish: () => this.publish(webhook),
      reload: () => (webhook.endpoints[endpoint] = webhook.leaf ?? webhook.endpoints[endpoint]),
      wait: () => (this.now += World.SETTLE / 2),
      request: () => (this.request = `request-${++this.serial}`),
      crash: () => (this.publishedSince = undefined),
      loseLeaf: () => (webhook.leaf = undefined),
      loseCa: () => (this.authority = { previous: [] }),
    })[action]();
  }

  /** Whether every API server, however far behind, trusts what every endpoint serves. */
  get safe() {
    return this.webhooks.every(({ endpoints, seen }) =>
      seen
        .filter(({ until }) => until > this.now)
        .every(({ bundle }) => endpoints.every(({ issuer }) => includes(bundle, issuer))),
    );
  }
}

describe('any order of crashes, late reloads and rotation steps', () => {
  const weights = {
    ca: 10,
    leaf: 8,
    publish: 10,
    reload: 8,
    wait: 10,
    request: 2,
    crash: 2,
    loseLeaf: 1,
    loseCa: 1,
  };
  const action = fc.oneof(
    ...Object.entries(weights).map(([name, weight]) => ({ weight, arbitrary: fc.constant(name) })),
  );
  const histories = fc.array(fc.tuple(action, fc.nat(1), fc.nat(1)), {
    minLength: 50,
    maxLength: 300,
    size: 'max',
  });
  const options = { seed: 20_261_225, numRuns: 400, endOnFailure: true };
  const staysSafe = (decide) =>
    fc.property(histories, (steps) => {
      const world = new World(decide);
      return steps.every((step) => (world.do(step), world.safe));
    });

  it('leaves no served certificate untrusted', () => fc.assert(staysSafe(nextMove), options));

  it('ends with one CA and the request handled, once everyone catches up', () => {
    const round = ['ca', 'publish', 'wait', 'leaf', 'reload'].flatMap((name) =>
      [0, 1].flatMap((index) => [0, 1].map((endpoint) => [name, index, endpoint])),
    );
    const converges = fc.property(histories, (steps) => {
      const world = new World();
      for (const step of [...steps, ...Array.from({ length: 6 }, () => round).flat()]) world.do(step);
      expect(world.webhooks.map(({ bundle }) => bundle.length)).to.eql([1, 1]);
      expect(world.authority.handled).to.equal(world.request);
    });
    fc.assert(converges, { ...options, numRuns: 100 });
  });

  for (const skipped of ['settled', 'served']) {
    it(`would break trust without the evidence "${skipped}"`, () => {
      const hasty = (authority, evidence, circumstances) =>
        nextMove(authority, { ...evidence, [skipped]: true }, circumstances);
      expect(fc.check(staysSafe(hasty), options).failed).to.equal(true);
    });
  }
});
