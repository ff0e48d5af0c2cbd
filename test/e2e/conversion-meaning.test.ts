import { once } from 'node:events';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import { crds, resource } from '../../src/kube/resources.js';
import { messageOf } from '../../src/common/errors.js';
import { violations } from '../../src/conversion/proof/objects/violations.js';
import { pruned } from '../../src/schema/pruning.js';
import { Samples } from '../../src/conversion/proof/trips/samples.js';
import { foreignCertificate } from '../support/backend.js';
import { conditionOf, entryOf } from '../support/status.js';
import { useOperator } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { crdOf, object, oneOf, string } from '../unit/conversion/widgets.js';
import { constrained, matching, requiring } from '../unit/conversion/proof/schemas.js';

describe('what a conversion preserves on an API server', () => {
  const t = useOperator();

  /** A CRD whose v1 is stored. */
  async function widgets(v1, v2, conversion = undefined) {
    const { cluster } = t;
    const group = `${cluster.unique('meaning')}.example.com`;
    const metadata = { name: `widgets.${group}` };
    const define = (fields) => {
      const { spec } = crdOf({ v1: object({ spec: object(fields) }), v2: object({ spec: object(v2) }) });
      const versions = spec.versions.map((one) => ({ ...one, storage: one.name === 'v1' }));
      return cluster.apply(crds, {
        metadata,
        spec: { ...spec, group, scope: 'Cluster', versions, conversion },
      });
    };
    await define(v1);
    t.finally(() => cluster.delete(crds, { metadata }));
    const at = (version) => resource(`${group}/${version}`, 'Widget', 'widgets');
    return {
      at,
      define,
      declare: (fields = []) =>
        cluster.live('meaning', [
          {
            name: 'widgets',
            type: 'Conversion',
            crd: metadata.name,
            conversion: { hub: 'v2', versions: [{ name: 'v1', fields }] },
          },
        ]),
      /** The API server notices a CRD's conversion a moment after it is stored. */
      converts: (spec) =>
        eventually(async () =>
          expect((await cluster.admit(at('v2'), { metadata: { name: 'probe' }, spec })).spec).to.deep.include(
            spec,
          ),
        ),
      apply: (version, manager, name, spec, annotations = undefined) =>
        cluster.apply(at(version), { metadata: { name, annotations }, spec }, manager),
      specOf: async (version, name) => (await cluster.client.get(at(version), name)).spec,
    };
  }

  it('reads no value as a default, and warns of a hidden field for as long as the CRD has it', async () => {
    const { cluster } = t;
    const v1 = { action: oneOf('Stop', 'Halt', 'Next', 'Wait'), a: string };
    const crd = await widgets(
      { ...v1, b: string },
      { action: { ...oneOf('Halt', 'Next'), default: 'Next' }, b: string, c: string },
    );
    await crd.declare([
      { from: '/spec/action', to: '/spec/action', values: { Stop: 'Halt' } },
      { from: '/spec/a', to: '/spec/b' },
    ]);
    await crd.converts({ c: 'x' });
    for (const [action, inHub] of Object.entries({ Stop: 'Halt', Halt: 'Halt', Wait: 'Wait' })) {
      const name = action.toLowerCase();
      await crd.apply('v1', 'old', name, { action });
      const edited = await cluster.patch(crd.at('v2'), { metadata: { name } }, { spec: { b: 'x' } });
      expect(edited.spec).to.deep.equal({ action: inHub, b: 'x' });
      expect(await crd.specOf('v1', name)).to.deep.equal({ action, a: 'x' });
    }

    const warns = (...texts) =>
      cluster.until('meaning', (set) => {
        const { typeWarnings = [] } = entryOf(set, 'widgets');
        expect(typeWarnings).to.have.length(texts.length);
        texts.forEach((text, index) => {
          expect(typeWarnings[index].fieldRef).to.equal(
            `spec.webhooks[0].conversion.versions[0].fields[${index}]`,
          );
          expect(typeWarnings[index].warning).to.include(text);
        });
        expect(conditionOf(set.status, 'Ready').status).to.equal('True');
      });
    await warns('can be "Wait"', '/spec/b of v1 cannot be read in v2');
    await crd.define(v1);
    await warns('can be "Wait"');
  });

  it('warns of a required field with no value, and of text that a rule cannot read', async () => {
    const { cluster } = t;
    const crd = await widgets(
      { db: object({ host: string }), wait: matching('^[0-9]+[smd]$') },
      { db: requiring(object({ server: string }), 'server'), wait: { type: 'integer' } },
    );
    const wait = { from: '/spec/wait', to: '/spec/wait', as: 'Seconds' };
    const warns = (...texts) =>
      cluster.until('meaning', (set) => {
        const { typeWarnings = [] } = entryOf(set, 'widgets');
        expect(typeWarnings).to.have.length(texts.length);
        typeWarnings.forEach(({ fieldRef, warning }, at) =>
          expect(`${fieldRef}: ${warning}`).to.match(texts[at]),
        );
        expect(conditionOf(set.status, 'Ready').status).to.equal('True');
      });
    const days = /versions\[0\].fields\[0\]: the pattern of \/spec\/wait in v1 allows "\d+d"/;
    await crd.declare([wait]);
    await warns(
      /versions\[0\]: \/spec\/db\/server is required in v2, .* If it is \/spec\/db\/host of v1/,
      days,
    );
    await crd.declare([wait, { from: '/spec/db/host', to: '/spec/db/server' }]);
    await warns(days);
  });

  it('takes every object that check generates, as it is', async () => {
    const { cluster } = t;
    const { properties } = constrained.properties.spec;
    const crd = await widgets(properties, {});
    const { apiVersion } = crd.at('v1');
    const spec = { group: apiVersion.split('/')[0], names: { kind: 'Widget' }, scope: 'Cluster' };
    const samples = new Samples({ spec }, { name: 'v1', schema: constrained }, [], 1);
    await eventually(() => cluster.admit(crd.at('v1'), { metadata: { name: 'probe' } }));
    for (const body of samples.cover(20).bodies) {
      const stored = await cluster.admit(crd.at('v1'), samples.manifest(body));
      expect(stored.spec).to.include.keys(Object.keys(body.spec));
    }
  });

  it('refuses every value that check calls invalid', async () => {
    const { cluster } = t;
    const { formats, template, extra, ...others } = constrained.properties.spec.properties;
    const fields = { ...others, ...formats.properties };
    const crd = await widgets(fields, {});
    await eventually(() => cluster.admit(crd.at('v1'), { metadata: { name: 'probe' } }));
    const texts = ['', 'a b', 'YES', '1d', '/a', 'a@b', '::1', '::ffff:1.2.3.4', '2030-01-02t03:04:05z'];
    const values = {
      string: texts,
      integer: [0, 1024, 5000, 5001, 5002, 65536],
      number: [0.1, 0.2],
      array: [[], ['x', 'x'], ['x', 'y'], [{ port: 1 }, { port: 1, protocol: 'TCP' }]],
      object: [{}, { a: '1', b: '2' }, { git: {}, oci: 'a' }, { oci: 'a' }],
    };
    const keywords = new Set();
    for (const [name, schema] of Object.entries(fields))
      for (const value of values[schema.type ?? 'string'] ?? []) {
        const [found] = violations(schema, pruned(value, schema));
        if (!found) continue;
        keywords.add(found.keyword);
        const probe = { metadata: { name: 'probe' }, spec: { [name]: value } };
        const refusal = await cluster.admit(crd.at('v1'), probe).then(() => 'none', messageOf);
        expect(refusal, `${name}: ${JSON.stringify(value)}`).to.include(`spec.${name}`);
      }
    expect([...keywords]).to.include.members(['pattern', 'format', 'minimum', 'multipleOf', 'oneOf', 'not']);
  });

  it('refuses a new rule that misreads a listed value, and only warns of one that is in use', async () => {
    const { cluster } = t;
    const crd = await widgets({ size: oneOf('1') }, { size: { type: 'integer', default: 1 } });
    const size = { from: '/spec/size', to: '/spec/size', as: 'Number' };
    const { spec } = await crd.declare([size]);
    await crd.define({ size: oneOf('1', 'large') });
    await cluster.until('meaning', (set) => {
      expect(entryOf(set, 'widgets').typeWarnings[0].warning).to.include('can be "large"');
      expect(conditionOf(set.status, 'Ready').status).to.equal('True');
    });

    spec.webhooks[0].conversion.versions[0].fields = [{ ...size, values: { 1: '2' } }];
    await cluster.applySet('meaning', spec.webhooks);
    const { message } = await cluster.reason('meaning', 'widgets', 'Accepted', 'InvalidConversion');
    expect(message).to.include('can be "large"');
    await crd.declare([{ ...size, values: { large: '9' } }]);
  });

  /** The usual hand-written conversion: what v1 lacks goes into one annotation. */
  async function handWritten() {
    const convert = ({ metadata, spec, kind }, apiVersion) => {
      const { shared, ...hidden } = spec ?? {};
      const { hub, ...annotations } = metadata.annotations ?? {};
      const toHub = apiVersion.endsWith('/v2');
      if (!toHub && Object.keys(hidden).length > 0) annotations.hub = JSON.stringify(hidden);
      return {
        apiVersion,
        kind,
        metadata: { ...metadata, annotations },
        spec: { shared, ...(toHub && JSON.parse(hub ?? '{}')) },
      };
    };
    const { cert, key, data } = await foreignCertificate(['localhost']);
    const server = https.createServer({ cert, key }, async (request, response) => {
      const {
        request: { uid, objects, desiredAPIVersion },
        ...review
      } = await json(request);
      const convertedObjects = objects.map((one) => convert(one, desiredAPIVersion));
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(
          JSON.stringify({ ...review, response: { uid, result: { status: 'Success' }, convertedObjects } }),
        );
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.finally(() => server.close().closeAllConnections());
    const clientConfig = { url: `https://localhost:${server.address().port}`, caBundle: data['ca.crt'] };
    return { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
  }

  for (const backend of ['declarative', 'hand-written']) {
    it(`has the limits of server-side apply that the manual states, with a ${backend} conversion`, async () => {
      const { cluster } = t;
      const shared = { shared: string };
      const crd = await widgets(
        shared,
        { ...shared, x: string, y: string },
        backend === 'declarative' ? undefined : await handWritten(),
      );
      if (backend === 'declarative') await crd.declare();
      await crd.converts({ x: '1' });

      async function afterDropping(name, otherVersion, before, after) {
        await crd.apply('v2', 'new', name, before);
        await crd.apply(otherVersion, 'other', name, { shared: 's' });
        await crd.apply('v2', 'new', name, after);
        return crd.specOf('v2', name);
      }
      const both = { x: '1', y: '2' };
      expect(await afterDropping('last', 'v1', { x: '1' }, {})).to.deep.equal({ shared: 's' });
      expect(await afterDropping('one-version', 'v2', both, { y: '2' })).to.deep.equal({
        shared: 's',
        y: '2',
      });
      expect(await afterDropping('mixed', 'v1', both, { y: '2' })).to.deep.equal({ shared: 's', ...both });
      await cluster.patch(crd.at('v2'), { metadata: { name: 'mixed' } }, { spec: { x: null } });
      expect((await crd.apply('v2', 'new', 'mixed', { y: '2' })).spec).to.deep.equal({ shared: 's', y: '2' });

      async function afterLastAnnotation(name, { owned, remaining = undefined }) {
        await crd.apply('v2', 'new', name, { x: '1' });
        await crd.apply('v1', 'old', name, { shared: 's' }, { note: 'n', ...remaining });
        if (!owned) {
          const { metadata } = await cluster.client.get(crd.at('v1'), name);
          const managedFields = metadata.managedFields.filter(({ manager }) => manager === 'old');
          await cluster.patch(crd.at('v1'), { metadata }, { metadata: { managedFields } });
        }
        await crd.apply('v1', 'old', name, { shared: 's' }, remaining);
        return (await crd.specOf('v2', name)).x;
      }
      expect(await afterLastAnnotation('owned', { owned: true })).to.equal('1');
      // The API server drops all annotations here. Only our protection of kept data puts that one back.
      expect(await afterLastAnnotation('unowned', { owned: false })).to.equal(
        backend === 'declarative' ? '1' : undefined,
      );
      expect(await afterLastAnnotation('anchored', { owned: false, remaining: { keep: 'k' } })).to.equal('1');
    });
  }
});
