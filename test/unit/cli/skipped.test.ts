import { expect } from 'chai';
import { parseManifests } from '../../../src/manifests/parse.js';
import { fixtureOf } from '../../../src/sandbox/plan.js';
import { ignoredFailure } from '../../../src/tools/test/skips.js';
import { rule } from '../../support/webhooks.js';
import { command, yamlOf } from './command.js';

const setOf = (...webhooks) => ({
  apiVersion: 'webhookset.dev/v1alpha1',
  kind: 'WebhookSet',
  metadata: { name: 'shop' },
  spec: { webhooks },
});
const everything = {
  name: 'all',
  type: 'Mutating',
  rules: [rule(['*'], ['CREATE'], '*')],
  defaults: [{ path: '/metadata/labels/a', value: 'b' }],
};
const object = (apiVersion, kind, name, namespace = undefined) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
});
const lease = (namespace) => object('coordination.k8s.io/v1', 'Lease', 'a', namespace);

describe('what check --object says of a webhook that does not act', () => {
  const shown = async (webhook, sample) =>
    (await command('check -f s --object o', { s: yamlOf(setOf(webhook)), o: yamlOf(sample) })).stdout;

  for (const [what, sample, expected] of [
    ["a node's Lease", lease('kube-node-lease'), 'not run: the lockout guard exempts this Lease'],
    ['another Lease', lease('shop'), '+ /metadata/labels'],
    [
      "the operator's Namespace",
      object('v1', 'Namespace', 'webhookset-system'),
      'not run: the lockout guard exempts this Namespace',
    ],
    ['another Namespace', object('v1', 'Namespace', 'kube-system'), '+ /metadata/labels'],
  ])
    it(`follows the guard on ${what}`, async () =>
      expect(await shown(everything, sample)).to.include(`  shop/all\n    ${expected}`));

  it('names one that is left out for an error', async () => {
    expect(await shown({ ...everything, timeoutSeconds: 99 }, lease('shop')))
      .to.include('  shop/all\n    not run: it has an error')
      .and.not.include('no webhook matches');
  });

  for (const [what, text, expected] of [
    ['is not YAML', 'spec: {webhooks: [', 'no webhook that could be read matches'],
    ['has no list of webhooks', yamlOf({ ...setOf(), spec: {} }), 'no webhook that could be read matches'],
    ['is about Pods', yamlOf(setOf({ ...everything, rules: [rule(['pods'])] })), 'no webhook matches'],
  ])
    it(`says "${expected}" if the set ${what}`, async () => {
      const { stdout } = await command('check -f s --object o', { s: text, o: yamlOf(lease('shop')) });
      expect(stdout).to.include(`Lease a\n  ${expected} its creation\n`);
    });
});

describe('what test says of a failure that the API server ignored', () => {
  const matches = [
    { id: 's/lenient', failurePolicy: 'Ignore', entry: 'enforced' },
    { id: 's/guarded', failurePolicy: 'Fail', entry: 'fail-open' },
    { id: 's/unsure' },
    { id: 's/shadow', entry: 'shadow' },
  ];
  it('names what let each pass', () =>
    expect(ignoredFailure([...matches.map(({ id }) => id), 'foreign'], matches).split('; ')).to.eql([
      's/lenient, foreign failed, and failurePolicy Ignore let the request pass',
      's/guarded, s/unsure failed, and the lockout guard let the request pass',
      's/shadow failed, and shadow mode let the request pass',
    ]));
});

describe('a set under test', () => {
  it('keeps the nulls inside a constant', () => {
    const fields = [{ to: '/spec/a', constant: { b: null } }];
    const set = setOf({ name: 'a', type: 'Conversion', conversion: { versions: [{ name: 'v1', fields }] } });
    expect(fixtureOf(parseManifests('s', yamlOf(set)).manifests[0]).object).to.eql(set);
  });
});
