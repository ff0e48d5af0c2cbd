import { type Finding, finding } from '../../api/reasons.js';
import { isDerivedName } from '../../api/tenants/names.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import { type Endpoint, endpointsOf } from '../../kube/backend/endpoints.js';
import { Overfull } from '../../kube/client.js';
import {
  type EndpointSlice,
  endpointSlices,
  type Service,
  services,
  single,
  SERVICE_NAME_LABEL,
} from '../../kube/resources.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Settings } from '../../model/settings.js';
import { type Address, addressOf, serverNameOf } from '../../model/address.js';
import { whyNotOwnPods } from '../../model/tenants/services.js';

const specOf: Select<Service> = ({ spec }) => spec;

export const readService = (run: Run, { namespace, name }: ServiceName): Promise<Service | undefined> =>
  run.get({ resource: services, namespace }, name, specOf);

type ServiceName = Record<'namespace' | 'name', string>;

/** For a Service, and again for its slices, which is about 500 pods. */
const TENANT_SERVICE_BYTES = 256 * 1024;
const OVERFULL_RECHECK = 5000;

/** Watches nothing else of the namespace, which its tenant can fill. `problem` is why the Service must not be called. */
export async function readTenantService(
  run: Run,
  { namespace, name }: ServiceName,
): Promise<{ service?: Service; slices: EndpointSlice[]; problem?: string }> {
  const [mostBytes, labelSelector] = [TENANT_SERVICE_BYTES, `${SERVICE_NAME_LABEL}=${name}`];
  try {
    const service = await run.get({ ...single(services, name, namespace), mostBytes }, name, specOf);
    const slices = await run.list({ resource: endpointSlices, namespace, labelSelector, mostBytes });
    return { service, slices, problem: whyNotOwnPods(service, slices) };
  } catch (error) {
    if (!(error instanceof Overfull)) throw error;
    run.again(OVERFULL_RECHECK);
    return { slices: [], problem: error.message };
  }
}

/** `caller` is the set and the webhook whose backend it is. For a tenant, the operator connects only to its pods. */
export async function readEndpoints(
  run: Run,
  address: Address,
  caller?: { set: string; webhook: Webhook },
): Promise<Endpoint[] | Finding> {
  if (!address.service) {
    const port = Number(new URL(address.url ?? '').port || 443);
    return [{ host: serverNameOf(address), port, balanced: true, ready: true }];
  }
  const { namespace, name } = address.service;
  // A shadow is also called at the operator's own Service.
  if (caller?.webhook.service?.namespace === namespace && isDerivedName(caller.set)) {
    const { service, slices, problem } = await readTenantService(run, address.service);
    return problem ? finding('NotGranted', `${problem}.`) : endpointsOf(address.service, service, slices);
  }
  const service = await readService(run, address.service);
  const labels = { [SERVICE_NAME_LABEL]: name };
  const slices =
    service?.spec?.type === 'ExternalName'
      ? []
      : await run.list({ resource: endpointSlices, namespace }, { labels });
  return endpointsOf(address.service, service, slices);
}

export async function readAddress(
  run: Run,
  { settings }: { settings: Settings },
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
