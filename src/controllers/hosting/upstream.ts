import { tlsSource, type Webhook } from '../../api/webhook.js';
import { printBundle } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import { readEndpoints } from '../backend/service.js';
import type { Settings, SetTarget } from '../context.js';
import { attempt } from '../objects/problem.js';
import { addressOf, serverNameOf } from '../../model/address.js';
import { readCaSecret, trustOf } from '../state/trust.js';
import type { Upstream } from './serving.js';

/** Where a shadow sends its reviews: to the endpoints that probes look at, under the webhook's caBundle. */
export async function readUpstream(
  run: Run,
  target: SetTarget,
  webhook: Webhook,
  settings: Settings,
): Promise<Upstream> {
  const address = addressOf(target.set, webhook, settings);
  const serverName = serverNameOf(address);
  const { service, url = '' } = address;
  const unusable = {
    serverName,
    authority: service ? `${serverName}:${service.port}` : new URL(url).host,
    path: service ? (service.path ?? '/') : new URL(url).pathname,
    caBundle: '',
    endpoints: [],
  };
  const { value, failure } = await attempt(run, async (): Promise<Upstream> => {
    const trust = trustOf(target.set, webhook, await readCaSecret(run, target, settings), settings);
    // Only source System may fall back on the system's roots.
    if (!trust || (trust.length === 0 && tlsSource(webhook) !== 'System'))
      return { ...unusable, problem: 'Its caBundle is not known yet; see CertificateReady.' };
    const found = await readEndpoints(run, address, { set: target.set, webhook });
    if (!Array.isArray(found)) return { ...unusable, problem: found.message };
    const endpoints = found.filter(({ ready }) => ready).map(({ host, port }) => ({ host, port }));
    return { ...unusable, caBundle: printBundle(trust), endpoints };
  });
  return value ?? { ...unusable, problem: failure?.message };
}
