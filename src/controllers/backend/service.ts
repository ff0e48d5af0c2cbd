import { isHosted, type Webhook } from '../../api/webhook.js';
import { type Service, services } from '../../kube/resources.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Context } from '../context.js';
import { type Address, addressOf } from '../../model/address.js';

const specOf: Select<Service> = ({ spec }) => spec;

export const readService = (
  run: Run,
  { namespace, name }: { namespace: string; name: string },
): Promise<Service | undefined> => run.get({ resource: services, namespace }, name, specOf);

export async function readAddress(
  run: Run,
  { settings }: Context,
  set: string,
  webhook: Webhook,
): Promise<Address> {
  const address = addressOf(set, webhook, settings);
  return isHosted(webhook) ? withServicePort(run, address) : address;
}

/** A hosted Service's port is taken from the Service, which another replica with other flags may keep. */
export async function withServicePort(run: Run, address: Address): Promise<Address> {
  if (!address.service) return address;
  const service = await readService(run, address.service);
  const port = service?.spec?.type === 'ExternalName' ? service.spec.ports?.[0]?.port : undefined;
  return { service: { ...address.service, port: port ?? address.service.port } };
}
