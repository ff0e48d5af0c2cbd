import { compileException, describeRequests } from '../api/exceptions/match.js';
import { compileRequests } from '../api/exemptions/compile.js';
import type { Exemption } from '../api/exemptions/exemption.js';
import { exclusionsOf, type Installation, skipsNamespace, tiersOf } from '../api/guard.js';
import { partsOf } from '../api/shadow-parts.js';
import { isShadow } from '../api/shadow.js';
import type { Webhook } from '../api/webhook.js';
import { WORKLOAD_KINDS } from '../api/workloads.js';
import { memoize } from '../common/memo.js';
import { type Attributes, variablesOf } from './attributes.js';
import type { Conditions } from './conditions.js';
import {
  type Cause,
  criteriaOfEntry,
  match,
  type Match,
  matchOf,
  matchTerms,
  meetsNamespace,
  meetsRules,
  type Term,
} from './match.js';
import { anyOf, not, type Ternary } from './ternary.js';
import { workloadWebhookOf } from './workloads/policy.js';

// Whether a request reaches a webhook of a set, going by its spec. Each exemption and exception is judged by the
// very expression that the operator registers for it.

export interface WebhookMatch extends Match {
  /** How the webhook takes the request, if it does and that is known. */
  entry?: 'enforced' | 'fail-open' | 'shadow';
}

interface CompiledExemption extends Exemption {
  expression: string;
}

/** Whether a webhook only watches this request. */
export function isShadowed(webhook: Webhook, request: Attributes): Ternary {
  const { enforceIn } = webhook;
  if (!isShadow(webhook)) return false;
  if (!enforceIn || !request.endpoint.namespaced) return true;
  return meetsNamespace({ matchExpressions: [{ ...enforceIn, operator: 'NotIn' }] }, request);
}

// What follows from a webhook alone is built once, however many requests it is matched with.
const partsOnce = memoize(partsOf);
const workloadWebhookOnce = memoize(workloadWebhookOf);

const exceptionsOnce = memoize(({ exceptions = [] }: Webhook) =>
  exceptions.map((exception) => ({
    subject: `the exception for ${describeRequests(exception)} (${JSON.stringify(exception.reason)})`,
    expression: compileException(exception),
  })),
);

const guardOnce = memoize((webhook: Webhook) =>
  memoize((installation: Installation) => {
    const compiled = (exemptions: Exemption[]): CompiledExemption[] =>
      exemptions.map((one) => ({ ...one, expression: compileRequests(one.requests) }));
    const { skipped, failsOpen } = tiersOf(webhook, installation);
    return {
      skipped: compiled(skipped),
      failsOpen: compiled(failsOpen),
      ...exclusionsOf(webhook, installation),
    };
  }),
);

/** `webhook` has no expired exceptions. Pass the same object for each request. */
export function matchWebhook(
  webhook: Webhook,
  installation: Installation,
  request: Attributes,
  conditions: Conditions,
): WebhookMatch {
  const own = matchByOwnRules(webhook, installation, request, conditions);
  const { group, plural } = request.endpoint;
  const isWorkload = WORKLOAD_KINDS.some((one) => one.group === group && one.plural === plural);
  if (!webhook.policy?.workloads || !isWorkload || own.answer === 'yes') return own;
  const byTemplate = matchByOwnRules(workloadWebhookOnce(webhook), installation, request, conditions);
  return byTemplate.answer === 'no' && own.causes[0]?.by !== 'rules' ? own : byTemplate;
}

function matchByOwnRules(
  webhook: Webhook,
  installation: Installation,
  request: Attributes,
  conditions: Conditions,
): WebhookMatch {
  const { constraints, ...criteria } = criteriaOfEntry(webhook);
  const excludeResourceRules = webhook.policy?.excludeRules;
  const terms = matchTerms(
    {
      ...criteria,
      isPolicy: webhook.policy !== undefined,
      constraints: constraints.map((one) => ({ ...one, excludeResourceRules })),
    },
    request,
    conditions,
  );
  if (terms[0]?.[1].by === 'rules') return matchOf(terms);
  if (webhook.disabled) return matchOf([[false, { by: 'disabled', text: 'it is disabled' }]]);

  // What the guard reads of an object is the same in every version.
  const variables = variablesOf(request);
  for (const { subject, expression } of exceptionsOnce(webhook)) {
    const excepted = conditions.holds(expression, variables);
    terms.push([not(excepted), { by: 'exception', subject, text: `${subject} lets it past` }]);
  }

  // Each part of a canary has the guard of its own rules.
  const parts = partsOnce(webhook).filter(
    (part) => match(criteriaOfEntry(part.webhook), request).answer !== 'no',
  );
  const guarded = parts[0]?.webhook ?? webhook;
  const isIn = ({ expression }: CompiledExemption): Ternary => conditions.holds(expression, variables);
  const { skipped, failsOpen, excludedRules, excludedNamespaces } = guardOnce(guarded)(installation);
  terms.push(
    ...skipped.map((one): Term => [not(isIn(one)), guardCause(guarded, installation, request, one)]),
  );
  if (webhook.policy) {
    const excluded = anyOf([
      meetsRules(excludedRules, request),
      request.namespace !== undefined && excludedNamespaces.includes(request.namespace),
    ]);
    terms.push([not(excluded), guardCause(guarded, installation, request)]);
  }

  const found = matchOf(terms);
  const shadowed = isShadowed(webhook, request);
  if (found.answer === 'no' || shadowed === undefined) return found;
  if (shadowed) return { ...found, entry: 'shadow' };
  const open = anyOf(failsOpen.map(isIn));
  return open === undefined ? found : { ...found, entry: open ? 'fail-open' : 'enforced' };
}

function guardCause(
  webhook: Webhook,
  installation: Installation,
  { endpoint, namespace = '' }: Attributes,
  exemption?: Exemption,
): Cause {
  const exempts = (what: string): Cause => ({ by: 'guard', text: `the lockout guard exempts ${what}` });
  if (endpoint.namespaced && skipsNamespace(webhook, installation, namespace))
    return exempts(`namespace ${namespace}`);
  // The object alone does not explain an exemption that depends on who asks, or on the operation.
  const { by, anyOf: cases } = exemption?.requests ?? {};
  if (exemption && (by ?? cases)) return exempts(exemption.descriptions.join(', '));
  return exempts(`this ${endpoint.kind?.kind ?? 'object'}`);
}
