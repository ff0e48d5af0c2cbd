import { categoryOf } from '../api/reasons.js';
import type { Condition } from '../api/status.js';
import type { WebhookSet } from '../api/webhookset.js';
import { holdsWithin } from '../common/wait.js';
import type { Diagnostic, Remark } from '../manifests/diagnostic.js';
import { webhookStatusOf } from '../model/summary.js';
import type { Fixture } from './plan.js';

/** Why a set is not Ready, and for how many milliseconds that may last before it is reported. */
export interface Obstacle extends Remark {
  timeout: number;
}

const READY_TIMEOUT = 180_000;
// The API server learns of a new paramKind within 30 seconds.
const LONG = 60_000;
const TIMEOUTS = { stalled: 500, waiting: 15_000 };
// Every role is applied before the operator starts.
const ROLE_TIMEOUT = 3000;
const NO_SERVER = ['ServiceMissing', 'NoEndpoints', 'PortMissing'];

const readyIn = (conditions: Condition[] | undefined, generation: number): Condition | undefined =>
  conditions?.find(({ type, observedGeneration }) => type === 'Ready' && observedGeneration === generation);

function obstacleOf(subject: string, { reason, message }: Condition, path: Remark['path']): Obstacle {
  const category = categoryOf(reason);
  const timeout =
    reason === 'Forbidden'
      ? ROLE_TIMEOUT
      : (category === 'stalled' || category === 'waiting') && reason !== 'ParamsMissing'
        ? TIMEOUTS[category]
        : LONG;
  return { path, message: `${subject} is not Ready: ${reason}: ${message}`, timeout };
}

/** None once every webhook that is not disabled is Ready. `hasServer` says whether --backend names a Service. */
export function obstaclesOf(
  { metadata: { name, generation }, spec, status }: WebhookSet,
  hasServer: (service: { namespace: string; name: string }) => boolean,
): Obstacle[] {
  const overall = readyIn(status?.conditions, generation);
  if (!overall) return [{ path: [], message: `the operator has not reported on set ${name}`, timeout: LONG }];
  if (overall.status === 'True') return [];

  const obstacles = spec.webhooks.flatMap(({ name: webhook, disabled, service }, index): Obstacle[] => {
    const entry = webhookStatusOf({ status }, webhook);
    const ready = readyIn(entry?.conditions, generation);
    if (!ready || ready.status === 'True' || (disabled && ready.reason === 'Disabled')) return [];
    const obstacle = obstacleOf(`webhook ${name}/${webhook}`, ready, ['spec', 'webhooks', index]);
    if (service && !hasServer(service) && NO_SERVER.includes(ready.reason)) {
      const advice = `No pod runs here: start its server with --backend ${service.namespace}/${service.name}=COMMAND.`;
      return [{ ...obstacle, message: `${obstacle.message}\n${advice}`, timeout: TIMEOUTS.stalled }];
    }
    return [obstacle];
  });
  return obstacles.length > 0 ? obstacles : [obstacleOf(`set ${name}`, overall, [])];
}

/** Of each set's obstacles, those to report. A webhook that is only on its way is not at fault beside one that is stuck. */
export function culpritsIn(ofSets: Obstacle[][]): Obstacle[][] {
  const stuck = ofSets.map((obstacles) => obstacles.filter(({ timeout }) => timeout <= ROLE_TIMEOUT));
  return stuck.flat().length > 0 ? stuck : ofSets;
}

/** One look at the sets. */
export interface Readiness {
  /** In the order of the sets. */
  obstacles: Obstacle[][];
  /** These end the wait. */
  crashes?: Diagnostic[];
  /** Whatever else counts as progress when it changes. */
  progress?: unknown;
}

/** Resolves to the reasons if the sets do not become Ready. It waits for as long as something changes. */
export async function untilReady(sets: Fixture[], look: () => Promise<Readiness>): Promise<Diagnostic[]> {
  let problems: Diagnostic[] = [];
  let unchanged = { state: '', since: 0 };
  await holdsWithin(READY_TIMEOUT, async () => {
    const { obstacles, crashes = [], progress } = await look();
    problems = crashes;
    if (crashes.length > 0) return true;
    const blamed = culpritsIn(obstacles);
    problems = sets.flatMap(({ diagnose }, index) => blamed[index]?.map(diagnose) ?? []);
    const state = JSON.stringify([obstacles, progress]);
    if (state !== unchanged.state) unchanged = { state, since: performance.now() };
    const timeout = Math.min(...obstacles.flat().map((obstacle) => obstacle.timeout));
    return problems.length === 0 || performance.now() - unchanged.since > timeout;
  });
  return problems;
}

/** The warnings of type checking. A mistake would have kept the set from being Ready. */
export const typeWarningsOf = ({ status }: WebhookSet): Remark[] =>
  (status?.webhooks ?? [])
    .flatMap(({ typeWarnings = [] }) => typeWarnings)
    .map(({ fieldRef, warning }) => ({ path: pathIn(fieldRef), severity: 'warning', message: warning }));

const pathIn = (fieldRef: string): Remark['path'] =>
  (fieldRef.match(/[^.[\]]+/g) ?? []).map((key) => (/^\d+$/.test(key) ? Number(key) : key));
