import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { ROOT, run } from '../../hack/control-plane/index.js';
import { helm } from '../../hack/tools.js';
import { crds, validatingConfigurations } from '../../src/kube/resources.js';
import { Chart } from '../support/chart.js';
import { gadgets } from '../support/crds.js';
import { webhookset } from '../support/replica.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';

describe("the manual's recipes in someone else's Helm chart", () => {
  const t = useOperator();

  /** Resolves to a function that installs or upgrades a chart of one object. Each call changes a label, as a release does. */
  async function releaseOn(version) {
    const program = await helm({ env: { ...process.env, HELM_VERSION: version } });
    const name = t.cluster.unique('release');
    const dir = join(t.cluster.plane.dir, name);
    await mkdir(join(dir, 'templates'), { recursive: true });
    await writeFile(join(dir, 'Chart.yaml'), JSON.stringify({ apiVersion: 'v2', name, version: '1.0.0' }));
    return async (object) => {
      const metadata = { ...object.metadata, labels: { version: t.cluster.unique('v') } };
      await writeFile(join(dir, 'templates/object.yaml'), JSON.stringify({ ...object, metadata }));
      await run(program, ['upgrade', '--install', name, dir, `--kubeconfig=${t.cluster.plane.kubeconfig}`]);
    };
  }

  async function manualStanza() {
    const page = await readFile(join(ROOT, 'docs/crd-versions.md'), 'utf8');
    return parse(/^## Shipping a CRD$.*?^```yaml\n(.*?)^```/ms.exec(page)[1]).spec.conversion;
  }

  /** A CRD that the chart has yet to install, and the webhook that the manual's stanza names. */
  async function uninstalledCrd() {
    const crd = await gadgets(t);
    await t.cluster.kubectl(['delete', 'crd', crd.name]);
    const withStanza = (conversion) => ({ ...crd.manifest, spec: { ...crd.manifest.spec, conversion } });
    return { crd, withStanza, convert: () => t.cluster.live('gateways', [crd.webhook('convert')]) };
  }

  for (const version of ['3', '4']) {
    for (const [title, stanzaOf] of [
      ['no conversion', () => undefined],
      ['the stanza of the manual', manualStanza],
    ]) {
      it(`Helm ${version} upgrades a CRD that has ${title}, and leaves its conversion alone`, async () => {
        const [upgrade, { crd, withStanza, convert }] = [await releaseOn(version), await uninstalledCrd()];
        const manifest = withStanza(await stanzaOf());
        await upgrade(manifest);
        await convert();
        await crd.converts();
        // A write that the operator had to repair would count too.
        const generation = async () => (await t.cluster.client.get(crds, crd.name)).metadata.generation;
        const before = await generation();
        await upgrade(manifest);
        expect(await generation()).to.equal(before);
        await crd.converts();
      });
    }

    it(`Helm ${version} upgrades from a placeholder to the stanza of the manual`, async () => {
      const [upgrade, { crd, withStanza, convert }] = [await releaseOn(version), await uninstalledCrd()];
      const [stanza, placeholder] = [await manualStanza(), await manualStanza()];
      placeholder.webhook.clientConfig.service.name = 'not-yet-converted';
      await upgrade(withStanza(placeholder));
      await convert();
      const written = await crd.stanza();
      await upgrade(withStanza(stanza));
      expect(await crd.stanza()).to.eql(written);
    });

    it(`Helm ${version} upgrades the target of an injection once that sets no caBundle`, async () => {
      const [upgrade, chart] = [await releaseOn(version), await Chart.start(t)];
      const { apiVersion, kind } = validatingConfigurations;
      const setting = (caBundle) => {
        const entry = chart.entry('main');
        return {
          apiVersion,
          kind,
          ...chart.manifest([{ ...entry, clientConfig: { ...entry.clientConfig, caBundle } }]),
        };
      };
      const bundle = async () => (await chart.configuration()).webhooks[0].clientConfig.caBundle;
      await upgrade(setting(''));
      const get = ['get', '-o', 'yaml', '--show-managed-fields', `${kind}/${chart.name}`];
      const live = `${await t.cluster.kubectl(get)}---\n${await t.cluster.kubectl(['get', 'apiservices', '-o', 'yaml'])}`;
      const imported = await webhookset(['import', '--inject', '-f', '-', '--name', 'a'], { input: live });
      expect(imported.status, imported.stderr).to.equal(0);
      expect(imported.stderr).to.include(
        `${kind} ${chart.name} ${version === '4' ? 'sets' : 'may get a'} caBundle`,
      );
      chart.follow();
      const set = await t.cluster.live('injects', [chart.webhook()]);
      const injected = await bundle();

      const input = `${JSON.stringify(set)}\n---\n${JSON.stringify(setting(''))}`;
      const { stdout, stderr } = await webhookset(['check', '--offline', '-f', '-'], { input });
      expect(stdout + stderr).to.include(`${kind} ${chart.name} sets caBundle itself`);
      if (version === '4') expect((await rejection(upgrade(setting('')))).message).to.include('conflict');

      await upgrade(setting(undefined));
      await eventually(async () => expect(await bundle()).to.equal(injected));
      const { generation } = (await chart.configuration()).metadata;
      await upgrade(setting(undefined));
      expect((await chart.configuration()).metadata.generation).to.equal(generation);
      await (await chart.load()).finish();
    });
  }
});
