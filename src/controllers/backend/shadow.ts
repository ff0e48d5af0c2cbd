import { type Finding, finding } from '../../api/reasons.js';
import { isCalledShadow } from '../../api/shadow-parts.js';
import type { Webhook } from '../../api/webhook.js';
import { type ClientConfig, secrets, single } from '../../kube/resources.js';
import { SHADOW_PATHS, shadowPath } from '../../model/modes/shadow.js';
import { type Certificate, decodeCaBundle } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, Settings } from '../context.js';
import { type Address, addressOf, destinationOf } from '../../model/address.js';
import { SYSTEM_NAME, systemAddress } from '../system/manifests.js';
import { backendReadiness } from './readiness.js';
import { withServicePort } from './service.js';

// The API server calls every shadow through the operator's own Service, so a shadow needs no Service or certificate
// beside those of its backend, and a change of mode creates none.

export const shadowAddress = (set: string, webhook: Webhook, settings: Settings): Address => ({
  service: { ...systemAddress(settings).service, path: shadowPath(set, webhook) },
});

/** What tells this version's registration from another's. A shadow's path stands for its backend and `enforceIn`. */
export const registeredDestination = (set: string, webhook: Webhook, settings: Settings): string =>
  destinationOf(webhook, (isCalledShadow(webhook) ? shadowAddress : addressOf)(set, webhook, settings));

const callsShadow = ({ service }: ClientConfig): boolean =>
  service?.name === SYSTEM_NAME && Boolean(service.path?.startsWith(SHADOW_PATHS));

/** The address that a configuration's destination comes from, and the caBundle of what it enforces. */
export function registeredCalls(configs: ClientConfig[]): { address: Address; caBundle?: Certificate[] } {
  const [shadow, enforced] = [configs.find(callsShadow), configs.find((one) => !callsShadow(one))];
  const caBundle = shadow && !enforced ? undefined : decodeCaBundle(enforced?.caBundle);
  return { address: shadow ?? enforced ?? {}, caBundle };
}

/** Undefined for a webhook that has no called shadow. */
export async function readShadowConfig(
  run: Run,
  { settings }: Context,
  set: string,
  webhook: Webhook,
): Promise<ClientConfig | undefined> {
  if (!isCalledShadow(webhook)) return undefined;
  const secret = await run.get(single(secrets, SYSTEM_NAME, settings.namespace), SYSTEM_NAME);
  const address = await withServicePort(run, shadowAddress(set, webhook, settings));
  return { ...address, caBundle: secret?.data?.['ca.crt'] || undefined };
}

/** Whether every replica would answer for this shadow. Undefined while a first probe is under way. */
export async function shadowReadiness(
  run: Run,
  context: Context,
  webhook: Webhook,
  { caBundle, ...address }: ClientConfig,
  registered: boolean,
): Promise<Finding | undefined> {
  if (!caBundle)
    return finding('Progressing', `Waiting for webhookset-controller to create Secret ${SYSTEM_NAME}.`);
  const trust = decodeCaBundle(caBundle);
  return backendReadiness(run, context, { webhook, address, trust, registered, hosted: true });
}
