import { expect } from 'chai';
import { defineConversion } from '../../src/index.js';
import { crds } from '../../src/kube/resources.js';
import { convert } from '../../src/testing/index.js';
import { NAMESPACE } from '../support/cluster.js';
import { setOf, stamping } from '../support/code.js';
import { webhookset } from '../support/replica.js';
import { conditionOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { command, yamlOf } from '../unit/cli/command.js';
import { crdOf, object, string } from '../unit/conversion/widgets.js';

describe('check, the operator and webhookset/testing', () => {
  const t = useOperator({ args: ['--allow-plugin-code'] });

  const RULE = "fields: [{ from: '/spec/mode', to: '/spec/enabled', values: { on: 'true', off: 'false' } }]";

  /** `version` is the source of v1's rules and functions. */
  function conversionWith(version) {
    const { cluster } = t;
    const set = cluster.unique('modes');
    const group = `${set}.example.com`;
    const metadata = { name: `widgets.${group}` };
    const crdWith = (...modes) => {
      const { spec } = crdOf({
        v1: object({ spec: object({ mode: { ...string, enum: modes }, note: string }) }),
        v2: object({ spec: object({ enabled: { type: 'boolean', default: false }, note: string }) }),
      });
      const { apiVersion, kind } = crds;
      return { apiVersion, kind, metadata, spec: { ...spec, group, scope: 'Cluster' } };
    };
    t.finally(() => cluster.delete(crds, { metadata }));
    const definition = `{ name: 'modes', hub: 'v2', versions: [{ name: 'v1', ${version} }] }`;
    const code = `import { defineConversion } from 'webhookset'; export default defineConversion(${definition});`;
    const webhook = { name: 'w', type: 'Conversion', crd: metadata.name, plugin: { name: 'modes', code } };
    return { set, group, crdWith, definition, webhook };
  }

  for (const [title, version, modes, cause] of [
    ['accept rules that map every value', RULE, ['on', 'off']],
    ['refuse rules that forget a value', RULE, ['on', 'off', 'auto'], '"auto"'],
    [
      'refuse them beside a function that throws on it',
      `${RULE}, toHub({ spec }) { if (spec?.mode === 'auto') throw new Error('no auto'); }`,
      ['on', 'off', 'auto'],
      'no auto',
    ],
    [
      'accept them beside a function that sees to it',
      `${RULE}, toHub({ spec }, to) { if (spec?.mode === 'auto') to.spec.enabled = true; }`,
      ['on', 'off', 'auto'],
    ],
    ['refuse a rule for a field that is not there', RULE.replace('mode', 'mood'), ['on'], '/spec/mood'],
  ])
    it(title, async () => {
      const { cluster } = t;
      const { set, group, crdWith, definition, webhook } = conversionWith(version);
      const crd = crdWith(...modes);

      const { default: defined } = await import(
        `data:text/javascript,export default ${encodeURIComponent(definition)}`
      );
      const widget = { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name: 'a' }, spec: {} };
      const testing = await convert(defineConversion(defined), widget, 'v2', { crds: [crd] }).then(
        () => undefined,
        ({ message }) => message,
      );

      const line = 'check --offline --allow-plugin-code -o json -f -'.split(' ');
      const { stdout } = await webhookset(line, { input: yamlOf(setOf(set, webhook), crd) });
      const check = JSON.parse(stdout).findings.find(({ severity }) => severity === 'error')?.message;

      // A set that comes before its CRD is judged all the same.
      await cluster.applySet(set, [webhook]);
      await cluster.until(set, ({ status }) =>
        expect(conditionOf(status, 'Ready').reason).to.equal('CRDMissing'),
      );
      await cluster.apply(crds, crd);
      if (!cause) {
        expect({ check, testing }).to.eql({ check: undefined, testing: undefined });
        return cluster.ready(set);
      }
      expect(check).to.include(cause);
      const { message } = await cluster.reason(set, 'w', 'Accepted', 'InvalidConversion');
      expect([message.includes(check), testing]).to.eql([true, message]);
    });

  it('leave a conversion that is in use alone, also when its other fields are edited', async () => {
    const { cluster } = t;
    const { set, crdWith, webhook } = conversionWith(RULE);
    await cluster.apply(crds, crdWith('on', 'off'));
    await cluster.live(set, [webhook]);
    await cluster.apply(crds, crdWith('on', 'off', 'auto'));
    const plugin = { ...webhook.plugin, code: `${webhook.plugin.code} // edited` };
    await cluster.applySet(set, [{ ...webhook, plugin }]);
    await cluster.reason(set, 'w', 'Accepted', 'InvalidConversion');
    await cluster.live(set, [webhook]);
    await cluster.live(set, [{ ...webhook, conversionReviewVersions: ['v1', 'v1beta1'] }]);
  });

  it("give a plugin under check the cluster's client, caches and schemas", async () => {
    const code = `import z from 'zod';
      const resource = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces', namespaced: false };
      export default {
        name: 'stamp', config: z.any(), wants: { client: true, caches: { all: { resource } } },
        init: ({ client, caches }) => ({ async mutate(_, call) {
          const found = [caches.all.get('default'), await client.get(resource, 'kube-system')];
          call.warn([...found.map((one) => one.metadata.name), (await call.schema()).type].join());
        } }),
      };`;
    const map = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };
    const kubeconfig = await t.cluster.plane.kubeconfigFor(NAMESPACE, 'webhookset');
    const { stdout } = await command(
      `check --allow-plugin-code --kubeconfig ${kubeconfig} -f set --object map`,
      {
        set: yamlOf(setOf('shop', stamping(code))),
        map: yamlOf(map),
      },
    );
    expect(stdout).to.include('warning: default,kube-system,object');
  });
});
