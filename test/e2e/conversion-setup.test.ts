import { randomBytes } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { expect } from 'chai';
import * as z from 'zod';
import { binaries, ROOT } from '../../hack/control-plane/index.js';
import { defineConversion, hostWebhooks } from '../../src/index.js';
import { crds, resource } from '../../src/kube/resources.js';
import { folderWith, setOf } from '../support/code.js';
import { webhookset } from '../support/replica.js';
import { useOperator } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { yamlOf } from '../unit/cli/command.js';
import { integer, object, string } from '../unit/conversion/widgets.js';
import { authority, recordingLogger, send } from '../unit/server/support.js';

const GROUP = 'setup.example.com';
const SOURCE = readFileSync(join(ROOT, 'test/e2e/fixtures/machines.ts'), 'utf8');

/** The last version is stored. */
const crdOf = (kind, specs) => ({
  apiVersion: crds.apiVersion,
  kind: crds.kind,
  metadata: { name: `${kind.toLowerCase()}s.${GROUP}` },
  spec: {
    group: GROUP,
    scope: 'Cluster',
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: Object.entries(specs).map(([name, spec], index, all) => ({
      name,
      served: true,
      storage: index === all.length - 1,
      schema: { openAPIV3Schema: object({ spec: object(spec) }) },
    })),
  },
});
const CRDS = [
  crdOf('Size', { v1: { cpus: integer } }),
  crdOf('Machine', { v1: { size: string, note: string }, v2: { cpus: integer, zone: string, note: string } }),
];
const sizes = resource(`${GROUP}/v1`, 'Size', 'sizes');
const machines = (version) => resource(`${GROUP}/${version}`, 'Machine', 'machines');
const one = ({ apiVersion, kind }, name, spec) => ({ apiVersion, kind, metadata: { name }, spec });
const LARGE = one(sizes, 'large', { cpus: 8 });
const MACHINE = one(machines('v1'), 'a', { size: 'large' });
const webhook = (zone, code) => ({
  name: 'machines',
  type: 'Conversion',
  crd: `machines.${GROUP}`,
  plugin: { name: 'machines', config: { zone }, code },
});

describe('a conversion with a config and a cache of another CRD', () => {
  const t = useOperator({ args: ['--allow-plugin-code'] });
  let cwd;
  const run = (line, env) => webhookset(line.split(' '), { cwd, env });
  const read = async (version, name) => (await t.cluster.client.get(machines(version), name)).spec;

  before(async () => {
    cwd = folderWith({
      'machines.ts': SOURCE,
      'circular.ts': SOURCE.replace("'Size', 'sizes'", "'Machine', 'machines'"),
      'strict.ts': SOURCE.replace('from.spec.size)?.spec', 'from.spec.size).spec'),
      'crds.yaml': yamlOf(...CRDS, LARGE),
      'set.yaml': yamlOf(setOf('machines', webhook('north'))),
      'machine.yaml': yamlOf(MACHINE),
      'cases.yaml': yamlOf({
        apiVersion: 'webhookset.dev/v1alpha1',
        kind: 'WebhookSetTest',
        cases: [
          {
            name: 'a',
            object: MACHINE,
            readAs: 'v2',
            expect: { contains: { spec: { cpus: 8, zone: 'north' } } },
          },
        ],
      }),
    });
    writeFileSync(join(cwd, 'role.yaml'), (await run('build machines.ts --rbac')).stdout);
    for (const crd of CRDS) await t.cluster.apply(crds, crd);
    await eventually(() => t.cluster.apply(sizes, LARGE));
    await t.cluster.kubectl(['apply', '-f', join(cwd, 'role.yaml')]);
  });
  after(async () => {
    await t.cluster.kubectl(['delete', '-f', join(cwd, 'role.yaml')]);
    for (const crd of CRDS) await t.cluster.delete(crds, crd);
    rmSync(cwd, { recursive: true });
  });

  it('is proved by check, with its caches from the files or the cluster', async () => {
    const check = 'check -f set.yaml role.yaml crds.yaml --object machine.yaml -o json --plugin machines.ts';
    for (const where of ['--offline', `--kubeconfig ${t.cluster.plane.kubeconfig}`]) {
      const { status, stdout, stderr } = await run(`${check} ${where}`);
      expect(status, stdout + stderr).to.equal(0);
      const { objects, conversions } = JSON.parse(stdout);
      expect(JSON.stringify(objects))
        .to.match(/"\/spec\/cpus","after":8/)
        .and.include('north');
      expect(conversions[0].roundTrips).to.have.length(2);
    }
  });

  it('is warned of if it throws for a missing object, and refused if it caches what it converts', async () => {
    const check = (file) => run(`check --offline -f set.yaml role.yaml crds.yaml --plugin ${file}`);
    const [strict, circular] = await Promise.all(['strict.ts', 'circular.ts'].map(check));
    expect([strict.status, circular.status]).to.eql([0, 1]);
    expect(strict.stdout).to.match(
      /warning: .*the round trip .* fails: .*toHub of v1 threw: .* \(strict\.ts:18\)/,
    );
    expect(circular.stdout).to.match(/error: .*cannot be filled until it converts them/);
  });

  it('passes test', async () => {
    const { status, stdout } = await run(
      'test -f set.yaml role.yaml crds.yaml cases.yaml --plugin machines.ts',
      {
        KUBEBUILDER_ASSETS: await binaries(),
        PATH: process.env.PATH,
      },
    );
    expect(status, stdout).to.equal(0);
  });

  it('runs in the library', async () => {
    const { ca, issue } = await authority();
    const { cert, key } = await issue('a.svc');
    const secretDirectory = folderWith({ 'tls.crt': cert, 'tls.key': key });
    t.defer(() => rmSync(secretDirectory, { recursive: true }));
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromFile(t.cluster.plane.kubeconfig);
    const toHub = (from, to, { config, caches }) =>
      void (to.spec = { ...config, ...caches.sizes.get(from.spec.size).spec });
    const plugin = defineConversion({
      name: 'machines',
      config: z.object({ zone: z.string().default('west') }),
      wants: { caches: { sizes: { resource: sizes } } },
      hub: 'v2',
      versions: [{ name: 'v1', toHub }],
    });
    const host = await hostWebhooks({
      webhooks: { '/convert': { type: 'Conversion', plugin } },
      address: { host: '127.0.0.1', port: 0 },
      logger: recordingLogger(),
      drainMs: 0,
      secretDirectory,
      kubeConfig,
    });
    t.defer(() => host.stop());
    const request = { uid: 'u', desiredAPIVersion: `${GROUP}/v2`, objects: [MACHINE] };
    const body = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'ConversionReview', request };
    const answer = await send({ port: host.address.port, ca, servername: 'a.svc', path: '/convert', body });
    expect(JSON.parse(answer.text).response.convertedObjects[0].spec).to.eql({ zone: 'west', cpus: 8 });
  });

  it('follows both in the operator, also in a long list, and is migrated', async () => {
    const { cluster } = t;
    const { stdout: code } = await run('build machines.ts');
    const converted = (size, spec) =>
      eventually(async () => {
        await cluster.apply(machines('v1'), one(machines('v1'), 'probe', { size }));
        const found = await read('v2', 'probe');
        await cluster.delete(machines('v2'), { metadata: { name: 'probe' } });
        expect(found).to.eql(spec);
      });
    await cluster.live('machines', [webhook('north', code)]);
    await converted('large', { cpus: 8, zone: 'north' });
    await cluster.apply(machines('v1'), MACHINE);

    await cluster.apply(sizes, one(sizes, 'small', { cpus: 1 }));
    await converted('small', { cpus: 1, zone: 'north' });
    await cluster.live('machines', [webhook('south', code)]);
    await converted('small', { cpus: 1, zone: 'south' });
    // A new default is for new objects: an old client's write keeps the zone that it cannot see.
    await cluster.patch(machines('v1'), MACHINE, { metadata: { labels: { by: 'v1' } } });
    expect(await read('v2', 'a')).to.eql({ cpus: 8, zone: 'north' });

    await cluster.delete(sizes, LARGE);
    await converted('large', { zone: 'south' });
    await cluster.patch(machines('v1'), MACHINE, { metadata: { labels: { by: 'v1-again' } } });
    expect(await read('v2', 'a')).to.eql({ cpus: 8, zone: 'north' });
    const applied = async (spec) => {
      await cluster.apply(machines('v1'), { ...MACHINE, spec });
      return read('v2', 'a');
    };
    expect(await applied({ size: 'small', note: 'x' })).to.eql({ cpus: 1, note: 'x', zone: 'north' });
    expect(await applied({ note: 'x' })).to.eql({ note: 'x', zone: 'north' });
    expect(await applied({ size: 'small' })).to.eql({ cpus: 1, zone: 'north' });

    const sized = (name, note) => one(machines('v2'), name, { cpus: 1, zone: 'south', note });
    const large = sized('large', 'words '.repeat(30_000));
    const huge = sized('huge', randomBytes(200_000).toString('base64'));
    for (const machine of [large, huge]) await cluster.client.create(machines('v2'), machine);
    await cluster.live('machines', [webhook('east', code)]);
    await converted('small', { cpus: 1, zone: 'east' });
    const label = (machine) => cluster.patch(machines('v1'), machine, { metadata: { labels: { by: 'v1' } } });
    await label(large);
    expect(await label(huge).catch(String)).to.match(/too large .* Write it in v2/);
    for (const machine of [large, huge]) {
      expect(await read('v2', machine.metadata.name)).to.eql(machine.spec);
      await cluster.delete(machines('v2'), machine);
    }

    const annotations = { padding: 'x'.repeat(100_000) };
    const names = Array.from({ length: 40 }, (_, index) => `long-${index}`);
    for (const name of names)
      await cluster.client.create(machines('v2'), { metadata: { name, annotations }, spec: { cpus: 1 } });
    const { items } = await cluster.client.list({ resource: machines('v1') });
    expect(items.map(({ spec }) => spec.size)).to.eql(['a', ...names].map(() => 'small'));
    for (const name of names) await cluster.delete(machines('v2'), { metadata: { name } });

    const { status, stdout, stderr } = await run(
      `migrate machines.${GROUP} --retire v1 --settle 0s --plugin machines.ts --kubeconfig ${cluster.plane.kubeconfig}`,
    );
    expect(status, stdout + stderr).to.equal(0);
    expect(await read('v2', 'a')).to.eql({ cpus: 1, zone: 'north' });
    await cluster.delete(machines('v2'), MACHINE);
  });
});
