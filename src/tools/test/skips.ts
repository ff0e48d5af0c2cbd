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

/** `admitted` is the object that the API server allowed. */
async function matchesOf(one: Case, admitted: JsonObject, { sets, store }: Stage): Promise<CaseMatch[]> {
  const { operation, object, user, groups } = one;
  const { plural, namespace } = await store.locate(object);
  const kind = { ...parseApiVersion(object.apiVersion), kind: object.kind };
  const endpoint = { ...kind, kind, plural, namespaced: namespace !== undefined };
  // A namespace that the files lack was made for the case, with no labels.
  const home = namespace ? await store.api.get(pathOf(namespaces, undefined, namespace)) : undefined;
  const request = {
    ...attributesOf(endpoint, { ...object.metadata, namespace }, home?.metadata.labels ?? {}),
    operation,
    // A mutation may change the labels, and the API server gives a service account groups of its own.
    labels: undefined,
    userInfo: { username: user, groups: groups.length > 0 ? [...groups, 'system:authenticated'] : undefined },
  };
  const conditions = new Conditions();
  return sets.flatMap(({ metadata, spec }) =>
    spec.webhooks.filter(isAdmission).map((webhook) => {
      // Only a validating webhook is sure to see the object as it ends up.
      const final = webhook.type === 'Validating' && operation !== 'DELETE' && !one.readAs;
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

/** The webhooks that a case's request may be meant for, and whose failure would let it pass. */
export const lenientTo = async (one: Case, admitted: JsonObject, stage: Stage): Promise<string[]> =>
  (await matchesOf(one, admitted, stage))
    .filter(({ answer }) => answer !== 'no')
    .filter(({ failurePolicy, entry = 'enforced' }) => failurePolicy === 'Ignore' || entry !== 'enforced')
    .map(({ id }) => id);
