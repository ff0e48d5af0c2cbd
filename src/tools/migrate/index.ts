import { type Clock, sleep } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import type { Client } from '../../kube/client.js';
import { type Crd, crds } from '../../kube/resources.js';
import { Migration, type OnProgress } from './migration.js';
import { type MigrationPlan, planFor, versionsToExamine } from './plan.js';
import { awaitDiscovery, requireConversion, timeToSettle } from './preflight.js';
import { type MigrationReport, reportOf } from './report.js';
import { findRules, type RuleSources } from './rules.js';

/** The API server's own limit. A request may wait for several webhooks in turn. */
const REQUEST_TIMEOUT = 60_000;

export interface MigrationSettings {
  retire: string;
  dryRun?: boolean;
  strict?: boolean;
  allowPruning?: boolean;
  allowDataLoss?: boolean;
  /** How many milliseconds every API server may need to see the CRD's last edit. */
  settle: number;
  sources: RuleSources;
  clock: Clock;
  onWait: (ms: number) => void;
  onProgress: OnProgress;
}

/** Throws if it cannot begin. Once it may have written, a failure is in the report. */
export async function migrate(
  client: Client,
  name: string,
  settings: MigrationSettings,
): Promise<{ report: MigrationReport; plan: MigrationPlan }> {
  const { retire, dryRun = false, strict = false, clock, sources } = settings;
  const crd = await readCrd(client, name);
  const withoutRules = planFor(crd, retire, settings);
  const rules = await findRules(client, withoutRules, sources).finally(() => sources.modules.stop());
  const plan = { ...withoutRules, conversion: rules?.conversion };
  const doubted = rules?.hosted ? [] : versionsToExamine(plan);

  const wait = timeToSettle(crd, settings.settle, client.transport.clock.now());
  if (wait > 0) settings.onWait(wait);
  await sleep(clock, wait);
  await awaitDiscovery(client, clock, plan);
  await requireConversion(client, plan);

  const rewriter = { client: client.with({ timeout: REQUEST_TIMEOUT }), clock, plan, dryRun };
  const migration = new Migration(rewriter, settings.onProgress);
  const error = await migration.run(doubted).then(() => undefined, messageOf);
  return { report: reportOf(plan, migration, { dryRun, strict, rules: rules?.source, error }), plan };
}

async function readCrd(client: Client, name: string): Promise<Crd> {
  const crd = await client.get(crds, name).catch((error: unknown) => {
    const server = client.transport.server.href.replace(/\/$/, '');
    throw new Error(`cannot read CRD ${name} from ${server}: ${messageOf(error)}`, { cause: error });
  });
  if (!crd) throw new Error(`there is no CRD named ${name}; its name has the form PLURAL.GROUP`);
  return crd;
}
