import { attributesOf } from '../../admission/attributes.js';
import { Conditions } from '../../admission/conditions.js';
import { matchWebhook, type WebhookMatch } from '../../admission/webhook.js';
import { withoutExpired } from '../../api/exceptions/expiry.js';
import { isAdmission } from '../../api/webhook.js';
import type { JsonObject } from '../../common/json.js';
import type { WebhookSet } from '../../api/webhookset.js';
import type { Store } from '../../control-plane/store.js';
import { namespaces, pathOf } from '../../kube/resources.js';
import { parseApiVersion } from '../../schema/catalog.js';
import { DEFAULT_INSTALLATION } from '../../api/names.js';
import type { Case } from './suite.js';

interface Stage {
  sets: WebhookSet[];
  store: Store;
}

type CaseMatch = WebhookMatch & { id: string; failurePolicy?: string };

/** How each admission webhook takes a case's request. `admitted` is the object, if the API server allowed it. */
export async function matchesOf(
  one: Case,
  admitted: JsonObject | undefined,
  { sets, store }: Stage,
): Promise<CaseMatch[]> {
  const { operation, subresource, object, body = object, user, groups } = one;
  const { plural, namespace } = await store.locate(object);
  const kind = { ...parseApiVersion(body.apiVersion), kind: body.kind };
  const endpoint = {
    ...parseApiVersion(object.apiVersion),
    kind,
    plural,
    subresource,
    namespaced: namespace !== undefined,
  };
  // A namespace that the files lack was made for the case, with no labels.
  const home = namespace ? await store.api.get(pathOf(namespaces, undefined, namespace)) : undefined;
  const request = {
    ...attributesOf(endpoint, { ...object.metadata, namespace }, home?.metadata.labels ?? {}),
    operation,
    oldObject: operation === 'CREATE' ? null : undefined,
    // A mutation may change the labels, and the API server gives a service account groups of its own.
    labels: undefined,
    userInfo: { username: user, groups: groups.length > 0 ? [...groups, 'system:authenticated'] : undefined },
  };
  const conditions = new Conditions();
  return sets.flatMap(({ metadata, spec }) =>
    spec.webhooks.filter(isAdmission).map((webhook) => {
      // Only a validating webhook is sure to see the object as it ends up.
      const final =
        webhook.type === 'Validating' && operation !== 'DELETE' && subresource !== 'eviction' && !one.readAs;
      const seen = { ...request, object: final ? admitted : undefined };
      return {
        id: `${metadata.name}/${webhook.name}`,
        failurePolicy: webhook.failurePolicy,
        ...matchWebhook(withoutExpired(webhook, Date.now()), DEFAULT_INSTALLATION, seen, conditions),
      };
    }),
  );
}

/** A line for each webhook whose rules are about a case's request, and that is sure not to have seen it. */
export const whySkipped = async (one: Case, admitted: JsonObject, stage: Stage): Promise<string[]> =>
  (await matchesOf(one, admitted, stage)).flatMap(({ id, answer, causes: [cause] }) =>
    answer === 'no' && cause && cause.by !== 'rules' ? `  ${id} was skipped: ${cause.text}` : [],
  );

/** What ignores a webhook's failure on one request. */
type Leniency = 'failurePolicy Ignore' | 'shadow mode' | 'the lockout guard';

/** Under `Fail`, only a shadow's entry and the guard's fail-open entry ignore a failure. */
const leniencyOf = ({ failurePolicy, entry }: Pick<CaseMatch, 'failurePolicy' | 'entry'>): Leniency => {
  if (failurePolicy === 'Ignore') return 'failurePolicy Ignore';
  return entry === 'shadow' ? 'shadow mode' : 'the lockout guard';
};

/** Whether the request may be meant for the webhook, and would pass if the webhook failed. */
export const isLenient = ({ answer, failurePolicy, entry = 'enforced' }: CaseMatch): boolean =>
  answer !== 'no' && (failurePolicy === 'Ignore' || entry !== 'enforced');

/** Says which webhooks failed, and what let the request pass all the same. */
export function ignoredFailure(ids: Iterable<string>, matches: CaseMatch[]): string {
  const byLeniency = new Map<Leniency, string[]>();
  for (const id of ids) {
    // A configuration or policy from the files belongs to no set, and has only its failurePolicy.
    const leniency = leniencyOf(matches.find((one) => one.id === id) ?? { failurePolicy: 'Ignore' });
    byLeniency.set(leniency, [...(byLeniency.get(leniency) ?? []), id]);
  }
  return [...byLeniency]
    .map(([leniency, failed]) => `${failed.join(', ')} failed, and ${leniency} let the request pass`)
    .join('; ');
}
