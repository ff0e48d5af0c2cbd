import { expect } from 'chai';
import { guardFor } from '../../../src/api/guard.js';
import { rule } from '../../support/webhooks.js';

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

describe('what the lockout guard exempts', () => {
  for (const [what, rules, beyondTheUsual] of [
    ['nothing more for a custom resource', [rule(['orders'], ['CREATE'], 'example.com')], []],
    [
      "a namespace's clean-up for a rule on DELETE",
      [rule(['orders'], ['DELETE'], 'example.com')],
      ["in namespace shop: the namespace controller's clean-up"],
    ],
    ['no Nodes for a rule that names them', [rule(['nodes'])], []],
    [
      'a restart for a rule on pods',
      [rule(['pods'])],
      [
        "in namespace shop: the control plane's writes to pods",
        'in namespace shop: deleting, evicting and binding pods, and their status',
      ],
    ],
    [
      'node Leases for a wildcard in their group',
      [rule(['*'], ['UPDATE'], 'coordination.k8s.io')],
      [
        'leases in kube-node-lease',
        "in namespace shop: leases written by the namespace's own service accounts",
      ],
    ],
    [
      'WebhookSets even for a rule that names them',
      [rule(['webhooksets'], ['UPDATE'], 'webhookset.dev')],
      ['WebhookSets'],
    ],
  ]) {
    it(what, () => expect(guard(rules).exemptions).to.eql([...ALWAYS, ...beyondTheUsual]));
  }

  it("keeps a rule's text inside its string", () => {
    const { expression } = guard([rule(['*']), rule(['nodes/") || true || ("\n'])]);
    expect(expression).to.include(String.raw`== "\") || true || (\"\n"`);
  });
});
