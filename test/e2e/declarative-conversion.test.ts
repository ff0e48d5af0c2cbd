import { expect } from 'chai';
import { crds, resource } from '../../src/kube/resources.js';
import { KEPT_ANNOTATION } from '../../src/conversion/kept.js';
import { conditionOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { conversion, crdOf, integer, schemas, string } from '../unit/conversion/widgets.js';

describe('declarative conversion on an API server', () => {
  const t = useOperator();

  function manifestOf(group, storage, versions) {
    const { spec, ...crd } = crdOf(versions);
    return {
      ...crd,
      metadata: { name: `widgets.${group}` },
      spec: {
        ...spec,
        group,
        scope: 'Cluster',
        versions: spec.versions.map((one) => ({
          ...one,
          storage: one.name === storage,
          subresources: { status: {} },
        })),
      },
    };
  }

  /** A CRD of its own for one test. */
  async function widgets(storage, versions = schemas) {
    const { cluster } = t;
    const group = `${cluster.unique('declared')}.example.com`;
    const { metadata } = await cluster.apply(crds, manifestOf(group, storage, versions));
    t.finally(() => cluster.delete(crds, { metadata }));
    const at = (version) => resource(`${group}/${version}`, 'Widget', 'widgets');
    await eventually(() => cluster.client.list({ resource: at(storage) }));
    const webhook = (stanza = conversion) => ({
      name: 'widgets',
      type: 'Conversion',
      crd: metadata.name,
      conversion: stanza,
    });
    const get = (version, name = 'w') => cluster.client.get(at(version), name);
    return {
      at,
      get,
      webhook,
      name: metadata.name,
      create: (version, spec, name = 'w') => cluster.client.create(at(version), { metadata: { name }, spec }),
      change: (changed) => cluster.apply(crds, manifestOf(group, storage, changed)),
      async edit(version, edit, name = 'w') {
        const widget = await get(version, name);
        edit(widget);
        return cluster.client.replace(at(version), widget);
      },
      async convert() {
        await cluster.live('declared', [webhook()]);
        // The API server notices a CRD's new conversion a moment after it is stored.
        await eventually(async () => {
          const probe = {
            metadata: { name: 'probe' },
            spec: { [storage === 'v1' ? 'hosts' : 'host']: storage === 'v1' ? ['a'] : 'a' },
          };
          expect((await cluster.admit(at(storage === 'v1' ? 'v2' : 'v1'), probe)).spec).to.deep.include(
            probe.spec,
          );
        });
      },
    };
  }

  const withSpec = (version, fields) => {
    const changed = structuredClone(schemas);
    Object.assign(changed[version].properties.spec.properties, fields);
    return changed;
  };

  it('lists 500 objects with odd ones among them, whose values survive a round trip', async () => {
    const { client } = t.cluster;
    const crd = await widgets('v1', withSpec('v1', { ports: string }));
    await crd.create('v1', { size: 'large', ports: 'all' }, 'odd');
    await client.create(crd.at('v1'), { metadata: { name: 'bare' } });
    await client.create(crd.at('v1'), {
      metadata: { name: 'scribbled', annotations: { [KEPT_ANNOTATION]: '{"format":1,' } },
    });
    for (let batch = 0; batch < 497; batch += 71) {
      await Promise.all(
        Array.from({ length: 71 }, (_, index) =>
          crd.create('v1', { size: `${batch + index}` }, `n${batch + index}`),
        ),
      );
    }
    await crd.change(schemas);
    await crd.convert();

    const { items } = await client.list({ resource: crd.at('v2') });
    expect(items).to.have.length(500);
    for (const { metadata, spec } of items.filter(({ metadata }) => metadata.name.startsWith('n'))) {
      expect(`n${spec.scale.replicas}`).to.equal(metadata.name);
    }
    await crd.edit('v2', (widget) => (widget.spec.mode = 'Eco'), 'odd');
    expect((await crd.get('v1', 'odd')).spec).to.deep.equal({ size: 'large', ports: 'all', mode: 'slow' });
  });

  for (const storage of ['v1', 'v2']) {
    it(`loses nothing when clients of three versions take turns, with ${storage} stored`, async () => {
      const { cluster } = t;
      const crd = await widgets(storage);
      await crd.convert();
      const [web, dns] = [
        { name: 'web', number: 80, protocol: 'TCP' },
        { name: 'dns', number: 53, protocol: 'UDP' },
      ];
      const hub = { scale: { replicas: 1, surge: 2 }, hosts: ['a', 'b'], network: { ports: [web, dns] } };
      expect((await crd.create('v2', hub)).spec).to.deep.equal(hub);

      await crd.edit('v1', ({ spec }) => {
        Object.assign(spec, { size: '05', legacy: true });
        spec.ports.reverse()[1].note = 'public';
      });
      await crd.edit('v3', ({ spec }) => {
        spec.novel = [1];
        spec.ports.dns.number = '5353';
      });
      await cluster.patch(crd.at('v2'), { metadata: { name: 'w' } }, { spec: { mode: 'Turbo' } });
      await cluster.client.patch(
        crd.at('v2'),
        await crd.get('v2'),
        [{ op: 'add', path: '/status', value: { readyReplicas: 1, reason: 'hub' } }],
        'status',
      );
      await cluster.client.patch(
        crd.at('v1'),
        await crd.get('v1'),
        [{ op: 'add', path: '/status/phase', value: 'old' }],
        'status',
      );

      expect(await crd.get('v2')).to.deep.include({
        spec: {
          ...hub,
          mode: 'Turbo',
          scale: { replicas: 5, surge: 2 },
          network: { ports: [{ ...dns, number: 5353 }, web] },
        },
        status: { readyReplicas: 1, reason: 'hub' },
      });
      expect(await crd.get('v1')).to.deep.include({
        spec: {
          size: '05',
          mode: 'fast',
          legacy: true,
          host: 'a',
          ports: [
            { name: 'dns', num: 5353 },
            { name: 'web', num: 80, note: 'public' },
          ],
        },
        status: { ready: 1, phase: 'old' },
      });
      expect((await crd.get('v3')).spec.novel).to.deep.equal([1]);

      const before = await crd.get('v2');
      expect((await crd.edit('v2', () => {})).metadata.resourceVersion).to.equal(
        before.metadata.resourceVersion,
      );
    });
  }

  it('keeps hidden fields under server-side apply and schema defaults', async () => {
    const { cluster } = t;
    const crd = await widgets(
      'v2',
      withSpec('v2', {
        scale: {
          type: 'object',
          default: {},
          properties: { replicas: { ...integer, default: 1 }, surge: integer },
        },
      }),
    );
    await crd.convert();
    const apply = (version, spec, manager) =>
      cluster.apply(crd.at(version), { metadata: { name: 'w' }, spec }, manager);
    await apply('v1', { size: 'large', legacy: true }, 'old');
    await apply('v2', { scale: { surge: 3 } }, 'new');
    await apply('v1', { size: 'large', legacy: true, host: 'a' }, 'old');
    expect((await crd.get('v1')).spec).to.deep.equal({ size: 'large', legacy: true, host: 'a' });
    expect((await crd.get('v2')).spec).to.deep.equal({ scale: { replicas: 1, surge: 3 }, hosts: ['a'] });
  });

  it('passes 64-bit integers digit for digit, also through the annotation', async () => {
    const crd = await widgets('v1');
    await crd.convert();
    const spec = {
      scale: { replicas: 9007199254740993n, surge: 9223372036854775807n },
      zones: { eu: { share: -9223372036854775808n } },
    };
    await crd.create('v2', spec);
    expect((await crd.get('v1')).spec).to.deep.equal({
      size: '9007199254740993',
      zones: { eu: { weight: -9223372036854775808n } },
    });
    expect((await crd.get('v2')).spec).to.deep.equal(spec);
  });

  it('is Ready before the other versions are served, so that they never run on None', async () => {
    const { cluster } = t;
    const crd = await widgets('v1');
    const serve = (value) =>
      cluster.patch(
        crds,
        { metadata: { name: crd.name } },
        [1, 2].map((index) => ({ op: 'add', path: `/spec/versions/${index}/served`, value })),
      );
    await serve(false);
    // The API server replaces a CRD's handler after each change, and refuses requests in between.
    await eventually(() => crd.create('v1', { host: 'a' }));
    await cluster.live('declared', [crd.webhook()]);
    await serve(true);
    await eventually(async () => expect((await crd.get('v2')).spec).to.deep.equal({ hosts: ['a'] }));
  });

  it('stalls on a bad rule, names it, and leaves the CRD alone', async () => {
    const { cluster } = t;
    const crd = await widgets('v2');
    const bad = structuredClone(conversion);
    bad.versions[0].fields[2].to = '/spec/image/nmae';
    await cluster.applySet('declared', [crd.webhook(bad)]);
    const { message } = await cluster.reason('declared', 'widgets', 'Accepted', 'InvalidConversion');
    expect(message).to.include(
      'conversion.versions[0].fields[2].to: /spec/image -> /spec/image/nmae: v2 has no field',
    );
    expect(conditionOf((await cluster.getSet('declared')).status, 'Stalled').status).to.equal('True');
    expect((await cluster.client.get(crds, crd.name)).spec.conversion).to.deep.equal({ strategy: 'None' });
  });
});
