// The second link of the chain that accepts a webhook: a hosted handler's rules, its start, and its round trips.
import { isDeepStrictEqual } from 'node:util';
import type { Conversion } from '../../api/conversion.js';
import { fieldPath } from '../../api/fields.js';
import { type Finding, finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { shorten } from '../../common/words.js';
import { checkRules, conversionWarnings, misreadValues } from '../../conversion/index.js';
import type { Sampling } from '../../conversion/proof/prove.js';
import type { PolicyRule } from '../../kube/rbac.js';
import type { Crd } from '../../kube/resources.js';
import { isError, type Remark, under } from '../../manifests/diagnostic.js';
import type { PluginFacts } from '../../plugins/facts.js';
import { type LoadedHandler, type Refusal, refusalOf } from '../../plugins/load.js';
import { parseApiVersion } from '../../schema/catalog.js';
import type { Callee } from '../../server/direct.js';
import type { Route } from '../../server/route.js';
import type { ConversionProof } from './proof.js';

export interface StartedHandler<Target extends Callee = Callee> {
  callee: Target;
  /** Starts it again if its thread was ended, so that this does not count against a call's deadline. */
  revive?: () => Promise<void>;
  release: () => Promise<void>;
}

export const startedHere = (
  type: Route['type'],
  { handler, release }: LoadedHandler,
  { schemas, logger, secrecy, direct }: Pick<Route, 'schemas' | 'logger' | 'secrecy' | 'direct'>,
): StartedHandler<Route> => ({
  callee: { type, handler, revision: '', schemas, logger, secrecy, direct },
  release,
});

export interface HandlerTrial {
  /** The rules of a `conversion` backend. */
  conversion?: Conversion;
  plugin?: PluginFacts;
  /** The CRD that it converts. */
  crd?: Crd;
  /** Refusing a conversion that already runs would mend no object, so its rules need only fit. */
  inUse?: boolean;
  /** Absent where it cannot start. */
  start?: () => Promise<StartedHandler>;
  /** Asks for the whole proof of any conversion. Without it, only round trips are made, where functions stand beside rules. */
  sampling?: Sampling;
}

export interface HandlerJudgement {
  remarks: Remark[];
  refusal?: Refusal;
  /** The caller releases it, refused or not. */
  started?: StartedHandler;
  proof?: ConversionProof;
}

/** What the operator learns from trying a handler. */
export interface TriedHandler {
  refusal?: Refusal;
  /** The rights that its plugin needs, whether or not it started. */
  rbac?: PolicyRule[];
  /** Its plugin's rules, if `defineConversion` made it. */
  conversion?: Conversion;
}

export const DEFAULT_SAMPLING: Sampling = { seed: 1, samples: 100 };
/** For all round trips of one webhook: where they were asked for, and where an edit or a test waits for them. */
const ASKED_LIMIT_MS = 120_000;
const AWAITED_LIMIT_MS = 10_000;
const LONGEST_MESSAGE = 4000;

export const crdMissing = (name: string): Finding =>
  finding('CRDMissing', `CRD ${name} does not exist. Install it, or correct crd.`);

/** Whether `accepted` already converts as `webhook` would. */
export const convertsAlike = (webhook: Webhook, accepted: Webhook | undefined): boolean =>
  (['crd', 'conversion', 'plugin'] as const).every((field) =>
    isDeepStrictEqual(webhook[field], accepted?.[field]),
  );

export async function judgeHandler(trial: HandlerTrial): Promise<HandlerJudgement> {
  const { plugin, crd, inUse, start, sampling } = trial;
  const { rules, withCode } = rulesOf(trial);
  const misfits = judged(trial, [...ruleErrors(trial), ...circularCaches(trial)]);
  if (misfits.refusal || !start) return misfits;

  let started: StartedHandler;
  try {
    started = await start();
  } catch (error) {
    const refusal = refusalOf(error);
    return { refusal, remarks: [{ path: ['plugin', 'name'], message: refusal.message }] };
  }
  if (!crd || inUse || (!sampling && withCode.length === 0)) return { remarks: [], started };
  // The functions of a conversion can only read their caches, which generated objects cannot harm.
  const looksUp = Boolean(plugin?.conversion && plugin.wantsCluster && !plugin.client);
  if (looksUp && !sampling) return { remarks: [], started };
  if (plugin?.wantsCluster && !looksUp) {
    const message = `plugin ${plugin.name} uses the cluster, so it was not given generated objects; try it with --object`;
    return { remarks: [{ path: ['plugin'], severity: 'unchecked', message }], started };
  }
  // On demand, so that a thread that only answers calls does not hold the generator of objects.
  const { proveHandler } = await import('./proof.js');
  const { remarks, proof } = await proveHandler(
    started.callee,
    { crd, rules, withCode, examinesMeaning: sampling !== undefined },
    sampling ?? DEFAULT_SAMPLING,
    sampling ? ASKED_LIMIT_MS : AWAITED_LIMIT_MS,
  );
  return { ...judged(trial, looksUp ? remarks.map(asLookupWarning) : remarks), started, proof };
}

/** A generated object refers to things that do not exist, which a real one may never do. */
const asLookupWarning = (remark: Remark): Remark =>
  isError(remark) ? { ...remark, severity: 'warning' } : remark;

/** A replica would need the handler to fill the cache, and the cache to start the handler. */
function circularCaches({ plugin, crd }: HandlerTrial): Remark[] {
  if (!plugin?.conversion || !crd) return [];
  const { name } = crd.metadata;
  const isCircular = plugin.caches?.some(
    ({ resource }) => `${resource.plural}.${parseApiVersion(resource.apiVersion).group}` === name,
  );
  const message = `it wants a cache of ${name}, which cannot be filled until it converts them`;
  return isCircular ? [{ path: [], message }] : [];
}

/** Valid rules that will not do what their author expects. */
export function ruleWarnings(trial: HandlerTrial): Remark[] {
  const { rules } = rulesOf(trial);
  const warnings = rules && trial.crd ? conversionWarnings(rules, trial.crd).filter(isFinal(trial)) : [];
  return located(trial, warnings).map((one) => ({ ...one, severity: 'warning' }));
}

const rulesOf = ({ conversion, plugin }: HandlerTrial): { rules?: Conversion; withCode: string[] } => ({
  rules: conversion ?? plugin?.conversion,
  withCode: plugin?.versionsWithCode ?? [],
});

/** A remark on what rules do alone is not final where a function may make up for it. */
function isFinal(trial: HandlerTrial): (remark: Remark) => boolean {
  const { rules, withCode } = rulesOf(trial);
  return ({ path: [, index] }) => !withCode.includes(rules?.versions[Number(index)]?.name ?? '');
}

function ruleErrors(trial: HandlerTrial): Remark[] {
  const { crd, inUse } = trial;
  const { rules } = rulesOf(trial);
  if (!rules || !crd) return [];
  return [
    ...checkRules(rules, crd, inUse),
    ...(inUse ? [] : misreadValues(rules, crd).filter(isFinal(trial))),
  ];
}

/** A plugin's rules are not in the set, so the message says which one is meant. */
const located = ({ plugin }: HandlerTrial, remarks: Remark[]): Remark[] =>
  plugin
    ? remarks.map(({ path, message, severity, id = message }) => ({
        path: ['plugin'],
        severity,
        id,
        message: plugin.conversion && path.length > 0 ? `${fieldPath(path)}: ${message}` : message,
      }))
    : under(['conversion'], remarks);

function judged(trial: HandlerTrial, ofConversion: Remark[]): HandlerJudgement {
  const { plugin } = trial;
  const remarks = located(trial, ofConversion);
  const errors = remarks.filter(isError);
  if (errors.length === 0) return { remarks };
  const message = plugin
    ? shorten(`In plugin "${plugin.name}", ${errors.map((one) => one.message).join('; ')}`, LONGEST_MESSAGE)
    : errors.map(({ path, message }) => `${fieldPath(path)}: ${message}`).join('; ');
  return { remarks, refusal: { reason: 'InvalidConversion', message } };
}
