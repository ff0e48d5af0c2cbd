// Pods and steps that are each valid, and are likely to conflict. The API server sorts out the Pods that are not valid.
import fc from 'fast-check';

const one = fc.constantFrom;
const record = (fields) => fc.record(fields, { noNullPrototype: true });
const merged = (parts) =>
  parts.reduce((all, part) => {
    if (Array.isArray(all)) return [...all, ...part];
    if (typeof all !== 'object') return part;
    const keys = Object.keys(part).map((key) => [
      key,
      key in all ? merged([all[key], part[key]]) : part[key],
    ]);
    return { ...all, ...Object.fromEntries(keys) };
  });
const someOf = (traits, maxLength) => fc.shuffledSubarray(traits, { maxLength });

const secure = (securityContext) => ({ securityContext });
const mount = (name, mountPath, more) => ({ volumeMounts: [{ name, mountPath, ...more }] });
const port = (containerPort, more) => ({ ports: [{ containerPort, ...more }] });
const sized = (requests, limits) => ({
  resources: { ...(requests && { requests }), ...(limits && { limits }) },
});
const HTTP = { httpGet: { port: 80 } };
const EXEC = { exec: { command: ['true'] } };
const spread = (more) => ({ maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'ScheduleAnyway', ...more });
const APPARMOR = 'container.apparmor.security.beta.kubernetes.io';
const NODE_TERMS = 'requiredDuringSchedulingIgnoredDuringExecution';

/** Each is a part of a container, and what the Pod's spec needs for it. */
// prettier-ignore
const CONTAINER_TRAITS = [
  [sized({ memory: '1Gi' })], [sized({ cpu: '300m' })], [sized({ cpu: '0.1' }, { cpu: '200m' })], [sized(undefined, { memory: '128Mi' })],
  [sized(undefined, { 'example.com/gpu': '2' })], [sized({ cpu: '100m' }, { 'hugepages-2Mi': '4Mi' })],
  [{ resources: { claims: [{ name: 'gpu' }] } }, { resourceClaims: [{ name: 'gpu', resourceClaimName: 'gpu' }] }],
  [secure({ privileged: true })], [secure({ allowPrivilegeEscalation: false })], [secure({ capabilities: { add: ['CAP_SYS_ADMIN'] } })],
  [secure({ procMount: 'Unmasked' }), { hostUsers: false }], [secure({ seccompProfile: { type: 'Localhost', localhostProfile: 'a' } })],
  [{ ...secure({ privileged: true }), ...mount('host', '/host', { mountPropagation: 'Bidirectional' }) }, { volumes: [{ name: 'host', hostPath: { path: '/' } }] }],
  [mount('data', '/etc/trust/'), { volumes: [{ name: 'data', emptyDir: {} }] }],
  [mount('data', '/data', { subPathExpr: 'a' }), { volumes: [{ name: 'data', configMap: { name: 'a' } }] }],
  [mount('data', '/ro', { readOnly: true, recursiveReadOnly: 'Enabled' }), { volumes: [{ name: 'data', secret: { secretName: 'a' } }] }],
  [{ volumeDevices: [{ name: 'disk', devicePath: '/etc/trust' }] }, { volumes: [{ name: 'disk', persistentVolumeClaim: { claimName: 'a' } }] }],
  [port(80, { name: 'http' })], [port(9090, { hostPort: 9090 })], [port(53, { protocol: 'UDP', name: 'metrics' })],
  [{ env: [{ name: 'A', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }] }], [{ env: [{ name: 'B', value: 'b' }] }],
  [{ envFrom: [{ configMapRef: { name: 'a' } }] }],
  [{ livenessProbe: HTTP }], [{ readinessProbe: EXEC }], [{ lifecycle: { preStop: { sleep: { seconds: 20 } } } }],
  [{ resizePolicy: [{ resourceName: 'cpu', restartPolicy: 'NotRequired' }] }],
];

const WINDOWS = { os: { name: 'windows' } };
// prettier-ignore
const POD_TRAITS = [
  ...[
    WINDOWS, { ...WINDOWS, hostNetwork: true, ...secure({ windowsOptions: { hostProcess: true } }) }, { os: { name: 'linux' } },
    { hostNetwork: true }, { hostPID: true }, { hostIPC: true }, { hostUsers: false }, { shareProcessNamespace: true },
    sized({ cpu: '700m' }), sized(undefined, { memory: '1Gi' }), sized({ cpu: '1', memory: '2Gi' }, { cpu: '1', memory: '2Gi' }),
    { restartPolicy: 'Never' }, { terminationGracePeriodSeconds: 5 }, { nodeName: 'node' }, { schedulingGates: [{ name: 'a' }] },
    { dnsPolicy: 'None', dnsConfig: { nameservers: ['127.0.0.1'] } }, { dnsConfig: { nameservers: ['127.0.0.1', '127.0.0.2', '127.0.0.3'] } },
    { tolerations: [{ key: 'a', operator: 'Exists', effect: 'NoSchedule' }] }, { tolerations: [{ operator: 'Exists' }] }, { tolerations: [{ key: 'b', value: 'b' }] },
    { priorityClassName: 'high' }, { runtimeClassName: 'sandbox' }, { nodeSelector: { runtime: 'plain' } },
    { automountServiceAccountToken: true }, { serviceAccountName: 'other' }, secure({ sysctls: [{ name: 'net.core.somaxconn', value: '1' }] }),
    { volumes: [{ name: 'trust', secret: { secretName: 'own' } }] },
    { topologySpreadConstraints: [spread()] }, { topologySpreadConstraints: [spread({ topologyKey: 'host', labelSelector: {}, matchLabelKeys: ['team'] })] },
    { affinity: { nodeAffinity: { [NODE_TERMS]: { nodeSelectorTerms: [{ matchExpressions: [{ key: 'a', operator: 'Exists' }] }] } } } },
  ].map((spec) => ({ spec })),
  { metadata: { annotations: { 'kubernetes.io/config.mirror': 'hash' } }, spec: { nodeName: 'node' } },
  { metadata: { annotations: { [`${APPARMOR}/a`]: 'unconfined' } } },
  { metadata: { annotations: { 'seccomp.security.alpha.kubernetes.io/pod': 'unconfined' } } },
  { metadata: { annotations: { size: 'not a size!' } } }, { metadata: { annotations: { size: '64Mi' } } },
];

const container = (name, fields = {}) =>
  someOf(CONTAINER_TRAITS, 3).map((traits) => ({
    container: merged([{ name, image: 'app', ...fields }, ...traits.map(([own]) => own)]),
    needs: traits.map(([, spec = {}]) => ({ spec })),
  }));
const atTimes = (arbitrary) => fc.array(arbitrary, { maxLength: 1 });

export const arbitraryPod = record({
  first: container('a'),
  second: atTimes(container('b')),
  sidecar: atTimes(container('proxy', { restartPolicy: 'Always' })),
  init: atTimes(
    one({ name: 'setup', image: 'setup' }, { name: 'setup', image: 'setup', ...sized({ cpu: '600m' }) }),
  ),
  traits: someOf(POD_TRAITS, 4),
}).map(({ first, second, sidecar, init, traits }) => {
  const lists = {
    containers: [first, ...second].map((one) => one.container),
    initContainers: [...sidecar.map((one) => one.container), ...init],
  };
  const needs = [first, ...second, ...sidecar].flatMap((one) => one.needs);
  const pod = merged([{ metadata: { labels: { app: 'a' } }, spec: lists }, ...needs, ...traits]);
  for (const list of ['volumes', 'resourceClaims'])
    pod.spec[list] &&= [...new Map(pod.spec[list].map((item) => [item.name, item])).values()];
  return pod;
});

const set = (path, ...values) => values.map((value) => ({ path, value }));
const add = (path, ...items) => items.map((item) => ({ path, item }));
const remove = (...paths) => paths.map((path) => ({ path, remove: true }));
const under = (parent, steps) => steps.map((step) => ({ ...step, path: parent + step.path }));
const SIDECAR = { name: 'agent', image: 'agent' };

// prettier-ignore
const IN_CONTAINER = [
  set('/resources/limits/memory', '256Mi', '3Gi'), set('/resources/requests/memory', '512Mi', '1Mi'), set('/resources/requests/cpu', '250m', '10m'), set('/resources/limits/cpu', '150m', '2'),
  set('/resources/requests/example.com~1gpu', '1'), set('/resources/limits/example.com~1gpu', '1'), set('/resources/limits/hugepages-2Mi', '2Mi'), set('/resources/limits', { cpu: '200m', memory: '256Mi' }),
  add('/resources/claims', { name: 'gpu' }),
  set('/securityContext/allowPrivilegeEscalation', false), set('/securityContext/privileged', true, false), set('/securityContext/runAsUser', 1000), set('/securityContext/procMount', 'Unmasked'),
  set('/securityContext', { runAsNonRoot: true, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } }), add('/securityContext/capabilities/add', 'CAP_SYS_ADMIN'),
  set('/securityContext/seccompProfile/type', 'RuntimeDefault', 'Localhost'), set('/securityContext/seccompProfile/localhostProfile', 'a'), set('/securityContext/appArmorProfile', { type: 'RuntimeDefault' }),
  set('/securityContext/windowsOptions/hostProcess', true, false),
  add('/volumeMounts', { name: 'trust', mountPath: '/etc/trust' }, { name: 'data', mountPath: '/more' }, { name: 'disk', mountPath: '/disk' }), add('/volumeDevices', { name: 'data', devicePath: '/dev/a' }),
  set('/volumeMounts/*/subPath', 'a'), set('/volumeMounts/*/mountPropagation', 'Bidirectional', 'HostToContainer'), set('/volumeMounts/*/recursiveReadOnly', 'IfPossible'),
  add('/ports', { name: 'metrics', containerPort: 9090 }, { containerPort: 8080, hostPort: 9090 }), set('/ports/*/hostPort', 8000), set('/ports/*/name', 'http'),
  add('/env', { name: 'URL', value: '$(B)' }, { name: 'B', value: 'c' }), set('/env/*/value', 'a'), set('/env/*/valueFrom/fieldRef/fieldPath', 'metadata.name'), set('/envFrom/*/secretRef', { name: 'a' }),
  set('/livenessProbe', HTTP), set('/readinessProbe/httpGet/port', 80), set('/livenessProbe/httpGet/path', '/'), set('/startupProbe/initialDelaySeconds', 5), set('/readinessProbe/terminationGracePeriodSeconds', 5),
  set('/lifecycle/preStop/sleep/seconds', 10), set('/lifecycle/preStop', EXEC), add('/resizePolicy', { resourceName: 'memory', restartPolicy: 'RestartContainer' }),
  remove('/securityContext/privileged', '/securityContext', '/resources/limits', '/resources/requests', '/resources/requests/cpu', '/ports/*/hostPort', '/livenessProbe/httpGet', '/volumeMounts/*/readOnly', '/image'),
].flat();

// prettier-ignore
const IN_SPEC = [
  add('/initContainers', { ...SIDECAR, restartPolicy: 'Always', ...sized({ cpu: '200m', memory: '600Mi' }) }, { ...SIDECAR, name: 'a' }, { ...SIDECAR, ...secure({ runAsUser: 1 }), ...mount('trust', '/t') }),
  add('/containers', { ...SIDECAR, name: 'proxy' }, { ...SIDECAR, name: 'log', ...sized({ cpu: '100m' }, { cpu: '2', memory: '64Mi' }), ...port(80, { hostPort: 9090 }) }),
  set('/initContainers/*/restartPolicy', 'Always'), remove('/initContainers/*/restartPolicy', '/initContainers', '/containers/*'),
  add('/volumes', { name: 'trust', configMap: { name: 'trust' } }, { name: 'data', emptyDir: {} }), set('/volumes/*/emptyDir/sizeLimit', '1Gi'), set('/volumes/*/secret/optional', true),
  remove('/volumes', '/volumes/*/hostPath', '/volumes/*/persistentVolumeClaim', '/resourceClaims', '/hostNetwork', '/hostUsers', '/dnsConfig', '/resources/limits', '/resources/requests', '/os', '/terminationGracePeriodSeconds'),
  remove('/priorityClassName', '/runtimeClassName', '/serviceAccountName', '/overhead', '/tolerations/*/key', '/tolerations/*/operator', '/tolerations/*/effect', '/topologySpreadConstraints/*/labelSelector'),
  set('/hostNetwork', true), set('/hostPID', true), set('/hostIPC', true), set('/hostUsers', false, true), set('/shareProcessNamespace', true), set('/os/name', 'linux', 'windows'),
  set('/securityContext/fsGroup', 1), set('/securityContext/seccompProfile', { type: 'RuntimeDefault' }), set('/securityContext/appArmorProfile/type', 'RuntimeDefault'), set('/securityContext/windowsOptions/runAsUserName', 'a'),
  add('/securityContext/sysctls', { name: 'net.ipv4.ip_local_port_range', value: '1 2' }, { name: 'kernel.shm_rmid_forced', value: '1' }),
  set('/resources/limits/memory', '512Mi'), set('/resources/requests/cpu', '200m'), set('/resources/limits/cpu', '500m', '8'),
  set('/priorityClassName', 'high', 'absent'), set('/preemptionPolicy', 'Never'), set('/runtimeClassName', 'sandbox', 'absent'), set('/overhead/memory', '1Mi'), set('/nodeSelector/runtime', 'other'),
  set('/automountServiceAccountToken', false), add('/imagePullSecrets', { name: 'a' }), set('/activeDeadlineSeconds', 60), set('/nodeName', 'node'), add('/schedulingGates', { name: 'b' }),
  add('/dnsConfig/nameservers', '127.0.0.9'), add('/tolerations', { key: 'c', operator: 'Exists' }), set('/tolerations/*/tolerationSeconds', 5), set('/tolerations/*/value', 'a'), set('/tolerations/*/operator', 'Exists'),
  add('/topologySpreadConstraints', spread({ maxSkew: 2 })), set('/topologySpreadConstraints/*/minDomains', 2), add('/topologySpreadConstraints/*/matchLabelKeys', 'app'),
  set('/topologySpreadConstraints/*/labelSelector/matchLabels/team', 'a'), add(`/affinity/nodeAffinity/${NODE_TERMS}/nodeSelectorTerms/*/matchExpressions/*/values`, 'a'),
].flat();

const SIZE = '/object/$pod/metadata/annotations/size';
const STEPS = [
  ...under('/$pod/spec/containers/*', IN_CONTAINER),
  ...under('/$pod/spec/initContainers/*', IN_CONTAINER),
  ...under('/$pod/spec', IN_SPEC),
  ...under('/$pod/metadata', [
    ...set('/labels/team', 'a'),
    ...set(`/annotations/${APPARMOR}~1b`, 'runtime/default'),
    ...remove('/labels/app'),
    { path: '/labels/size', valueFrom: SIZE },
  ]),
  { path: '/$pod/spec/containers/*/resources/limits/memory', valueFrom: SIZE },
  {
    path: '/$pod/spec/containers/*/resources/limits/cpu',
    valueFrom: '/$pod/spec/containers/*/resources/requests/cpu',
  },
  { path: '/$pod/spec/volumes', item: { name: `\${${SIZE}}` }, templates: true },
  {
    path: '/$pod/spec/volumes/*',
    remove: true,
    where: [{ path: '/$pod/spec/volumes/*/name', operator: 'In', values: ['data', 'disk'] }],
  },
];

/** None of them overwrites. Not every list of them is accepted. */
export const arbitrarySteps = fc.shuffledSubarray(STEPS, { minLength: 4, maxLength: 14 });
