import { join } from 'node:path';
import { minorOf } from './versions.js';

export const etcdFlags = (dir: string, client: string, peer: string): string[] => [
  `--data-dir=${join(dir, 'etcd')}`,
  `--listen-client-urls=${client}`,
  `--advertise-client-urls=${client}`,
  `--listen-peer-urls=${peer}`,
  `--initial-advertise-peer-urls=${peer}`,
  `--initial-cluster=default=${peer}`,
  '--unsafe-no-fsync',
  // The least that the default heartbeat allows: a lone member sits out one election before it serves.
  '--election-timeout=500',
];

export const apiServerFlags = (version: string, etcd: string, port: number): string[] => [
  `--etcd-servers=${etcd}`,
  `--secure-port=${port}`,
  '--bind-address=127.0.0.1',
  '--advertise-address=127.0.0.1',
  '--endpoint-reconciler-type=none',
  '--authorization-mode=RBAC',
  '--allow-privileged',
  '--service-account-issuer=https://kubernetes.default.svc',
  // On loopback, so that a call to a ClusterIP never leaves the machine.
  '--service-cluster-ip-range=127.77.0.0/16',
  '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
  // On conda-forge's etcd 3.4 it fails a watch that has no resourceVersion with "Too large resource version". Later
  // versions come with a newer etcd, and one that has locked the gate would not start.
  ...(minorOf(version) <= 34 ? ['--feature-gates=WatchList=false'] : []),
];

/** With no controller to make a namespace's default ServiceAccount, this plugin would refuse every Pod. */
export const NO_SERVICE_ACCOUNT_ADMISSION = '--disable-admission-plugins=ServiceAccount';

/** The content of --admission-control-config-file, so that Pod Security passes over these users. */
export function podSecurityExemption(usernames: string[]): object {
  const configuration = {
    apiVersion: 'pod-security.admission.config.k8s.io/v1',
    kind: 'PodSecurityConfiguration',
    exemptions: { usernames: [...new Set(usernames)] },
  };
  const plugins = [{ name: 'PodSecurity', configuration }];
  return { apiVersion: 'apiserver.config.k8s.io/v1', kind: 'AdmissionConfiguration', plugins };
}

/** Serves MutatingAdmissionPolicy, which is on by default from 1.36. */
export function mutatingPolicyFlags(version: string): string[] {
  const minor = minorOf(version);
  if (!(minor >= 32 && minor < 36)) return [];
  return [
    '--feature-gates=MutatingAdmissionPolicy=true',
    `--runtime-config=admissionregistration.k8s.io/${minor < 34 ? 'v1alpha1' : 'v1beta1'}=true`,
  ];
}
