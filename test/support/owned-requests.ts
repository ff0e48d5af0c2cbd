import fc from 'fast-check';
import { pathOf, resource } from '../../src/kube/resources.js';
import { pod, pods } from './webhooks.js';

// Generated exceptions for workloads, and requests for objects that belong to those, or only seem to.

const HOMES = ['shop', 'openshifty'];
const labels = { app: 'web' };
const selected = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod().spec } };
const run = { template: { spec: { ...pod().spec, restartPolicy: 'Never' } } };
const DEADLINE = { activeDeadlineSeconds: 5 };

/** `edit` is a change of the spec that the API server allows. */
const KINDS = {
  Pod: { ...pods, group: '', spec: pod().spec, edit: DEADLINE, subresources: ['status', 'eviction'] },
  ReplicaSet: {
    ...resource('apps/v1', 'ReplicaSet', 'replicasets'),
    group: 'apps',
    spec: selected,
    edit: { replicas: 3 },
    subresources: ['status', 'scale'],
  },
  Deployment: {
    ...resource('apps/v1', 'Deployment', 'deployments'),
    group: 'apps',
    spec: selected,
    edit: { replicas: 3 },
    subresources: ['scale'],
  },
  Job: {
    ...resource('batch/v1', 'Job', 'jobs'),
    group: 'batch',
    spec: run,
    edit: DEADLINE,
    subresources: ['status'],
  },
  ConfigMap: { ...resource('v1', 'ConfigMap', 'configmaps'), group: '', subresources: [] },
};

/** Each with its controller, its template's hash, and the workload that really owns that controller. */
const OBJECTS = [
  ['Deployment/web'],
  ['Deployment/web-2'],
  ['ReplicaSet/web-7d4b9', 'Deployment/web', '7d4b9'],
  ['ReplicaSet/web-2'],
  ['Job/backup-29981234', 'CronJob/backup'],
  ['Job/backup'],
  ['Pod/web'],
  ['Pod/a', 'ReplicaSet/web-7d4b9', '7d4b9', 'Deployment/web'],
  ['Pod/b', 'ReplicaSet/web-2-7d4b9', '7d4b9', 'Deployment/web-2'],
  ['Pod/c', 'ReplicaSet/web-2'],
  ['Pod/d', 'Job/backup-29981234', undefined, 'CronJob/backup'],
  ['Pod/e', 'Job/backup-2-29981234', undefined, 'CronJob/backup-2'],
  ['Pod/f', 'Job/backup-20270102'],
  ['Pod/g', 'Job/backup'],
  ['Pod/h', 'StatefulSet/web'],
  ['Pod/i', 'DaemonSet/web'],
  ['ConfigMap/web', 'Deployment/web'],
].map(([key, controller, hash, top]) => {
  const [kind, name] = key.split('/');
  const [ownerKind, ownerName] = controller?.split('/') ?? [];
  const apiVersion = /Job/.test(ownerKind) ? 'batch/v1' : 'apps/v1';
  const metadata = {
    name,
    ...(hash && { labels: { 'pod-template-hash': hash } }),
    ...(controller && {
      ownerReferences: [
        { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web-2', uid: 'other' },
        { apiVersion, kind: ownerKind, name: ownerName, uid: 'uid', controller: true },
      ],
    }),
  };
  return { key, kind: KINDS[kind], metadata, owners: kind === 'ConfigMap' ? [] : [controller, top] };
});

const objectOf = ({ kind: { apiVersion, kind, spec }, metadata }, namespace) => ({
  apiVersion,
  kind,
  metadata: { ...metadata, namespace },
  ...(spec && { spec }),
});

/** No garbage collector may run, as the owners do not exist. */
export const populateOwned = (cluster) =>
  Promise.all(
    HOMES.flatMap((home) => OBJECTS.map((one) => cluster.client.create(one.kind, objectOf(one, home)))),
  );

const oneOf = (items) => fc.constantFrom(...items);
const someOf = (items, maxLength) => fc.uniqueArray(oneOf(items), { minLength: 1, maxLength });
const rarely = (arbitrary) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, { arbitrary, weight: 1 });

const WORKLOADS = 'Deployment/web Deployment/web-2 ReplicaSet/web-2 CronJob/backup Job/backup StatefulSet/web'
  .split(' ')
  .map((key) => ({ kind: key.split('/')[0], name: key.split('/')[1] }));
const RESOURCES = [
  ...['pods', 'pods/status', 'configmaps'].map((name) => ({ apiGroup: '', resource: name })),
  ...['replicasets', 'deployments/scale', 'pods'].map((name) => ({ apiGroup: 'apps', resource: name })),
];
const operations = someOf(['CREATE', 'UPDATE', 'DELETE', '*'], 2);
const exception = fc.oneof(
  {
    arbitrary: fc.record({
      workloads: someOf(WORKLOADS, 3),
      namespaces: oneOf([undefined, ['shop']]),
      resources: rarely(someOf(RESOURCES, 3)),
      operations: rarely(operations),
    }),
    weight: 3,
  },
  { arbitrary: fc.record({ resources: someOf(RESOURCES, 2), operations: rarely(operations) }), weight: 1 },
);
export const exceptionLists = fc.array(
  exception.map((one) => ({ ...one, reason: 'generated' })),
  { minLength: 1, maxLength: 3 },
);

const REQUESTERS = [
  { user: 'alice', groups: [] },
  { user: 'system:serviceaccount:shop:replicaset-controller', groups: ['system:serviceaccounts:shop'] },
  { user: 'system:kube-controller-manager', groups: [], trusted: true },
  {
    user: 'system:serviceaccount:kube-system:job-controller',
    groups: ['system:serviceaccounts:kube-system'],
    trusted: true,
  },
];

export const ownedRequests = fc
  .tuple(oneOf(OBJECTS), oneOf(HOMES), oneOf(REQUESTERS))
  .chain(([target, namespace, requester]) =>
    oneOf([
      { operation: 'CREATE' },
      { operation: 'CREATE' },
      { operation: 'DELETE' },
      { operation: 'UPDATE', patch: { metadata: { annotations: { a: 'b' } } } },
      { operation: 'UPDATE', patch: { metadata: { ownerReferences: null } } },
      ...(target.kind.edit ? [{ operation: 'UPDATE', patch: { spec: target.kind.edit } }] : []),
      ...target.kind.subresources.map((subresource) => ({
        subresource,
        operation: subresource === 'eviction' ? 'CREATE' : 'UPDATE',
      })),
    ]).map((action) => ({ target, namespace, ...requester, subresource: '', patch: {}, ...action })),
  );

/** docs/shadow.md, for these objects. It shares no code with the exceptions. */
export function isExcepted(exceptions, { target, namespace, trusted, operation, subresource, patch }) {
  const credible =
    ['', 'status'].includes(subresource) && (trusted || (operation !== 'CREATE' && !patch.spec));
  const keys = [target.key, ...(credible ? target.owners : [])];
  const { group, plural } = target.kind;
  return exceptions.some(
    ({ workloads, namespaces, resources, operations }) =>
      (workloads?.some(({ kind, name }) => keys.includes(`${kind}/${name}`)) ?? true) &&
      (namespaces?.includes(namespace) ?? true) &&
      (operations?.some((one) => [operation, '*'].includes(one)) ?? true) &&
      (resources?.some(
        (one) => one.apiGroup === group && [plural, `${plural}/${subresource}`].includes(one.resource),
      ) ??
        true),
  );
}

/** The request's dry run, and what the matcher is told of it. */
export function ownedCallOf({ target, namespace, user, groups, operation, subresource, patch }) {
  const {
    kind,
    metadata: { name },
  } = target;
  const stored = objectOf(target, namespace);
  const path = pathOf(kind, namespace, name) + (subresource && `/${subresource}`);
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace } };
  const calls = {
    CREATE: subresource
      ? { method: 'POST', path, body: eviction }
      : { method: 'POST', path: pathOf(kind, namespace), body: stored },
    UPDATE: { method: 'PATCH', path, patchType: 'merge-patch+json', body: patch },
    DELETE: { method: 'DELETE', path },
  };
  const metadata = { ...stored.metadata, ...patch.metadata };
  if (!metadata.ownerReferences) delete metadata.ownerReferences;
  const object = { ...stored, metadata, ...(patch.spec && { spec: { ...stored.spec, ...patch.spec } }) };
  const as = { user, groups: [...groups, 'system:masters'] };
  return {
    call: { ...calls[operation], query: { dryRun: 'All' }, as },
    attributes: {
      operation,
      endpoint: { group: kind.group, version: 'v1', plural: kind.plural, subresource, namespaced: true },
      name,
      namespace,
      userInfo: { username: user, groups: as.groups },
      dryRun: true,
      ...(['', 'status'].includes(subresource) && {
        object: operation === 'DELETE' ? null : object,
        oldObject: operation === 'CREATE' ? null : stored,
      }),
      ...(subresource === 'eviction' && { oldObject: null }),
    },
  };
}
