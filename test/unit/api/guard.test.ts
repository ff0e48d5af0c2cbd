import { expect } from 'chai';
import { guardFor } from '../../../src/api/guard.js';
import { GUARD_CONDITION } from '../../../src/api/matching.js';
import { status } from '../../../src/api/status.js';
import { MAX_WEBHOOKS } from '../../../src/api/webhookset.js';
import { configurationManifest } from '../../../src/model/registration/configuration.js';
import { callersIn } from '../../../src/tools/doctor/inventory.js';
import { managedPartsPatch } from '../../../src/controllers/registration/kinds/admission-object.js';
import { labelling, rule } from '../../support/webhooks.js';

const installation = { namespace: 'ops', serviceAccount: 'operator' };
const guard = (rules, more = {}) =>
  guardFor(
    { name: 'w', type: 'Validating', rules, service: { namespace: 'shop', name: 'orders' }, ...more },
    installation,
  );
const ALWAYS = [
  'objects in namespace kube-system',
  'objects in namespace ops',
  'requests by system:serviceaccount:ops:operator',
];

const rowsOf = (tier, { exemptions }) =>
  exemptions.filter((row) => row.startsWith(`${tier}: `)).map((row) => row.slice(tier.length + 2));

describe('what the lockout guard skips', () => {
  for (const [what, rules, beyondTheUsual] of [
    ['nothing more for a custom resource', [rule(['orders'], ['CREATE'], 'example.com')], []],
    [
      "a namespace's clean-up for a rule on DELETE",
      [rule(['orders'], ['DELETE'], 'example.com')],
      ["in namespace shop: the namespace controller's clean-up"],
    ],
    [
      "nothing more for a wildcard in a custom resource's group",
      [rule(['*/*'], ['CREATE'], 'example.com')],
      [],
    ],
    [
      "none of the cluster's own writes for rules that name them",
      [
        rule(['resourcequotas/status', 'events', 'persistentvolumes'], ['UPDATE']),
        rule(['clusterroles', 'clusterrolebindings'], ['CREATE'], 'rbac.authorization.k8s.io'),
        rule(['csinodes', 'volumeattachments'], ['CREATE'], 'storage.k8s.io'),
      ],
      [],
    ],
    [
      'a new node and the volumes of the backend for a wildcard on storage',
      [rule(['*'], ['CREATE'], 'storage.k8s.io')],
      [
        'requests by system:apiserver',
        "the control plane's writes to csinodes",
        "the control plane's writes to volumeattachments, and to persistentvolumes claimed in shop",
      ],
    ],
    ['no Nodes for a rule that names them', [rule(['nodes'])], []],
    [
      'a restart for a rule on pods',
      [rule(['pods'])],
      [
        "in namespace shop: the control plane's deletions, connections and status updates on pods",
        'in namespace shop: deleting, evicting and binding pods, and their status',
      ],
    ],
    [
      'node Leases for a wildcard in their group',
      [rule(['*'], ['UPDATE'], 'coordination.k8s.io')],
      [
        'leases in kube-node-lease',
        'requests by system:apiserver',
        "in namespace shop: leases written by the namespace's own service accounts",
      ],
    ],
    [
      'WebhookSets even for a rule that names them',
      [rule(['webhooksets'], ['UPDATE'], 'webhookset.dev')],
      ['WebhookSets'],
    ],
  ]) {
    it(what, () => expect(rowsOf('skipped', guard(rules))).to.eql([...ALWAYS, ...beyondTheUsual]));
  }

  it('fits the status with the most and longest namespaces, also for 100 webhooks', () => {
    const extraNamespaces = Array.from({ length: 32 }, (_, index) => String(index).padStart(63, 'n'));
    const backends = [
      { service: { namespace: 's'.repeat(63), name: 'orders' } },
      { service: undefined, policy: { paramKind: { apiVersion: 'v1', kind: 'ConfigMap' } } },
    ];
    for (const backend of backends) {
      const { exemptions, expression } = guard([rule(['*/*'], ['*'], '*')], {
        ...backend,
        lockoutGuard: { extraNamespaces },
      });
      expect(status.safeParse({ webhooks: [{ name: 'w', exemptions }] }).error).to.equal(undefined);
      // Half of etcd's 1.5 MiB for an object, and a fifth of CEL's 100,000 characters.
      expect(JSON.stringify(exemptions).length * MAX_WEBHOOKS).to.be.below(768 * 1024);
      expect(expression.length).to.be.below(20_000);
    }
  });

  it("keeps a rule's text inside its string", () => {
    const { expression } = guard([rule(['*']), rule(['nodes/") || true || ("\n'])]);
    expect(expression).to.include(String.raw`["nodes/\") || true || (\"\n"]`);
  });
});

describe('what the lockout guard lets fail open', () => {
  const [BACKEND, PLATFORMS, CUSTOM] = [
    'in namespace shop',
    'in the platform namespaces',
    'custom resources',
  ];
  const everything = [rule(['*/*'], ['*'], '*')];
  for (const [what, rules, more, expected] of [
    ['all of it under a wildcard', everything, {}, [BACKEND, PLATFORMS, CUSTOM]],
    ['no custom resource that a rule names', [rule(['orders'], ['*'], 'example.com')], {}, [PLATFORMS]],
    ['no custom resources for a built-in group', [rule(['*'], ['*'], 'storage.k8s.io')], {}, [PLATFORMS]],
    [
      'custom resources in a group of k8s.io',
      [rule(['*'], ['*'], 'gateway.networking.k8s.io')],
      {},
      [PLATFORMS, CUSTOM],
    ],
    ['nothing for named cluster-scoped objects', [{ ...rule(['nodes']), scope: 'Cluster' }], {}, []],
    [
      'no workloads of a backend in a skipped namespace',
      everything,
      { lockoutGuard: { extraNamespaces: ['sh*'] } },
      [PLATFORMS, CUSTOM],
    ],
    ['nothing for a webhook that fails open anyway', everything, { failurePolicy: 'Ignore' }, []],
    ['nothing for a policy', everything, { service: undefined, policy: {} }, []],
    ['nothing when it is disabled', everything, { lockoutGuard: { mode: 'Disabled' } }, []],
  ]) {
    it(what, () => {
      const made = guard(rules, more);
      const rows = rowsOf('fails open', made);
      expect(rows.map((row, index) => row.slice(0, expected[index]?.length))).to.eql(expected);
      expect(made.failOpenExpression !== undefined).to.equal(expected.length > 0);
    });
  }
});

describe("the guard's second entry", () => {
  const configuration = (more) =>
    configurationManifest(
      { set: 'shop', uid: 'uid' },
      { webhook: labelling('w', 'yes', more), clientConfig: { url: 'https://localhost', caBundle: 'new' } },
      installation,
    ).object;

  it('waits 3 s at most, and no longer than the first', () => {
    const timeouts = [undefined, 2, 30].map(
      (timeoutSeconds) => configuration({ timeoutSeconds }).webhooks[1].timeoutSeconds,
    );
    expect(timeouts).to.eql([3, 2, 3]);
  });

  it('has a name that fits, whatever the first is called', () => {
    const nameBeside = (qualifiedName) => configuration({ qualifiedName }).webhooks[1].name;
    expect(nameBeside('a.example.com')).to.equal('fail-open.a.example.com');
    expect(nameBeside(`${'a.'.repeat(125)}com`)).to.equal('fail-open.w.shop.webhookset.dev');
  });

  it("is added to a suspended set's configuration with the guard that relies on it, and keeps edits", () => {
    const desired = configuration({});
    const [first, second] = desired.webhooks;
    const edit = { objectSelector: { matchLabels: { edited: 'yes' } } };
    const earlier = {
      ...first,
      ...edit,
      clientConfig: { ...first.clientConfig, caBundle: 'old' },
      matchConditions: [{ name: GUARD_CONDITION, expression: 'true' }],
    };
    const existing = { ...desired, webhooks: [earlier] };
    const [addition, ...renewals] = managedPartsPatch(existing, desired);
    expect(addition).to.eql({
      op: 'add',
      path: '/webhooks/-',
      value: { ...earlier, name: second.name, failurePolicy: 'Ignore', timeoutSeconds: 3 },
    });
    expect(renewals.map(({ path, value }) => [path, value])).to.eql(
      [first, second].flatMap(({ matchConditions }, index) => [
        [`/webhooks/${index}/matchConditions/0`, matchConditions[0]],
        [`/webhooks/${index}/clientConfig/caBundle`, 'new'],
      ]),
    );
    // Someone removed it, and a suspended set repairs nothing.
    expect(managedPartsPatch({ ...desired, webhooks: [first] }, desired)).to.eql([]);
  });

  it('is no second webhook to doctor', () => {
    const callers = callersIn({ configurations: [configuration({})], crds: [], apiServices: [] });
    expect(callers.map(({ webhook }) => webhook.name)).to.eql(['w.shop.webhookset.dev']);
  });
});
