import { expect } from 'chai';
import { Registrations } from '../../../src/controllers/registration/registrations.js';
import { awaitsReplacements, withoutRetired } from '../../../src/controllers/registration/versions.js';
import { addressOf, destinationOf, routeOf } from '../../../src/model/address.js';
import { Reconciler } from '../../../src/runtime/reconciler.js';
import { manualClock } from '../../support/clock.js';
import { silent } from '../../support/memory.js';

const settings = { namespace: 'n' };
const at = (url, more = {}) => ({ name: 'w', type: 'Validating', url, ...more });
const [a, b] = [at('https://a'), at('https://b')];
const converting = at('https://a', { type: 'Conversion', crd: 'c' });
const trusting = (ca) => ({ ...a, tls: { source: 'Bundle', caBundle: ca } });
const trust = ({ tls }) => (tls ? [{ fingerprint: tls.caBundle }] : []);

const registered = (version, more = {}) => ({
  webhook: version.name,
  destination: destinationOf(version, addressOf('s', version, settings)),
  caBundle: trust(version),
  ...more,
});

/** When `over` first holds, in milliseconds, or undefined if it does not within a minute. */
async function timeUntil(over) {
  const clock = manualClock();
  let time;
  new Reconciler(async (run) => void (over(run) && (time ??= clock.time)), { clock, logger: silent });
  await clock.advance(60_000);
  return time;
}

describe('a displaced version', () => {
  for (const [what, retiring, current, observed, expected, { route, settleTime = '1m' } = {}] of [
    ['stays while it is called', a, b, [registered(a)], undefined],
    ['goes 5 s after its successor is registered', a, b, [registered(b)], 5000],
    ['goes after 2 s at the least', a, b, [registered(b)], 2000, { settleTime: '0s' }],
    ['stays if its configuration was only deleted', a, b, [], undefined, { route: routeOf(a) }],
    ['goes once a removed webhook is unregistered', a, undefined, [], 5000, { route: routeOf(a) }],
    [
      'stays while a caBundle holds its CA',
      trusting('old'),
      trusting('new'),
      [registered(a, { caBundle: [{ fingerprint: 'old' }, { fingerprint: 'new' }] })],
      undefined,
      { route: routeOf(trusting('new')) },
    ],
    [
      'goes when no caBundle does',
      trusting('old'),
      trusting('new'),
      [registered(trusting('new'))],
      5000,
      { route: routeOf(trusting('new')) },
    ],
    ['stays while a CRD needs it', converting, undefined, [registered(converting)], undefined],
    [
      'goes at once if the CRD needs nothing of ours',
      converting,
      undefined,
      [registered(converting, { selfSufficient: true })],
      0,
    ],
    [
      'stays even so, until its successor has that CRD',
      converting,
      { ...converting, url: 'https://b' },
      [registered(converting, { selfSufficient: true })],
      undefined,
    ],
  ]) {
    it(what, async () => {
      const set = {
        spec: { certificates: { settleTime, caDuration: '8760h' } },
        status: { webhooks: [{ name: 'w', route }] },
      };
      const entries = [{ name: 'w', current, retiring: [retiring] }];
      const registrations = new Registrations(observed, 's', settings);
      const retired = (run) => !withoutRetired(run, set, entries, registrations, trust)[0]?.retiring.length;
      expect(await timeUntil(retired)).to.equal(expected);
    });
  }
});

describe('a webhook that is removed while another is added', () => {
  const added = { ...b, name: 'added' };
  const policy = { name: 'added', type: 'Validating', policy: {} };
  for (const [what, current, since, observed, expected] of [
    ['waits 5 s at most for that one to be registered', added, 2, [], 5000],
    ['goes as soon as it is', added, 2, [registered(added)], 0],
    ['waits out the time if that is a policy, which acts late', policy, 2, [registered(policy)], 5000],
    ['does not wait for a disabled one', { ...added, disabled: true }, 2, [], 0],
    ['does not wait for one of an earlier edit', added, 1, [], 0],
  ]) {
    it(what, async () => {
      const entries = [
        { name: 'w', since: 1, retiring: [a] },
        { name: 'added', since, current, retiring: [] },
      ];
      const registrations = new Registrations(observed, 's', settings);
      const removed = (run) => !awaitsReplacements(run, { generation: 2, entries }, new Map(), registrations);
      expect(await timeUntil(removed)).to.equal(expected);
    });
  }
});
