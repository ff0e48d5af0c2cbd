// A policy with `workloads` judges templates, which lack what steps give only to Pods.
import { covers } from '../admission/rules.js';
import type { PodExpression } from '../admission/workloads/rewrite.js';
import { expandPath } from '../api/mutations/pointers.js';
import type { Mutation } from '../api/mutations/schema.js';
import type { Webhook } from '../api/webhook.js';
import { WORKLOAD_KINDS, type WorkloadKind } from '../api/workloads.js';
import { isObject } from '../common/json.js';
import { EVERY } from '../common/pointer.js';
import { some } from '../common/words.js';
import { type TypeFinding, warningAt } from './report.js';

const PODS = { group: '', version: 'v1', plural: 'pods', namespaced: true };

const stepsOf = ({ mutations, defaults = [] }: Webhook): Mutation[] => mutations ?? defaults;

/** The paths that a set's steps write in a kind of workload, when it is created and when it is edited. */
function pathsIn(kind: WorkloadKind, webhooks: Webhook[]): Set<string> {
  const writes = ({ rules = [] }: Webhook): boolean =>
    ['CREATE', 'UPDATE'].every((operation) =>
      rules.some((rule) => covers(rule, operation, { ...kind, namespaced: true })),
    );
  const steps = webhooks.filter(writes).flatMap(stepsOf);
  return new Set(steps.map(({ path }) => expandPath(path, kind.template).join('/')));
}

/** Whether an expression with these field names and strings looks at what a step writes. */
function looksAt(names: Set<string>, { path, item, registry }: Mutation): boolean {
  const keys = expandPath(path, []).filter((key) => key !== EVERY && !/^\d+$/.test(key));
  if (!keys.slice(-2).every((key) => names.has(key))) return false;
  // Most rules read the containers and their images, without needing one in particular.
  if (registry) return [...names].some((name) => name.includes(registry.to.replace(/\/.*/, '')));
  if (item === undefined) return true;
  const identity = isObject(item) ? (item.name ?? item.key) : item;
  return typeof identity !== 'string' || names.has(identity);
}

/** The webhooks of another set, under the names by which a warning knows them. */
export const ofOtherSet = (set: string, webhooks: Webhook[]): Webhook[] =>
  webhooks.filter(({ disabled }) => !disabled).map((one) => ({ ...one, name: `${set}/${one.name}` }));

/** `webhooks` are all those of its set, and then those `ofOtherSet`. */
export async function podOnlyStepWarnings({ policy }: Webhook, webhooks: Webhook[]): Promise<TypeFinding[]> {
  if (!policy?.workloads) return [];
  const { variables = [], validations = [], excludeRules = [] } = policy;
  const judged = WORKLOAD_KINDS.filter(
    (kind) => !excludeRules.some((rule) => covers(rule, 'CREATE', { ...kind, namespaced: true })),
  ).map((kind) => ({ ...kind, written: pathsIn(kind, webhooks) }));
  const podOnly = webhooks
    .filter(({ rules = [] }) => rules.some((rule) => covers(rule, 'CREATE', PODS)))
    .flatMap((webhook) =>
      stepsOf(webhook).flatMap((step, index) => {
        const inPod = expandPath(step.path, []);
        const kinds = judged
          .filter(({ template, written }) => !written.has([...template, ...inPod].join('/')))
          .map(({ kind }) => kind);
        const place = `${webhook.mutations ? 'mutations' : 'defaults'}[${index}] of webhook ${webhook.name}`;
        return kinds.length > 0 ? { step, kinds, place } : [];
      }),
    );
  if (podOnly.length === 0) return [];

  const { readPodExpression } = await import('../admission/workloads/rewrite.js');
  const ofVariables = new Map<string, Set<string>>();
  const namesIn = ({ mentions, variables: read }: PodExpression): Set<string> =>
    new Set([
      ...mentions.fields,
      ...mentions.texts,
      ...[...(read === 'all' ? ofVariables.keys() : read)].flatMap((name) => [
        ...(ofVariables.get(name) ?? []),
      ]),
    ]);
  for (const { name, expression } of variables) ofVariables.set(name, namesIn(readPodExpression(expression)));

  return validations.flatMap(({ expression }, index) => {
    const names = namesIn(readPodExpression(expression));
    const found = podOnly.find(({ step }) => looksAt(names, step));
    if (!found) return [];
    const { step, kinds, place } = found;
    const which = kinds.length === WORKLOAD_KINDS.length ? 'workload' : some(kinds);
    return warningAt(
      ['policy', 'validations', index, 'expression'],
      `this reads ${step.path}, which ${place} changes in a Pod but not in the template of a ${which}, so one whose Pods would pass can be denied; ` +
        'use mutations with /$pod on CREATE and UPDATE of workloads too, or move this to a policy without workloads',
    );
  });
}
