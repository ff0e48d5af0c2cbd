import fc from 'fast-check';
import { attributesOf } from '../../src/admission/attributes.js';
import { crds, namespaces, pathOf, resource } from '../../src/kube/resources.js';
import { NAMESPACE } from './cluster.js';
import { eventually } from './wait.js';
import { pod } from './webhooks.js';

// Generated webhooks and requests, and a cluster that has an object for each request.

export const customResource = (plural, group, scope, versions = ['v1']) => ({
  metadata: { name: `${plural}.${group}` },
  spec: {
    group,
    scope,
    names: { plural, kind: plural[0].toUpperCase() + plural.slice(1) },
    versions: versions.map((name) => ({
      name,
      served: true,
      storage: name === 'v1',
      schema: { openAPIV3Schema: { type: 'object' } },
    })),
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
  'kube-node-lease': {},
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
  kind('net.example.com/v1', 'Routes', 'routes', { custom: true, versions: ['v1', 'v2'] }),
  kind('net.example.com/v1', 'Blocks', 'blocks', { custom: true, namespaced: false }),
];
/** Kinds that the guard or the API server treats in a way of its own. */
const SPECIAL_KINDS = [
  kind('v1', 'Namespace', 'namespaces', { namespaced: false, names: Object.keys(NAMESPACES).slice(1) }),
  kind('coordination.k8s.io/v1', 'Lease', 'leases'),
  kind('net.example.com/v2', 'Routes', 'routes', { versions: ['v1', 'v2'] }),
  kind('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', 'clusterrolebindings', {
    namespaced: false,
    names: ['plain', 'webhookset-restart'],
    body: {
      roleRef: { kind: 'ClusterRole', name: 'plain' },
      subjects: [{ kind: 'ServiceAccount', namespace: NAMESPACE, name: 'webhookset' }],
    },
  }),
  kind(
    'admissionregistration.k8s.io/v1',
    'ValidatingWebhookConfiguration',
    'validatingwebhookconfigurations',
    { namespaced: false },
  ),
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

const namesOf = ({ names = NAMES }) => names;
const oneOf = (items) => fc.constantFrom(...items);
const someOf = (items, maxLength) => fc.uniqueArray(oneOf(items), { minLength: 1, maxLength });
const OPERATIONS = ['CREATE', 'UPDATE', 'DELETE'];
const CREATED = ['binding', 'eviction'];

/** `{kind, subresource, operation, namespace, name, user, groups}`. */
const requestsTo = (kinds) =>
  fc
    .record({
      kind: kinds,
      namespace: fc.oneof(
        { arbitrary: oneOf(Object.keys(NAMESPACES)), weight: 4 },
        { arbitrary: fc.constant(BACKEND_NAMESPACE), weight: 1 },
      ),
      index: fc.nat(),
      requester: fc.oneof(oneOf(CONTROL_PLANE), oneOf(OTHERS)),
    })
    .chain(({ kind, namespace, index, requester }) =>
      oneOf([
        ...OPERATIONS.map((operation) => ({ operation, subresource: '' })),
        ...kind.subresources.map((subresource) => ({
          subresource,
          operation: CREATED.includes(subresource) ? 'CREATE' : 'UPDATE',
        })),
      ]).map((action) => ({
        kind,
        namespace: kind.namespaced ? namespace : undefined,
        name: namesOf(kind)[index % namesOf(kind).length],
        ...requester,
        ...action,
      })),
    );

export const requests = requestsTo(fc.oneof(oneOf(KINDS), oneOf(KINDS.slice(0, 2))));
export const specialRequests = requestsTo(oneOf(SPECIAL_KINDS));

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

const optional = (arbitrary, freq = 2) => fc.option(arbitrary, { nil: undefined, freq });
const selectorOn = (...pairs) =>
  fc
    .tuple(oneOf(pairs), oneOf(['In', 'NotIn', 'Exists', 'DoesNotExist', 'equals']))
    .map(([[key, value], operator]) =>
      operator === 'equals'
        ? { matchLabels: { [key]: value } }
        : { matchExpressions: [{ key, operator, ...(operator.endsWith('In') && { values: [value] }) }] },
    );
const versionedRule = fc.record({
  apiGroups: oneOf([['*'], ['net.example.com']]),
  apiVersions: oneOf([['v1'], ['v2'], ['v9']]),
  operations,
  resources: oneOf([['*'], ['routes']]),
});
const anyRule = fc.oneof(wildcardRule, wildcardRule, namedRule, versionedRule);
const policyRule = fc
  .tuple(anyRule, oneOf([{}, {}, { resourceNames: ['plain'] }]))
  .map((all) => Object.assign({}, ...all));
const condition = oneOf([
  "request.operation != 'DELETE'",
  "request.?namespace.orValue('') != 'shop'",
  '!has(request.subResource)',
  "request.name.startsWith('p') || request.resource.version == 'v2'",
  "!('system:nodes' in request.userInfo.groups)",
  'oldObject == null || has(oldObject.metadata.labels)',
  // One that can fail, and one that only the API server can evaluate.
  "request.namespace != 'hooks'",
  "request.userInfo.username.matches('^system:')",
]).map((expression) => ({ name: 'generated', expression }));

/** The fields that narrow what a webhook or a policy sees. */
export const narrowings = fc.record({
  rules: fc.array(anyRule, { minLength: 1, maxLength: 3 }),
  matchPolicy: oneOf(['Exact', 'Equivalent']),
  namespaceSelector: optional(selectorOn(['stage', 'canary'], ['kubernetes.io/metadata.name', 'shop'])),
  objectSelector: optional(selectorOn(['app', 'web'], ['app', 'db'])),
  matchConditions: fc.array(condition, { maxLength: 1 }),
});
export const policyRules = fc.array(policyRule, { minLength: 1, maxLength: 2 });

const objectOf = ({ apiVersion, kind, body }, namespace, name) => ({
  apiVersion,
  kind,
  metadata: {
    name,
    namespace,
    labels: kind === 'Namespace' ? NAMESPACES[name] : name === 'plain' ? labels : undefined,
  },
  ...body,
});

/** Creates what the requests act on. */
export async function populate(cluster) {
  for (const [name, labels] of Object.entries(NAMESPACES))
    await cluster.apply(namespaces, { metadata: { name, labels } });
  for (const { custom, plural, group, namespaced, versions } of KINDS)
    if (custom)
      await cluster.client.create(
        crds,
        customResource(plural, group, namespaced ? 'Namespaced' : 'Cluster', versions),
      );
  const objects = [...KINDS, ...SPECIAL_KINDS].flatMap((kind) =>
    (kind.namespaced ? Object.keys(NAMESPACES) : [undefined]).flatMap((namespace) =>
      namesOf(kind).map((name) => eventually(() => cluster.apply(kind, objectOf(kind, namespace, name)))),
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

/** What the matcher is told of that dry run. A subresource's own object is left unknown, but has no labels. */
export function attributesFor({ kind, subresource, operation, namespace, name, user, groups }) {
  const { group, plural, namespaced, versions = ['v1'] } = kind;
  const endpoint = { group, version: kind.apiVersion.split('/').at(-1), plural, subresource, namespaced };
  const object = JSON.parse(JSON.stringify(objectOf(kind, namespace, name)));
  const whole = ['', 'status'].includes(subresource);
  return {
    ...attributesOf(endpoint, whole ? object.metadata : { name, namespace }, NAMESPACES[namespace]),
    operation,
    equivalents: versions.map((version) => ({ group, version })),
    userInfo: { username: user, groups: [...groups, 'system:masters', 'system:authenticated'] },
    dryRun: true,
    ...(whole &&
      kind.kind !== 'Namespace' && {
        object: operation === 'DELETE' ? null : object,
        oldObject: operation === 'CREATE' ? null : object,
      }),
  };
}
