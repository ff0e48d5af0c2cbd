import { isDeepStrictEqual } from 'node:util';
import type { Policy } from '../../api/policy.js';
import { type Finding, finding, isDone } from '../../api/reasons.js';
import { isShadow } from '../../api/shadow.js';
import type { Webhook } from '../../api/webhook.js';
import { backoff } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import { whyNoParams } from '../../kube/params.js';
import { crds, type Metadata } from '../../kube/resources.js';
import type { Run } from '../../runtime/reconciler.js';
import { parseApiVersion } from '../../schema/catalog.js';
import type { Context, Environment } from '../context.js';
import { explain } from '../objects/problem.js';

/** A policy whose params do not resolve denies everything that it matches, guard or no guard. */
export function paramsReadiness(run: Run, environment: Environment, policy: Policy): Finding | undefined {
  if (!policy.paramKind) return finding('ParamsResolved', 'The policy has no params.');
  return run.poll<Finding>(`params ${digest([policy.paramKind, policy.paramRef])}`, {
    run: () => resolve(environment, policy).catch(explain),
    delay: (found, repeats) => (isDone(found) ? 10_000 : backoff(repeats, 250, 3000)),
  }).value;
}

/**
 * The API server looks for a paramKind in a list of kinds that it keeps for 30 s, and until it finds it the policy
 * denies everything. No request shows what every API server knows, so a policy waits for its CRD to be that old.
 */
export async function awaitParamKind(
  run: Run,
  { client, clock, discovery, settings }: Context,
  webhook: Webhook,
  live: Webhook | undefined,
): Promise<Finding | undefined> {
  const paramKind = enforcedParamKind(webhook);
  if (!paramKind || (live && isDeepStrictEqual(enforcedParamKind(live), paramKind))) return undefined;
  const { apiVersion, kind } = paramKind;
  const { group } = parseApiVersion(apiVersion);
  const served = group.includes('.') && (await discovery.resourceOf(apiVersion, kind));
  if (!served) return undefined;

  const { paramKindDelay = 0 } = settings;
  // This ends the wait for a CRD that is written again and again.
  if (run.elapsed(`served ${apiVersion} ${kind}`, paramKindDelay)) return undefined;
  const name = `${served.resource.plural}.${group}`;
  const crd = await client.get(crds, name, undefined, { metadataOnly: true });
  const remaining = crd ? lastWriteOf(crd.metadata) + paramKindDelay - clock.now() : 0;
  if (remaining <= 0) return undefined;
  run.again(Math.min(remaining, paramKindDelay));
  return finding(
    'Progressing',
    `CRD ${name} has just changed. Giving the API servers ${paramKindDelay / 1000}s to learn of ${kind}.`,
  );
}

/** A shadow's params never deny a request, but a canary's do. */
const enforcedParamKind = (webhook: Webhook): Policy['paramKind'] =>
  isShadow(webhook) && !webhook.enforceIn ? undefined : webhook.policy?.paramKind;

/** Any write may have added the version. */
const lastWriteOf = ({ creationTimestamp, managedFields = [] }: Metadata): number =>
  Math.max(
    ...[creationTimestamp, ...managedFields.map(({ time }) => time)].map(
      (time) => Date.parse(time ?? '') || 0,
    ),
  );

async function resolve(
  { discovery, reader: client }: Environment,
  { paramKind, paramRef }: Policy,
): Promise<Finding> {
  const { apiVersion = '', kind = '' } = paramKind ?? {};
  const missing = (message: string): Finding => finding('ParamsMissing', message);
  const served = await discovery.resourceOf(apiVersion, kind);
  if (!served)
    return missing(`The cluster serves no ${kind} in ${apiVersion}. Install it, or correct paramKind.`);
  const why = await whyNoParams(client, served, paramRef);
  return why
    ? missing(`${why.cause}. ${why.fix}`)
    : finding('ParamsResolved', `The policy's ${kind} params resolve.`);
}
