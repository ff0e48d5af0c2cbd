import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { expect } from 'chai';
import { ROOT } from '../../hack/control-plane/index.js';
import { defineConversion, hostWebhooks } from '../../src/index.js';
import { crds, resource } from '../../src/kube/resources.js';
import { KEPT_ANNOTATION } from '../../src/conversion/kept.js';
import { folderWith } from '../support/code.js';
import { webhookset } from '../support/replica.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import * as jobs from '../unit/conversion/jobs.js';
import { crdOf, integer, object, string } from '../unit/conversion/widgets.js';
import { authority, recordingLogger, send } from '../unit/server/support.js';

describe('units, constants, labels and code in a conversion on an API server', () => {
  const t = useOperator({ args: ['--allow-plugin-code'] });

  /** A CRD whose v2 is stored. */
  async function widgets(schemas) {
    const { cluster } = t;
    const group = `${cluster.unique('rules')}.example.com`;
    const metadata = { name: `widgets.${group}` };
    const define = (versions) =>
      cluster.apply(crds, { metadata, spec: { ...crdOf(versions).spec, group, scope: 'Cluster' } });
    await define(schemas);
    t.finally(() => cluster.delete(crds, { metadata }));
    const at = (version) => resource(`${group}/${version}`, 'Widget', 'widgets');
    return {
      at,
      define,
      group,
      webhook: (backend) => ({ name: 'widgets', type: 'Conversion', crd: metadata.name, ...backend }),
      /** The API server notices a CRD's conversion a moment after it is stored. */
      converts: (spec) =>
        eventually(async () =>
          expect((await cluster.admit(at('v1'), { metadata: { name: 'probe' }, spec })).spec).to.include(
            spec,
          ),
        ),
      apply: (version, name, spec) => cluster.apply(at(version), { metadata: { name }, spec }, version),
      patch: (version, name, patch) => cluster.patch(at(version), { metadata: { name } }, patch),
      get: (version, name) => cluster.client.get(at(version), name),
    };
  }

  it('converts exactly, keeps odd values without failing the list, and follows edits', async () => {
    const { cluster } = t;
    const crd = await widgets(jobs.schemas);
    await cluster.live('rules', [crd.webhook({ conversion: jobs.conversion })]);
    await crd.converts({ timeout: '1s' });

    const exact = { engine: 'classic', timeout: '1m30s', disk: 2n ** 60n, zones: 'a,b', team: 'red' };
    await crd.apply('v1', 'exact', { ...exact, ports: [{ num: 80 }] });
    const { metadata, spec } = await crd.get('v2', 'exact');
    expect([metadata.labels, metadata.annotations]).to.eql([{ 'example.com/team': 'red' }, undefined]);
    expect(spec).to.eql({
      strategy: { type: 'Rolling' },
      timeoutSeconds: 90,
      disk: '1Ei',
      zones: ['a', 'b'],
      ports: [{ number: 80, protocol: 'TCP' }],
    });

    const odd = { timeout: '1.5s', memory: 'lots', mode: 'quick', team: 'not a label!', host: 'a' };
    await crd.apply('v1', 'odd', odd);
    await crd.apply('v2', 'hub', { zones: ['a,b'], ttlSeconds: 60, strategy: { type: 'Recreate' } });
    for (const version of ['v1', 'v2'])
      expect((await cluster.client.list({ resource: crd.at(version) })).items).to.have.length(3);
    const edited = await crd.patch('v2', 'odd', { spec: { hosts: ['b'] } });
    expect(edited.spec).to.eql({ strategy: { type: 'Rolling' }, mode: 'Turbo', hosts: ['b'] });
    const { host, ...rest } = odd;
    expect((await crd.get('v1', 'odd')).spec).to.eql({ ...rest, hosts: ['b'] });

    await crd.patch('v1', 'hub', { metadata: { annotations: { ttl: '2m' } } });
    expect((await crd.get('v2', 'hub')).spec).to.eql({
      zones: ['a,b'],
      ttlSeconds: 120,
      strategy: { type: 'Recreate' },
    });

    await crd.apply('v1', 'exact', { engine: 'classic', timeout: '2s' });
    const reapplied = await crd.get('v2', 'exact');
    expect(reapplied.spec).to.eql({ strategy: { type: 'Rolling' }, timeoutSeconds: 2 });
    expect(reapplied.metadata).not.to.have.any.keys('labels', 'annotations');

    const fields = [{ from: '/spec/a', to: '/spec/b', constant: 1 }];
    const conversion = { hub: 'v2', versions: [{ name: 'v1', fields }] };
    expect((await rejection(cluster.applySet('rules', [crd.webhook({ conversion })]))).message).to.include(
      'fields[0]',
    );
  });

  const v1 = object({ spec: object({ size: integer, endpoint: string }) });
  const v2 = { host: string, port: integer, surge: integer };

  it('runs defineConversion as a plugin, once its rules fit the CRD', async () => {
    const { cluster } = t;
    const built = await webhookset(['build', join(ROOT, 'test/e2e/fixtures/databases.ts')]);
    expect(built.status, built.stderr).to.equal(0);
    const crd = await widgets({ v1, v2: object({ spec: object(v2) }) });
    await cluster.applySet('code', [crd.webhook({ plugin: { name: 'databases', code: built.stdout } })]);
    const { message } = await cluster.reason('code', 'widgets', 'Accepted', 'InvalidConversion');
    expect(message).to.include('v2 has no field /spec/replicas');
    await crd.define({ v1, v2: object({ spec: object({ ...v2, replicas: integer }) }) });
    await cluster.ready('code');
    await crd.converts({ endpoint: 'db:1' });

    await crd.apply('v1', 'db', { size: 1, endpoint: 'db:80' });
    const hub = await crd.get('v2', 'db');
    expect([hub.spec, hub.metadata.annotations]).to.eql([{ replicas: 1, host: 'db', port: 80 }, undefined]);
    await crd.apply('v2', 'db', { surge: 2 });
    await crd.apply('v1', 'db', { size: 1, endpoint: 'db:081' });
    expect((await crd.get('v2', 'db')).spec).to.eql({ replicas: 1, host: 'db', port: 81, surge: 2 });
    expect((await crd.get('v1', 'db')).spec).to.eql({ size: 1, endpoint: 'db:081' });
    await crd.patch('v2', 'db', { spec: { host: null, port: null } });
    expect((await crd.get('v1', 'db')).spec).to.eql({ size: 1 });
  });

  it('runs defineConversion in the library', async () => {
    const { group } = await widgets({ v1, v2: object({ spec: object(v2) }) });
    const { ca, issue } = await authority();
    const { cert, key } = await issue('a.svc');
    const secretDirectory = folderWith({ 'tls.crt': cert, 'tls.key': key });
    t.defer(() => rmSync(secretDirectory, { recursive: true }));
    const kubeConfig = new KubeConfig();
    kubeConfig.loadFromFile(t.cluster.plane.kubeconfig);
    const toHub = (from, to) => void (to.spec.host = from.spec.endpoint);
    const plugin = defineConversion({ name: 'hosts', hub: 'v2', versions: [{ name: 'v1', toHub }] });
    const host = await hostWebhooks({
      webhooks: { '/convert': { type: 'Conversion', plugin } },
      address: { host: '127.0.0.1', port: 0 },
      logger: recordingLogger(),
      drainMs: 0,
      secretDirectory,
      kubeConfig,
    });
    t.defer(() => host.stop());

    const widget = { apiVersion: `${group}/v1`, kind: 'Widget', metadata: {}, spec: { endpoint: 'db' } };
    const request = { uid: 'u', desiredAPIVersion: `${group}/v2`, objects: [widget] };
    const body = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'ConversionReview', request };
    await eventually(async () => {
      const answer = await send({ port: host.address.port, ca, servername: 'a.svc', path: '/convert', body });
      const [{ spec, metadata }] = JSON.parse(answer.text).response.convertedObjects;
      expect(spec).to.eql({ host: 'db' });
      expect(metadata.annotations).to.have.keys(KEPT_ANNOTATION);
    });
  });
});
