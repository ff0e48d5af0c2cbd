import { expect } from 'chai';
import { isReady, printSet } from '../../../src/cli/status/tree.js';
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
