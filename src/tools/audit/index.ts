import { describeError } from '../../kube/answer.js';
import { readSets } from '../../kube/sets.js';
import type { Clock } from '../../common/clock.js';
import type { Client } from '../../kube/client.js';
import { fetchServed } from '../../kube/served.js';
import { AuditApi } from './api.js';
import type { Identity } from '../../admission/workloads/lineage.js';
import { Auditor, type AuditorOptions } from './auditor.js';
import { proposalsFor } from './exceptions.js';
import { type AuditFinding, type WebhookTotals, AuditTally } from './findings.js';
import { type Hook, readHooks } from './hooks.js';
import { Params } from './params.js';
import { type AuditedWebhook, subjectsOf } from './plan.js';
import { Matcher } from './reach.js';

/** What `audit -o json` prints. */
export interface AuditReport {
  ok: boolean;
  /** Absent if the cluster does not say. */
  identity?: Identity;
  objects: number;
  webhooks: WebhookTotals[];
  findings: AuditFinding[];
}

export interface AuditSettings extends Pick<AuditorOptions, 'onProgress'> {
  /** The set to audit. Default: all. */
  name?: string;
  qps: number;
  trustCopies?: boolean;
  clock: Clock;
}

/** Tries every stored object on the sets' webhooks. `propose` gives the exceptions that would let the findings pass. */
export async function audit(
  client: Client,
  { name, qps, trustCopies = false, clock, onProgress }: AuditSettings,
): Promise<{ report: AuditReport; propose: () => ReturnType<typeof proposalsFor> }> {
  // Other sets' webhooks answer the same dry runs, and only their specs say which are shadows.
  const sets = await readSets(client);
  const audited = sets.filter(({ metadata }) => metadata.name === (name ?? metadata.name));
  if (name && audited.length === 0) throw new Error(`there is no WebhookSet named ${name}`);
  const api = new AuditApi(client, clock, qps);
  const [identity, served] = await Promise.all([api.identity(), fetchServed(client)]);

  let hooks: Hook[] = [];
  let subjects: AuditedWebhook[];
  try {
    hooks = await readHooks(api, served, sets);
    subjects = subjectsOf(audited, hooks, served);
  } catch (error) {
    const errors = [`not judged: cannot list what is registered: ${describeError(error)}`];
    subjects = subjectsOf(audited, [], served).map((subject) => ({ ...subject, errors }));
  }

  const tally = new AuditTally(subjects);
  const [matcher, params] = [new Matcher(identity), new Params(api)];
  await new Auditor({ api, matcher, params, hooks, served, tally, trustCopies, onProgress }).run(subjects);
  const { webhooks, findings } = tally.result();
  const report = { ok: findings.length === 0, identity, objects: tally.objects, webhooks, findings };
  return {
    report,
    propose: () => proposalsFor(subjects, (subject) => tally.objectedTo(subject), clock.now()),
  };
}
