// The built-in kinds that make Pods from a template.

export interface WorkloadKind {
  group: string;
  version: string;
  kind: string;
  plural: string;
  /** Where its pod template is. */
  template: string[];
}

export const TEMPLATE = ['spec', 'template'];
const JOB_TEMPLATE = ['spec', 'jobTemplate', ...TEMPLATE];

const workload = (group: string, kind: string, template = TEMPLATE): WorkloadKind => ({
  group,
  version: 'v1',
  kind,
  plural: `${kind.toLowerCase()}s`,
  template,
});

export const WORKLOAD_KINDS = [
  workload('apps', 'Deployment'),
  workload('apps', 'StatefulSet'),
  workload('apps', 'DaemonSet'),
  workload('apps', 'ReplicaSet'),
  workload('batch', 'Job'),
  workload('batch', 'CronJob', JOB_TEMPLATE),
];

export const workloadKindOf = ({ group, kind }: { group: string; kind: string }): WorkloadKind | undefined =>
  WORKLOAD_KINDS.find((one) => one.kind === kind && one.group === group);
