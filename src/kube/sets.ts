import { API_VERSION, GROUP, KIND, PLURAL, type WebhookSet } from '../api/webhookset.js';
import { messageOf } from '../common/errors.js';
import type { Client } from './client.js';
import { type Resource, resource, single } from './resources.js';
import { hasCode } from './transport.js';

export const webhookSets = resource<WebhookSet>(API_VERSION, KIND, PLURAL);

/** Every set, or the one of that name. `of` may be tenants' sets, in one namespace or in all. */
export async function readSets(
  client: Client,
  name?: string,
  of: Resource<WebhookSet> = webhookSets,
  namespace?: string,
): Promise<WebhookSet[]> {
  try {
    return (await client.list({ ...(name ? single(of, name) : { resource: of }), namespace })).items;
  } catch (error) {
    const cause = hasCode(error, 404) ? `the CRD ${of.plural}.${GROUP} is not installed` : messageOf(error);
    const server = client.transport.server.href.replace(/\/$/, '');
    throw new Error(`cannot read ${of.kind}s from ${server}: ${cause}`, { cause: error });
  }
}
