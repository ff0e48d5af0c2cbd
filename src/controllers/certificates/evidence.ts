import { isHosted, type Webhook } from '../../api/webhook.js';
import type { Certificate } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import { nameOf } from '../../kube/backend/endpoints.js';
import { observeReload } from '../backend/observe.js';
import { readAddress, readEndpoints } from '../backend/service.js';
import type { Context } from '../context.js';
import { serverNameOf } from '../../model/address.js';

/** Why an old CA cannot be dropped yet. */
export interface RotationBlocker {
  webhook: string;
  message: string;
  /** The first probe has not finished, so there is nothing to report. */
  pending?: boolean;
}

/** Undefined once every endpoint of the webhook was seen to serve a certificate that `trust` alone verifies. */
async function blockerOf(
  run: Run,
  context: Context,
  set: string,
  webhook: Webhook,
  trust: Certificate[],
): Promise<RotationBlocker | undefined> {
  const blocker = (message: string): RotationBlocker => ({ webhook: webhook.name, message });
  if ((webhook.readiness ?? 'Probe') !== 'Probe') {
    return blocker(
      `With readiness ${webhook.readiness} its backend is not probed, so the old CA stays until it expires.`,
    );
  }
  const address = await readAddress(run, context, set, webhook);
  const endpoints = await readEndpoints(run, address, { set, webhook });
  if (!Array.isArray(endpoints))
    return blocker(`The old CA stays until the backend can be probed. ${endpoints.message}`);

  const expectation = { serverName: serverNameOf(address), trust };
  const results = endpoints.map((endpoint) => ({
    endpoint,
    result: observeReload(run, context, endpoint, expectation, isHosted(webhook)),
  }));
  for (const { endpoint, result } of results) {
    if (!result || result.reason === 'Answering') continue;
    if (result.expiry) {
      return blocker(
        `Endpoint ${nameOf(endpoint)} still serves its old certificate, which expires ${result.expiry}, so the old CA stays. Make it reload, or restart it.`,
      );
    }
    // One that is neither ready nor listening reads its Secret afresh when it starts.
    if (endpoint.ready)
      return blocker(
        `Endpoint ${nameOf(endpoint)} cannot be probed (${result.reason}), so the old CA stays.`,
      );
  }
  return results.every(({ result }) => result)
    ? undefined
    : { ...blocker('Probing its endpoints.'), pending: true };
}

export async function blockersOf(
  run: Run,
  context: Context,
  set: string,
  webhooks: Webhook[],
  trust: Certificate[],
): Promise<RotationBlocker[]> {
  const blockers = await Promise.all(webhooks.map((webhook) => blockerOf(run, context, set, webhook, trust)));
  return blockers.filter((blocker) => blocker !== undefined);
}
