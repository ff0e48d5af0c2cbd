// What Kubernetes demands of a container's variables, ports, probes and mounts.
import type * as k8s from '@kubernetes/client-node';
import { mountPointOf } from '../identity.js';
import {
  type Container,
  countSet,
  forRepeated,
  isSet,
  isSidecar,
  itemsOf,
  named,
  nameOf,
  type PodView,
  type Tell,
  textsOf,
} from './pod-view.js';

const PROBES = ['livenessProbe', 'readinessProbe', 'startupProbe'] as const;
const HOOKS = ['postStart', 'preStop'] as const;
const ACTIONS = ['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'] as const;
const DEFAULT_GRACE_SECONDS = 30;

export function containerConflicts(pod: PodView, tell: Tell): void {
  const { containers, regular, init } = pod;
  if (regular.length === 0) tell('the Pod would have no container');
  forRepeated(containers, nameOf, (name) => tell(`two containers would be named "${name}"`));
  hostPorts(regular, pod, tell);
  for (const container of init) hostPorts([container], pod, tell);
  const volumes = new Map(pod.volumes.map((volume) => [volume.name, volume]));
  for (const [index, container] of containers.entries()) {
    const would: Tell = (what) => tell(`${named(container)} would ${what}`);
    if (!container.image) would('have no image');
    forRepeated(itemsOf(container.ports), nameOf, (name) => would(`have two ports named "${name}"`));
    variables(container, volumes, would);
    mounts(container, volumes, would);
    devices(container, volumes, would);
    probes(container, pod, would);
    const runsOnce = index >= regular.length && !isSidecar(container);
    if (runsOnce && (countSet(container, PROBES) > 0 || container.lifecycle))
      would('have a probe or a lifecycle hook, which only regular containers and sidecars take');
    resizePolicies(container, runsOnce || pod.spec.restartPolicy === 'Never', would);
    if (index >= regular.length + init.length) ephemeral(container, would);
  }
}

function hostPorts(containers: Container[], { spec: { hostNetwork } }: PodView, tell: Tell): void {
  const taken: string[] = [];
  for (const container of containers)
    for (const { hostPort, containerPort, hostIP = '', protocol = 'TCP' } of itemsOf(container.ports)) {
      if (hostNetwork && hostPort && hostPort !== containerPort)
        tell(`${named(container)} would have a hostPort other than its containerPort, on the host's network`);
      const port = hostPort || (hostNetwork && containerPort);
      if (port) taken.push(`${hostIP}:${port}/${protocol}`);
    }
  forRepeated(taken, String, (port) => tell(`the host port ${port} would be taken twice`));
}

type Volumes = Map<string, k8s.V1Volume>;

function variables({ env, envFrom }: Container, volumes: Volumes, would: Tell): void {
  for (const { name, value, valueFrom } of itemsOf(env)) {
    if (!valueFrom) continue;
    if (value || Object.keys(valueFrom).length !== 1)
      would(`not have exactly one source for the variable ${name}`);
    if (valueFrom.fileKeyRef && !volumes.get(valueFrom.fileKeyRef.volumeName)?.emptyDir)
      would(`read the variable ${name} from no emptyDir`);
  }
  if (itemsOf(envFrom).some((source) => countSet(source, ['configMapRef', 'secretRef']) !== 1))
    would('not have exactly one source in an item of envFrom');
}

const mountPoint = ({ mountPath }: k8s.V1VolumeMount): string => mountPointOf(String(mountPath));

function mounts({ volumeMounts, securityContext }: Container, volumes: Volumes, would: Tell): void {
  const all = itemsOf(volumeMounts);
  forRepeated(all, mountPoint, (path) => would(`have two mounts at ${path}`));
  for (const { name, subPath, subPathExpr, mountPropagation = 'None', recursiveReadOnly, readOnly } of all) {
    if (!volumes.has(name)) would(`mount the volume "${name}", which the Pod lacks`);
    if (subPath && subPathExpr) would(`mount "${name}" with both subPath and subPathExpr`);
    if (mountPropagation === 'Bidirectional' && !securityContext?.privileged)
      would(`mount "${name}" as Bidirectional without being privileged`);
    if (recursiveReadOnly && recursiveReadOnly !== 'Disabled' && !(readOnly && mountPropagation === 'None'))
      would(`mount "${name}" with recursiveReadOnly, which needs readOnly and no propagation`);
  }
}

function devices({ volumeDevices, volumeMounts }: Container, volumes: Volumes, would: Tell): void {
  const all = itemsOf(volumeDevices);
  forRepeated(all, nameOf, (name) => would(`have the device "${name}" twice`));
  forRepeated(
    all,
    ({ devicePath }) => devicePath,
    (path) => would(`have two devices at ${path}`),
  );
  if (all.length === 0) return;
  const mounted = new Set(itemsOf(volumeMounts).flatMap(({ name, mountPath }) => [name, `:${mountPath}`]));
  for (const { name, devicePath } of all) {
    const volume = volumes.get(name);
    if (!volume?.persistentVolumeClaim && !volume?.ephemeral)
      would(`have the device "${name}" with no claim`);
    if (mounted.has(name) || mounted.has(`:${devicePath}`))
      would(`have a mount with the name or path of the device "${name}"`);
  }
}

const hasOneAction = (handler: k8s.V1Probe & k8s.V1LifecycleHandler): boolean =>
  countSet(handler, ACTIONS) === 1 && (!handler.exec || textsOf(handler.exec.command).length > 0);

function probes(container: Container, { spec }: PodView, would: Tell): void {
  for (const name of PROBES) {
    const probe = container[name];
    if (!probe) continue;
    if (!hasOneAction(probe)) would(`not have exactly one action in its ${name}`);
    if (
      name === 'readinessProbe'
        ? isSet(probe.terminationGracePeriodSeconds)
        : (probe.successThreshold ?? 1) > 1
    )
      would(`have a field that a ${name} does not take`);
  }
  for (const name of HOOKS) {
    const hook = container.lifecycle?.[name];
    if (!hook) continue;
    if (!hasOneAction(hook)) would(`not have exactly one action in its ${name} hook`);
    if (hook.sleep && hook.sleep.seconds > (spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS))
      would(`sleep in its ${name} hook for longer than the grace period`);
  }
}

function resizePolicies({ resizePolicy }: Container, neverRestarts: boolean, would: Tell): void {
  const all = itemsOf(resizePolicy);
  forRepeated(
    all,
    ({ resourceName }) => resourceName,
    (name) => would(`have two resize policies for ${name}`),
  );
  if (neverRestarts && all.some(({ restartPolicy }) => restartPolicy === 'RestartContainer'))
    would('restart on a resize, although it never restarts');
}

function ephemeral({ ports, resources, resizePolicy, volumeMounts }: Container, would: Tell): void {
  const hasSubPath = itemsOf(volumeMounts).some(({ subPath, subPathExpr }) => subPath || subPathExpr);
  if (hasSubPath || ports || resizePolicy || Object.keys(resources ?? {}).length > 0)
    would('have ports, resources or a subPath, which an ephemeral container does not take');
}
