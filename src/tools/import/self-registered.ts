import { type Json, valueAt } from '../../common/json.js';
import type { KubeObject } from '../../kube/resources.js';
import { asApplied } from '../../manifests/applied.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
import type { Source } from './sources.js';

const KNATIVE_SELECTOR = 'webhooks.knative.dev/exclude';
const KYVERNO_LABEL = 'webhook.kyverno.io/managed-by';

const listAt = (value: unknown, ...path: string[]): Json[] => {
  const list = valueAt(value, path);
  return Array.isArray(list) ? list : [];
};

/** What shows that a webhook's server writes its rules. Tekton's does so through Knative's library. */
function signOf({ manifest: { object }, name, fields }: Source): string | undefined {
  const lacksRules = (webhook: unknown): boolean =>
    valueAt(webhook, ['rules']) === undefined || JSON.stringify(valueAt(webhook, ['rules'])) === '[]';
  if (lacksRules(fields)) return 'has no rules';
  const applied = listAt(asApplied(object as unknown as KubeObject), 'webhooks');
  if (applied.some((webhook) => valueAt(webhook, ['name']) === name && lacksRules(webhook)))
    return 'was applied without rules';
  if (
    listAt(fields, 'namespaceSelector', 'matchExpressions').some(
      (term) => valueAt(term, ['key']) === KNATIVE_SELECTOR,
    )
  )
    return `selects by ${KNATIVE_SELECTOR}`;
  if (listAt(object, 'metadata', 'ownerReferences').some((owner) => valueAt(owner, ['kind']) === 'Namespace'))
    return 'is in a configuration that a Namespace owns';
  return valueAt(object, ['metadata', 'labels', KYVERNO_LABEL])
    ? `is in a configuration labelled ${KYVERNO_LABEL}`
    : undefined;
}

/**
 * Refuses webhooks whose server writes their rules. A copy would match nothing or miss later rules, and the server
 * needs the original.
 */
export const selfRegistered = (sources: Source[]): Diagnostic[] =>
  sources.flatMap((source) => {
    const sign = source.type !== 'Conversion' && signOf(source);
    if (!sign) return [];
    const { manifest, path, name } = source;
    const message = `${name} ${sign}, so its server fills in the rules, and a copy would not follow them. Keep ${manifest.name}, and leave it out of the input. If the server does not write its own caBundle, import --inject can keep its certificate`;
    return manifest.diagnose({ path, message });
  });
