import { isDeepStrictEqual } from 'node:util';
import type { Installation } from '../../api/guard.js';
import { hostedServiceName } from '../../api/names.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import { valueAt } from '../../common/json.js';
import { crds } from '../../kube/resources.js';
import { asApplied, CONFLICT } from '../../manifests/applied.js';
import type { Remark } from '../../manifests/diagnostic.js';
import type { TargetApi } from './surroundings.js';

const CLIENT_CONFIG = ['webhook', 'clientConfig'];
/** The fields of `spec.conversion`, each of which has its own managers. */
const FIELDS = [
  ['strategy'],
  ['webhook', 'conversionReviewVersions'],
  ...['url', 'caBundle'].map((field) => [...CLIENT_CONFIG, field]),
  ...['namespace', 'name', 'port', 'path'].map((field) => [...CLIENT_CONFIG, 'service', field]),
];

/** What a CRD's manifest can say of its conversion without ever disagreeing with the operator. */
function shippable(set: string, webhook: Webhook, { namespace }: Installation): object {
  const { url, conversionReviewVersions = ['v1'] } = webhook;
  const service = isHosted(webhook) ? { namespace, name: hostedServiceName(set, webhook) } : webhook.service;
  const clientConfig = service ? { service: { ...service, port: webhook.service?.port ?? 443 } } : { url };
  return { strategy: 'Webhook', webhook: { conversionReviewVersions, clientConfig } };
}

/** Warns of a CRD whose manifest competes with the operator for `spec.conversion`. */
export async function stanzaRemarks(
  { set, webhook }: { set: string; webhook: Webhook },
  { find, installation }: Pick<TargetApi, 'find'> & { installation: Installation },
): Promise<Remark[]> {
  const crd = webhook.crd && (await find(crds, webhook.crd));
  if (!crd) return [];
  const [given, wanted] = [
    valueAt(asApplied(crd), ['spec', 'conversion']),
    shippable(set, webhook, installation),
  ];
  const field = FIELDS.find((path) => {
    const value = valueAt(given, path);
    return value !== undefined && !isDeepStrictEqual(value, valueAt(wanted, path));
  });
  if (!field) return [];
  const message = `CRD ${webhook.crd} sets spec.conversion.${field.join('.')} to a value of its own, so ${CONFLICT}. Leave spec.conversion out of its chart or manifest, or make it ${JSON.stringify(wanted)}`;
  return [{ path: ['crd'], severity: 'warning', message }];
}
