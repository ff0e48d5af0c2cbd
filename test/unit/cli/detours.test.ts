import { expect } from 'chai';
import { rule } from '../../support/webhooks.js';
import { command, yamlOf } from './command.js';

const WRITES = ['CREATE', 'UPDATE'];
const REPLICAS = 'object.spec.?replicas.orValue(0) <= 10';
const IMAGES = "object.spec.containers.all(c, c.image != 'a')";
const policy = (expression, rules, more = {}) => ({
  type: 'Validating',
  rules,
  policy: { validations: [{ expression }] },
  ...more,
});
const onApps = (...resources) => [rule(resources, WRITES, 'apps')];
const onPods = (...resources) => [rule(resources, WRITES)];

describe('check, of a subresource that gets round a policy', () => {
  const labelled = { objectSelector: { matchLabels: { a: 'b' } } };
  for (const [what, webhooks, warnings] of [
    [
      'replicas',
      [policy(REPLICAS, onApps('deployments', 'statefulsets'))],
      ['deployments/scale', 'statefulsets/scale'],
    ],
    ['replicas and scale', [policy(REPLICAS, onApps('deployments', 'deployments/scale'))], []],
    [
      'scale in another webhook',
      ['deployments', 'deployments/scale'].map((one) => policy(REPLICAS, onApps(one))),
      [],
    ],
    [
      'scale behind a label',
      [policy(REPLICAS, onApps('deployments', 'deployments/scale'), labelled)],
      ['deployments/scale'],
    ],
    ['another field', [policy('has(object.spec.paused)', onApps('deployments'))], []],
    ['images', [policy(IMAGES, onPods('pods'))], ['pods/ephemeralcontainers']],
    ['images and ephemeral containers', [policy(IMAGES, onPods('pods', 'pods/ephemeralcontainers'))], []],
    [
      'requests',
      [policy('object.spec.containers.all(c, has(c.resources.requests))', onPods('pods'))],
      ['pods/resize'],
    ],
    ['probes', [policy('object.spec.containers.all(c, has(c.livenessProbe))', onPods('pods'))], []],
  ])
    it(`${warnings.length > 0 ? 'warns' : 'is silent'} for ${what}`, async () => {
      const spec = { webhooks: webhooks.map((one, index) => ({ name: `w${index}`, ...one })) };
      const set = {
        apiVersion: 'webhookset.dev/v1alpha1',
        kind: 'WebhookSet',
        metadata: { name: 'a' },
        spec,
      };
      const { status, stdout } = await command('check -f set.yaml --offline --strict', {
        'set.yaml': yamlOf(set),
      });
      const named = [...stdout.matchAll(/gets round this policy;.*?'(\w+\/\w+)'/g)].map(([, entry]) => entry);
      expect(named, stdout).to.have.members(warnings);
      expect(status, stdout).to.equal(warnings.length > 0 ? 1 : 0);
    });
});
