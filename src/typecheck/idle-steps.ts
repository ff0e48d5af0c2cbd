// Steps that fit the schemas, and yet never act or do not do what they seem to say.
import { isDeepStrictEqual } from 'node:util';
import { overlap } from '../api/defaulting.js';
import { invalidLiteral } from '../api/literals.js';
import { podListKeys, podPathsFor } from '../api/mutations/pod.js';
import {
  actionField,
  NAMESPACE_OBJECT,
  type Step,
  stepOf,
  type Test,
  opposedTests,
} from '../api/mutations/step.js';
import { expandSource } from '../api/mutations/pointers.js';
import { sourcePointersOf } from '../api/mutations/template.js';
import { member } from '../api/mutations/where.js';
import { allows } from '../api/reach.js';
import { checkedFields } from '../api/syntax.js';
import type { Webhook } from '../api/webhook.js';
import { isObject, printJson } from '../common/json.js';
import { EVERY, printPointer } from '../common/pointer.js';
import type { Path } from './observation.js';
import { type TypeFinding, warningAt } from './report.js';
import type { Coverage } from './rules.js';
import { didYouMean, nearest, quote, some } from '../common/words.js';

type Doubt = [field: Path, message: string] | undefined;

interface Scope extends Pick<Coverage, 'endpoints' | 'complete'> {
  webhook: Webhook;
  steps: Step[];
  /** Under these rules, an object is always a Pod. */
  onlyPods: boolean;
}

const CHECKS = [literalPlaceholder, absentSource, contradictoryTests, preempted, defaultToleration, identity];

export function idleStepWarnings(webhook: Webhook, { endpoints, complete }: Coverage): TypeFinding[] {
  const { rules = [], mutations = [] } = webhook;
  const [podPath] = podPathsFor(rules);
  const steps = mutations.map((mutation, index) => stepOf(mutation, index, podPath));
  const onlyPods =
    complete && endpoints.length > 0 && endpoints.every(({ kind }) => kind.kind === 'Pod' && !kind.group);
  const scope = { webhook, steps, endpoints, complete, onlyPods };
  return steps.flatMap((step) =>
    [
      ...CHECKS.map((check) => check(step, scope)),
      ...step.tests.map((test, index) => impossibleValue(test, index, scope)),
    ]
      .filter((doubt) => doubt !== undefined)
      .map(([field, message]) => warningAt(['mutations', step.index, ...field], message)),
  );
}

function literalPlaceholder({ action, index }: Step, { webhook }: Scope): Doubt {
  if (webhook.mutations?.[index]?.templates) return undefined;
  const [placeholder] = ('value' in action && /\$\{\/[^{}"]*\}/.exec(printJson(action.value))) || [];
  if (placeholder === undefined) return undefined;
  return [[action.type], `${quote(placeholder)} is written as it stands; to fill it in, set templates: true`];
}

function absentSource(step: Step, { webhook, endpoints, complete }: Scope): Doubt {
  const { rules = [], mutations = [] } = webhook;
  const mutation = mutations[step.index];
  if (!mutation) return undefined;
  const field = [actionField(mutation, step)];
  const roots = sourcePointersOf(mutation).map((pointer) => expandSource(pointer)[0]);
  const updates = rules.some(({ operations }) => allows(operations, 'UPDATE'));
  if (roots.includes('oldObject') && !updates)
    return [field, 'only an UPDATE has an oldObject, so this never acts; add UPDATE to the rules'];
  const clusterScoped = complete && endpoints.length > 0 && endpoints.every(({ namespaced }) => !namespaced);
  if (roots.includes(NAMESPACE_OBJECT) && clusterScoped)
    return [
      field,
      'the rules match only cluster-scoped objects, which have no namespaceObject, so this never acts',
    ];
  return undefined;
}

function contradictoryTests(step: Step): Doubt {
  // Under a `*` of their own, two tests can hold for different items.
  const test = opposedTests(step, step).find(({ path, shared }) => !path.includes(EVERY, shared));
  return (
    test && [
      ['where', step.tests.indexOf(test)],
      'all tests must hold, and another one rules this one out, so the step never acts; to take either value, list both in one test',
    ]
  );
}

/** An earlier step has always set the field, or added an item with these keys. */
function preempted(step: Step, { webhook, steps }: Scope): Doubt {
  const { action, path, overwrite } = step;
  if (overwrite || action.type === 'remove' || action.type === 'registry') return undefined;
  const keys = action.type === 'item' ? (action.keys ?? podListKeys(webhook.rules ?? [], path)) : undefined;
  const fills = ({ action: other }: Step): boolean => {
    if ('fills' in other && other.fills.length > 0) return false;
    if (action.type !== 'item') return other.type === 'value';
    if (other.type !== 'item' || !keys || !isObject(action.value)) return false;
    return keys.every((key) => isDeepStrictEqual(member(action.value, key), member(other.value, key)));
  };
  const near = steps.filter((other) => other !== step && overlap(other.path, path));
  const first = near.find(
    (other) =>
      other.index < step.index &&
      other.tests.length === 0 &&
      isDeepStrictEqual(other.path, path) &&
      fills(other),
  );
  if (!first || near.some((other) => other.action.type === 'remove')) return undefined;
  const [what, remedy] = keys
    ? [
        `added an item with the same ${keys.join(' and ')}`,
        'set keys that tell them apart, or overwrite: true',
      ]
    : ['set this field', 'put this step first, or set overwrite: true'];
  const field = actionField(webhook.mutations?.[step.index] ?? { path: '' }, step);
  return [[field], `mutations[${first.index}] has already ${what}, so this never acts; ${remedy}`];
}

const NODE_TAINTS: unknown[] = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

function defaultToleration({ action, path, overwrite }: Step, { onlyPods }: Scope): Doubt {
  if (action.type !== 'item' || action.keys || overwrite || !onlyPods || path.at(-1) !== 'tolerations')
    return undefined;
  if (!NODE_TAINTS.includes(member(action.value, 'key')) || member(action.value, 'effect') !== 'NoExecute')
    return undefined;
  return [
    ['item'],
    'the API server adds this toleration before it calls a webhook, so the item is never added; ' +
      "use the plugin default-toleration-seconds, or overwrite: true, which also replaces a Pod's own",
  ];
}

const IDENTITY = ['/apiVersion', '/kind', '/metadata/namespace'];

function identity({ path, action, overwrite }: Step): Doubt {
  const pointer = printPointer(path);
  return IDENTITY.includes(pointer) && (overwrite || action.type === 'remove')
    ? [
        ['path'],
        `a webhook cannot change ${pointer}: the API server refuses the object, or takes the change back`,
      ]
    : undefined;
}

const IMAGE_TEXT = /^[\w./:@[\]-]*$/;

/** A value that its field never has, as when a pattern is given to `In`, or a regular expression to `Matches`. */
function impossibleValue(
  { operator, values = [], path, ofNamespace }: Test,
  index: number,
  scope: Scope,
): Doubt {
  const field = ['where', index, 'values'];
  if (printPointer(path) === '/kind' && !ofNamespace && operator === 'In' && scope.complete) {
    const kinds = [...new Set(scope.endpoints.map(({ kind }) => kind.kind))];
    const stray = kinds.length > 0 ? values.find((one) => !kinds.includes(one)) : undefined;
    return stray === undefined
      ? undefined
      : [
          field,
          `the rules match ${some(kinds)}, and never ${quote(stray)}${didYouMean(nearest(stray, kinds))}`,
        ];
  }
  const isImage = path.at(-1) === 'image' && /containers$/i.test(path.at(-3) ?? '');
  const isPossible = (text: string): boolean =>
    isImage
      ? IMAGE_TEXT.test(text)
      : invalidLiteral({ path: printPointer(path), value: text }, checkedFields())?.field !== 'value';
  const stray = values.find((one) => !isPossible(operator === 'Matches' ? one.replaceAll(EVERY, 'x') : one));
  if (stray === undefined) return undefined;
  const hint =
    operator === 'Matches'
      ? '; in a pattern, only * is special'
      : stray.includes(EVERY)
        ? '; for a pattern, use the operator Matches'
        : '';
  return [field, `this field is never ${operator === 'Matches' ? 'like ' : ''}${quote(stray)}${hint}`];
}
