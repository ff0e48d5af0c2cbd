import { attributesOf } from '../../admission/attributes.js';
import { Conditions } from '../../admission/conditions.js';
import { matchWebhook } from '../../admission/webhook.js';
import { withoutExpired } from '../../api/exceptions/expiry.js';
import { isAdmission } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import type { Store } from '../../control-plane/store.js';
import { namespaces, pathOf } from '../../kube/resources.js';
import { parseApiVersion } from '../../schema/catalog.js';
import { DEFAULT_INSTALLATION } from '../../api/names.js';
import type { Case } from './suite.js';

/** A line for each webhook whose rules are about a case's request, and that is sure not to have seen it. */
export async function whySkipped(one: Case, sets: WebhookSet[], store: Store): Promise<string[]> {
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
    spec.webhooks.filter(isAdmission).flatMap((webhook) => {
      const { answer, causes } = matchWebhook(
        withoutExpired(webhook, Date.now()),
        DEFAULT_INSTALLATION,
        request,
        conditions,
      );
      const [cause] = causes;
      if (answer !== 'no' || !cause || cause.by === 'rules') return [];
      return `  ${metadata.name}/${webhook.name} was skipped: ${cause.text}`;
    }),
  );
}
