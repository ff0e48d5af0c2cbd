// The Pod that a workload's template would make, as CEL on a request for that workload.
// It has what the controller, the API server's defaults and its built-in admission add, as far as a template tells.
import { literal } from '../../api/cel.js';
import { TEMPLATE, WORKLOAD_KINDS } from '../../api/workloads.js';

/** The names that a policy's expressions have, whatever they select them from. */
export interface Mentions {
  /** After a dot. */
  fields: Set<string>;
  /** In quotes. */
  texts: Set<string>;
}

/** Whether the request is for a workload of one of these kinds. */
export const isKind = (...kinds: string[]): string =>
  `request.resource.resource in ${literal(WORKLOAD_KINDS.filter(({ kind }) => kinds.includes(kind)).map(({ plural }) => plural))}`;

/** `make` gets the path of the request's template, such as `spec.template`. */
export const onTemplate = (make: (path: string) => string): string =>
  WORKLOAD_KINDS.filter(({ template }) => template !== TEMPLATE).reduce(
    (otherwise, { kind, template }) => `(${isKind(kind)} ? ${make(template.join('.'))} : ${otherwise})`,
    make(TEMPLATE.join('.')),
  );

// Kubernetes 1.30 cannot merge two maps, so a map that gains a field is copied field by field.
export const POD_SPEC_FIELDS =
  `activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig
  dnsPolicy enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname
  hostnameOverride imagePullSecrets initContainers nodeName nodeSelector os overhead preemptionPolicy priority
  priorityClassName readinessGates resourceClaims resources restartPolicy runtimeClassName schedulerName
  schedulingGates securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
  terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes`.split(/\s+/);
export const CONTAINER_FIELDS =
  `args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports
  readinessProbe resizePolicy resources restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce
  terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir`.split(/\s+/);
const PORT_FIELDS = ['containerPort', 'hostIP', 'name', 'protocol'];
const RESOURCES = ['cpu', 'memory', 'ephemeral-storage'];

/** By name, CEL that gives an optional. A field that is undefined is left out. */
type Fields = Record<string, string | undefined>;

// The values of a literal must all have one type.
const set = (value: string): string => `optional.of(dyn(${value}))`;
const mapOf = (fields: Fields): string =>
  `{${Object.entries(fields)
    .flatMap(([name, value]) => (value === undefined ? [] : `?${literal(name)}: ${value}`))
    .join(', ')}}`;
const copied = (from: string, names: Iterable<string>): Fields =>
  Object.fromEntries([...names].map((name) => [name, `${from}.?${name}`]));
const bind = (name: string, value: string, body: string): string => `[${value}].map(${name}, ${body})[0]`;
const ifKind = (kind: string, then: string, otherwise: string): string =>
  `(${isKind(kind)} ? ${then} : ${otherwise})`;

// Below, `t` is the template.
const NAME = 'object.metadata.name';
const ON_HOST_NETWORK = 't.spec.?hostNetwork.orValue(false) == true';

// Generated parts have their usual length, and the API server keeps 58 characters of a prefix.
const OWNER = `${NAME} + ${ifKind('Deployment', '"-xxxxxxxxxx"', ifKind('CronJob', '"-00000000"', '""'))}`;
const FIRST_OF_SET = `${NAME} + "-" + string(object.spec.?ordinals.?start.orValue(0))`;
const POD_NAME = ifKind(
  'StatefulSet',
  FIRST_OF_SET,
  bind('p', `${OWNER} + "-"`, '(size(p) > 58 ? p.substring(0, 58) : p) + "xxxxx"'),
);

const METADATA: Fields = {
  name: set(POD_NAME),
  generateName: set(`${OWNER} + "-"`),
  namespace: set('request.namespace'),
  generation: set('1'),
  ...copied('object.metadata', ['uid', 'creationTimestamp']),
  ...copied('t.?metadata', ['annotations', 'finalizers']),
  labels: set('t.?metadata.?labels.orValue({})'),
  ownerReferences: set(
    `[${mapOf({
      apiVersion: set('request.kind.group + "/" + request.kind.version'),
      kind: set(ifKind('Deployment', '"ReplicaSet"', ifKind('CronJob', '"Job"', 'request.kind.kind'))),
      name: set(OWNER),
      uid: 'object.metadata.?uid',
      controller: set('true'),
      blockOwnerDeletion: set('true'),
    })}]`,
  ),
};

/**
 * The token's volume and mounts make their lists exist, which a rule may rely on. They are not in the lists, because
 * the ServiceAccount may turn the token off.
 */
const TOKEN_LIST = `(t.spec.?automountServiceAccountToken.orValue(true) == true ? ${set('[]')} : optional.none())`;

const CLAIMS = `object.spec.?volumeClaimTemplates.orValue([]).map(c, c.metadata.name)`;
const CLAIM = mapOf({
  name: set('n'),
  persistentVolumeClaim: set(`{"claimName": n + "-" + ${FIRST_OF_SET}}`),
});
const VOLUMES = bind(
  'claims',
  CLAIMS,
  `dyn(claims.map(n, ${CLAIM})) + t.spec.?volumes.orValue([]).filter(v, !(v.name in claims))`,
);

const taints = (...names: string[]): string => literal(names.map((name) => `node.kubernetes.io/${name}`));
const NODE_IS_GONE = taints('not-ready', 'unreachable');
const toleration = (effect: string, more?: Fields): string =>
  mapOf({ key: set('k'), operator: set('"Exists"'), effect: set(literal(effect)), ...more });
const OWN_TOLERATIONS = 't.spec.?tolerations.orValue([])';
const DAEMON_TOLERATIONS = bind(
  'added',
  `${NODE_IS_GONE}.map(k, ${toleration('NoExecute')}) + (${taints('disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable')} + (${ON_HOST_NETWORK} ? ${taints('network-unavailable')} : [])).map(k, ${toleration('NoSchedule')})`,
  `dyn(${OWN_TOLERATIONS}.filter(o, !added.exists(a, ["key", "operator", "effect"].all(f, f in o && o[f] == a[f])))) + added`,
);
const DEFAULT_TOLERATIONS = `${OWN_TOLERATIONS} + ${NODE_IS_GONE}.filter(k, !${OWN_TOLERATIONS}.exists(o, o.?key.orValue(k) == k && o.?effect.orValue("NoExecute") == "NoExecute")).map(k, ${toleration('NoExecute', { tolerationSeconds: set('300') })})`;

const ACCOUNT = set('t.spec.?serviceAccountName.orValue("default")');

/** Where a Pod's spec differs from its template's, apart from containers and resources. */
const SPEC: Fields = {
  enableServiceLinks: set('t.spec.?enableServiceLinks.orValue(true)'),
  serviceAccount: ACCOUNT,
  serviceAccountName: ACCOUNT,
  hostname: ifKind('StatefulSet', set(FIRST_OF_SET), 't.spec.?hostname'),
  subdomain: ifKind(
    'StatefulSet',
    'optional.ofNonZeroValue(object.spec.?serviceName.orValue(""))',
    't.spec.?subdomain',
  ),
  volumes: `optional.ofNonZeroValue(dyn(${VOLUMES})).or(${TOKEN_LIST})`,
  tolerations: set(ifKind('DaemonSet', `dyn(${DAEMON_TOLERATIONS})`, `dyn(${DEFAULT_TOLERATIONS})`)),
};

/** A request that is absent is the limit. */
function withRequests(holder: string, { texts }: Mentions): string {
  const extended = [...texts].filter((text) => /^(hugepages-\w+|[\w.-]+\/[\w.-]+)$/.test(text));
  const merged = Object.fromEntries(
    [...RESOURCES, ...extended].map((name) => [
      name,
      `r.?requests[?${literal(name)}].or(r.?limits[?${literal(name)}])`,
    ]),
  );
  const requests = `!has(r.requests) ? r.limits : r.limits.all(k, k in r.requests) ? r.requests : dyn(${mapOf(merged)})`;
  const filled = mapOf({ ...copied('r', ['limits', 'claims']), requests: set(requests) });
  return `${holder}.?resources.optMap(r, has(r.limits) ? dyn(${filled}) : r)`;
}

/** Only what `mentions` has is added, so most policies get a short expression that copies nothing. */
export function podOfTemplate(mentions: Mentions): string {
  const has = (name: string): boolean => mentions.fields.has(name) || mentions.texts.has(name);
  const mentioned = (fields: Fields): Fields =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => has(name)));
  // A mentioned field may be one of a newer Kubernetes.
  const changed = (from: string, known: string[], changes: Fields): string | undefined => {
    const given = Object.entries(changes).filter(([, value]) => value !== undefined);
    if (given.length === 0) return undefined;
    return mapOf({ ...copied(from, [...known, ...mentions.fields]), ...Object.fromEntries(given) });
  };

  const port = mapOf({ ...copied('p', PORT_FIELDS), hostPort: 'p.?containerPort' });
  const container = changed('c', CONTAINER_FIELDS, {
    resources: has('requests') ? withRequests('c', mentions) : undefined,
    ports: has('hostPort')
      ? `c.?ports.optMap(ports, ${ON_HOST_NETWORK} ? dyn(ports.map(p, ${port})) : ports)`
      : undefined,
    ...mentioned({ volumeMounts: `c.?volumeMounts.or(${TOKEN_LIST})` }),
  });
  const each = (list: string): string | undefined =>
    container && `t.spec.?${list}.optMap(list, dyn(list.map(c, ${container})))`;
  const spec = changed('t.spec', POD_SPEC_FIELDS, {
    ...mentioned({ ...SPEC, containers: each('containers'), initContainers: each('initContainers') }),
    resources: has('requests') ? withRequests('t.spec', mentions) : undefined,
  });

  const pod = mapOf({
    ...mentioned({ apiVersion: set('"v1"'), kind: set('"Pod"'), status: set('{"phase": "Pending"}') }),
    metadata: set(mapOf(mentioned(METADATA))),
    spec: set(spec ?? 't.spec'),
  });
  return bind(
    't',
    onTemplate((path) => `object.${path}`),
    `dyn(${pod})`,
  );
}

const JOBS = ['Job', 'CronJob'];
const labelsOf = (kinds: string[], ...labels: string[]): [string, string[]][] =>
  labels.map((label) => [label, kinds]);

/** The labels that a controller adds, with the kinds whose templates lack them. A Job's own template has its name. */
export const CONTROLLER_LABELS = new Map([
  ...labelsOf(['Deployment'], 'pod-template-hash'),
  ...labelsOf(['StatefulSet', 'DaemonSet'], 'controller-revision-hash'),
  ...labelsOf(['StatefulSet'], 'statefulset.kubernetes.io/pod-name', 'apps.kubernetes.io/pod-index'),
  ...labelsOf(['DaemonSet'], 'pod-template-generation'),
  ...labelsOf(['CronJob'], 'job-name', 'batch.kubernetes.io/job-name'),
  ...labelsOf(['CronJob'], 'controller-uid', 'batch.kubernetes.io/controller-uid'),
  ...labelsOf(JOBS, 'batch.kubernetes.io/job-completion-index'),
]);

/** Fields of `spec` and `status` that every Pod gets, and whose values no template tells. */
export const UNTOLD_FIELDS = ['priority', 'preemptionPolicy', 'qosClass'];
