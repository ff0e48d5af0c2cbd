import { expect } from 'chai';
import fc from 'fast-check';
import { rewriteImage } from '../../../src/api/mutations/image.js';
import { toLabelValue } from '../../../src/api/mutations/label.js';
import { globOf } from '../../../src/api/mutations/where.js';
import { LABEL_VALUE } from '../../../src/api/syntax.js';
import { webhook } from '../../../src/api/webhook.js';
import { cloneJson } from '../../../src/common/json.js';
import { loadHandler } from '../../../src/plugins/load.js';
import { admit } from '../../../src/server/admission.js';
import { EVERY_ACTION, sampleSteps, where } from '../../support/mutations.js';
import { rejection } from '../../support/wait.js';
import { rule } from '../../support/webhooks.js';
import { applyPatch, patchIn, reviewOf } from '../server/support.js';
import { known } from '../typecheck/support.js';

const SHOP = { metadata: { name: 'shop', labels: { team: 'sales' } } };
const logger = { child: () => logger, warn() {} };

/** An environment whose watch has seen `cached`, and whose API server answers with `get`. */
function environmentOf(cached = [SHOP], get = async () => undefined) {
  const cache = {
    synced: async () => {},
    subscribe: () => () => {},
    list: () => [],
    get: (name) => cached.find(({ metadata }) => metadata.name === name),
  };
  const environment = { logger, watches: 0, client: { with: () => ({ get }) } };
  const borrow = () => (environment.watches++, { value: cache, release: () => environment.watches-- });
  return Object.assign(environment, { caches: { borrow } });
}

const load = (mutations, environment = environmentOf()) =>
  loadHandler(
    webhook.parse({ name: 'test', type: 'Mutating', rules: [rule(['*'], ['*'], '*')], mutations }),
    environment,
  );

/** The patched object, after checking that a second call leaves it alone. */
async function apply(mutations, object, request = {}, environment = undefined) {
  const route = {
    type: 'Mutating',
    handler: (await load(mutations, environment)).handler,
    schemas: await known,
  };
  const patchFor = async (sent) =>
    patchIn((await admit(reviewOf(cloneJson(sent), request), route)).review.response);
  const patched = applyPatch(object, await patchFor(object));
  expect(await patchFor(patched), 'the second pass').to.eql([]);
  return patched;
}

const spec = (fields) => ({ spec: fields });
const containers = (...items) => spec({ containers: items });
const labels = (map) => ({ metadata: { labels: map } });
const MIRROR = { from: 'docker.io', to: 'm.io/hub' };
const REGION = { name: 'REGION', value: 'eu' };
const PROXY = { name: 'proxy', image: 'proxy:1' };
const ofKind = (group, kind) => ({ kind: { group, version: 'v1', kind } });

describe('the mutations backend', () => {
  const env = { path: '/spec/containers/*/env', item: REGION };
  const us = { name: 'REGION', value: 'us' };
  for (const [title, steps, before, after = before] of [
    ['creates a list for an item', [env], containers({}), containers({ env: [REGION] })],
    [
      "copies each container's own value",
      [
        {
          path: '/$pod/spec/containers/*/resources/limits/memory',
          valueFrom: '/$pod/spec/containers/*/resources/requests/memory',
        },
      ],
      containers(
        { resources: { requests: { memory: '1Gi' } } },
        {},
        { resources: { requests: { memory: '2Gi' } } },
      ),
      containers(
        { resources: { requests: { memory: '1Gi' }, limits: { memory: '1Gi' } } },
        {},
        { resources: { requests: { memory: '2Gi' }, limits: { memory: '2Gi' } } },
      ),
    ],
    [
      'fills in the strings of an item, and adds none whose source is absent',
      [
        {
          ...env,
          templates: true,
          item: { name: 'ID', value: '${/namespace}/${/object/spec/containers/*/name}/$(A)$$' },
        },
      ],
      containers({ name: '${/namespace}' }, {}),
      containers({ name: '${/namespace}', env: [{ name: 'ID', value: 'shop/${/namespace}/$(A)$' }] }, {}),
    ],
    [
      'fills in the strings of a value, and not its keys',
      [
        { path: '/a', templates: true, value: { '${/namespace}': [1, '${/namespace}', '$$'] } },
        { path: '/b', templates: true, value: '${/namespace}!', format: 'Label' },
      ],
      {},
      { a: { '${/namespace}': [1, 'shop', '$'] }, b: toLabelValue('shop!') },
    ],
    ...['args', 'args/*'].map((path) => [
      `acts where no item of ${path} is listed`,
      [{ ...env, ...where(`/spec/containers/*/${path}`, 'NoneIn', '-a', '-b') }],
      containers({ args: ['-c', '-b'] }, { args: ['-c'] }, {}),
      containers({ args: ['-c', '-b'] }, { args: ['-c'], env: [REGION] }, { env: [REGION] }),
    ]),
    ...['First', 'Last'].map((position) => {
      const [a, b, c] = [
        ['A', '$(B)'],
        ['B', '$$(A)$(C)'],
        ['C', 'c'],
      ].map(([name, value]) => ({ name, value }));
      return [
        `adds a variable ${position} after those that it refers to`,
        [b, a, c].map((item) => ({ ...env, item, position })),
        containers({}, { env: [c] }),
        containers({ env: [c, b, a] }, { env: [c, b, a] }),
      ];
    }),
    ['keeps an item with the same keys', [env], containers({ env: [us] })],
    [
      'replaces an item in place',
      [{ ...env, overwrite: true }],
      containers({ env: [{ ...us, x: 1 }, { name: 'B' }] }),
      containers({ env: [REGION, { name: 'B' }] }),
    ],
    [
      'leaves no duplicate that would win over the item',
      [{ ...env, overwrite: true }],
      containers({ env: [us, { name: 'B' }, us] }, { env: [REGION, us] }),
      containers({ env: [REGION, { name: 'B' }] }, { env: [REGION] }),
    ],
    [
      'puts an item first',
      [{ ...env, position: 'First' }],
      containers({ env: [{ name: 'B' }] }),
      containers({ env: [REGION, { name: 'B' }] }),
    ],
    [
      "prefers the step's keys",
      [{ ...env, keys: ['value'] }],
      containers({ env: [us] }),
      containers({ env: [us, REGION] }),
    ],
    [
      "fills in a key's default",
      [{ path: '/spec/containers/*/ports', item: { containerPort: 80 } }],
      containers(
        { ports: [{ containerPort: 80, protocol: 'TCP' }] },
        { ports: [{ containerPort: 80, protocol: 'UDP' }] },
      ),
      containers(
        { ports: [{ containerPort: 80, protocol: 'TCP' }] },
        { ports: [{ containerPort: 80, protocol: 'UDP' }, { containerPort: 80 }] },
      ),
    ],
    [
      'tells tolerations apart by key and effect',
      [
        { key: 'a', value: 'new' },
        { key: 'a', effect: 'NoExecute' },
      ].map((item) => ({ path: '/spec/tolerations', item })),
      spec({ tolerations: [{ key: 'a', value: 'old' }] }),
      spec({
        tolerations: [
          { key: 'a', value: 'old' },
          { key: 'a', effect: 'NoExecute' },
        ],
      }),
    ],
    [
      'compares whole items in a list without keys',
      ['-v', '-q'].map((item) => ({ path: '/spec/containers/*/args', item })),
      containers({ args: ['-v'] }),
      containers({ args: ['-v', '-q'] }),
    ],
    [
      'knows an item again without the zero values that Go drops',
      [{ path: '/spec/containers/*/envFrom', item: { prefix: '', secretRef: { name: 's' } } }],
      containers({ envFrom: [{ secretRef: { name: 's' } }] }),
    ],
    [
      'knows an item again after another step has changed it',
      [
        { path: '/images', item: 'app' },
        { path: '/images/*', registry: MIRROR },
      ],
      {},
      { images: ['m.io/hub/library/app'] },
    ],
    [
      'knows an item again whose key changes only after a third step has acted',
      [
        {
          path: '/spec/containers/*/name',
          value: 'b',
          overwrite: true,
          ...where('/spec/containers/*/image', 'In', 'x'),
        },
        { path: '/spec/containers/*/image', value: 'x' },
        { path: '/spec/containers', item: { name: 'a' } },
      ],
      containers(),
      containers({ name: 'b', image: 'x' }),
    ],
    [
      'adds no item to what is no list',
      [
        { path: '/a', item: 1 },
        { path: '/b', item: 1 },
      ],
      { a: 'text', b: {} },
    ],
    [
      'keeps long integers',
      [
        { path: '/a', item: 2n ** 63n - 1n },
        { path: '/b', template: '${/object/a/0}' },
      ],
      { a: [2n ** 63n - 2n] },
      { a: [2n ** 63n - 2n, 2n ** 63n - 1n], b: '9223372036854775806' },
    ],
    [
      'fills in a template',
      [{ path: '/a', template: '$${x} ${/namespace}/${/namespaceObject/metadata/labels/team}' }],
      {},
      { a: '${x} shop/sales' },
    ],
    ['sets nothing if a source is absent', [{ path: '/a/b', template: 'x${/object/none}' }], {}],
    [
      "never reads a request's text as a template",
      [{ path: '/a', template: '${/object/b}' }],
      { b: '${/namespace} $$ $&' },
      { a: '${/namespace} $$ $&', b: '${/namespace} $$ $&' },
    ],
    [
      'takes a key named * for a key',
      [
        { path: '/m/*', item: 'app' },
        { path: '/m/*/*', registry: MIRROR },
      ],
      { m: { '*': ['x.io/a'], b: 1 } },
      { m: { '*': ['x.io/a', 'm.io/hub/library/app'], b: 1 } },
    ],
    [
      'removes a field, and creates no parent',
      [
        { path: '/metadata/labels/old', remove: true },
        { path: '/a/b', remove: true },
      ],
      labels({ old: '', new: '' }),
      labels({ new: '' }),
    ],
    [
      'removes the items that where chooses',
      [{ path: '/l/*', remove: true, ...where('/l/*/n', 'In', '1', 'true') }],
      { l: [{ n: 1 }, { n: true }, { n: 2 }, { n: '1' }] },
      { l: [{ n: 2 }] },
    ],
    [
      'takes a shared * for the same item',
      [{ path: '/l/*/x', value: 1, ...where('/l/*/n', 'NotIn', 'a') }],
      { l: [{ n: 'a' }, { n: 'b' }, {}] },
      { l: [{ n: 'a' }, { n: 'b', x: 1 }, { x: 1 }] },
    ],
    [
      'takes any other * for some item',
      [{ path: '/l/*/x', value: 1, ...where('/l/*/e/*', 'Matches', 'b*') }],
      { l: [{ e: ['a', 'bc'] }, { e: ['a'] }, {}] },
      { l: [{ e: ['a', 'bc'], x: 1 }, { e: ['a'] }, {}] },
    ],
    [
      'needs all tests to hold',
      [
        {
          path: '/x',
          value: 1,
          where: [
            { path: '/a', operator: 'Exists' },
            { path: '/b', operator: 'DoesNotExist' },
          ],
        },
      ],
      { a: false, b: 0 },
    ],
    [
      'tests the namespace',
      ['sales', 'other'].map((team) => ({
        path: `/${team}`,
        value: 1,
        ...where('/namespaceObject/metadata/labels/team', 'In', team),
      })),
      {},
      { sales: 1 },
    ],
    [
      'moves a field',
      [
        { path: '/l/*/new', valueFrom: '/object/old' },
        { path: '/old', remove: true },
      ],
      { old: 1, l: [{}] },
      { l: [{ new: 1 }] },
    ],
    [
      'acts on what a later step brings about',
      [
        { path: '/b', value: 1, ...where('/a', 'Exists') },
        { path: '/a', value: 1 },
      ],
      {},
      { a: 1, b: 1 },
    ],
    [
      'tests an image before a later step rewrites it',
      [
        { path: '/l/*/x', value: 1, ...where('/l/*/i', 'In', 'a') },
        { path: '/l/*/i', registry: MIRROR },
      ],
      { l: [{ i: 'a' }] },
      { l: [{ i: 'm.io/hub/library/a', x: 1 }] },
    ],
    [
      'lets a later step make an exception',
      [
        { path: '/l/*/x', value: 1, overwrite: true },
        { path: '/l/*/x', value: 2, overwrite: true, ...where('/l/*/n', 'Exists') },
      ],
      { l: [{}, { n: 0 }] },
      { l: [{ x: 1 }, { n: 0, x: 2 }] },
    ],
    [
      'cleans a label in place',
      [
        {
          path: '/metadata/labels/a',
          valueFrom: '/object/metadata/labels/a',
          format: 'Label',
          overwrite: true,
        },
      ],
      labels({ a: 'x y' }),
      labels({ a: toLabelValue('x y') }),
    ],
  ])
    it(title, async () => expect(await apply(steps, before)).to.eql(after));

  it('gives a sidecar what all containers get, in any written order', async () => {
    for (const overwrite of [false, true]) {
      const steps = [
        { path: '/spec/initContainers', item: PROXY, overwrite },
        { path: '/spec/initContainers/*/env', item: REGION },
        { path: '/spec/initContainers/*/image', registry: MIRROR },
      ];
      for (const order of ['012', '021', '102', '120', '201', '210'])
        expect(
          await apply(
            [...order].map((index) => steps[index]),
            spec({}),
          ),
        ).to.eql(
          spec({ initContainers: [{ name: 'proxy', image: 'm.io/hub/library/proxy:1', env: [REGION] }] }),
        );
    }
  });

  it('gives the same Pod for all samples in one webhook, in any order', async () => {
    const steps = sampleSteps();
    const pod = {
      metadata: { annotations: { 'example.com/proxy': 'true' } },
      ...containers({ name: 'cache', image: 'redis:7', ports: [{ containerPort: 1, hostPort: 1 }] }),
    };
    const expected = await apply(steps, pod);
    expect(expected.spec.initContainers[0]).to.include.keys('env', 'volumeMounts');
    const shuffled = fc.shuffledSubarray(steps, { minLength: steps.length });
    const property = fc.asyncProperty(
      shuffled,
      async (order) => void expect(await apply(order, pod)).to.eql(expected),
    );
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });

  it('finds the pod of each workload, and of no other kind', async () => {
    const steps = [
      {
        path: '/$pod/spec/containers/*/env',
        item: REGION,
        ...where('/$pod/spec/containers/*/name', 'In', 'a'),
      },
    ];
    const template = (pod) => spec({ template: pod });
    const [before, after] = [
      containers({ name: 'a' }, { name: 'a', env: [us] }, {}),
      containers({ name: 'a', env: [REGION] }, { name: 'a', env: [us] }, {}),
    ];
    for (const [group, kind, wrap] of [
      ['', 'Pod', (pod) => pod],
      ...['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'].map((name) => ['apps', name, template]),
      ['batch', 'Job', template],
      ['batch', 'CronJob', (pod) => spec({ jobTemplate: template(pod) })],
    ])
      expect(await apply(steps, wrap(before), ofKind(group, kind)), kind).to.eql(wrap(after));
    expect(await apply([{ path: '/$pod/a', value: 1 }], {}, ofKind('example.com', 'Job'))).to.eql({});

    const owned = { metadata: { ownerReferences: [{ controller: true }] }, ...template(before) };
    expect(await apply(steps, owned, ofKind('apps', 'ReplicaSet'))).to.eql(owned);
  });

  it("changes only what an update may change, and no other kind's subresource", async () => {
    const stored = {
      ...labels({ old: 'x' }),
      spec: { containers: [{ name: 'web', image: 'x.io/web' }], nodeName: 'n' },
    };
    const steps = [...EVERY_ACTION, { path: '/spec/nodeName', remove: true }];
    const updated = await apply(steps, stored, { operation: 'UPDATE', oldObject: stored });
    expect(updated.spec).to.eql({ ...stored.spec, tolerations: [EVERY_ACTION[0].item] });
    expect(updated.metadata.labels).to.eql({ team: 'sales', owner: 'admin' });
    expect(await apply(steps, {}, { subResource: 'eviction', ...ofKind('policy', 'Eviction') })).to.eql({});
  });

  it('fails a template that outgrows any annotation', async () => {
    const steps = [{ path: '/a', template: '${/object/b}'.repeat(300) }];
    expect(String(await rejection(apply(steps, { b: 'x'.repeat(1000) })))).to.include(
      'mutations[0].template gives more than',
    );
  });

  describe('and namespaces', () => {
    const team = [{ path: '/team', valueFrom: '/namespaceObject/metadata/labels/team' }];

    it('watches them only while a step reads one', async () => {
      const environment = environmentOf();
      await load([env], environment);
      expect(environment.watches).to.equal(0);
      const { release } = await load(team, environment);
      expect(environment.watches).to.equal(1);
      await release();
      expect(environment.watches).to.equal(0);
    });

    it('asks the API server for one that the watch has not seen', async () => {
      expect(
        await apply(
          team,
          {},
          {},
          environmentOf([], async () => SHOP),
        ),
      ).to.eql({ team: 'sales' });
    });

    it('fails the call if it cannot be read', async () => {
      const environment = environmentOf([], () => Promise.reject(new Error('no answer')));
      expect(String(await rejection(apply(team, {}, {}, environment)))).to.include('no answer');
    });

    it('has none for a cluster-scoped object', async () => {
      expect(await apply(team, {}, { namespace: undefined })).to.eql({});
      expect(await apply(team, {}, { resource: { group: '', resource: 'namespaces' } })).to.eql({});
    });
  });
});

describe('an image reference', () => {
  const digest = `@sha256:${'a'.repeat(64)}`;
  for (const [reference, expected = reference, from = 'docker.io'] of [
    ['nginx', 'm.io/hub/library/nginx'],
    ['nginx:1.2', 'm.io/hub/library/nginx:1.2'],
    [`team/app:1${digest}`, `m.io/hub/team/app:1${digest}`],
    ['docker.io/nginx', 'm.io/hub/library/nginx'],
    ['index.docker.io/library/nginx', 'm.io/hub/library/nginx'],
    ['localhost:5000', 'm.io/hub/library/localhost:5000'],
    ['nginx:1', 'm.io/hub/nginx:1', 'docker.io/library'],
    ['nginx:1', 'm.io/hub:1', 'docker.io/library/nginx'],
    ['[::1]:5000/a/b', 'm.io/hub/a/b', '[::1]:5000'],
    ['quay.io/teams/a', undefined, 'quay.io/team'],
    ['quay.io:443/a', undefined, 'quay.io'],
    ...[
      'localhost/a',
      'docker.io.example.com/a',
      'Host/a',
      '',
      'Nginx',
      'a b',
      '/a',
      'a//b',
      'a:',
      'a@sha256:1',
      '$(IMAGE)',
      'a'.repeat(64),
    ].map((one) => [one]),
  ])
    it(`"${reference}" from ${from} becomes "${expected}"`, () =>
      expect(rewriteImage(reference, { from, to: 'm.io/hub' })).to.equal(expected));
});

describe('format: Label', () => {
  it('never changes its results', () => {
    expect(
      ['', 'Team_a.1', 'jane@example.com', '日本', `-${'a'.repeat(51)}.${'b'.repeat(20)}`].map(toLabelValue),
    ).to.eql(['', 'Team_a.1', 'jane-example.com-8c87b489ce', 'cf2abf0c5b', `${'a'.repeat(51)}-2f0809b900`]);
  });

  it('gives a label value for any text', () => {
    const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ minLength: 50, maxLength: 90 }));
    fc.assert(
      fc.property(text, (one) => LABEL_VALUE.allows(toLabelValue(one))),
      { seed: 1, numRuns: 1000 },
    );
  });
});

describe('a glob', () => {
  it('matches as the regular expression does', () => {
    const text = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
    const agrees = (pattern, subject) =>
      globOf(pattern)(subject) === new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(subject);
    fc.assert(fc.property(text('a', 'b', '*'), text('a', 'b'), agrees), { seed: 1, numRuns: 5000 });
  });

  it('ends on a pattern that would backtrack for years', () =>
    expect(globOf(`${'*a'.repeat(500)}*b*`)('a'.repeat(1_000_000))).to.equal(false));
});
