// `policy.workloads`: the second policy, which judges the Pod that a workload's template would make.
// A part that a template cannot answer is left to the Pods, so that it denies no good workload.
import { all, literal } from '../../api/cel.js';
import { onOneLine } from '../../api/conditions.js';
import type { Exception } from '../../api/exceptions/schema.js';
import type { MatchRule, Requirement } from '../../api/matching.js';
import type { Policy } from '../../api/policy.js';
import { allows } from '../../api/reach.js';
import { splitFenced } from '../../api/tenants/fence.js';
import type { Webhook } from '../../api/webhook.js';
import { GROUP } from '../../api/webhookset.js';
import { WORKLOAD_KINDS } from '../../api/workloads.js';
import { requirementsOf } from '../selectors.js';
import { CONTROLLER_LABELS, isKind, type Mentions, onTemplate, podOfTemplate } from './pod.js';
import { EVERY_KIND, type Gap, type PodExpression, readPodExpression } from './rewrite.js';

const POD = 'webhookset_pod';

const RULES = [...new Set(WORKLOAD_KINDS.map(({ group }) => group))].map((group): MatchRule => {
  const kinds = WORKLOAD_KINDS.filter((one) => one.group === group);
  return {
    apiGroups: [group],
    apiVersions: [...new Set(kinds.map(({ version }) => version))],
    operations: ['CREATE', 'UPDATE'],
    resources: kinds.map(({ plural }) => plural),
  };
});

const condition = (name: string, expression: string): { name: string; expression: string } => ({
  name: `${GROUP}/${name}`,
  expression,
});

const NEW_TEMPLATE = condition(
  'new-template',
  `request.operation == "CREATE" || ${onTemplate((path) => `object.${path} != oldObject.${path}`)}`,
);
const NO_CONTROLLER = condition(
  'no-controller',
  '!has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o, has(o.controller) && o.controller == true)',
);

/** No label can have this value. */
const ABSENT = '?';

function holdsForTemplate({ key, operator, values = [] }: Requirement): string {
  const label = onTemplate(
    (path) => `object.${path}.?metadata.?labels[?${literal(key)}].orValue("${ABSENT}")`,
  );
  const isIn = `(${label} in ${literal(operator.endsWith('In') ? values : [ABSENT])})`;
  const holds = operator === 'In' || operator === 'DoesNotExist' ? isIn : `!${isIn}`;
  const untold = CONTROLLER_LABELS.get(key);
  return untold ? all(`!(${isKind(...untold)})`, holds) : holds;
}

/** An exception for a Pod's creation is also for the workload that leads to it. */
function widened(exception: Exception): Exception {
  const { names, resources, operations = ['*'] } = exception;
  const isForPods =
    resources?.some(({ apiGroup, resource }) => apiGroup === '' && resource === 'pods') ?? true;
  // No workload has the name of its Pods.
  if (names || !isForPods || !allows(operations, 'CREATE')) return exception;
  return { ...exception, resources: undefined, operations: ['*'] };
}

const kindsIn = (gaps: Gap[]): string[] => [...new Set(gaps.flatMap(({ kinds }) => kinds))];
const isTotal = (gaps: Gap[]): boolean => kindsIn(gaps).length === EVERY_KIND.length;

function forWorkloads(text: string): string {
  const read = readPodExpression(text);
  if (isTotal(read.gaps)) return 'false';
  // A match condition cannot read a variable.
  const holds = read.readsPod
    ? `[${podOfTemplate(read.mentions)}].all(${POD}, ${read.on(POD)})`
    : read.on(POD);
  return read.gaps.length > 0 ? `!(${isKind(...kindsIn(read.gaps))}) && (${holds})` : holds;
}

/** Reads the expressions of one policy, each with the gaps of the variables that it reads. */
class PolicyReader {
  readonly mentions: Mentions = { fields: new Set(), texts: new Set() };
  readonly variables = new Map<string, PodExpression>();

  constructor({ variables = [] }: Policy) {
    for (const { name, expression } of variables) this.variables.set(name, this.read(expression));
  }

  read(text: string): PodExpression {
    const read = readPodExpression(text);
    for (const name of read.mentions.fields) this.mentions.fields.add(name);
    for (const name of read.mentions.texts) this.mentions.texts.add(name);
    const names = [...(read.variables === 'all' ? this.variables.keys() : read.variables)];
    const inherited = names.flatMap((name) => this.variables.get(name)?.gaps ?? []);
    return { ...read, gaps: [...new Set([...read.gaps, ...inherited])] };
  }
}

function policyForWorkloads(policy: Policy): Policy {
  const pod = `variables.${POD}`;
  const reader = new PolicyReader(policy);
  const validations = (policy.validations ?? []).map(({ expression, message, messageExpression, reason }) => {
    const read = reader.read(expression);
    const unless = read.gaps.length > 0 ? `${isKind(...kindsIn(read.gaps))} || ` : '';
    const words = messageExpression === undefined ? undefined : reader.read(messageExpression);
    return {
      expression: isTotal(read.gaps) ? 'true' : unless ? `${unless}(${read.on(pod)})` : read.on(pod),
      // The API server's own words would quote the changed expression.
      message: message?.trim() || `failed expression: ${onOneLine(expression)}`,
      messageExpression: words && !isTotal(words.gaps) ? words.on(pod) : undefined,
      reason,
    };
  });
  const auditAnnotations = (policy.auditAnnotations ?? []).map(({ key, valueExpression }) => {
    const read = reader.read(valueExpression);
    return { key, valueExpression: read.gaps.length > 0 ? 'null' : read.on(pod) };
  });
  return {
    ...policy,
    workloads: undefined,
    variables: [
      { name: POD, expression: podOfTemplate(reader.mentions) },
      ...[...reader.variables].map(([name, read]) => ({ name, expression: read.on(pod) })),
    ],
    validations,
    auditAnnotations,
    // Missing params deny before any match condition, so they would stop scaling, and workloads that are not selected.
    paramRef: policy.paramRef && { ...policy.paramRef, parameterNotFoundAction: 'Allow' },
  };
}

/** The webhook that judges workloads as `webhook`, whose policy is on Pods, judges their Pods. */
export function workloadWebhookOf({ objectSelector, ...webhook }: Webhook): Webhook {
  const { matchConditions = [], policy = {}, exceptions } = webhook;
  const selected = requirementsOf(objectSelector).map(holdsForTemplate);
  return {
    ...webhook,
    rules: RULES,
    matchConditions: [
      NEW_TEMPLATE,
      NO_CONTROLLER,
      ...(selected.length > 0 ? [condition('template-labels', all(...selected))] : []),
      ...matchConditions.map(({ name, expression }) => {
        const [fence, own] = splitFenced(matchConditions, expression);
        return { name, expression: fence + (own && forWorkloads(own)) };
      }),
    ],
    exceptions: exceptions?.map(widened),
    policy: policyForWorkloads(policy),
  };
}

/** A part of a webhook that is left to the Pods of some kinds of workload. */
export interface LeftToPods extends Gap {
  path: (string | number)[];
  /** Of every kind. */
  total: boolean;
}

export function leftToPods({ matchConditions = [], policy = {} }: Webhook): LeftToPods[] {
  const reader = new PolicyReader(policy);
  const parts: [LeftToPods['path'], string][] = [];
  matchConditions.forEach(({ expression }, i) => {
    const [, own] = splitFenced(matchConditions, expression);
    if (own) parts.push([['matchConditions', i, 'expression'], own]);
  });
  policy.validations?.forEach((one, i) =>
    parts.push([['policy', 'validations', i, 'expression'], one.expression]),
  );
  policy.auditAnnotations?.forEach((one, i) =>
    parts.push([['policy', 'auditAnnotations', i, 'valueExpression'], one.valueExpression]),
  );
  return parts.flatMap(([path, text]) => {
    const { gaps } = reader.read(text);
    const [widest] = gaps.toSorted((a, b) => b.kinds.length - a.kinds.length);
    return widest ? { path, kinds: kindsIn(gaps), why: widest.why, total: isTotal(gaps) } : [];
  });
}
