// What the grants of a cluster let one namespace do.
import { requirementsOf, selects } from '../../admission/selectors.js';
import type { Installation } from '../../api/guard.js';
import type { Requirement } from '../../api/matching.js';
import { isCustomGroup } from '../../api/reach.js';
import type { GrantSpec } from '../../api/tenants/grant.js';
import type { Webhook } from '../../api/webhook.js';
import { GROUP } from '../../api/webhookset.js';
import { WORKLOAD_KINDS } from '../../api/workloads.js';
import type { Remark } from '../../manifests/diagnostic.js';

export interface Tenancy {
  namespace: string;
  installation: Installation;
  /** Those that select the namespace. They add up. */
  grants: GrantSpec[];
  /** The highest of them. */
  maxWebhooks: number;
  /** Those of all of them. */
  exemptGroups: string[];
}

/** The operator's namespace holds every set's keys, and the lockout guard skips both. */
export const isReserved = (namespace: string, installation: Installation): boolean =>
  ['kube-system', installation.namespace].includes(namespace);

/** `labels` include kubernetes.io/metadata.name, as on a stored Namespace. */
export function tenancyOf(
  { name, labels = {} }: { name: string; labels?: Record<string, string> },
  all: GrantSpec[],
  installation: Installation,
): Tenancy {
  const grants = isReserved(name, installation)
    ? []
    : all.filter(({ namespaceSelector }) => selects(namespaceSelector, labels));
  return {
    namespace: name,
    installation,
    grants,
    maxWebhooks: Math.max(0, ...grants.map(({ maxWebhooks }) => maxWebhooks)),
    exemptGroups: [...new Set(grants.flatMap(({ exemptGroups }) => exemptGroups))].sort(),
  };
}

/** One resource that a webhook sees, and the field that says so. */
interface Need {
  group: string;
  entry: string;
  path: Remark['path'];
}

export function* needsOf({ rules = [], policy }: Webhook): Generator<Need> {
  for (const [index, { apiGroups, resources }] of rules.entries())
    for (const group of new Set(apiGroups))
      for (const entry of new Set(resources)) yield { group, entry, path: ['rules', index] };
  if (!policy?.workloads) return;
  for (const { group, plural } of WORKLOAD_KINDS)
    yield { group, entry: plural, path: ['policy', 'workloads'] };
}

function covers({ resources }: GrantSpec, { group, entry }: Need): boolean {
  const names = isCustomGroup(group)
    ? [entry, entry.replace(/^[^/]*/, '*')]
    : entry.includes('*')
      ? []
      : [entry];
  return (
    group !== GROUP &&
    resources.some(
      (one) => one.apiGroups.includes(group) && names.some((name) => one.resources.includes(name)),
    )
  );
}

export interface Allowance {
  maxTimeoutSeconds: number;
  /** The selectors of the grants that the webhook rests on. */
  requirements: Requirement[];
}

/** What the grants allow a webhook, or the first thing that they do not. */
export function allowanceFor({ grants, namespace }: Tenancy, webhook: Webhook): Allowance | Remark {
  const ofType = grants
    .filter(({ types }) => (types as string[]).includes(webhook.type))
    .sort((a, b) => b.maxTimeoutSeconds - a.maxTimeoutSeconds);
  if (ofType.length === 0)
    return {
      path: ['type'],
      message: `no WebhookGrant lets namespace ${namespace} have a ${webhook.type} webhook`,
    };
  const used = new Set<GrantSpec>();
  for (const need of needsOf(webhook)) {
    const grant = ofType.find((one) => covers(one, need));
    if (grant) {
      used.add(grant);
      continue;
    }
    const what = `${JSON.stringify(need.entry)} in API group ${JSON.stringify(need.group)}`;
    const message = `no WebhookGrant lets a ${webhook.type} webhook of namespace ${namespace} see ${what}`;
    return { path: need.path, message };
  }
  const maxTimeoutSeconds = Math.min(30, ...[...used].map((grant) => grant.maxTimeoutSeconds));
  if ((webhook.timeoutSeconds ?? 0) > maxTimeoutSeconds)
    return { path: ['timeoutSeconds'], message: `the WebhookGrant allows at most ${maxTimeoutSeconds}` };
  return {
    maxTimeoutSeconds,
    requirements: [...used].flatMap(({ namespaceSelector }) => requirementsOf(namespaceSelector)),
  };
}
