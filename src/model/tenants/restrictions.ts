// What no grant allows.
import { NAME_LABEL, valuesTaken } from '../../admission/selectors.js';
import { isOnlyDraining } from '../../api/tenants/fence.js';
import { TENANT_LIMITS } from '../../api/tenants/set.js';
import type { Webhook } from '../../api/webhook.js';
import { GROUP } from '../../api/webhookset.js';
import { printJson } from '../../common/json.js';
import type { Remark } from '../../manifests/diagnostic.js';

type Path = Remark['path'];

/** A field that is added to webhooks is not for tenants until it is listed here. */
const FIELDS: string[] = [
  ...(['name', 'type', 'service', 'defaults', 'mutations', 'policy', 'tls', 'readiness'] as const),
  ...([
    'rules',
    'matchPolicy',
    'namespaceSelector',
    'objectSelector',
    'matchConditions',
    'exceptions',
  ] as const),
  ...([
    'failurePolicy',
    'timeoutSeconds',
    'sideEffects',
    'reinvocationPolicy',
    'admissionReviewVersions',
  ] as const),
  ...(['mode', 'enforceIn', 'disabled'] as const),
] satisfies (keyof Webhook)[];

const ONLY_FOR_ADMINISTRATORS = 'only a WebhookSet may have this';

function* expressionsOf({ matchConditions = [], policy = {} }: Webhook): Generator<[Path, string]> {
  for (const [index, { expression }] of matchConditions.entries())
    yield [['matchConditions', index, 'expression'], expression];
  function* within(value: unknown, path: Path): Generator<[Path, string]> {
    if (typeof value === 'string' && /expression$/i.test(String(path.at(-1)))) yield [path, value];
    if (typeof value !== 'object' || value === null) return;
    for (const [key, child] of Object.entries(value))
      yield* within(child, [...path, Array.isArray(value) ? Number(key) : key]);
  }
  yield* within(policy, ['policy']);
}

function* powers(namespace: string, webhook: Webhook): Generator<[Path, string]> {
  const { type, service, policy, tls, rules = [], matchConditions = [] } = webhook;
  if (type !== 'Mutating' && type !== 'Validating')
    yield [['type'], `only a WebhookSet may have type ${type}`];
  for (const [field, value] of Object.entries(webhook))
    if (value !== undefined && !FIELDS.includes(field)) yield [[field], ONLY_FOR_ADMINISTRATORS];
  if (webhook.reinvocationPolicy === 'IfNeeded')
    yield [['reinvocationPolicy'], "a second call could undo an administrator's mutation"];
  if (service && service.namespace !== namespace) yield [['service', 'namespace'], `must be ${namespace}`];
  if (tls && !service)
    yield [['tls'], "needs service: a hosted webhook's Secret is in the operator's namespace"];
  if (tls?.adopt)
    yield [['tls', 'adopt'], `${ONLY_FOR_ADMINISTRATORS}; delete the Secret, or use source Secret`];
  if (tls?.restart) yield [['tls', 'restart'], ONLY_FOR_ADMINISTRATORS];
  if (policy?.paramKind) yield [['policy', 'paramKind'], ONLY_FOR_ADMINISTRATORS];
  // Also in a string or a comment, so that this rests on no parser that differs from the API server's.
  for (const [path, expression] of expressionsOf(webhook))
    if (/\bauthorizer\b/.test(expression)) yield [path, 'only a WebhookSet may use the word authorizer'];
  for (const [index, { name }] of matchConditions.entries())
    if (name.startsWith(`${GROUP}/`))
      yield [['matchConditions', index, 'name'], `${GROUP}/ is the operator's prefix`];

  for (const [index, { scope }] of rules.entries())
    if (scope === 'Cluster')
      yield [['rules', index, 'scope'], 'only a WebhookSet may see cluster-scoped objects'];
  const names = valuesTaken(webhook.namespaceSelector, NAME_LABEL);
  if (!names.includes(namespace) && !names.includes('?'))
    yield [['namespaceSelector'], `leaves out ${namespace}, the only namespace that this webhook may see`];
  const onlyDraining = rules.every((rule) =>
    rule.apiGroups.every((group) => rule.resources.every((entry) => isOnlyDraining(rule, group, entry))),
  );
  if (rules.length > 0 && onlyDraining)
    yield [
      ['rules'],
      'only a WebhookSet may see a pod deleted, evicted or bound, as that could hold up a drain',
    ];
}

function* excesses(webhook: Webhook): Generator<[Path, string]> {
  const expressions = [...expressionsOf(webhook)];
  const counts: [Path, found: number | undefined, most: number, unit: string][] = [
    [[], Buffer.byteLength(printJson(webhook)), TENANT_LIMITS.bytes, 'bytes of JSON'],
    [['defaults'], webhook.defaults?.length, TENANT_LIMITS.steps, 'defaults'],
    [['mutations'], webhook.mutations?.length, TENANT_LIMITS.steps, 'steps'],
    [['matchConditions'], webhook.matchConditions?.length, TENANT_LIMITS.matchConditions, 'conditions'],
    [['exceptions'], webhook.exceptions?.length, TENANT_LIMITS.exceptions, 'exceptions'],
    [
      ['policy'],
      expressions.filter(([path]) => path[0] === 'policy').length,
      TENANT_LIMITS.expressions,
      'expressions',
    ],
  ];
  for (const [path, { length }] of expressions)
    counts.push([path, length, TENANT_LIMITS.expressionLength, 'characters']);
  for (const [path, found = 0, most, unit] of counts)
    if (found > most)
      yield [path, `has ${found} ${unit}, and the limit in a NamespacedWebhookSet is ${most}`];
}

/** The first thing in a webhook that a tenant may not have under any grant. */
export function restrictionOn(namespace: string, webhook: Webhook): Remark | undefined {
  for (const found of [powers(namespace, webhook), excesses(webhook)])
    for (const [path, message] of found) return { path, message };
  return undefined;
}
