import { expect } from 'chai';
import { checkLiveness, operatorNamespace } from '../../../src/tools/status/heartbeats.js';
import { isReady, printSet } from '../../../src/cli/reports/status.js';
import { command } from './command.js';

const now = Date.parse('2030-01-01T00:00:00Z');
const condition = (type, status, reason, message = '') => ({ type, status, reason, message });
const refused = ['False', 'ConnectionRefused', 'Nothing listens.'];

const set = {
  metadata: { name: 'shop', generation: 2 },
  spec: {
    webhooks: [
      { name: 'orders', type: 'Validating', service: { namespace: 'shop', name: 'orders', path: '/v' } },
      { name: 'limit', type: 'Validating', policy: {} },
    ],
  },
  status: {
    observedGeneration: 2,
    webhooksReady: '1/2',
    caSecretName: 'ca',
    caExpiry: '2030-04-01T00:00:00Z',
    rotation: { step: 'Settling', message: 'Waiting.' },
    conditions: [condition('Ready', ...refused), condition('Stalled', 'True', 'ConversionStillNeeded')],
    webhooks: [
      {
        name: 'orders',
        holder: 'a',
        secretName: 'tls',
        secretNamespace: 'shop',
        certificateExpiry: '2029-12-31T21:00:00Z',
        conditions: [
          condition('Ready', ...refused),
          condition('CertificateReady', 'True', 'ReloadPending', 'One lags.'),
          condition('BackendReady', ...refused),
        ],
      },
      {
        name: 'limit',
        configurationName: 'whs-limit',
        typeWarnings: [{ fieldRef: 'expression', warning: 'no field\u001b\n | a.b' }],
        conditions: [condition('Ready', 'True', 'Ready')],
      },
      {
        name: 'old',
        crd: 'widgets.example.com',
        conditions: [condition('Ready', 'False', 'ConversionStillNeeded', 'Retire v1.')],
      },
    ],
  },
};

describe('webhookset status', () => {
  it('lists the policy that judges workloads', () => {
    const webhooks = [{ name: 'limit', type: 'Validating', policy: { workloads: true } }];
    expect(printSet({ ...set, spec: { webhooks } }, now)).to.match(
      /policy: whs-limit\n.*policy on workloads: whs-limit-workloads\n/,
    );
  });

  it('draws webhooks, backends, holders, expiries and what is wrong', () => {
    expect(printSet(set, now)).to.equal(`shop: Stalled, 1/2 webhooks ready
├─ CA: Secret ca, expires in 90d (2030-04-01T00:00:00Z)
├─ rotation (Settling): Waiting.
├─ orders (Validating, service shop/orders:443/v): ConnectionRefused
│  ├─ ! CertificateReady (ReloadPending): One lags.
│  ├─ ! BackendReady (ConnectionRefused): Nothing listens.
│  ├─ certificate: Issued, Secret shop/tls, EXPIRED 3h ago (2029-12-31T21:00:00Z)
│  └─ holder: a
├─ limit (Validating, policy): Ready
│  ├─ ! expression: no field\\x1b
│  │   | a.b
│  └─ policy: whs-limit
└─ old (removed from the set): ConversionStillNeeded
   ├─ ! Ready (ConversionStillNeeded): Retire v1.
   └─ CRD: widgets.example.com
`);
  });

  it('does not take the status of an earlier generation for Ready', () => {
    const stale = {
      ...set,
      status: { observedGeneration: 1, conditions: [condition('Ready', 'True', 'Ready')] },
    };
    expect(isReady(stale)).to.equal(false);
    expect(printSet(stale, now)).to.include('shop: Not ready\n├─ ! No operator has seen generation 2 yet');
  });

  it('says so where no cluster is configured', async () => {
    const { status, stderr } = await command('status');
    expect([status, stderr]).to.deep.equal([
      1,
      'error: no kubeconfig found: pass --kubeconfig or set KUBECONFIG\n',
    ]);
  });
});

describe('whether an operator runs', () => {
  const HOUR = 3_600_000;
  const iso = (time) => new Date(time).toISOString();

  /** The API server's time is `now`, and ours is `skew` ahead. A wait takes no real time. */
  async function observe({ renews, written, renewTime = written, skew = 0 }) {
    let waited = 0;
    const clock = {
      now: () => now + skew + waited,
      monotonic: () => waited,
      after(ms, callback) {
        waited += ms;
        setImmediate(callback);
        return () => {};
      },
    };
    const heartbeat = () => ({
      metadata: {
        namespace: 'ops',
        resourceVersion: String(renews ? Math.floor(waited / 2000) : 0),
        managedFields: [{ manager: 'webhookset', time: iso(now + written) }],
      },
      spec: { holderIdentity: 'a', renewTime: iso(now + renewTime) },
    });
    const client = {
      transport: { clock: { now: () => now + waited } },
      list: async () => ({ items: [heartbeat()] }),
    };
    return [(await checkLiveness(client, clock)).state, waited];
  }

  for (const [what, given, expected] of [
    ['a fresh heartbeat', { renews: true, written: 0 }, ['Running', 0]],
    ['our clock is ahead', { renews: true, written: 0, skew: HOUR }, ['Running', 0]],
    ["the replica's clock is behind", { renews: true, written: 0, renewTime: -HOUR }, ['Running', 0]],
    ["another API server's clock is behind", { renews: true, written: -HOUR }, ['Running', 2000]],
    ['a frozen replica', { written: -HOUR }, ['Down', 6000]],
    ['a frozen replica, and our clock is behind', { written: -HOUR, skew: -HOUR }, ['Down', 6000]],
    ['a frozen replica whose clock was ahead', { written: -HOUR, renewTime: 0 }, ['Down', 6000]],
    ['a heartbeat that stopped in the future', { written: HOUR }, ['Down', 6000]],
  ]) {
    it(`${expected[0]}: ${what}`, async () => expect(await observe(given)).to.eql(expected));
  }

  it("takes the operator's namespace from hosted webhooks alone, where they agree", () => {
    const hostedIn = (secretNamespace) => ({ status: { webhooks: [{ serviceName: 's', secretNamespace }] } });
    expect(operatorNamespace([set])).to.equal(undefined);
    expect(operatorNamespace([set, hostedIn('ops')])).to.equal('ops');
    expect(operatorNamespace([hostedIn('old'), hostedIn('ops')])).to.equal(undefined);
  });
});
