import { describeIssues } from '../../api/fields.js';
import { categoryOf, CHECKING, type Finding, finding, isDone, type Reason } from '../../api/reasons.js';
import { withoutFence } from '../../api/tenants/fence.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import { backoff, type Clock, sleep } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import { memoize } from '../../common/memo.js';
import { hasCode } from '../../kube/transport.js';
import { convertsAlike, type TriedHandler } from '../../model/acceptance/handler.js';
import { judgeSpec } from '../../model/acceptance/spec.js';
import type { Refusal } from '../../plugins/load.js';
import type { Poll } from '../../runtime/poll.js';
import type { Run } from '../../runtime/reconciler.js';
import { hasChecks } from '../../typecheck/index.js';
import type { Context, SetTarget } from '../context.js';
import { explain } from '../objects/problem.js';
import { kindOf } from '../registration/kinds/index.js';
import { revisionOf } from '../../model/address.js';
import { isSupported } from '../../model/record-format.js';
import { type Entry, UNSUPPORTED } from '../state/record.js';
import { DryRuns } from './dry-runs.js';
import { judgeHub } from './hub.js';
import { checkRights } from './rights.js';
import { checkTypes } from './types.js';

const ACCEPTED = finding('Accepted', 'This version passed every check.');

const PLUGIN_REASONS: Record<Refusal['reason'], Reason> = {
  UnknownPlugin: 'UnknownPlugin',
  InvalidConfig: 'InvalidPluginConfig',
  MethodMissing: 'PluginMethodMissing',
  WantUnmet: 'PluginUnavailable',
  PluginFailed: 'PluginUnavailable',
  CodeDisabled: 'PluginCodeDisabled',
  InvalidCode: 'InvalidSpec',
  InvalidConversion: 'InvalidConversion',
  CRDMissing: 'CRDMissing',
};

const invalid = (cause: string): Finding => finding('InvalidSpec', `${cause}. Correct the webhook.`);

/** The checks that need nothing but the webhook. */
const validateStatically = memoize((webhook: Webhook): Finding | undefined => {
  if (!isSupported(webhook)) return UNSUPPORTED;
  const issues = judgeSpec(webhook);
  return issues.length > 0 ? invalid(describeIssues({ issues })) : undefined;
});

interface DryRun {
  webhook: Webhook;
  acceptedBefore: boolean;
  /** Its accepted version converts alike. */
  inUse: boolean;
}

type DryRunResult = Finding & Pick<TriedHandler, 'rbac' | 'conversion'>;

/** Loads the handler, and asks the API server whether it would take the registration. Changes nothing. */
async function dryRun(
  { serving }: Context,
  dryRuns: DryRuns,
  { webhook, acceptedBefore, inUse }: DryRun,
  previous: Finding | undefined,
): Promise<DryRunResult> {
  try {
    const { refusal, rbac, conversion } = isHosted(webhook) ? await serving.check(webhook, inUse) : {};
    if (refusal) return { ...finding(PLUGIN_REASONS[refusal.reason], refusal.message), rbac };
    if (acceptedBefore) return { ...ACCEPTED, rbac };
    // A dry run counts as a write, so a conflict that lasts is checked by reading.
    if (previous?.reason === 'NameConflict') await dryRuns.requireNames(webhook);
    await dryRuns.check(webhook);
    return { ...ACCEPTED, rbac, conversion };
  } catch (error) {
    if (!hasCode(error, 400, 422)) return explain(error);
    const cause = withoutFence(webhook, error.message.replace(/^.*? is invalid: /, ''));
    // The API server reports a policy's author who may not read its params as an invalid field.
    if (/must have "get" permission/.test(cause)) {
      return finding(
        'Forbidden',
        `Grant the operator get and list on the policy's paramKind. The API server says: ${cause}`,
      );
    }
    return invalid(`The API server refuses it: ${cause}`);
  }
}

const IDLE_TIMEOUT = 1000;

/**
 * Waits for the checks, until none has finished for `IDLE_TIMEOUT`. So one edit is accepted in one write, and a dry
 * run that hangs does not block the other webhooks.
 */
async function awaitFirstResults(clock: Clock, checks: Poll<Finding>[]): Promise<void> {
  const pending = (): Poll<Finding>[] => checks.filter(({ value }) => !value);
  for (let before = Infinity; pending().length > 0 && pending().length < before;) {
    before = pending().length;
    const over = new AbortController();
    await Promise.race([
      Promise.all(pending().map(({ first }) => first)),
      sleep(clock, IDLE_TIMEOUT, over.signal),
    ]);
    over.abort();
  }
}

/** The Accepted condition of each webhook. `entries` are those of the record. */
export async function validateWebhooks(
  run: Run,
  context: Context,
  target: SetTarget,
  webhooks: Webhook[],
  entries: Entry[],
  siblings: Set<string>,
): Promise<Map<string, Finding>> {
  const verdicts = new Map<string, Finding>();
  const checks = new Map<string, Poll<Finding>[]>();
  const tried = new Map<Webhook, Poll<DryRunResult>>();
  /** The conversions that are edited, each with its accepted version. */
  const replaced = new Map<Webhook, Webhook>();
  const dryRuns = new DryRuns(context, target, siblings);
  for (const webhook of webhooks) {
    const revision = revisionOf(webhook);
    const failure = webhook.plugin && context.handlerFailures.read(run, target.set, revision);
    const refusal =
      validateStatically(webhook) ??
      (failure ? finding('PluginUnavailable', failure) : undefined) ??
      (await kindOf(webhook).validate?.(run, context, target, webhook));
    if (refusal) {
      verdicts.set(webhook.name, refusal);
      continue;
    }
    const accepted = entries.find(({ name }) => name === webhook.name)?.current;
    const acceptedBefore = accepted !== undefined && revisionOf(accepted) === revision;
    const inUse = convertsAlike(webhook, accepted);
    if (accepted?.crd && accepted.crd === webhook.crd && !inUse) replaced.set(webhook, accepted);
    const inputs = (await kindOf(webhook).dryRunInputs?.(run, webhook)) ?? '';
    const poll = run.poll<DryRunResult>(
      `dry run ${target.uid} ${revision} ${inputs} ${webhook.configurationName ? digest([...siblings]) : ''}`,
      {
        run: (previous) => dryRun(context, dryRuns, { webhook, acceptedBefore, inUse }, previous),
        delay: ({ reason }, repeats) =>
          categoryOf(reason) === 'waiting'
            ? backoff(repeats, 250, reason === 'Forbidden' ? 30_000 : 5000)
            : undefined,
      },
    );
    tried.set(webhook, poll);
    const typed = !acceptedBefore && hasChecks(webhook);
    checks.set(webhook.name, typed ? [poll, checkTypes(run, context.discovery, webhook, accepted)] : [poll]);
  }
  await awaitFirstResults(context.clock, [...checks.values()].flat());
  // Only a plugin that has loaded can say what it needs.
  const rightsOf = ([{ plugin }, { value }]: [Webhook, Poll<DryRunResult>]): Poll<Finding>[] =>
    plugin && value?.rbac?.length ? [checkRights(run, context, plugin.name, value.rbac)] : [];
  await awaitFirstResults(context.clock, [...tried].flatMap(rightsOf));
  for (const entry of tried) {
    const [webhook, { value: tryOut }] = entry;
    const { name, conversion: rules = tryOut?.conversion } = webhook;
    const accepted = replaced.get(webhook);
    // A missing right comes first, since it may be why the plugin did not start.
    const polls = [...rightsOf(entry), ...(checks.get(name) ?? [])];
    const { reason, message } =
      polls.map(({ value }) => value ?? CHECKING).find((found) => !isDone(found)) ??
      (accepted && rules && (await judgeHub(run, context, target, accepted, rules))) ??
      ACCEPTED;
    verdicts.set(name, finding(reason, message));
  }
  return verdicts;
}
