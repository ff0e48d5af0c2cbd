import { API_VERSION, CRD_NAME, KIND, PLURAL, type WebhookSet } from '../api/webhookset.js';
import { messageOf } from '../common/errors.js';
import type { Client } from './client.js';
import { resource, single } from './resources.js';
import { hasCode } from './transport.js';

export const webhookSets = resource<WebhookSet>(API_VERSION, KIND, PLURAL);

/** Every set, or the one of that name. */
export async function readSets(client: Client, name?: string): Promise<WebhookSet[]> {
  try {
    return (await client.list(name ? single(webhookSets, name) : { resource: webhookSets })).items;
  } catch (error) {
    const cause = hasCode(error, 404) ? `the CRD ${CRD_NAME} is not installed` : messageOf(error);
    const server = client.transport.server.href.replace(/\/$/, '');
    throw new Error(`cannot read WebhookSets from ${server}: ${cause}`, { cause: error });
  }
}
