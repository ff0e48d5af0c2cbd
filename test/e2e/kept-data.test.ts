import { expect } from 'chai';
import { randomBytes } from 'node:crypto';
import { KEPT_ANNOTATION } from '../../src/conversion/kept.js';
import { webhookSets } from '../../src/kube/sets.js';
import { webhookset } from '../support/replica.js';
import { QUICK } from '../support/webhooks.js';
import { crds } from '../../src/kube/resources.js';
import { versionsInEtcd } from '../support/etcd.js';
import { annotationOf, codeOf, protectionsOf, widgetCrd } from '../support/kept-data.js';
import { useCluster, useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { integer, list, object, string } from '../unit/conversion/widgets.js';

const SCHEMAS = {
  v1: object({ spec: object({ size: integer }), status: object({ phase: string }) }),
  v2: object({
    spec: object({ replicas: integer, surge: { ...integer, maximum: 5 }, notes: string }),
    status: object({ phase: string, approved: { type: 'boolean' }, log: string }),
  }),
};
const RULES = {
  hub: 'v2',
  versions: [{ name: 'v1', fields: [{ from: '/spec/size', to: '/spec/replicas' }] }],
};
const SURGE = { path: ['spec', 'surge'], value: 2 };
const APPROVED = { path: ['status', 'approved'], value: true, parents: 1 };
/** Compresses to more than the annotations can hold. */
const LONG = randomBytes(220_000).toString('base64');

const BACKENDS = {
  rules: { conversion: RULES },
  code: { plugin: { name: 'widgets', code: codeOf(JSON.stringify(RULES).slice(1, -1)) } },
};

describe('kept data on an API server', () => {
  const t = useOperator({ args: ['--allow-plugin-code'] });

  async function converted(backend = BACKENDS.rules, storage = 'v2') {
    const crd = await widgetCrd(t, SCHEMAS, storage);
    await t.cluster.live('kept', [crd.webhook(backend)]);
    await (storage === 'v2' ? crd.converts('v1', { size: 1 }) : crd.converts('v2', { surge: 1 }));
    return crd;
  }

  for (const [backend, storage] of [
    ['rules', 'v1'],
    ['code', 'v2'],
  ]) {
    describe(`with ${backend}, and ${storage} stored`, () => {
      it('takes no invalid value and no status from a creation, and restores a backup', async () => {
        const crd = await converted(BACKENDS[backend], storage);
        const create = (entries, name) =>
          crd.create(
            'v1',
            { metadata: { annotations: annotationOf({ v2: entries }) }, spec: { size: 1 } },
            name,
          );
        const refusal = await rejection(create([{ ...SURGE, value: 999 }, APPROVED], 'forged'));
        expect(refusal.message).to.include('is not valid in v2: /spec/surge (maximum)');
        expect(await crd.get('v2', 'forged')).to.equal(undefined);

        await create([SURGE, APPROVED], 'approved');
        expect(await crd.get('v2', 'approved')).to.deep.include({ spec: { replicas: 1, surge: 2 } });
        expect(await crd.get('v2', 'approved')).not.to.have.property('status');

        const original = await crd.create('v2', { spec: { replicas: 3, surge: 5, notes: 'n' } });
        await t.cluster.client.patch(
          crd.at('v2'),
          original,
          [{ op: 'add', path: '/status', value: { approved: true } }],
          'status',
        );
        const { metadata, spec, status } = await crd.get('v1');
        await crd.create('v1', { metadata: { annotations: metadata.annotations }, spec, status }, 'restored');
        const restored = await crd.get('v2', 'restored');
        expect([restored.spec, restored.status?.approved]).to.eql([original.spec, undefined]);
      });

      it('lets no update in v1 erase or forge what only v2 shows', async () => {
        const crd = await converted(BACKENDS[backend], storage);
        await crd.create('v2', { spec: { replicas: 1, surge: 2 } });
        const forged = annotationOf({ v2: [{ ...SURGE, value: 4 }, APPROVED] });
        const patch = (annotations, size) =>
          t.cluster.patch(
            crd.at('v1'),
            { metadata: { name: 'w' } },
            { metadata: { annotations }, spec: { size } },
          );
        const updates = {
          replace: (size) => crd.replace('v1', { spec: { size } }),
          'apply with an annotation': (size) =>
            crd.apply('v1', { metadata: { annotations: { a: 'b' } }, spec: { size } }, 'old'),
          'apply without it': (size) => crd.apply('v1', { spec: { size } }, 'old'),
          'patch that forges': (size) => patch(forged, size),
          'patch that removes': (size) => patch(null, size),
        };
        for (const [replicas, [name, update]] of Object.entries(updates).entries()) {
          await update(replicas);
          const { spec, status } = await crd.get('v2');
          expect({ spec, status }, name).to.eql({ spec: { replicas, surge: 2 }, status: undefined });
        }

        await crd.replace('v2', { spec: { replicas: 1 } });
        await patch(forged, 2);
        expect((await crd.get('v2')).spec).to.eql({ replicas: 2 });
      });

      it('prunes nothing of v2 when a manager that applied annotations in v1 moves there', async () => {
        const crd = await converted(BACKENDS[backend], storage);
        const spec = { replicas: 1, surge: 2, notes: 'n' };
        await crd.create('v2', { spec });
        const exported = (await crd.get('v1')).metadata.annotations;
        const outcomes = {};
        for (const [name, annotations, moved] of [
          ['ours', exported, { replicas: 3 }],
          ['other', { other: 'yes' }, { replicas: 3 }],
          ['edit', { other: 'yes' }, { replicas: 1, surge: 4 }],
        ]) {
          // From a backup, so that no manager owns the fields.
          await crd.apply('v1', { metadata: { annotations: exported }, spec: { size: 1 } }, 'gitops', name);
          await crd.apply('v1', { metadata: { annotations }, spec: { size: 1 } }, 'gitops', name);
          await crd.apply('v2', { spec: moved }, 'gitops', name);
          outcomes[name] = (await crd.get('v2', name)).spec;
        }
        expect(outcomes).to.eql({
          ours: { ...spec, replicas: 3 },
          other: { ...spec, replicas: 3 },
          edit: { ...spec, surge: 4 },
        });
      });

      it('gives the annotation no owner, whom a client of v2 would conflict with', async () => {
        const crd = await converted(BACKENDS[backend], storage);
        await crd.apply('v2', { spec: { surge: 2 } }, 'new');
        const { annotations } = (await crd.get('v1')).metadata;
        const applyExport = () => crd.apply('v1', { metadata: { annotations }, spec: { size: 1 } }, 'old');
        const { resourceVersion } = (await applyExport()).metadata;
        expect((await applyExport()).metadata.resourceVersion).to.equal(resourceVersion);
        const { spec } = await crd.apply('v2', { spec: { surge: 3 } }, 'new', 'w', false);
        expect(spec).to.eql({ replicas: 1, surge: 3 });
      });
    });
  }

  it('refuses a write that would make a list fail in another version', async () => {
    const { client } = t.cluster;
    const crd = await converted();
    const stored = await crd.create('v2', { spec: { replicas: 1 } });
    for (const write of [
      () => crd.create('v2', { spec: { notes: LONG } }, 'long'),
      () => crd.replace('v2', { spec: { notes: LONG } }),
      () =>
        client.patch(crd.at('v2'), stored, [{ op: 'add', path: '/status', value: { log: LONG } }], 'status'),
    ])
      expect((await rejection(write())).message).to.match(
        /could not be read in v1: .* the largest is s\w+\.(notes|log) of v2/,
      );
    expect((await client.list({ resource: crd.at('v1') })).items).to.have.length(1);
  });

  it('takes from a creation exactly the kept data that the CEL rules of its version allow', async () => {
    const rules = [
      '!has(self.surge) || self.surge <= self.replicas',
      '!(has(self.notes) && has(self.tags)) || self.notes.size() < 3 && size(self.tags) != 2',
      "!has(self.tags) || self.tags.all(tag, tag != 'bad')",
      '!has(self.wait) || !has(self.limit) || self.wait == self.limit',
      'has(self.mode) && self.surge != 0 || !has(self.surge)',
    ];
    const duration = { ...string, format: 'duration' };
    const spec = object({
      replicas: integer,
      surge: integer,
      notes: string,
      tags: { ...list({ ...string, maxLength: 9 }), maxItems: 9 },
      mode: { ...string, default: 'on' },
      wait: duration,
      limit: duration,
    });
    const v2 = object({ spec: { ...spec, 'x-kubernetes-validations': rules.map((rule) => ({ rule })) } });
    const crd = await widgetCrd(t, { v1: SCHEMAS.v1, v2 }, 'v2');
    await t.cluster.live('kept', [crd.webhook(BACKENDS.rules)]);
    await crd.converts('v1', { size: 1 });
    const verdict = (version, spec, annotations) =>
      t.cluster.admit(crd.at(version), { metadata: { name: 'x', annotations }, spec }).then(
        () => 201,
        ({ code }) => code,
      );
    const verdicts = [];
    for (const hidden of [
      ...[0, 1, 2, 3].map((surge) => ({ surge })),
      ...['😀😀', 'abc'].flatMap((notes) => [['a'], ['a', 'b'], ['bad']].map((tags) => ({ notes, tags }))),
      { wait: '1h', limit: '60m' },
    ]) {
      const entries = Object.entries(hidden).map(([field, value]) => ({ path: ['spec', field], value }));
      verdicts.push(await verdict('v2', { replicas: 2, ...hidden }));
      expect(
        await verdict('v1', { size: 2 }, annotationOf({ v2: entries })),
        JSON.stringify(hidden),
      ).to.equal(verdicts.at(-1));
    }
    expect(verdicts).to.include.members([201, 422]);
  });

  it('gives none to a conversion that keeps no data', async () => {
    const crd = await widgetCrd(t, SCHEMAS, 'v2');
    const code = "export default { name: 'plain', init: () => ({ convert: (object) => object }) };";
    await t.cluster.live('kept', [crd.webhook({ plugin: { name: 'plain', code } })]);
    expect(await protectionsOf(t.cluster, 'kept')).to.eql([]);
  });

  it('returns text as it was written, although the API server sorts the map that code made of it', async () => {
    const crd = await widgetCrd(
      t,
      {
        v1: object({ spec: object({ text: string }) }),
        v2: object({ spec: object({ map: { type: 'object', additionalProperties: integer } }) }),
      },
      'v2',
    );
    const code = codeOf(`hub: 'v2', versions: [{
      name: 'v1',
      toHub({ spec }, to) { try { to.spec.map = JSON.parse(spec.text); } catch {} },
      fromHub({ spec }, to) { if (spec?.map) to.spec.text = JSON.stringify(spec.map); },
    }]`);
    await t.cluster.live('kept', [crd.webhook({ plugin: { name: 'widgets', code } })]);
    await crd.converts('v1', { text: '{}' });
    for (const [index, text] of ['{"b":1,"a":2}', '{"b": 1, "a": 2}', '{"😀":1,"\uff21":2}'].entries()) {
      for (let round = 0; round < 3; round++)
        await crd.apply('v1', { spec: { text } }, 'gitops', `w${index}`);
      const { spec, metadata } = await crd.get('v1', `w${index}`);
      expect([spec.text, metadata.generation]).to.eql([text, 1]);
    }
  });

  for (const backend of ['rules', 'code']) {
    it(`refuses a new hub in ${backend} while stored objects need the old one`, async () => {
      const { cluster } = t;
      const newer = object({ spec: object({ size: integer, surge: integer }) });
      const crd = await widgetCrd(
        t,
        { v1: object({ spec: object({ size: integer }) }), v2: newer, v3: newer },
        'v1',
      );
      const withHub = (hub) => {
        const conversion = {
          hub,
          versions: ['v1', 'v2', 'v3'].filter((name) => name !== hub).map((name) => ({ name })),
        };
        const code = codeOf(JSON.stringify(conversion).slice(1, -1));
        return [crd.webhook(backend === 'rules' ? { conversion } : { plugin: { name: 'widgets', code } })];
      };
      await cluster.live('kept', withHub('v2'));
      await crd.converts('v3', { surge: 1 });
      const spec = { size: 1, surge: 2 };
      await crd.create('v3', { spec });

      await cluster.applySet('kept', withHub('v3'));
      const { message } = await cluster.reason('kept', 'convert', 'Accepted', 'InvalidConversion');
      expect(message).to.include('Make v2 the storage version');
      expect((await crd.get('v3')).spec).to.eql(spec);

      await crd.define({ v1: object({ spec: object({ size: integer }) }), v2: newer, v3: newer }, 'v2');
      await eventually(async () => {
        await cluster.patch(crd.at('v2'), { metadata: { name: 'w' } }, {});
        expect((await versionsInEtcd(cluster, crd.name)).stored).to.eql(['v2']);
      });
      const trim = [{ op: 'add', path: '/status/storedVersions', value: ['v2'] }];
      await cluster.client.patch(crds, await cluster.client.get(crds, crd.name), trim, 'status');
      await cluster.ready('kept');
      expect((await crd.get('v3')).spec).to.eql(spec);
      if (backend === 'code') return;

      await cluster.applySet('kept', withHub('v1'));
      await cluster.reason('kept', 'convert', 'Accepted', 'InvalidConversion');
      await cluster.annotate('kept', { 'webhookset.dev/force-hub': 'v1' });
      await cluster.ready('kept');
    });
  }
});

describe('the protection of kept data', () => {
  const t = useCluster();

  it('follows its conversion through a rotation, an outage and the deletion of its set', async () => {
    const { cluster } = t;
    const operator = await t.replica();
    const crd = await widgetCrd(t, SCHEMAS, 'v2');
    await cluster.live('kept', [crd.webhook(BACKENDS.rules)], QUICK);
    await crd.converts('v1', { size: 1 });
    await crd.create('v2', { spec: { replicas: 1, surge: 2 } });
    const protects = async () => {
      await crd.replace('v1', { spec: { size: 3 } });
      expect((await crd.get('v2')).spec).to.eql({ replicas: 3, surge: 2 });
    };
    const paths = async () =>
      (await protectionsOf(cluster, 'kept')).map(({ webhooks }) => webhooks[0].clientConfig.service.path);
    const first = await paths();
    expect(first).to.have.length(2);
    for (const path of first) expect(path).to.match(/\/secret\.[0-9a-f]{32}$/);

    const env = { KUBECONFIG: cluster.plane.kubeconfig };
    const [{ metadata }] = await protectionsOf(cluster, 'kept');
    const [status, doctor] = await Promise.all([
      webhookset(['status', 'kept'], { env }),
      webhookset(['doctor', '--output=json'], { env }),
    ]);
    expect(status.stdout).to.include(`kept data protected by: ${metadata.name}`);
    expect(
      JSON.parse(doctor.stdout).findings.filter((one) => JSON.stringify(one).includes(metadata.name)),
    ).to.eql([]);

    await cluster.annotate('kept', { 'webhookset.dev/rotate-ca': 'now' });
    await eventually(async () =>
      expect((await cluster.getSet('kept')).status.lastHandledRotateCA).to.equal('now'),
    );
    await eventually(async () => expect((await paths()).filter((path) => first.includes(path))).to.eql([]));
    await protects();

    // Whatever needs no conversion goes through, also what the protection would have refused.
    await operator.stop('SIGKILL');
    const annotations = annotationOf({ v1: [] });
    await crd.create(
      'v2',
      { metadata: { annotations, finalizers: ['example.com/hold'] }, spec: { notes: LONG } },
      'long',
    );
    const patched = await cluster.patch(
      crd.at('v2'),
      { metadata: { name: 'long' } },
      { metadata: { annotations: null } },
    );
    await cluster.client.patch(
      crd.at('v2'),
      patched,
      [{ op: 'add', path: '/status', value: { phase: 'Up' } }],
      'status',
    );
    await cluster.delete(crd.at('v2'), { metadata: { name: 'long' } });

    await t.replica({ identity: operator.identity });
    await eventually(async () =>
      expect(
        (await rejection(cluster.admit(crd.at('v2'), { metadata: { name: 'x' }, spec: { notes: LONG } })))
          .code,
      ).to.equal(422),
    );
    await cluster.patch(crd.at('v2'), { metadata: { name: 'long' } }, { metadata: { finalizers: null } });
    expect(await crd.get('v2', 'long')).to.equal(undefined);

    await cluster.kubectl(['delete', webhookSets.plural, 'kept', '--cascade=foreground', '--wait=false']);
    await cluster.reason('kept', 'convert', 'Released', 'ConversionStillNeeded');
    await cluster.kubectl(['delete', 'mutatingwebhookconfiguration', metadata.name]);
    await eventually(async () => expect(await paths()).to.have.length(2));
    await eventually(async () => {
      const forged = { metadata: { name: 'x', annotations: annotationOf({ v2: [APPROVED] }) } };
      expect((await cluster.admit(crd.at('v1'), forged)).metadata.annotations ?? {}).not.to.have.property(
        KEPT_ANNOTATION,
      );
    });
    await protects();

    await cluster.annotate('kept', { 'webhookset.dev/force-delete': 'true' });
    await eventually(async () => expect(await cluster.getSet('kept')).to.equal(undefined));
    expect(await paths()).to.eql([]);
  });
});
