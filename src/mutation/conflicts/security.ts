// What Kubernetes demands of security contexts, host namespaces and the operating system.
import type * as k8s from '@kubernetes/client-node';
import { forRepeated, isSet, itemsOf, named, nameOf, type PodView, type Tell, textsOf } from './pod-view.js';

const APPARMOR = 'container.apparmor.security.beta.kubernetes.io/';
const SECCOMP = 'container.seccomp.security.alpha.kubernetes.io/';
const POD_SECCOMP = 'seccomp.security.alpha.kubernetes.io/pod';

const IPC_SYSCTL = /^(kernel[./](sem|shm|msg)|fs[./]mqueue[./])/;

/** All other fields of a security context are for Linux. */
const FOR_WINDOWS = ['runAsNonRoot', 'windowsOptions'];

type Context = k8s.V1SecurityContext & k8s.V1PodSecurityContext;

export function securityConflicts(pod: PodView, tell: Tell): void {
  const { spec, containers, metadata } = pod;
  const own = spec.securityContext ?? {};
  context(own, pod, (what) => tell(`the Pod would ${what}`));
  if (contradicts(own.seccompProfile, metadata.annotations?.[POD_SECCOMP]))
    tell("the Pod's seccomp profile would differ from its annotation");
  for (const container of containers) {
    const would: Tell = (what) => tell(`${named(container)} would ${what}`);
    if (container.securityContext) context(container.securityContext, pod, would);
    if (spec.hostUsers === false && itemsOf(container.volumeDevices).length > 0)
      would('have a device with hostUsers: false');
    // In a Pod, the API server turns the annotation into the container's own profile.
    const inherited = pod.isTemplate ? own.appArmorProfile : undefined;
    const { seccompProfile, appArmorProfile = inherited } = container.securityContext ?? {};
    if (seccompProfile && contradicts(seccompProfile, metadata.annotations?.[SECCOMP + container.name]))
      would('have a seccomp profile other than its annotation');
    if (appArmorProfile && contradicts(appArmorProfile, metadata.annotations?.[APPARMOR + container.name]))
      would('have an AppArmor profile other than its annotation');
  }
  for (const key in metadata.annotations)
    if (key.startsWith(APPARMOR) && !containers.some(({ name }) => APPARMOR + name === key))
      tell(`the annotation ${key} would name no container`);
  hostNamespaces(pod, tell);
  hostProcesses(pod, tell);
}

function context(fields: Context, { spec }: PodView, would: Tell): void {
  const os = spec.os?.name;
  if (os === 'linux' && fields.windowsOptions) would('have windowsOptions on Linux');
  if (os === 'windows')
    for (const [name, value] of Object.entries(fields))
      if (isSet(value) && !FOR_WINDOWS.includes(name)) would(`have ${name} on Windows`);
  const escalates = fields.privileged || textsOf(fields.capabilities?.add).includes('CAP_SYS_ADMIN');
  if (escalates && fields.allowPrivilegeEscalation === false)
    would('be privileged, or have CAP_SYS_ADMIN, with allowPrivilegeEscalation: false');
  if (fields.procMount === 'Unmasked' && spec.hostUsers !== false)
    would('have an unmasked /proc without hostUsers: false');
  if (isIncomplete(fields.seccompProfile) || isIncomplete(fields.appArmorProfile))
    would('have a profile whose localhostProfile does not go with its type');
}

const isIncomplete = (profile?: k8s.V1SeccompProfile): boolean =>
  Boolean(profile && (profile.type === 'Localhost') !== isSet(profile.localhostProfile));

function contradicts(profile: k8s.V1SeccompProfile | undefined, annotation: string | undefined): boolean {
  if (!profile || annotation === undefined) return false;
  if (profile.type === 'Localhost') return annotation !== `localhost/${profile.localhostProfile}`;
  return !(profile.type === 'Unconfined' ? ['unconfined'] : ['runtime/default', 'docker/default']).includes(
    annotation,
  );
}

function hostNamespaces({ spec }: PodView, tell: Tell): void {
  const { hostNetwork, hostPID, hostIPC, hostUsers, shareProcessNamespace } = spec;
  if (hostUsers === false && (hostNetwork || hostPID || hostIPC))
    tell('the Pod would share a namespace of the host with hostUsers: false');
  if (hostPID && shareProcessNamespace) tell('the Pod would have both hostPID and shareProcessNamespace');
  if (spec.os?.name === 'windows') {
    const set = {
      hostPID,
      hostIPC,
      hostUsers: isSet(hostUsers),
      shareProcessNamespace: isSet(shareProcessNamespace),
      resources: spec.resources,
    };
    for (const [name, value] of Object.entries(set)) if (value) tell(`the Pod would have ${name} on Windows`);
  }
  const sysctls = itemsOf(spec.securityContext?.sysctls);
  forRepeated(sysctls, nameOf, (name) => tell(`the Pod would set the sysctl ${name} twice`));
  for (const { name } of sysctls)
    if ((hostNetwork && /^net[./]/.test(name)) || (hostIPC && IPC_SYSCTL.test(name)))
      tell(`the Pod would set the sysctl ${name} in a namespace of the host`);
}

function hostProcesses({ spec, containers }: PodView, tell: Tell): void {
  const ofPod = spec.securityContext?.windowsOptions?.hostProcess;
  const each = containers.map(({ securityContext }) => securityContext?.windowsOptions?.hostProcess ?? ofPod);
  if (each.some((one) => (isSet(ofPod) ? one !== ofPod : Boolean(one) !== Boolean(each[0]))))
    tell('the Pod and its containers would differ in hostProcess');
  if (each.includes(true) && !spec.hostNetwork) tell('the Pod would have hostProcess without hostNetwork');
}
