// Rules, selectors and backends that are each valid, and that together never act or block too much.
import { type Installation, skipsNamespace } from '../api/guard.js';
import { allows } from '../api/reach.js';
import { partsOf } from '../api/shadow-parts.js';
import type { Webhook } from '../api/webhook.js';
import type { Endpoint } from '../schema/catalog.js';
import { type TypeFinding, warningAt } from './report.js';
import type { Coverage } from './rules.js';
import { isNamespace } from '../admission/attributes.js';
import { NAME_LABEL, requirementsOf, selects, valuesTaken } from '../admission/selectors.js';
import { quote, some } from '../common/words.js';

export function matchingWarnings(
  webhook: Webhook,
  coverage: Coverage,
  installation?: Installation,
): TypeFinding[] {
  const { rules = [], defaults, mutations, objectSelector, namespaceSelector } = webhook;
  const only = (test: (endpoint: Endpoint) => boolean): boolean =>
    coverage.complete && coverage.endpoints.length > 0 && coverage.endpoints.every(test);
  const warnings: TypeFinding[] = [];
  const warn = (field: keyof Webhook, message: string): void =>
    void warnings.push(warningAt([field], message));

  const writes = rules.some(({ operations }) =>
    ['CREATE', 'UPDATE', 'CONNECT'].some((one) => allows(operations, one)),
  );
  if ((defaults ?? mutations) && rules.length > 0 && !writes)
    warn(
      defaults ? 'defaults' : 'mutations',
      'these never act: a DELETE has no object to change; add CREATE or UPDATE to the rules',
    );

  for (const field of ['namespaceSelector', 'objectSelector'] as const) {
    const keys = new Set(requirementsOf(webhook[field]).map(({ key }) => key));
    const impossible = [...keys].find((key) => valuesTaken(webhook[field], key).length === 0);
    if (impossible !== undefined)
      warn(field, `this selects nothing: what it asks of ${quote(impossible)} cannot all hold`);
  }

  if (!selects(objectSelector, {}) && only(({ operations }) => operations.every((one) => one === 'CONNECT')))
    warn('objectSelector', "this selects nothing: a CONNECT's object is its options, which have no labels");

  if (!selects(namespaceSelector, {}) && only((one) => !one.namespaced && !isNamespace(one)))
    warn(
      'namespaceSelector',
      'this is ignored: the rules match only cluster-scoped resources, and all of those are selected',
    );

  const nowhere = enforcedNowhere(
    webhook,
    installation,
    only((one) => !one.namespaced),
  );
  if (nowhere) warn('enforceIn', `this enforces nothing: ${nowhere}`);

  const names = valuesTaken(namespaceSelector, NAME_LABEL);
  if (installation && names.length > 0 && only(({ namespaced }) => namespaced)) {
    if (names.every((name) => name && skipsNamespace(webhook, installation, name)))
      warn(
        'namespaceSelector',
        `this selects only ${some(names.map(String))}, which the lockout guard exempts; see lockoutGuard`,
      );
  }
  return warnings;
}

/** Why a canary is a shadow everywhere, if it is. */
function enforcedNowhere(
  webhook: Webhook,
  installation: Installation | undefined,
  clusterScoped: boolean,
): string | undefined {
  const { enforceIn } = webhook;
  if (!enforceIn) return undefined;
  const selector = partsOf(webhook).find(({ role }) => role === 'enforced')?.webhook.namespaceSelector;
  if (clusterScoped || !selector)
    return 'the rules match no namespaced resource, and cluster-scoped objects stay in the shadow';
  if (valuesTaken(selector, enforceIn.key).length === 0)
    return 'namespaceSelector leaves out every namespace with these values';
  return valuesTaken(selector, NAME_LABEL).every(
    (name) => name && installation && skipsNamespace(webhook, installation, name),
  )
    ? 'the lockout guard exempts every namespace that it selects'
    : undefined;
}
