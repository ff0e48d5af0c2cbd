import { parseDuration } from '../../api/duration.js';
import { type Finding, finding, isDone, withWarning } from '../../api/reasons.js';
import { DEFAULT_RESTART_AFTER, type Restart } from '../../api/tls.js';
import type { Webhook } from '../../api/webhook.js';
import { GROUP } from '../../api/webhookset.js';
import { backoff } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import { groupBy } from '../../common/group.js';
import { type KubeObject, type Metadata, type Resource, resource } from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { attempt, explain, Problem } from '../objects/problem.js';
import { secretKey, secretOf } from '../../model/address.js';
import type { CertificateState } from './report.js';
import type { View } from './view.js';

interface Workload extends KubeObject {
  spec: { paused?: boolean; updateStrategy?: { type?: string }; template: { metadata?: Partial<Metadata> } };
}

interface WorkloadRef extends Pick<Restart, 'kind' | 'name'> {
  namespace: string;
}

/** A certificate that a workload has not loaded within `tls.restart.after`. */
interface Due extends NonNullable<CertificateState['unloaded']> {
  secret: string;
}

const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';
/** On the workload: the certificate of this Secret that it was last restarted for. */
const restartedFor = (secret: string): string => `${GROUP}/restarted-for-${digest(secret)}`;

const RETRY = 5000;
const RECHECK = 600_000;

const resourceOf = ({ kind }: WorkloadRef): Resource<Workload> =>
  resource('apps/v1', kind, `${kind.toLowerCase()}s`);
const nameOf = ({ kind, namespace, name }: WorkloadRef): string => `${kind} ${namespace}/${name}`;

/** Restarts the workloads of `tls.restart`, once for each certificate that they do not load by themselves. */
export class Restarter {
  /** By workload and Secret, the certificate that is already handled. It caches the workload's annotation. */
  private readonly handled = new Map<string, string>();

  constructor(
    private readonly context: Context,
    private readonly target: SetTarget,
  ) {}

  /** Resolves to the states, with whatever keeps a restart from working. */
  async restartDue(
    run: Run,
    { now }: View,
    states: Map<Webhook, CertificateState>,
  ): Promise<Map<Webhook, CertificateState>> {
    const subjects = [...states].flatMap(([webhook, state]) => {
      const { service, tls: { restart } = {} } = webhook;
      return restart && service
        ? [{ webhook, state, restart, workload: { ...restart, namespace: service.namespace } }]
        : [];
    });
    const after = new Map(states);
    // One rollout serves all of a workload's Secrets.
    for (const [name, sharers] of groupBy(subjects, ({ workload }) => nameOf(workload))) {
      const [{ workload }] = sharers;
      const unloaded = sharers.flatMap(({ webhook, state, restart }) => {
        const secret = secretKey(secretOf(this.target.set, webhook, this.context.settings));
        if (!state.unloaded || this.handled.get(`${name} ${secret}`) === state.unloaded.fingerprint)
          return [];
        const wait = state.unloaded.renewed + parseDuration(restart.after ?? DEFAULT_RESTART_AFTER) - now;
        return [{ ...state.unloaded, secret, wait }];
      });
      const wait = Math.min(...unloaded.map((one) => one.wait));
      if (wait > 0 && wait < Infinity) run.again(Math.min(wait, RECHECK));

      const { failure } = wait <= 0 ? await attempt(run, () => this.restart(workload, unloaded, now)) : {};
      if (failure) run.again(RETRY);
      const warning = failure ? undefined : this.observe(run, workload);
      for (const { webhook, state } of sharers) after.set(webhook, withProblem(state, failure, warning));
    }
    return after;
  }

  /** The restart and its record are one conditional write, so no replica repeats it. */
  private async restart(ref: WorkloadRef, unloaded: Due[], now: number): Promise<void> {
    const workload = await this.read(ref);
    const { annotations = {}, creationTimestamp = '' } = workload.metadata;
    const due = unloaded.filter(
      ({ secret, fingerprint, renewed, seen }) =>
        annotations[restartedFor(secret)] !== fingerprint &&
        (seen || Date.parse(creationTimestamp) <= renewed),
    );
    if (due.length > 0) {
      const restartAnnotations = Object.fromEntries(
        due.map(({ secret, fingerprint }) => [restartedFor(secret), fingerprint]),
      );
      const template = workload.spec.template.metadata ?? {};
      // To the millisecond, or a second restart within one second would change nothing.
      const restarted = { ...template.annotations, [RESTARTED_AT]: new Date(now).toISOString() };
      await this.context.client
        .patch(resourceOf(ref), workload, [
          { op: 'add', path: '/metadata/annotations', value: { ...annotations, ...restartAnnotations } },
          { op: 'add', path: '/spec/template/metadata', value: { ...template, annotations: restarted } },
        ])
        .catch(withGrantAdvice(ref));
      const secrets = [...new Set(due.map(({ secret }) => secret))].join(', ');
      this.context.recordEvent(
        'Restarted',
        `Restarted ${nameOf(ref)} for the new certificate in Secret ${secrets}.`,
      );
    }
    for (const { secret, fingerprint } of unloaded) this.handled.set(`${nameOf(ref)} ${secret}`, fingerprint);
  }

  /** Throws unless a restart would replace its pods. */
  private async read(ref: WorkloadRef): Promise<Workload> {
    const workload = await this.context.client
      .get(resourceOf(ref), ref.name, ref.namespace)
      .catch(withGrantAdvice(ref));
    const cannot = (why: string): Problem =>
      new Problem('RestartFailed', `${nameOf(ref)} cannot be restarted: ${why}.`);
    if (!workload) throw cannot('it does not exist. Install it, or correct tls.restart');
    if (workload.spec.paused) throw cannot('it is paused. Resume it');
    if (workload.spec.updateStrategy?.type === 'OnDelete')
      throw cannot(
        'its updateStrategy is OnDelete. Use RollingUpdate, or delete its pods after each renewal',
      );
    return workload;
  }

  /** What would keep a restart from working, months before one is due. */
  private observe(run: Run, ref: WorkloadRef): Finding | undefined {
    return run.poll<{ problem?: Finding }>(`restartable ${nameOf(ref)}`, {
      run: () =>
        this.read(ref).then(
          () => ({}),
          (error: unknown) => ({ problem: explain(error) }),
        ),
      delay: ({ problem }, repeats) => (problem ? backoff(repeats, 500, 30_000) : RECHECK),
    }).value?.problem;
  }
}

const withGrantAdvice =
  (ref: WorkloadRef) =>
  (error: unknown): never => {
    // An admission webhook can answer 403 too, and no grant would help then.
    if (!hasCode(error, 403) || !/cannot (get|patch) resource/.test(error.message)) throw error;
    throw new Problem(
      'Forbidden',
      `The operator may not restart ${nameOf(ref)}. Grant it get and patch on ${resourceOf(ref).plural} in API group apps, as config/components/restart does.`,
    );
  };

/** A restart that fails clears CertificateReady. One that is not due yet only warns. */
function withProblem(
  state: CertificateState,
  failure: Finding | undefined,
  warning: Finding | undefined,
): CertificateState {
  const { condition } = state;
  if (!condition) return state;
  if (failure && failure.reason !== 'Progressing') {
    const { reason } = isDone(condition) ? failure : condition;
    return { ...state, condition: finding(reason, `${condition.message} ${failure.message}`) };
  }
  return warning
    ? { ...state, condition: withWarning(condition, warning), warning: state.warning ?? warning }
    : state;
}
