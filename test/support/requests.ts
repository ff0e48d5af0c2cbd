import fc from 'fast-check';
import { crds, namespaces, pathOf, resource } from '../../src/kube/resources.js';
import { NAMESPACE } from './cluster.js';
import { eventually } from './wait.js';
import { pod } from './webhooks.js';

// Generated webhooks and requests, and a cluster that has an object for each request.

export const customResource = (plural, group, scope) => ({
  metadata: { name: `${plural}.${group}` },
  spec: {
    group,
    scope,
    names: { plural, kind: plural[0].toUpperCase() + plural.slice(1) },
    versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
  },
});

export const BACKEND_NAMESPACE = 'hooks';
/** Each namespace, with its labels. Some names only look like a platform's. */
export const NAMESPACES = {
  'kube-system': {},
  [NAMESPACE]: { 'pod-security.kubernetes.io/enforce': 'privileged' },
  [BACKEND_NAMESPACE]: { stage: 'canary' },
  'calico-system': { stage: 'canary' },
  'calico-system-2': { stage: 'canary' },
  'openshift-dns': {},
  openshifty: {},
  'infra-dns': { stage: 'canary' },
  shop: { stage: 'canary' },
};

const labels = { app: 'web' };
const kind = (apiVersion, name, plural, more = {}) => ({
  ...resource(apiVersion, name, plural),
  group: apiVersion.includes('/') ? apiVersion.split('/')[0] : '',
  namespaced: true,
  subresources: [],
  ...more,
});
export const KINDS = [
  kind('v1', 'Pod', 'pods', { subresources: ['status', 'binding', 'eviction'], body: { spec: pod().spec } }),
  kind('apps/v1', 'Deployment', 'deployments', {
    subresources: ['status', 'scale'],
    body: {
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod().spec } },
    },
  }),
  kind('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims', {
    body: { spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1' } } } },
  }),
  kind('v1', 'ServiceAccount', 'serviceaccounts'),
  kind('v1', 'ConfigMap', 'configmaps'),
  kind('v1', 'Node', 'nodes', { namespaced: false, subresources: ['status'] }),
  kind('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles', { namespaced: false }),
  kind('net.example.com/v1', 'Routes', 'routes', { custom: true }),
  kind('net.example.com/v1', 'Blocks', 'blocks', { custom: true, namespaced: false }),
];
export const NAMES = ['plain', 'webhookset-authors'];

const account = (namespace, name = 'agent') => ({
  user: `system:serviceaccount:${namespace}:${name}`,
  groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`],
});
const CONTROL_PLANE = [
  { user: 'system:kube-controller-manager', groups: [] },
  { user: 'system:kube-scheduler', groups: [] },
  { user: 'system:node:one', groups: ['system:nodes'] },
  account('kube-system', 'replicaset-controller'),
];
const OTHERS = [
  { user: 'alice', groups: ['oncall'] },
  { user: 'system:apiserver', groups: [] },
  account(NAMESPACE, 'webhookset'),
  ...Object.keys(NAMESPACES).map((namespace) => account(namespace)),
];

const oneOf = (items) => fc.constantFrom(...items);
const someOf = (items, maxLength) => fc.uniqueArray(oneOf(items), { minLength: 1, maxLength });
const OPERATIONS = ['CREATE', 'UPDATE', 'DELETE'];
const CREATED = ['binding', 'eviction'];

/** `{kind, subresource, operation, namespace, name, user, groups}`. */
export const requests = fc
  .record({
    kind: fc.oneof(oneOf(KINDS), oneOf(KINDS.slice(0, 2))),
    namespace: fc.oneof(
      { arbitrary: oneOf(Object.keys(NAMESPACES)), weight: 4 },
      { arbitrary: fc.constant(BACKEND_NAMESPACE), weight: 1 },
    ),
    name: oneOf(NAMES),
    requester: fc.oneof(oneOf(CONTROL_PLANE), oneOf(OTHERS)),
  })
  .chain(({ kind, namespace, name, requester }) =>
    oneOf([
      ...OPERATIONS.map((operation) => ({ operation, subresource: '' })),
      ...kind.subresources.map((subresource) => ({
        subresource,
        operation: CREATED.includes(subresource) ? 'CREATE' : 'UPDATE',
      })),
    ]).map((action) => ({
      kind,
      namespace: kind.namespaced ? namespace : undefined,
      name,
      ...requester,
      ...action,
    })),
  );

const operations = fc.oneof(fc.constant(['*']), someOf(OPERATIONS, 2));
const wildcardRule = fc.record({
  apiGroups: oneOf([['*'], ['*'], [''], ['apps', 'net.example.com']]),
  apiVersions: fc.constant(['*']),
  operations,
  resources: oneOf([['*'], ['*/*']]),
  scope: oneOf(['*', '*', 'Namespaced', 'Cluster']),
});
const namedRule = oneOf(KINDS).chain(({ group, plural, subresources }) =>
  fc.record({
    apiGroups: oneOf([[group], ['*']]),
    apiVersions: fc.constant(['v1']),
    operations,
    resources: oneOf([plural, ...['*', ...subresources].map((one) => `${plural}/${one}`)]).map((one) => [
      one,
    ]),
  }),
);
export const rules = fc.array(fc.oneof(wildcardRule, namedRule), { minLength: 1, maxLength: 4 });

const exception = oneOf([
  { namespaces: ['calico-system', 'shop'] },
  { namespaces: [BACKEND_NAMESPACE], names: ['plain'] },
  { users: ['system:kube-controller-manager'] },
  { groups: ['oncall', 'system:nodes'] },
]).map((criteria) => ({ ...criteria, reason: 'generated' }));
const CANARY = { mode: 'Shadow', enforceIn: { key: 'stage', values: ['canary'] } };

/** A called webhook, without its name. */
export const webhooks = fc
  .record({
    type: oneOf(['Mutating', 'Validating']),
    rules,
    service: fc.constant({ namespace: BACKEND_NAMESPACE, name: 'backend' }),
    failurePolicy: oneOf(['Fail', 'Fail', 'Fail', 'Ignore']),
    lockoutGuard: oneOf([
      {},
      {},
      { extraNamespaces: ['infra-*'] },
      { backendNamespace: false },
      { extraNamespaces: ['shop'] },
      { mode: 'Disabled' },
    ]),
    exceptions: fc.array(exception, { maxLength: 1 }),
    rollout: oneOf([{}, {}, {}, CANARY, CANARY, { mode: 'Shadow' }]),
  })
  .map(({ rollout, ...webhook }) => ({ ...webhook, ...rollout }));

const objectOf = ({ apiVersion, kind, body }, namespace, name) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  ...body,
});

/** Creates what the requests act on. */
export async function populate(cluster) {
  for (const [name, labels] of Object.entries(NAMESPACES))
    await cluster.apply(namespaces, { metadata: { name, labels } });
  for (const { custom, plural, group, namespaced } of KINDS)
    if (custom)
      await cluster.client.create(crds, customResource(plural, group, namespaced ? 'Namespaced' : 'Cluster'));
  const objects = KINDS.flatMap((kind) =>
    (kind.namespaced ? Object.keys(NAMESPACES) : [undefined]).flatMap((namespace) =>
      NAMES.map((name) => eventually(() => cluster.apply(kind, objectOf(kind, namespace, name)))),
    ),
  );
  await Promise.all(objects);
}

/** The dry run of a request, for `Api.send`. A creation passes admission, and then finds its name taken. */
export function callOf({ kind, subresource, operation, namespace, name, user, groups }) {
  const call = { query: { dryRun: 'All' }, as: { user, groups: [...groups, 'system:masters'] } };
  const path = pathOf(kind, namespace, name) + (subresource && `/${subresource}`);
  if (operation === 'DELETE') return { ...call, method: 'DELETE', path };
  if (operation === 'UPDATE')
    return { ...call, method: 'PATCH', path, patchType: 'merge-patch+json', body: {} };
  const metadata = { name, namespace };
  const body = {
    '': objectOf(kind, namespace, name),
    binding: { apiVersion: 'v1', kind: 'Binding', metadata, target: { kind: 'Node', name: 'plain' } },
    eviction: { apiVersion: 'policy/v1', kind: 'Eviction', metadata },
  }[subresource];
  return { ...call, method: 'POST', path: subresource ? path : pathOf(kind, namespace), body };
}
