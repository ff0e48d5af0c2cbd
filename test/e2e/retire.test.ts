import { once } from 'node:events';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import { Client } from '../../src/kube/client.js';
import { crds, pathOf, resource, validatingConfigurations } from '../../src/kube/resources.js';
import { foreignCertificate } from '../support/backend.js';
import { etcd, storedObjects, versionsInEtcd } from '../support/etcd.js';
import { webhookset } from '../support/replica.js';
import { useOperator } from '../support/suite.js';
import { constantly, eventually, rejection } from '../support/wait.js';
import { rule } from '../support/webhooks.js';
import { command, yamlOf } from '../unit/cli/command.js';

const [text, integer] = [{ type: 'string' }, { type: 'integer' }];
const object = (properties) => ({ type: 'object', properties });
const keyedBy = (key, properties) => ({
  type: 'array',
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': [key],
  items: { ...object(properties), required: [key] },
});
const SCHEMAS = {
  v1: object({
    spec: object({
      size: integer,
      color: text,
      legacy: text,
      ports: keyedBy('num', { num: integer, name: text }),
      env: keyedBy('name', { name: text, value: text }),
    }),
    status: object({ state: text }),
  }),
  v2: object({
    spec: object({
      replicas: integer,
      color: text,
      ports: keyedBy('number', { number: integer, name: text }),
      env: { type: 'object', additionalProperties: text },
    }),
    status: object({ phase: text }),
  }),
};
const FIELDS = [
  { from: '/spec/size', to: '/spec/replicas' },
  { from: '/spec/ports/*/num', to: '/spec/ports/*/number' },
  { from: '/spec/env', to: '/spec/env', as: 'Map', key: 'name' },
  { from: '/spec/env/*/value', to: '/spec/env/*' },
  { from: '/status/state', to: '/status/phase' },
];
const USER = 'system:serviceaccount:default:migrator';

/** The rights that the manual lists. */
const ACCESS = [
  { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'migrator', namespace: 'default' } },
  {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name: 'migrator' },
    rules: [
      { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['get'] },
      {
        apiGroups: ['apiextensions.k8s.io'],
        resources: ['customresourcedefinitions/status'],
        verbs: ['patch'],
      },
      { apiGroups: ['*'], resources: ['gizmos'], verbs: ['get', 'list', 'patch'] },
      { apiGroups: [''], resources: ['configmaps'], verbs: ['get'] },
    ],
  },
  {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name: 'migrator' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'migrator' },
    subjects: [{ kind: 'ServiceAccount', name: 'migrator', namespace: 'default' }],
  },
];

describe('webhookset migrate', () => {
  const t = useOperator({ args: ['--allow-plugin-code'] });
  let kubeconfig;

  before(async () => {
    await t.cluster.kubectl(['apply', '-f', '-'], { input: yamlOf(...ACCESS) });
    kubeconfig = await t.cluster.plane.kubeconfigFor('default', 'migrator');
  });

  /** Someone else's server: it renames `size`, and asks `admit` about each write that the command makes. */
  async function foreignServer() {
    const identity = await foreignCertificate(['127.0.0.1']);
    const state = { down: false, converts: true, admit: () => undefined, admitted: 0 };
    const convert = ({ spec: { size, replicas = size, ...spec } = {}, ...rest }, apiVersion) => ({
      ...rest,
      apiVersion,
      spec: { ...spec, [apiVersion.endsWith('/v1') ? 'size' : 'replicas']: replicas },
    });
    async function answer({ objects, desiredAPIVersion, userInfo, name, dryRun, object }) {
      if (objects) {
        const convertedObjects = objects.map((one) => convert(one, desiredAPIVersion));
        return { result: { status: 'Success' }, convertedObjects };
      }
      state.admitted++;
      const message = userInfo.username === USER ? await state.admit(name, dryRun, object) : undefined;
      return { allowed: !message, status: { message } };
    }
    const server = https.createServer(identity, async (request, response) => {
      const { request: review, ...type } = await json(request);
      if (state.down || (review.objects && !state.converts)) return response.writeHead(503).end();
      const body = JSON.stringify({ ...type, response: { uid: review.uid, ...(await answer(review)) } });
      response.writeHead(200, { 'content-type': 'application/json' }).end(body);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.finally(() => server.close().closeAllConnections());
    const clientConfig = { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(identity.ca) };
    return Object.assign(state, { clientConfig });
  }

  /** A CRD that stores v1 and also serves v2. */
  async function gizmos(server = undefined, { schemas = SCHEMAS, scope = 'Namespaced' } = {}) {
    const { cluster } = t;
    const namespace = scope === 'Namespaced' ? 'default' : undefined;
    const group = `${cluster.unique('retire')}.example.com`;
    const name = `gizmos.${group}`;
    const at = (version) => resource(`${group}/${version}`, 'Gizmo', 'gizmos');
    const versions = Object.entries(schemas).map(([version, openAPIV3Schema]) => ({
      name: version,
      served: true,
      storage: version === 'v1',
      subresources: { status: {} },
      schema: { openAPIV3Schema },
    }));
    const webhook = server && { conversionReviewVersions: ['v1'], clientConfig: server.clientConfig };
    const names = { kind: 'Gizmo', plural: 'gizmos' };
    const conversion = webhook && { strategy: 'Webhook', webhook };
    const crd = await cluster.client.create(crds, {
      metadata: { name },
      spec: { group, scope, names, versions, conversion },
    });
    t.finally(async () => {
      if (server) Object.assign(server, { down: false, converts: true });
      await cluster.delete(crds, crd);
    });
    await eventually(() => cluster.client.list({ resource: at('v1') }));
    const edit = (...operations) => cluster.patch(crds, crd, operations);
    const set = (path, value) => ({ op: 'replace', path: `/spec/versions/${path}`, value });
    const metadataOf = (name) => ({ name, namespace });
    const run = (flags = '') =>
      command(`migrate ${name} --retire v1 --settle 0s --kubeconfig ${kubeconfig} ${flags}`.trim());
    const self = {
      name,
      at,
      run,
      async report(flags = '') {
        const { status, stdout, stderr } = await run(`-o json ${flags}`);
        expect(stdout, stderr).not.to.be.empty;
        return { status, ...JSON.parse(stdout) };
      },
      store: (version) => edit(set('0/storage', version === 'v1'), set('1/storage', version === 'v2')),
      unserve: () => edit(set('0/served', false)),
      remove: () => edit({ op: 'remove', path: '/spec/versions/0' }),
      storedVersions: async () => (await cluster.client.get(crds, name)).status.storedVersions,
      inEtcd: () => versionsInEtcd(cluster, name),
      get: (name) => cluster.client.get(at('v2'), name, namespace),
      /** Server-side apply, which a conflict fails. */
      apply: (version, name, manager, fields, subresource = '') =>
        cluster.client.send({
          method: 'PATCH',
          path: pathOf(at(version), namespace, name) + subresource,
          query: { fieldManager: manager },
          contentType: 'application/apply-patch+yaml',
          body: { apiVersion: at(version).apiVersion, kind: 'Gizmo', metadata: metadataOf(name), ...fields },
        }),
      patch: (version, name, manager, body) =>
        cluster.patch(at(version), { metadata: metadataOf(name) }, body, manager),
      fill: (names) =>
        Promise.all(
          names.map((name) => self.apply('v1', name, 'gitops', { spec: { size: 1, color: 'red' } })),
        ),
      /** Sends every update to the server's `admit`. */
      async guard() {
        const configuration = await cluster.client.create(validatingConfigurations, {
          metadata: { name },
          webhooks: [
            {
              name,
              clientConfig: server.clientConfig,
              rules: [{ ...rule(['gizmos'], ['CREATE', 'UPDATE'], group), apiVersions: ['*'] }],
              sideEffects: 'None',
              timeoutSeconds: 30,
              admissionReviewVersions: ['v1'],
            },
          ],
        });
        t.defer(() => cluster.delete(validatingConfigurations, configuration).catch(() => {}));
        await eventually(async () => {
          await cluster.admit(at('v1'), { metadata: metadataOf('probe') });
          expect(server.admitted).to.be.above(0);
        });
      },
    };
    return self;
  }

  it("keeps who owns what by a set's rules, so that apply works once the version is gone", async () => {
    const crd = await gizmos();
    const conversion = { hub: 'v2', versions: [{ name: 'v1', fields: FIELDS }] };
    await t.cluster.live('gizmos', [{ name: 'convert', type: 'Conversion', crd: crd.name, conversion }]);
    const env = (name) => [{ name, value: '1' }];
    await eventually(async () => {
      await crd.apply('v1', 'a', 'gitops', {
        spec: { size: 3, ports: [{ num: 80, name: 'web' }], env: env('A') },
      });
      expect((await crd.get('a')).spec.replicas).to.equal(3);
    });
    await crd.apply('v1', 'a', 'mesh', { spec: { ports: [{ num: 15001 }], env: env('B') } });
    await crd.apply('v1', 'a', 'controller', { status: { state: 'Up' } }, '/status');
    await crd.patch('v1', 'a', 'editor', { spec: { color: 'red' } });
    await crd.patch('v2', 'a', 'editor', { metadata: { labels: { team: 'x' } } });
    await crd.apply('v1', 'old', 'gitops', { spec: { legacy: 'kept' } });

    const early = await crd.run();
    expect(early).to.include({ status: 1, stdout: '' });
    expect(early.stderr).to.include('v1 is the storage version');

    await crd.store('v2');
    const before = await storedObjects(t.cluster, crd.name);
    const dry = await crd.report('--dry-run');
    expect(dry).to.deep.include({ status: 0, safeToRemove: false, storedVersions: ['v1', 'v2'] });
    expect(dry.keptData).to.eql([{ what: '/spec/legacy', count: 1, objects: ['default/old'] }]);
    expect(await storedObjects(t.cluster, crd.name)).to.eql(before);
    expect(await crd.storedVersions()).to.eql(['v1', 'v2']);

    const served = await crd.run();
    expect(served.status, served.stdout + served.stderr).to.equal(0);
    expect(served.stderr).to.include('Rewriting objects: 2/2');
    expect(served.stdout).to.include(
      'kept data would be lost with v1: /spec/legacy\n  1 object: default/old',
    );
    expect(served.stdout).to.include('Do not remove v1 yet.').and.include('served: false');
    expect(await crd.inEtcd()).to.eql({ stored: ['v2'], named: ['v2'] });
    expect(await crd.storedVersions()).to.eql(['v2']);
    expect((await crd.run('--strict')).status).to.equal(1);

    await crd.apply('v1', 'a', 'mesh', { spec: { ports: [{ num: 15001 }], env: env('B') } });
    expect((await crd.inEtcd()).named).to.eql(['v1', 'v2']);
    await crd.unserve();
    const last = await crd.report('--allow-data-loss');
    expect(last).to.deep.include({
      status: 0,
      safeToRemove: true,
      rules: 'webhook gizmos/convert',
      unowned: [],
    });
    expect(last.objects).to.include({ total: 2, rewritten: 1, unchanged: 1, managedFields: 1 });
    await crd.remove();

    const { metadata } = await crd.get('a');
    expect(metadata.managedFields.filter(({ manager }) => manager === 'editor')).to.have.lengthOf(1);
    for (const [fields, owner, subresource] of [
      [{ spec: { replicas: 9 } }, 'gitops'],
      [{ spec: { ports: [{ number: 80, name: 'other' }] } }, 'gitops'],
      [{ spec: { env: { B: '2' } } }, 'mesh'],
      [{ spec: { color: 'blue' } }, 'editor'],
      [{ status: { phase: 'Down' } }, 'controller', '/status'],
    ]) {
      const { message } = await rejection(crd.apply('v2', 'a', 'rival', fields, subresource));
      expect(message).to.include(`1 conflict: conflict with "${owner}"`);
    }
    expect((await crd.apply('v2', 'a', 'gitops', { spec: { replicas: 4 } })).spec).to.eql({
      replicas: 4,
      color: 'red',
      ports: [{ number: 15001 }],
      env: { B: '1' },
    });
    // Its only entry was emptied. With none, this would conflict with `before-first-apply`.
    const annotations = { 'webhookset.dev/conversion-data': '' };
    await crd.apply('v2', 'old', 'gitops', { metadata: { name: 'old', annotations } });
  });

  it("reads the rules in a set's plugin.code only if it may run that", async () => {
    const crd = await gizmos();
    const definition = { name: 'gizmos', hub: 'v2', versions: [{ name: 'v1', fields: FIELDS }] };
    const code = `import { defineConversion } from 'webhookset';
      export default defineConversion(${JSON.stringify(definition)});`;
    const plugin = { name: 'gizmos', code };
    await t.cluster.live('coded', [{ name: 'convert', type: 'Conversion', crd: crd.name, plugin }]);
    await crd.fill(['a']);
    await crd.store('v2');
    const line = [
      'migrate',
      crd.name,
      '--retire=v1',
      '--settle=0s',
      '--dry-run',
      `--kubeconfig=${kubeconfig}`,
    ];

    const without = await webhookset(line);
    expect(without.stderr).to.include('pass --allow-plugin-code');
    expect(without.stdout).to.include('warning: /spec/size of v1 has no counterpart');
    const allowed = await webhookset([...line, '--allow-plugin-code']);
    expect(allowed.stdout, allowed.stderr).to.include('by the rules of webhook coded/convert');
    expect(allowed.stdout).not.to.include('warning');
  });

  it('refuses a conversion that is down, and loses no edit with one whose rules it does not know', async () => {
    const server = await foreignServer();
    const crd = await gizmos(server);
    await crd.fill(['busy', 'deleted', 'edited', 'locked', 'plain']);
    await crd.guard();
    await crd.store('v2');
    await eventually(() => t.cluster.client.list({ resource: crd.at('v2') }));

    server.down = true;
    const refused = await crd.run();
    expect(refused).to.include({ status: 1, stdout: '' });
    expect(refused.stderr).to.include(
      `the conversion webhook at ${server.clientConfig.url} is not answering`,
    );
    server.down = false;

    const meanwhile = {
      deleted: () => t.cluster.delete(crd.at('v2'), { metadata: { name: 'deleted', namespace: 'default' } }),
      edited: () => crd.patch('v1', 'edited', 'editor', { spec: { color: 'blue' } }),
    };
    server.admit = async (name, dryRun) => {
      if (dryRun) return undefined;
      const step = meanwhile[name];
      delete meanwhile[name];
      await step?.();
      return name === 'locked' ? 'it is locked' : undefined;
    };
    let size = 1;
    const writer = constantly(() => crd.patch('v2', 'busy', 'scaler', { spec: { replicas: ++size } }), 1, 0);
    t.defer(writer.stop);
    await writer.pass(1);
    const failed = await crd.report();
    expect((await writer.stop()).failures).to.eql([]);
    expect(failed).to.deep.include({ status: 1, ok: false, safeToRemove: false });
    expect(failed.objects).to.include({ total: 5, rewritten: 3, deleted: 1, failed: 1 });
    expect(failed.failures[0].what).to.include('it is locked');
    expect(failed.failures[0].objects).to.eql(['default/locked']);
    expect(failed.unowned.map(({ what }) => what)).to.eql(['/spec/replicas of v2', '/spec/size of v1']);
    expect(await crd.storedVersions()).to.eql(['v1', 'v2']);
    expect((await crd.get('busy')).spec.replicas).to.equal(size);
    expect((await crd.get('edited')).spec).to.eql({ replicas: 1, color: 'blue' });
    expect(await crd.get('deleted')).to.equal(undefined);

    server.admit = () => undefined;
    await t.cluster.delete(validatingConfigurations, { metadata: { name: crd.name } });
    expect(await crd.report()).to.deep.include({ status: 0, lostData: [], storedVersions: ['v2'] });
    await crd.unserve();
    expect(await crd.report()).to.include({ status: 0, safeToRemove: true });
    expect(await crd.inEtcd()).to.eql({ stored: ['v2'], named: ['v2'] });
    // No object needs the conversion any more, and it is still tried.
    server.down = true;
    await eventually(async () => expect((await crd.run()).stderr).to.include('could not convert busy to v1'));

    await crd.remove();
    const { message } = await rejection(crd.apply('v2', 'edited', 'rival', { spec: { color: 'green' } }));
    expect(message).to.include('conflict with "editor"');
    expect((await crd.apply('v2', 'plain', 'gitops', { spec: { replicas: 2 } })).spec).to.eql({
      replicas: 2,
    });
  });

  it('writes nothing through a conversion that forgets a field, until it may drop data', async () => {
    const server = await foreignServer();
    const crd = await gizmos(server);
    await crd.fill(['plain']);
    await crd.apply('v1', 'old', 'gitops', { spec: { size: 1, legacy: 'only here' } });
    await crd.store('v2');
    const before = await storedObjects(t.cluster, crd.name);

    const stopped = await crd.report();
    expect(await storedObjects(t.cluster, crd.name)).to.eql(before);
    expect(stopped).to.deep.include({ status: 1, safeToRemove: false, storedVersions: ['v1', 'v2'] });
    expect(stopped.lostData).to.eql([{ what: '/spec/legacy of v1', count: 1, objects: ['default/old'] }]);
    expect((await crd.run('--dry-run')).stdout).to.include(
      'error: a rewrite loses /spec/legacy of v1\n  1 object: default/old',
    );

    await crd.unserve();
    const blind = await crd.run();
    expect(blind).to.include({ status: 1, stdout: '' });
    expect(blind.stderr).to.include('set served: true on v1');
    expect(await storedObjects(t.cluster, crd.name)).to.eql(before);

    expect(await crd.report('--allow-data-loss')).to.include({ status: 0, safeToRemove: true });
    expect(await crd.inEtcd()).to.eql({ stored: ['v2'], named: ['v2'] });
  });

  it('calls a version safe to remove only if no data goes with it, and no object is left invalid', async () => {
    const schemas = {
      v1: object({ spec: object({ size: integer, timeout: text, legacy: text }) }),
      v2: object({ spec: object({ size: { ...integer, maximum: 5 }, seconds: integer }) }),
    };
    const crd = await gizmos(undefined, { schemas });
    const fields = [{ from: '/spec/timeout', to: '/spec/seconds', as: 'Seconds' }];
    const conversion = { hub: 'v2', versions: [{ name: 'v1', fields }] };
    await t.cluster.live('safe', [{ name: 'convert', type: 'Conversion', crd: crd.name, conversion }]);
    await eventually(async () => {
      await crd.apply('v1', 'spelled', 'gitops', { spec: { timeout: '0h10m' } });
      expect((await crd.get('spelled')).spec.seconds).to.equal(600);
    });
    await crd.apply('v1', 'old', 'gitops', { spec: { legacy: 'kept' } });
    await crd.apply('v1', 'large', 'gitops', { spec: { size: 9 } });
    await crd.store('v2');
    await crd.unserve();
    const unsafe = { status: 1, safeToRemove: false, storedVersions: ['v1', 'v2'] };

    const stuck = await crd.report('--allow-data-loss');
    expect(stuck).to.deep.include(unsafe);
    expect(stuck.invalid.map(({ objects }) => objects)).to.eql([['default/large']]);
    expect(stuck.invalid[0].what).to.include('/spec/size');
    await crd.patch('v2', 'large', 'editor', { spec: { size: 5 } });

    const keeping = await crd.report();
    expect(keeping).to.deep.include({ ...unsafe, invalid: [] });
    expect(keeping.keptData).to.eql([{ what: '/spec/legacy', count: 1, objects: ['default/old'] }]);
    expect(keeping.nextSteps.join()).to.include('--allow-data-loss').and.not.include('spec.versions');

    const allowed = await crd.report('--allow-data-loss');
    expect(allowed).to.deep.include({ status: 0, safeToRemove: true, storedVersions: ['v2'] });
  });

  it('puts back the managedFields that a write drops because the conversion has just died', async () => {
    const server = await foreignServer();
    const crd = await gizmos(server, { schemas: { ...SCHEMAS, v3: SCHEMAS.v2 } });
    await crd.fill(['a']);
    await crd.guard();
    await crd.store('v2');
    // Once it is stored as v2, only the entry of a third version needs the conversion.
    await eventually(async () => {
      await crd.patch('v2', 'a', 'editor', { metadata: { labels: { at: `${Date.now()}` } } });
      expect((await crd.inEtcd()).stored).to.eql(['v2']);
    });
    await crd.apply('v3', 'a', 'mesh', { spec: { replicas: 1 } });
    const owners = async () =>
      (await crd.get('a')).metadata.managedFields?.map(
        ({ manager, apiVersion }) => `${manager} ${apiVersion.split('/')[1]}`,
      );
    async function dieAfterTheTrial(recovers) {
      await crd.apply('v1', 'a', 'gitops', { spec: { color: 'red' } });
      server.admit = (_, dryRun, { apiVersion }) => {
        if (apiVersion.endsWith('/v2')) server.converts = !dryRun && recovers;
      };
      return crd.report();
    }

    const brief = await dieAfterTheTrial(true);
    expect((await owners()) ?? []).to.have.members(['gitops v2', 'editor v2', 'mesh v3']);
    expect(brief.status).to.equal(0);

    const lasting = await dieAfterTheTrial(false);
    expect((await owners()) ?? []).to.have.members(['gitops v2', 'editor v2', 'mesh v2']);
    expect(lasting.status).to.equal(0);
    const { message } = await rejection(crd.apply('v2', 'a', 'rival', { spec: { replicas: 2 } }));
    expect(message).to.include('conflict with "mesh"');
  });

  it('trims nothing if the storage version changed and changed back, and catches a late write', async () => {
    const server = await foreignServer();
    const crd = await gizmos(server);
    await crd.fill(['a', 'b']);
    await crd.guard();
    await crd.store('v2');
    let flipped;
    server.admit = async () => void (await (flipped ??= crd.store('v1').then(() => crd.store('v2'))));
    const stopped = await crd.report('--allow-data-loss');
    expect(stopped.status).to.equal(1);
    expect(stopped.error).to.include('the CRD changed during the run');
    expect(await crd.storedVersions()).to.eql(['v1', 'v2']);

    await crd.unserve();
    const managedFields = [
      {
        manager: 'backup',
        operation: 'Update',
        apiVersion: crd.at('v1').apiVersion,
        fieldsType: 'FieldsV1',
        fieldsV1: { 'f:spec': { 'f:color': {} } },
      },
    ];
    let restored;
    server.admit = async (_, dryRun) => {
      if (dryRun) return;
      await (restored ??= crd
        .apply('v2', 'late', 'backup', { spec: { color: 'red' } })
        .then(() => crd.patch('v2', 'late', 'backup', { metadata: { managedFields } })));
    };
    const report = await crd.report('--allow-data-loss');
    expect(report).to.include({ status: 0, safeToRemove: true });
    expect(report.objects).to.include({ total: 2, managedFields: 1 });
    expect(await crd.inEtcd()).to.eql({ stored: ['v2'], named: ['v2'] });
  });

  it("owns none of the storage version's defaults, and drops no manager of an object that does not fit it", async () => {
    const schemas = {
      v1: object({ spec: object({ size: text, color: text }) }),
      v2: object({ spec: object({ size: integer, color: text, tier: { ...text, default: 'basic' } }) }),
    };
    const crd = await gizmos(undefined, { schemas, scope: 'Cluster' });
    await crd.apply('v1', 'fit', 'gitops', { spec: { color: 'red' } });
    await crd.apply('v1', 'unfit', 'gitops', { spec: { size: 'large' } });
    await crd.store('v2');
    const managersOf = async (name) =>
      (await crd.get(name)).metadata.managedFields?.map(({ manager }) => manager);

    const { status, objects, failures } = await crd.report();
    expect([await managersOf('fit'), await managersOf('unfit')]).to.eql([['gitops'], ['gitops']]);
    expect(status).to.equal(1);
    expect(objects).to.include({ rewritten: 1, managedFields: 1, failed: 1 });
    expect(failures[0].objects).to.eql(['unfit']);
    expect(failures[0].what).to.include('would drop its managedFields');
    expect((await crd.get('fit')).spec.tier).to.equal('basic');
    await crd.apply('v2', 'fit', 'gitops', { spec: { color: 'red', tier: 'gold' } });
  });

  it('refuses to prune, goes through several pages, and mends objects whose version is already gone', async () => {
    const { client } = t.cluster;
    const crd = await gizmos();
    const names = Array.from({ length: 105 }, (_, index) => `g${String(index).padStart(3, '0')}`);
    // Without managedFields, only the stored apiVersion makes the write differ.
    await crd.fill(['bare']);
    await crd.patch('v1', 'bare', 'editor', { metadata: { managedFields: [{}] } });
    for (const name of names) await crd.fill([name]);
    await crd.store('v2');
    expect((await crd.run()).stderr).to.match(/would drop .*\/spec\/legacy.* of v1 for good/);
    expect((await crd.inEtcd()).stored).to.eql(['v1']);
    expect((await crd.report('--allow-pruning')).objects).to.include({
      total: 106,
      rewritten: 106,
      managedFields: 105,
    });
    expect(await crd.inEtcd()).to.eql({ stored: ['v2'], named: ['v2'] });

    // A token of a revision that etcd has compacted, as every token is after some minutes.
    await etcd(t.cluster, 'compaction', { revision: 3 });
    const codes = [];
    const expiring = new Client({
      async json(request) {
        const token = request.query.continue && JSON.parse(Buffer.from(request.query.continue, 'base64url'));
        if (token?.rv > 0)
          request.query.continue = Buffer.from(JSON.stringify({ ...token, rv: 2 })).toString('base64url');
        return client.transport
          .json(request)
          .catch((error) => (codes.push(error.code), Promise.reject(error)));
      },
    });
    const listed = [];
    for await (const { items } of expiring.pages({ resource: crd.at('v2') }, 50))
      listed.push(...items.map(({ metadata }) => metadata.name));
    expect([listed, codes]).to.eql([
      ['bare', ...names],
      [410, 410],
    ]);

    await crd.apply('v1', 'g000', 'gitops', { spec: { color: 'blue' } });
    await crd.remove();
    const reapply = () => crd.apply('v2', 'g000', 'scaler', { spec: { replicas: 2 } });
    await eventually(async () =>
      expect((await rejection(reapply())).message).to.include(crd.at('v1').apiVersion),
    );
    const mended = await crd.run();
    expect(mended.stdout, mended.stderr)
      .to.include('1 rewritten')
      .and.include('No object names v1 any more.');
    await reapply();
    const again = await crd.report();
    expect(again.status).to.equal(1);
    expect(again.error).to.include('the CRD has no version v1');
  });
});
