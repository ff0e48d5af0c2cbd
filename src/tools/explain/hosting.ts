import { DEFAULT_INSTALLATION } from '../../api/names.js';
import type { Webhook } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { waitFor } from '../../common/wait.js';
import {
  listRegistrations,
  ownerOf,
  type Registration,
  servedRegistrationKinds,
} from '../../control-plane/registrations.js';
import type { Store } from '../../control-plane/store.js';
import { isAllowed } from '../../kube/rbac.js';
import { crds, mutatingConfigurations, pathOf } from '../../kube/resources.js';
import { webhookSets } from '../../kube/sets.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
import { PIN_LABEL } from '../../manifests/ownership.js';
import { POLICY_GROUP } from '../../model/registration/policy-apis.js';
import { SETUP_USER } from '../../sandbox/access.js';
import { Fixtures } from '../../sandbox/fixtures.js';
import type { SandboxOperator } from '../../sandbox/operator.js';
import { obstaclesOf, type Readiness, untilReady } from '../../sandbox/readiness.js';
import { type AddedSet, needsOperator } from './additions.js';

const OPERATOR_ROLE = `/apis/rbac.authorization.k8s.io/v1/clusterroles/${DEFAULT_INSTALLATION.serviceAccount}`;

/**
 * Has the operator register and serve the sets' policies and hosted webhooks, and resolves to those registrations. It
 * goes on serving, but may write no more of them, so that copies can take their place.
 */
export async function host(
  sets: AddedSet[],
  store: Store,
  operator: SandboxOperator,
): Promise<{ registrations: Registration[]; problems: Diagnostic[] }> {
  const parts = (await Promise.all(sets.map((set) => hostedPartOf(set, store)))).flat();
  const [refused] = await Promise.all([new Fixtures(store).apply(parts), operator.start()]);
  const problems =
    refused.length > 0 ? refused : await untilReady(parts, () => readinessOf(parts, store, operator));
  if (problems.length > 0) return { registrations: [], problems };
  await revokeWrites(store);
  const all = await listRegistrations(store.api, await servedRegistrationKinds(store.api));
  return { registrations: all.filter((one) => ownerOf(one) && !one.metadata.labels?.[PIN_LABEL]), problems };
}

/** A conversion matters only if its CRD has been copied. */
async function hostedPartOf(set: AddedSet, { api }: Store): Promise<AddedSet[]> {
  const isKept = async (webhook: Webhook): Promise<boolean> =>
    needsOperator(webhook) && (!webhook.crd || Boolean(await api.get(pathOf(crds, undefined, webhook.crd))));
  const kept = await Promise.all(set.webhooks.map(isKept));
  const indexes = [...kept.keys()].filter((index) => kept[index]);
  if (indexes.length === 0) return [];
  const spec = set.object.spec as { webhooks: object[] };
  const webhooks = indexes.map((index) => spec.webhooks[index]);
  const diagnose: AddedSet['diagnose'] = ({ path, ...remark }) =>
    set.diagnose({
      ...remark,
      path: path.map((key, at) => (at === 2 ? (indexes[Number(key)] ?? key) : key)),
    });
  return [{ ...set, object: { ...set.object, spec: { ...spec, webhooks } }, diagnose }];
}

async function readinessOf(sets: AddedSet[], { api }: Store, operator: SandboxOperator): Promise<Readiness> {
  if (operator.crash) throw operator.crash;
  const stored = await api.list<WebhookSet>(pathOf(webhookSets));
  const obstacles = sets.map(({ name }) =>
    stored.filter(({ metadata }) => metadata.name === name).flatMap((set) => obstaclesOf(set, () => true)),
  );
  return { obstacles };
}

async function revokeWrites({ api }: Store): Promise<void> {
  const role = await api.get<{ rules: { apiGroups?: string[] }[] }>(OPERATOR_ROLE);
  const rules = role?.rules.map((rule) =>
    rule.apiGroups?.includes(POLICY_GROUP) ? { ...rule, verbs: ['get', 'list', 'watch'] } : rule,
  );
  await api.merge(OPERATOR_ROLE, { rules });
  const right = { verb: 'create', group: POLICY_GROUP, resource: mutatingConfigurations.plural };
  await waitFor(
    'the operator to lose its right to register',
    async () => !(await isAllowed(api.client, right, { user: SETUP_USER.user, groups: [] })),
  );
}
