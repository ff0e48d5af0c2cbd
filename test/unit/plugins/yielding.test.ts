import { expect } from 'chai';
import { cloneJson } from '../../../src/common/json.js';
import { loadHandler } from '../../../src/plugins/load.js';
import { admit } from '../../../src/server/admission.js';
import { rule } from '../../support/webhooks.js';
import { applyPatch, patchIn, reviewOf } from '../server/support.js';
import { known } from '../typecheck/support.js';

const logger = { child: () => logger, warn() {} };

async function start(mutations, environment = {}) {
  const webhook = { type: 'Mutating', rules: [rule(['*'], ['*'], '*')], mutations };
  const { handler } = await loadHandler(webhook, { logger, ...environment });
  const route = { type: 'Mutating', handler, schemas: await known };
  const call = async (sent, request) => {
    const { response } = (await admit(reviewOf(cloneJson(sent), request), route)).review;
    return { object: applyPatch(sent, patchIn(response)), warnings: response.warnings ?? [] };
  };
  return async (sent, request = {}) => {
    const first = await call(sent, request);
    expect((await call(first.object, request)).object, 'the second pass').to.eql(first.object);
    return first;
  };
}

const ofKind = (name) => {
  const [, kind, group = ''] = /^(\w+)(?:\.(.+))?$/.exec(name);
  return {
    kind: { group, version: 'v1', kind },
    resource: { group, version: 'v1', resource: `${kind.toLowerCase()}s` },
  };
};
const app = (fields, spec) => ({ spec: { containers: [{ name: 'app', image: 'app', ...fields }], ...spec } });
const workload = (fields) => ({
  spec: {
    selector: { matchLabels: { a: 'a' } },
    template: { metadata: { labels: { a: 'a' } }, ...app() },
    ...fields,
  },
});
const set = (path, value) => ({ path, value });
const LIMIT = set('/spec/containers/*/resources/limits/memory', '1Mi');
const LARGE = { resources: { requests: { memory: '1Gi' } } };

describe('a step that would get the object refused', () => {
  // prettier-ignore
  for (const [kind, step, object, cause] of [
    ['ConfigMap', { path: '/metadata/labels/a', template: '${/namespace}:' }, {}, 'not be a label value'],
    ['ConfigMap', set('/metadata/annotations/b', 'b'), { metadata: { annotations: { a: 'a'.repeat(256 * 1024 - 1) } } }, 'over 256 KiB'],
    ['ConfigMap', set('/data/a', 'a'), { binaryData: { a: '' } }, 'both data and binaryData'],
    ['Service', set('/spec/externalTrafficPolicy', 'Local'), { spec: { type: 'ClusterIP' } }, 'no such externalTrafficPolicy'],
    ['Service', { path: '/spec/ports', item: { name: 'b', port: 2 } }, { spec: { ports: [{ port: 1 }] } }, 'needs a name'],
    ['Deployment.apps', set('/spec/strategy/rollingUpdate/maxSurge', 1), workload({ strategy: { type: 'Recreate' } }), 'no rollingUpdate'],
    ['Deployment.apps', set('/spec/selector/matchLabels/b', 'b'), workload(), 'selector would miss'],
    ['Job.batch', set('/spec/backoffLimitPerIndex', 1), { spec: { template: app({}, { restartPolicy: 'Never' }) } }, 'only an Indexed Job'],
    ['PodDisruptionBudget.policy', set('/spec/maxUnavailable', 1), { spec: { minAvailable: 1 } }, 'both minAvailable'],
    ['Ingress.networking.k8s.io', set('/spec/ingressClassName', 'a'), { metadata: { annotations: { 'kubernetes.io/ingress.class': 'b' } } }, 'differ from the annotation'],
    ['Ingress.networking.k8s.io', set('/spec/defaultBackend/service/port/number', 80), { spec: {} }, 'lack the required field name'],
  ])
    it(`is skipped for a ${kind}: ${cause}`, async () => {
      const result = await (await start([step]))(object, ofKind(kind));
      expect(result.object).to.eql(object);
      expect(result.warnings).to.have.length(1);
      expect(result.warnings[0]).to.include('mutations[0] was skipped').and.include(cause);
      const enforced = await (await start([{ ...step, overwrite: true }]))(object, ofKind(kind));
      expect(enforced.object).not.to.eql(object);
    });

  it('acts beside a conflict that the object came with', async () => {
    const { object, warnings } = await (
      await start([LIMIT])
    )(app({ volumeMounts: [{ name: 'a', mountPath: '/a' }] }));
    expect([object.spec.containers[0].resources, warnings]).to.eql([{ limits: { memory: '1Mi' } }, []]);
  });

  it('acts together with a later step that makes it valid', async () => {
    const steps = ['requests', 'limits'].map((name) =>
      set(`/spec/containers/*/resources/${name}/a.io~1gpu`, '1'),
    );
    expect((await (await start(steps))(app())).warnings).to.eql([]);
  });

  it('yields to one that overwrites, wherever that is written', async () => {
    const request = { ...set('/spec/containers/*/resources/requests/memory', '1Gi'), overwrite: true };
    for (const steps of [
      [LIMIT, request],
      [request, LIMIT],
    ])
      expect((await (await start(steps))(app())).object).to.eql(app(LARGE));
  });

  it('is skipped whole in a huge object, with few warnings', async () => {
    const containers = Array.from({ length: 2000 }, (_, index) => ({
      name: `c${index}`,
      image: 'a',
      ...(index % 2 && LARGE),
    }));
    const { object, warnings } = await (
      await start([LIMIT, set('/spec/hostname', 'a')])
    )({ spec: { containers } });
    expect(object).to.eql({ spec: { containers, hostname: 'a' } });
    expect(warnings).to.have.length(1);
  });

  it("counts on the request that huge pages give a Pod, before a LimitRange's defaults", async () => {
    const limits = [{ type: 'Container', defaultRequest: { memory: '1Mi' } }];
    const ranges = [{ metadata: { namespace: 'shop' }, spec: { limits } }];
    const cache = { synced: async () => {}, subscribe: () => () => {}, list: () => ranges };
    const run = await start([{ path: '/spec/containers', item: { name: 'b', image: 'b' } }], {
      client: {},
      caches: { borrow: () => ({ value: cache, release() {} }) },
    });
    const resources = { requests: { memory: '1Mi' }, limits: { 'hugepages-2Mi': '2Mi' } };
    const { warnings } = await run(app({ resources }, { resources: { requests: { cpu: '1' } } }));
    expect(warnings.join()).to.include('request more memory than the Pod');
  });

  it('is silent on an update that could not take it anyway', async () => {
    const update = { operation: 'UPDATE', oldObject: app(LARGE) };
    expect(await (await start([LIMIT]))(app(LARGE), update)).to.eql({ object: app(LARGE), warnings: [] });
  });

  it('takes from a removed volume its mounts, and from an unprivileged container its shared ones', async () => {
    const mount = (name, mountPropagation) => ({ name, mountPath: `/${name}`, mountPropagation });
    const volumes = [{ name: 'a' }, { name: 'b' }];
    const run = await start([
      {
        path: '/spec/volumes/*',
        remove: true,
        where: [{ path: '/spec/volumes/*/name', operator: 'In', values: ['a'] }],
      },
      { path: '/spec/containers/*/securityContext', remove: true },
    ]);
    const volumeMounts = [mount('a', 'None'), mount('b', 'Bidirectional')];
    expect(await run(app({ securityContext: { privileged: true }, volumeMounts }, { volumes }))).to.eql({
      object: app({ volumeMounts: [mount('b', 'HostToContainer')] }, { volumes: [{ name: 'b' }] }),
      warnings: [],
    });
  });

  it("mounts the Pod's own volume neither under overwrite nor in a sidecar", async () => {
    const mount = { name: 'a', mountPath: '/a' };
    const run = await start([
      { path: '/spec/volumes', item: { name: 'a', configMap: { name: 'a' } } },
      { path: '/spec/containers/*/volumeMounts', item: mount, overwrite: true },
      { path: '/spec/initContainers', item: { name: 'b', image: 'b', volumeMounts: [mount] } },
    ]);
    const own = app({}, { volumes: [{ name: 'a', secret: { secretName: 'a' } }] });
    expect((await run(own)).object).to.eql(own);
    const same = app({}, { volumes: [{ name: 'a', configMap: { name: 'a', defaultMode: 420 } }] });
    expect((await run(same)).object.spec.containers[0].volumeMounts).to.eql([mount]);
  });
});

describe("a step on the labels of a controller's Pod", () => {
  const owned = (labels, owner) => ({
    metadata: {
      labels,
      ownerReferences: [
        { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'a', uid: '1', controller: true, ...owner },
      ],
    },
    ...app(),
  });
  const OWNER = {
    metadata: { uid: '1' },
    spec: { selector: { matchExpressions: [{ key: 'a', operator: 'Exists' }] } },
  };
  async function withOwner(answer) {
    const reads = [];
    const client = { with: () => client, get: async (...args) => (reads.push(args), answer()) };
    const steps = ['a', 'b'].map((key) => ({ ...set(`/metadata/labels/${key}`, 'new'), overwrite: true }));
    const run = await start(steps, { client, caches: {} });
    return { reads, labelsOf: async (pod) => (await run(pod)).object.metadata.labels };
  }
  const OLD = { a: 'old', b: 'old' };

  it('reads no owner unless it changes one that is present, and each owner once', async () => {
    const { reads, labelsOf } = await withOwner(() => OWNER);
    expect(await labelsOf(owned({ a: 'new', c: 'old' }))).to.eql({ a: 'new', b: 'new', c: 'old' });
    expect(reads).to.be.empty;
    for (const labels of await Promise.all([1, 2, 3].map(() => labelsOf(owned(OLD)))))
      expect(labels).to.eql({ a: 'old', b: 'new' });
    expect(reads).to.have.length(1);
  });

  for (const [title, answer, owner] of [
    ['cannot be read', () => Promise.reject(new Error('forbidden'))],
    ['is gone', () => undefined],
    ['has been replaced', () => OWNER, { uid: '2' }],
    ['is of another kind', () => OWNER, { apiVersion: 'example.com/v1' }],
    ['has no valid name', () => OWNER, { name: '../a' }],
  ])
    it(`keeps them all if the owner ${title}`, async () =>
      expect(await (await withOwner(answer)).labelsOf(owned(OLD, owner))).to.eql(OLD));
});

describe('a step without the right to read a kind', () => {
  it('acts, and says so in the log', async () => {
    const logged = [];
    const cache = { synced: () => Promise.reject(new Error('forbidden')), filled: false };
    const run = await start([set('/spec/priorityClassName', 'a')], {
      logger: { ...logger, warn: (_message, fields) => logged.push(fields) },
      client: {},
      caches: { borrow: () => ({ value: cache, release() {} }) },
    });
    expect((await run(app({}, { priority: 0 }))).object).to.eql(app({}, { priorityClassName: 'a' }));
    expect(logged).to.eql([{ kind: 'PriorityClass', error: 'forbidden' }]);
  });
});
