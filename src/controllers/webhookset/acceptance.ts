import { describeIssues } from '../../api/fields.js';
import { type Finding, finding, categoryOf, isDone, type Reason } from '../../api/reasons.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import { backoff, type Clock, sleep } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import { memoize } from '../../common/memo.js';
import { describe } from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { webhookOf } from '../../manifests/ownership.js';
import { convertsAlike } from '../../model/acceptance/handler.js';
import { judgeSpec } from '../../model/acceptance/spec.js';
import type { Refusal } from '../../plugins/load.js';
import type { Poll } from '../../runtime/poll.js';
import type { Run } from '../../runtime/reconciler.js';
import { hasChecks } from '../../typecheck/index.js';
import type { Context, SetTarget } from '../context.js';
import { nameConflict } from '../objects/creator.js';
import { isOurs } from '../objects/ownership.js';
import { explain } from '../objects/problem.js';
import { kindOf } from '../registration/kinds/index.js';
import type { Manifest } from '../../model/registration/stored.js';
import { addressOf, revisionOf } from '../../model/address.js';
import { isSupported } from '../../model/record-format.js';
import { type Entry, UNSUPPORTED } from '../state/record.js';
import { checkTypes } from './types.js';

const ACCEPTED = finding('Accepted', 'This version passed every check.');
const CHECKING = finding('Progressing', 'Checking this version.');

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
  /** The set's webhooks. A configuration of any other of the set is there to be taken over. */
  siblings: Set<string>;
}

/** Loads the handler, and asks the API server whether it would take the registration. Changes nothing. */
async function dryRun(
  context: Context,
  target: SetTarget,
  { webhook, acceptedBefore, inUse, siblings }: DryRun,
  previous: Finding | undefined,
): Promise<Finding> {
  const { client, settings, serving } = context;
  const requireName = async ({ resource, object: { metadata } }: Manifest): Promise<void> => {
    const existing = await client.get(resource, metadata.name, undefined, { metadataOnly: true });
    const owner = existing && webhookOf(existing);
    const taken =
      existing && (!isOurs(existing, target) || (owner !== webhook.name && siblings.has(owner ?? '')));
    if (taken) throw nameConflict(describe(resource, metadata));
  };
  try {
    const refusal = isHosted(webhook) && (await serving.check(webhook, inUse));
    if (refusal) return finding(PLUGIN_REASONS[refusal.reason], refusal.message);
    if (acceptedBefore) return ACCEPTED;
    const candidate = { webhook, clientConfig: addressOf(target.set, webhook, settings) };
    const manifests = (await kindOf(webhook).dryRunManifests?.(context, target, candidate)) ?? [];
    // A dry run counts as a write, so a conflict that lasts is checked by reading.
    if (previous?.reason === 'NameConflict') await Promise.all(manifests.map(requireName));
    for (const manifest of manifests) {
      await client.dryRun(manifest.resource, manifest.object).catch((error: unknown) => {
        // The name is checked last, so all else is valid.
        if (!hasCode(error, 409)) throw error;
        return requireName(manifest);
      });
    }
    return ACCEPTED;
  } catch (error) {
    if (!hasCode(error, 400, 422)) return explain(error);
    const cause = error.message.replace(/^.*? is invalid: /, '');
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
    const inputs = (await kindOf(webhook).dryRunInputs?.(run, webhook)) ?? '';
    const poll = run.poll<Finding>(
      `dry run ${target.uid} ${revision} ${inputs} ${webhook.configurationName ? digest([...siblings]) : ''}`,
      {
        run: (previous) => dryRun(context, target, { webhook, acceptedBefore, inUse, siblings }, previous),
        delay: ({ reason }, repeats) =>
          categoryOf(reason) === 'waiting'
            ? backoff(repeats, 250, reason === 'Forbidden' ? 30_000 : 5000)
            : undefined,
      },
    );
    const typed = !acceptedBefore && hasChecks(webhook);
    checks.set(webhook.name, typed ? [poll, checkTypes(run, context.discovery, webhook, accepted)] : [poll]);
  }
  await awaitFirstResults(context.clock, [...checks.values()].flat());
  for (const [name, polls] of checks)
    verdicts.set(
      name,
      polls.map(({ value }) => value ?? CHECKING).find((found) => !isDone(found)) ?? ACCEPTED,
    );
  return verdicts;
}
