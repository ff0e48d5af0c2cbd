import { once } from 'node:events';
import { expect } from 'chai';
import * as z from 'zod';
import { uniqueIngressHost } from '../../../src/plugins/unique-ingress-host.js';
import { conversionPlugin, defaultTolerationSeconds, resource } from '../../../src/index.js';
import { convert, mutate, validate } from '../../../src/testing/index.js';
import { rejection } from '../../support/wait.js';

const pod = (metadata = { name: 'web' }) => ({ apiVersion: 'v1', kind: 'Pod', metadata, spec: {} });
const widget = (version, spec) => ({
  apiVersion: `example.com/${version}`,
  kind: 'Widget',
  metadata: { name: 'w' },
  spec,
});
const plugin = (init, more) => ({ name: 'mine', config: z.object({}), init, ...more });
const failure = async (promise) => (await rejection(promise)).message;

const CRD = {
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { kind: 'Widget', plural: 'widgetry' },
    versions: [
      {
        name: 'v1',
        served: true,
        schema: {
          openAPIV3Schema: {
            type: 'object',
            properties: { spec: { type: 'object', properties: { size: { type: 'integer', default: 3 } } } },
          },
        },
      },
      {
        name: 'v2',
        served: true,
        schema: {
          openAPIV3Schema: {
            type: 'object',
            properties: { spec: { type: 'object', properties: { count: { type: 'integer' } } } },
          },
        },
      },
    ],
  },
};

describe('webhookset/testing', () => {
  it('returns the object as the patch leaves it, and leaves the given one alone', async () => {
    const given = Object.freeze({ ...pod(), spec: { gone: 1, list: [1, 2, 3], big: 2n ** 62n + 1n } });
    const handler = {
      mutate({ metadata, spec }, { warn, audit }) {
        metadata.labels = { 'a/b': 'c' };
        delete spec.gone;
        spec.list.shift();
        spec.at = new Date(0);
        warn('mind\nthis');
        audit('seen', 'yes');
      },
    };
    const { patch, ...result } = await mutate(handler, given);
    expect(result).to.eql({
      verdict: 'allowed',
      warnings: ['mind this'],
      auditAnnotations: { seen: 'yes' },
      object: {
        ...pod({ name: 'web', namespace: 'default', labels: { 'a/b': 'c' } }),
        spec: { list: [2, 3], big: 2n ** 62n + 1n, at: '1970-01-01T00:00:00.000Z' },
      },
    });
    expect(patch).to.deep.include({ op: 'remove', path: '/spec/gone' });
    expect(given.spec.list).to.eql([1, 2, 3]);
  });

  it('gives a plugin its config and flags', async () => {
    const flags = { 'default-unreachable-toleration-seconds': '45' };
    const { object } = await mutate(defaultTolerationSeconds, pod(), {
      config: { notReadySeconds: 60 },
      flags,
    });
    expect(object.spec.tolerations.map(({ tolerationSeconds }) => tolerationSeconds)).to.eql([60, 45]);
  });

  it('fills its caches, and returns a denial', async () => {
    const ingress = (namespace) => ({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'Ingress',
      metadata: { name: 'shop', namespace },
      spec: { rules: [{ host: 'a.test' }] },
    });
    expect((await validate(uniqueIngressHost, ingress('b'))).verdict).to.equal('allowed');
    expect(
      await validate(uniqueIngressHost, ingress('b'), { caches: { ingresses: [ingress('a')] } }),
    ).to.deep.include({
      verdict: 'denied',
      denial: { code: 403, message: 'host a.test is held by an Ingress in namespace a', causes: [] },
    });
  });

  it("finds an object in its cache's namespace, and fails a plugin that edits it", async () => {
    const wants = {
      caches: { maps: { resource: resource('v1', 'ConfigMap', 'configmaps'), namespace: 'a' } },
    };
    const caches = {
      maps: ['b', 'a'].map((namespace) => ({ metadata: { name: 'm', namespace }, data: { namespace } })),
    };
    const using = (use) =>
      validate(
        plugin(({ caches }) => ({ validate: () => use(caches.maps.get('m')) }), { wants }),
        pod(),
        { caches },
      );
    expect((await using(({ data }) => ({ deny: data.namespace }))).denial.message).to.equal('a');
    expect(await failure(using(({ data }) => void (data.namespace = '')))).to.include('read only');
  });

  for (const [title, object, request, expected] of [
    [
      'a creation',
      pod(),
      {},
      {
        operation: 'CREATE',
        name: 'web',
        namespace: 'default',
        oldObject: null,
        resource: { group: '', version: 'v1', resource: 'pods' },
      },
    ],
    [
      'an update',
      pod(),
      { oldObject: pod({ name: 'old' }), namespace: 'a' },
      { operation: 'UPDATE', oldObject: pod({ name: 'old', namespace: 'a' }) },
    ],
    [
      'a deletion',
      pod(),
      { operation: 'DELETE' },
      { object: null, oldObject: pod({ name: 'web', namespace: 'default' }) },
    ],
    [
      'a Namespace',
      { ...pod(), kind: 'Namespace' },
      {},
      { namespace: 'web', object: { ...pod(), kind: 'Namespace' } },
    ],
    [
      'a custom resource',
      widget('v1'),
      {},
      { namespace: 'default', resource: { group: 'example.com', version: 'v1', resource: 'widgetry' } },
    ],
    ['a user', pod(), { userInfo: { username: 'ann' } }, { userInfo: { username: 'ann' } }],
  ])
    it(`makes the request of ${title}`, async () => {
      let seen;
      await validate({ validate: (_, call) => void (seen = call.request) }, object, { request, crds: [CRD] });
      expect(seen).to.deep.include(expected);
    });

  it('knows the schemas of built-in kinds, and of the CRDs that it is given', async () => {
    const fields = {
      validate: async (_, call) => ({ deny: Object.keys((await call.schema()).properties).join() }),
    };
    expect((await validate(fields, pod())).denial.message).to.include('spec,status');
    const filling = { mutate: (draft, call) => call.applyDefaults(draft) };
    expect((await mutate(filling, widget('v1', {}), { crds: [CRD] })).object.spec).to.eql({ size: 3 });
  });

  it('hands over the client that it is given', async () => {
    const asking = plugin(({ client }) => ({ validate: async () => ({ deny: await client.get() }) }), {
      wants: { client: true },
    });
    expect((await validate(asking, pod(), { client: { get: async () => 'no' } })).denial.message).to.equal(
      'no',
    );
    expect(await failure(validate(asking, pod()))).to.include('wants "client"');
  });

  it('converts with code, and with rules', async () => {
    const code = { convert: ({ spec }, { toVersion }) => ({ spec: { ...spec, toVersion } }) };
    expect(await convert(code, widget('v1', { a: 1 }), 'v2')).to.eql(widget('v2', { a: 1, toVersion: 'v2' }));
    const config = {
      hub: 'v2',
      versions: [{ name: 'v1', fields: [{ from: '/spec/size', to: '/spec/count' }] }],
    };
    const converted = await convert(conversionPlugin, widget('v1', { size: 5 }), 'v2', {
      config,
      crds: [CRD],
    });
    expect(converted).to.eql(widget('v2', { count: 5 }));
  });

  it('rejects with the stack of a handler that throws, and disposes of it', async () => {
    let disposed = 0;
    const { message, stack } = await rejection(
      validate({ validate: () => JSON.parse('{'), dispose: () => disposed++ }, pod()),
    );
    expect(message).to.include('JSON');
    expect(stack).to.include('testing.test.ts');
    expect(disposed).to.equal(1);
  });

  it('aborts the signal of a call that runs out of time', async () => {
    let signal;
    const slow = { validate: (_, call) => once((signal = call.signal), 'abort').then(() => undefined) };
    expect(await failure(validate(slow, pod(), { timeoutMs: 10 }))).to.equal('no answer within 0.01 s');
    expect(signal.reason.name).to.equal('TimeoutError');
  });

  it('rejects a call that blocks the thread past its deadline', async () => {
    const busy = { validate: () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30) };
    expect(await failure(validate(busy, pod(), { timeoutMs: 10 }))).to.equal('no answer within 0.01 s');
  });

  for (const [expected, call] of [
    ['needs an apiVersion and a kind', () => mutate(defaultTolerationSeconds, { metadata: {} })],
    ['has no validate method', () => validate(defaultTolerationSeconds, pod())],
    [
      'notReadySeconds',
      () => mutate(defaultTolerationSeconds, pod(), { config: { notReadySeconds: 'soon' } }),
    ],
    ['has no flag "typo"', () => mutate(defaultTolerationSeconds, pod(), { flags: { typo: '1' } })],
    [
      'no cache "ingress": the plugin wants ingresses',
      () => validate(uniqueIngressHost, pod(), { caches: { ingress: [] } }),
    ],
    ['has no metadata.name', () => validate(uniqueIngressHost, pod(), { caches: { ingresses: [{}] } })],
    ['must return nothing or { deny', () => validate({ validate: () => false }, pod())],
    [
      'cannot convert Widget w to v2: convert must return',
      () => convert({ convert() {} }, widget('v1'), 'v2'),
    ],
  ])
    it(`says "${expected}"`, async () => expect(await failure(call())).to.include(expected));
});
