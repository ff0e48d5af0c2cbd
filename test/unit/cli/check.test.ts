import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect } from 'chai';
import { pathText } from '../../../src/manifests/diagnostic.js';
import { refusalsOf } from '../../../src/typecheck/refusals.js';
import { BIN } from '../../support/replica.js';
import { conversion, crdOf, schemas as widgets } from '../conversion/widgets.js';
import { crd } from '../typecheck/support.js';
import { command, yamlOf } from './command.js';
import { webhooks as refused } from './refused.js';

// Without the field and the values that the rules cannot carry, which would be warnings in every report.
const schemas = structuredClone(widgets);
delete schemas.v2.properties.spec.properties.volumes.additionalProperties.properties.name;
for (const name of ['level', 'flags'])
  schemas.v2.properties.spec.properties[name] = schemas.v1.properties.spec.properties[name];

const setOf = (...webhooks) => ({
  apiVersion: 'webhookset.dev/v1alpha1',
  kind: 'WebhookSet',
  metadata: { name: 'shop' },
  spec: { webhooks },
});
const rules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }];
const labelling = (name, more = {}) => ({
  name,
  type: 'Mutating',
  rules,
  defaults: [{ path: `/metadata/labels/${name}`, value: 'yes' }],
  ...more,
});
const plugin = (name, config = undefined, type = 'Mutating') => ({
  name: 'hook',
  type,
  rules,
  plugin: { name, config },
});
const converting = (stanza = conversion) => ({
  name: 'widgets',
  type: 'Conversion',
  crd: 'widgets.example.com',
  conversion: stanza,
});
const pod = (metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'p', ...metadata },
  spec: { containers: [{ name: 'app' }] },
});

async function report(objects, flags = '', files = {}) {
  const { status, stdout, stderr } = await command(`check -o json -f set.yaml${flags}`, {
    'set.yaml': yamlOf(...objects),
    ...files,
  });
  expect(stderr).to.equal('');
  const parsed = JSON.parse(stdout);
  expect(status).to.equal(parsed.ok ? 0 : 1);
  return {
    ...parsed,
    lines: parsed.findings.map(({ severity, path, message }) => `${severity}: ${path}: ${message}`),
  };
}

describe('webhookset check', () => {
  it('passes a sound set among other kinds, from standard input', async () => {
    const input = yamlOf(
      pod(),
      setOf(labelling('a', { objectSelector: null }), converting()),
      crdOf(schemas),
    );
    const { status, stdout } = await command('check -f -', {}, { input });
    expect(stdout).to.match(
      /^shop\/widgets converts .*\nChecked 1 set against the built-in kinds of Kubernetes \S+: 0 errors\.\n$/s,
    );
    expect(status).to.equal(0);
  });

  it('shows what a shadow would do, and applies it only where it is enforced', async () => {
    const set = setOf(
      labelling('a', {
        mode: 'Shadow',
        enforceIn: { key: 'kubernetes.io/metadata.name', values: ['canary'] },
      }),
    );
    const { objects } = await report([set], ' --object pods.yaml', {
      'pods.yaml': yamlOf(pod(), pod({ namespace: 'canary' })),
    });
    const [shadowed, enforced] = objects.map(({ effects }) => effects[0]);
    expect(shadowed.changes).to.eql([]);
    expect(shadowed.notes[0]).to.match(/^shadow, not applied: .*labels/);
    expect(enforced.changes).to.have.length(1);
  });

  it('warns of a canary that is enforced nowhere', async () => {
    const canary = (key, value) => ({ mode: 'Shadow', enforceIn: { key, values: [value] } });
    const { lines } = await report([
      setOf(
        labelling('fine', canary('stage', 'a')),
        labelling('nodes', { ...canary('stage', 'a'), rules: [{ ...rules[0], resources: ['nodes'] }] }),
        labelling('other', { ...canary('stage', 'a'), namespaceSelector: { matchLabels: { stage: 'b' } } }),
        labelling('exempt', canary('kubernetes.io/metadata.name', 'kube-system')),
      ),
    ]);
    expect(
      lines.filter((line) => line.includes('enforceIn')).map((line) => line.split(' ').slice(0, 7).join(' ')),
    ).to.eql([
      'warning: spec.webhooks[1].enforceIn: this enforces nothing: the rules',
      'warning: spec.webhooks[2].enforceIn: this enforces nothing: namespaceSelector leaves',
      'warning: spec.webhooks[3].enforceIn: this enforces nothing: the lockout',
    ]);
  });

  it('reports the mistakes of every webhook, each at its file, line and column', async () => {
    const text = `apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata: {name: shop}
spec:
  webhooks:
    - name: first
      type: Validating
      url: https://example.com
      failurPolicy: Fail
    - name: second
      type: Validating
      rules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]
      policy:
        validations:
          - expression: |
              has(object.spec) &&
              object.spec.replcas <= 10
`;
    const { status, stdout } = await command('check -f .', { 'set.yml': text, 'notes.txt': '{' });
    expect(stdout).to.include(
      "set.yml:9:7: error: spec.webhooks[0].failurPolicy: unknown field; did you mean 'failurePolicy'?",
    );
    expect(stdout).to.match(
      /set.yml:17:2[67]: error: spec.webhooks\[1].policy.validations\[0].expression: .*did you mean 'replicas'/,
    );
    expect(stdout).to.include('2 errors');
    expect(status).to.equal(1);
  });

  const mistakes = {
    'spec.webhooks[0].plugin.config.notReadySeconds': [
      setOf(plugin('default-toleration-seconds', { notReadySeconds: 'soon' })),
    ],
    'There is no plugin "nope"': [setOf(plugin('nope'))],
    'has no validate method': [setOf(plugin('default-toleration-seconds', {}, 'Validating'))],
    'conversion.hub: widgets.example.com has no version v9': [
      setOf(converting({ ...conversion, hub: 'v9' })),
      crdOf(schemas),
    ],
    'webhook widgets of set shop already has CRD': [
      setOf(converting(), { ...converting(), name: 'again' }),
      crdOf(schemas),
    ],
    'tls.caBundle: holds no PEM': [
      setOf({
        name: 'a',
        type: 'Mutating',
        rules,
        url: 'https://a',
        tls: { source: 'Bundle', caBundle: 'Cg==' },
      }),
    ],
    'spec.names: required': [
      setOf(labelling('a')),
      { ...crdOf(schemas), spec: { ...crdOf(schemas).spec, names: undefined } },
    ],
    'openAPIV3Schema.properties.spec.type: Invalid option': [
      setOf(labelling('a')),
      crd('Gadget', 'example.com', { v1: { type: 'int' } }),
    ],
    'metadata.annotations["webhookset.dev/force-delete"]: Invalid input: expected string': [
      {
        ...setOf(labelling('a')),
        metadata: { name: 'shop', annotations: { 'webhookset.dev/force-delete': true } },
      },
    ],
    'kind: Invalid input': [{ ...setOf(labelling('a')), kind: 'Webhookset' }],
    'there is no WebhookSet in set.yaml': [pod()],
  };
  for (const [message, objects] of Object.entries(mistakes)) {
    it(`fails with: ${message}`, async () => {
      const { ok, lines } = await report(objects);
      expect(lines).to.have.length(1);
      expect(lines[0])
        .to.match(/^error/)
        .and.include(message);
      expect(ok).to.equal(false);
    });
  }

  for (const [field, webhook] of refused) {
    it(`foresees ${field ? `the API server's refusal of ${field}` : 'no refusal of a valid webhook'}`, () => {
      expect(refusalsOf(webhook).map(({ path }) => pathText(path))).to.deep.equal(field ? [field] : []);
    });
  }

  it('says what it could not check, and fails on that only when strict', async () => {
    const objects = [setOf(converting(), plugin('unique-ingress-host', {}, 'Validating'))];
    const { ok, lines } = await report(objects);
    expect(lines[0]).to.include(
      'unchecked: spec.webhooks[0].crd: CRD widgets.example.com is not in the files',
    );
    expect(lines[1]).to.include(
      'unchecked: spec.webhooks[1].plugin: plugin unique-ingress-host needs a cluster',
    );
    expect([ok, (await report(objects, ' --strict')).ok]).to.deep.equal([true, false]);
  });

  it('prints a warning, and fails on it only when strict', async () => {
    const files = { s: yamlOf(setOf(labelling('a', { rules: undefined }))) };
    const { status, stdout } = await command('check -f s', files);
    expect(stdout).to.match(
      /^s:7:7: warning: spec.webhooks\[0\].rules: there are no rules.*\n.*0 errors, 1 warning.\n$/,
    );
    expect([status, (await command('check --strict -f s', files)).status]).to.deep.equal([0, 1]);
  });

  it('fails a match condition that reads namespaceObject', async () => {
    const matchConditions = [{ name: 'c', expression: "namespaceObject.metadata.name == 'a'" }];
    const { ok, lines } = await report([setOf(labelling('a', { matchConditions }))]);
    expect(ok).to.equal(false);
    expect(lines.join()).to.include(
      'error: spec.webhooks[0].matchConditions[0].expression: namespaceObject is always null',
    );
  });

  it('names a file that is missing or is not UTF-8, and checks the others', async () => {
    const { findings, sets } = await report([setOf(labelling('a'))], ' gone.yaml wide.yaml', {
      'wide.yaml': Buffer.from('\ufeffa: 1', 'utf16le'),
    });
    expect(findings.map(({ file }) => file)).to.deep.equal(['gone.yaml', 'wide.yaml']);
    expect(sets).to.equal(1);
  });

  it('keeps its exit status when nobody reads the report', async () => {
    const child = spawn(process.execPath, [BIN, 'check', '--offline', '-f', '-']);
    child.stdout.destroy();
    child.stdin.end(yamlOf(setOf(labelling('a'))));
    expect(await once(child, 'exit')).to.deep.equal([0, null]);
  });

  for (const line of [
    'check',
    'check -f a -o xml',
    'check -f - --object -',
    'check -f a --offline --kubeconfig b',
  ]) {
    it(`takes "${line}" for wrong usage`, async () => expect((await command(line)).status).to.equal(2));
  }

  describe('with --object', () => {
    const effectsOn = async (sample, objects, flags = '', files = {}) =>
      (await report(objects, ` --object o.yaml${flags}`, { 'o.yaml': yamlOf(sample), ...files })).objects[0]
        .effects;

    it('runs mutating webhooks in order, each on the result of the last', async () => {
      const set = setOf(
        labelling('a', { objectSelector: { matchLabels: { b: 'yes' } } }),
        labelling('b', { order: 1 }),
      );
      const { stdout } = await command('check -f s --object o', { s: yamlOf(set), o: yamlOf(pod()) });
      expect(stdout).to.include(
        'Pod p\n  shop/b\n    + /metadata/labels: {"b":"yes"}\n  shop/a\n    + /metadata/labels/a: "yes"\n',
      );
    });

    const skips = {
      'it is disabled': [{ disabled: true }],
      'its objectSelector does not match': [
        { objectSelector: { matchExpressions: [{ key: 'a', operator: 'Exists' }] } },
      ],
      'its namespaceSelector does not match': [
        { namespaceSelector: { matchExpressions: [{ key: 'tier', operator: 'NotIn', values: ['test'] }] } },
      ],
      'the lockout guard exempts namespace kube-system': [{}, { namespace: 'kube-system' }],
    };
    for (const [reason, [more, metadata]] of Object.entries(skips)) {
      it(`does not run a webhook where ${reason}`, async () => {
        const namespace = {
          apiVersion: 'v1',
          kind: 'Namespace',
          metadata: { name: 'default', labels: { tier: 'test' } },
        };
        const [{ changes, notes }] = await effectsOn(pod(metadata), [setOf(labelling('a', more)), namespace]);
        expect(changes).to.deep.equal([]);
        expect(notes[0]).to.include(`not run: ${reason}`);
      });
    }

    const validating = (name, backend) => ({ name, type: 'Validating', rules, ...backend });
    const denying = { policy: { validations: [{ expression: 'false' }] } };
    const onTier = (operator) => ({ namespaceSelector: { matchExpressions: [{ key: 'tier', operator }] } });
    const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'w' } };
    const onWidgets = [
      { ...rules[0], apiGroups: ['example.com'], apiVersions: ['v2'], resources: ['widgets'] },
    ];
    const url = 'https://hooks.example.com/';
    for (const [title, webhook, message, sample = pod()] of [
      ['a policy', validating('a', denying), 'its backend cannot run here'],
      ['a URL', validating('a', { url }), 'its backend cannot run here'],
      [
        'a match condition',
        labelling('a', { matchConditions: [{ name: 'c', expression: 'true' }] }),
        'without evaluating its matchConditions',
      ],
      [
        'a label that an unknown namespace must have',
        labelling('a', onTier('Exists')),
        'labels of namespace default',
      ],
      [
        'a label that an unknown namespace must lack',
        labelling('a', onTier('DoesNotExist')),
        'labels of namespace default',
      ],
      ['rules for another version', labelling('a', { rules: onWidgets }), 'would first convert', widget],
      [
        'a conversion by URL',
        { name: 'a', type: 'Conversion', crd: 'widgets.example.com', url },
        'did not convert this object to v',
        widget,
      ],
      [
        'a policy that does not select it',
        validating('a', { ...denying, objectSelector: { matchLabels: { a: 'b' } } }),
      ],
      ['a disabled policy', validating('a', { ...denying, ...onTier('Exists'), disabled: true })],
      [
        "a selector on the namespace's name",
        labelling('a', { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'shop' } } }),
      ],
      [
        'exact rules for another version',
        labelling('a', { rules: onWidgets, matchPolicy: 'Exact' }),
        undefined,
        widget,
      ],
    ]) {
      it(`${message ? 'counts as unchecked' : 'is sure of'} ${title}`, async () => {
        const run = (flags) =>
          report([setOf(webhook), crdOf(schemas)], ` --object o${flags}`, { o: yamlOf(sample) });
        const { ok, findings } = await run(' --strict');
        expect([ok, (await run('')).ok]).to.deep.equal([!message, true]);
        for (const finding of findings) {
          expect(finding).to.include({ severity: 'unchecked', file: 'o' });
          expect(finding.message).to.include('webhook shop/a').and.include(message);
        }
      });
    }

    it('runs a webhook again if it asks for that and a later one changed the object', async () => {
      const defaults = [{ path: '/spec/subdomain', valueFrom: '/object/metadata/labels/b' }];
      const order = async (reinvocationPolicy) =>
        (
          await effectsOn(pod(), [setOf(labelling('a', { defaults, reinvocationPolicy }), labelling('b'))])
        ).map(({ webhook, changes }) => `${webhook} ${changes.length}`);
      expect(await order('IfNeeded')).to.deep.equal(['shop/a 0', 'shop/b 1', 'shop/a 1']);
      expect(await order('Never')).to.deep.equal(['shop/a 0', 'shop/b 1']);
    });

    it('does not run a webhook on a Node that only a wildcard catches', async () => {
      const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'a' } };
      const covering = (name, resource) =>
        labelling(name, { rules: [{ ...rules[0], resources: [resource] }] });
      const effects = await effectsOn(node, [setOf(covering('a', '*'), covering('b', 'nodes'))]);
      expect(effects.map(({ notes, changes }) => [notes, changes.length])).to.deep.equal([
        [['not run: the lockout guard exempts this Node'], 0],
        [[], 1],
      ]);
    });

    it('puts an object that names no namespace in the default one', async () => {
      const defaults = [{ path: '/spec/subdomain', valueFrom: '/object/metadata/namespace' }];
      const [{ changes }] = await effectsOn(pod(), [setOf(labelling('a', { defaults }))]);
      expect(changes).to.deep.equal([{ path: '/spec/subdomain', after: 'default' }]);
    });

    it('fails on a file with no object', async () => {
      const { findings } = await report([setOf(labelling('a'))], ' --object o', { o: '# nothing' });
      expect(findings).to.deep.equal([{ severity: 'error', message: 'there is no object in o' }]);
    });

    it('converts to every other version', async () => {
      const widget = {
        apiVersion: 'example.com/v1',
        kind: 'Widget',
        metadata: { name: 'w' },
        spec: { size: '2' },
      };
      const effects = await effectsOn(widget, [setOf(converting()), crdOf(schemas)]);
      expect(effects.map(({ to }) => to)).to.deep.equal(['v2', 'v3']);
      expect(effects[1].changes).to.deep.equal([
        { path: '/apiVersion', before: 'example.com/v1', after: 'example.com/v3' },
        { path: '/spec/size', before: '2' },
        { path: '/spec/replicas', after: 2 },
      ]);
    });

    it("shows a user's plugin warning and denying", async () => {
      const module = `export default { name: 'mine', config: { safeParse: (data) => ({ success: true, data }) },
        init: () => ({ validate(pod, call) { call.warn('careful'); return { deny: 'no ' + pod.metadata.name }; } }) };`;
      const effects = await effectsOn(
        pod(),
        [setOf(plugin('mine', {}, 'Validating'))],
        ' --plugin ./mine.mjs',
        { 'mine.mjs': module },
      );
      expect(effects).to.deep.equal([
        { webhook: 'shop/hook', changes: [], notes: ['warning: careful'], failure: 'denied: no p' },
      ]);
    });

    it('fails a plugin whose answer the server would not take for consent', async () => {
      const module = `export default { name: 'mine', config: { safeParse: (data) => ({ success: true, data }) },
        init: () => ({ validate: () => false }) };`;
      const sets = [setOf(plugin('mine', {}, 'Validating'))];
      const [{ failure }] = await effectsOn(pod(), sets, ' --plugin ./vague.mjs', { 'vague.mjs': module });
      expect(failure).to.include('must return nothing or { deny: message }');
    });

    it('names a kind that it does not know', async () => {
      const { lines } = await report([setOf(labelling('a'))], ' --object o', {
        o: yamlOf({ ...pod(), kind: 'Pot' }),
      });
      expect(lines).to.deep.equal(['error: kind: v1 Pot is not a known kind; pass its CRD with -f']);
    });
  });
});
