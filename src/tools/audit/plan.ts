import type { MatchRule } from '../../api/matching.js';
import { allows } from '../../api/reach.js';
import { isShadow } from '../../api/shadow.js';
import { isAdmission, type Webhook } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { workloadKindOf } from '../../api/workloads.js';
import { groupBy } from '../../common/group.js';
import { conditionOf, webhookStatusOf } from '../../model/summary.js';
import type { Served } from '../../kube/served.js';
import { apiVersionOf, type Endpoint, resourceName } from '../../schema/catalog.js';
import { exemptionOf } from '../../typecheck/rules.js';
import { some } from '../../common/words.js';
import type { Operation } from './api.js';
import type { Hook } from './hooks.js';
import { covers } from '../../admission/rules.js';

/** A webhook that is audited. */
export interface AuditedWebhook {
  /** `SET/NAME`. */
  id: string;
  set: WebhookSet;
  webhook: Webhook;
  hooks: Hook[];
  endpoints: Endpoint[];
  /** Why its audit cannot come out clean, whatever the objects are. */
  errors: string[];
  notes: string[];
}

export const OPERATIONS: Operation[] = ['CREATE', 'UPDATE'];

export const describeMode = (webhook: Webhook): string => {
  const { enforceIn } = webhook;
  if (enforceIn) return `Shadow, enforced in ${enforceIn.key}=${enforceIn.values.join('|')}`;
  return isShadow(webhook) ? 'Shadow' : 'Enforce';
};

/** A review, such as a TokenReview, can only be created, and is never stored. */
const isStored = ({ subresource, operations }: Endpoint): boolean =>
  !subresource && operations.some((operation) => operation !== 'CREATE');

const judges = (rule: MatchRule, endpoint: Endpoint): boolean =>
  OPERATIONS.some((one) => endpoint.operations.includes(one) && covers(rule, one, endpoint));

/** Each resource once, in the version that the cluster prefers among those that the rules name. */
function endpointsFor(webhook: Webhook, rules: MatchRule[], served: Served[]): Endpoint[] {
  const matching = served
    .flatMap(({ available, endpoints }) => (available ? endpoints : []))
    .filter((one) => isStored(one) && rules.some((rule) => judges(rule, one)))
    .filter(({ group, plural }) => !exemptionOf(webhook, group, plural));
  const byResource = groupBy(matching, resourceName);
  // Two names for the same objects.
  if (byResource.has('events')) byResource.delete('events.events.k8s.io');
  return [...byResource.values()].map(([preferred]) => preferred);
}

/** What the rules name, and no stored object stands for. */
function unjudged(rules: MatchRule[], endpoints: Endpoint[]): string[] {
  const parts = rules.flatMap((rule) => {
    const writes = OPERATIONS.some((one) => allows(rule.operations, one));
    const others = ['DELETE', 'CONNECT'].filter((one) => allows(rule.operations, one));
    const resources = rule.resources.flatMap((entry) => {
      const found = endpoints.some((one) => judges({ ...rule, resources: [entry] }, one));
      if (entry.includes('/')) return found ? `the subresources of ${entry}` : `the subresource ${entry}`;
      return found || !writes ? [] : `${entry} (no such objects are stored, or shown to webhooks)`;
    });
    return [...others, ...resources];
  });
  return [...new Set(parts)];
}

function whyNotReady({ metadata, status }: WebhookSet, { name }: Webhook): string | undefined {
  const ready = conditionOf(webhookStatusOf({ status }, name), 'Ready');
  if (ready?.observedGeneration !== metadata.generation) return 'no operator has reported on its latest edit';
  return ready.status === 'True' ? undefined : `${ready.reason}: ${ready.message}`;
}

function subjectOf(set: WebhookSet, webhook: Webhook, allHooks: Hook[], served: Served[]): AuditedWebhook {
  const id = `${set.metadata.name}/${webhook.name}`;
  const hooks = allHooks.filter(({ owner }) => owner?.id === id);
  const subject: AuditedWebhook = { id, set, webhook, hooks, endpoints: [], errors: [], notes: [] };
  if (webhook.disabled) return { ...subject, notes: ['it is disabled, so it judges nothing'] };
  const notReady = whyNotReady(set, webhook);
  if (hooks.length === 0)
    return { ...subject, errors: [`not judged: it is not registered${notReady ? ` (${notReady})` : ''}`] };
  if (notReady) subject.errors.push(`it is not Ready, so what answers may not be its spec (${notReady})`);

  const rules = hooks.flatMap(({ constraints }) => constraints[0]?.resourceRules ?? []);
  subject.endpoints = endpointsFor(webhook, rules, served);
  for (const api of served.filter(({ available }) => !available))
    if (rules.some((rule) => allows(rule.apiGroups, api.group) && allows(rule.apiVersions, api.version)))
      subject.errors.push(`cannot list ${apiVersionOf(api)}: its APIService is not available`);

  const left = some(unjudged(rules, subject.endpoints), 10) || 'its rules';
  if (subject.endpoints.length === 0)
    subject.errors.push(`not judged: ${left}. An audit only creates and updates objects that exist`);
  else if (unjudged(rules, subject.endpoints).length > 0) subject.notes.push(`not judged: ${left}`);
  return subject;
}

export const subjectsOf = (sets: WebhookSet[], hooks: Hook[], served: Served[]): AuditedWebhook[] =>
  sets.flatMap((set) =>
    set.spec.webhooks.filter(isAdmission).map((one) => subjectOf(set, one, hooks, served)),
  );

/** A list to read. */
export interface Scan {
  endpoint: Endpoint;
  /** The webhooks that its objects are judged for. */
  subjects: AuditedWebhook[];
  /** For workloads: the webhooks that judge Pods, and where those are. */
  templates?: { endpoint: Endpoint; subjects: AuditedWebhook[] };
}

const isOfPods = ({ group, plural }: Endpoint): boolean => group === '' && plural === 'pods';
const isOfWorkloads = (endpoint: Endpoint): boolean =>
  isStored(endpoint) && workloadKindOf(endpoint.kind) !== undefined;

/** Workloads come first, so that each Pod can be followed to its own. */
export function scansOf(subjects: AuditedWebhook[], served: Served[]): Scan[] {
  const scanOf = (endpoint: Endpoint): Scan => ({
    endpoint,
    subjects: subjects.filter((subject) => subject.endpoints.includes(endpoint)),
  });
  const named = new Set(subjects.flatMap((subject) => subject.endpoints));
  const pods = [...named].find(isOfPods);
  if (!pods) return [...named].map(scanOf);
  const workloads = served.flatMap(({ endpoints }) => endpoints.filter(isOfWorkloads));
  return [
    ...workloads.map((endpoint) => ({ ...scanOf(endpoint), templates: scanOf(pods) })),
    ...[...named].filter((one) => !workloads.includes(one)).map(scanOf),
  ];
}
