import { isDeepStrictEqual } from 'node:util';
import { servicePolicyName, TENANT_LABEL } from '../../api/tenants/names.js';
import { API_VERSION, GROUP, KIND, type WebhookSet } from '../../api/webhookset.js';
import type { Client } from '../../kube/client.js';
import {
  admissionPolicies,
  type Collection,
  type KubeObject,
  policyBindings,
  type Resource,
} from '../../kube/resources.js';
import { POLICY_PICKUP } from '../../model/registration/forms.js';
import type { Tenancy } from '../../model/tenants/grants.js';
import { servicePolicy } from '../../model/tenants/services.js';
import type { Run } from '../../runtime/reconciler.js';
import { readInstallOwners } from './installation.js';

type Specified = KubeObject & { spec?: unknown };

export const ofTenants = (resource: Resource): Collection<Specified> => ({
  resource,
  labelSelector: TENANT_LABEL,
});

const SERVICES_ANNOTATION = `${GROUP}/services`;
// The garbage collector deletes a set's configurations after the set.
const LINGER = 3000;

/** The policy that keeps the Services of one namespace's webhooks on its pods. */
export class ServiceGuard {
  private constructor(
    private readonly run: Run,
    private readonly tenancy: Tenancy,
    private readonly policy: Specified | undefined,
    private readonly binding: Specified | undefined,
  ) {}

  static async read(run: Run, tenancy: Tenancy): Promise<ServiceGuard> {
    const name = servicePolicyName(tenancy.namespace);
    const policy = await run.get(ofTenants(admissionPolicies), name);
    return new ServiceGuard(run, tenancy, policy, await run.get(ofTenants(policyBindings), name));
  }

  private get services(): string[] {
    return this.policy?.metadata.annotations?.[SERVICES_ANNOTATION]?.split(',') ?? [];
  }

  /** Whether the API server has taken up the policy for this Service. */
  holds(service: string): boolean {
    const stored = this.binding !== undefined && this.services.includes(service);
    return stored && this.run.elapsed(`guarded ${service}`, POLICY_PICKUP);
  }

  /**
   * The namespace's derived `sets` own it, as they go both with the Namespace and with an uninstall. Until there is one,
   * the installation does.
   */
  async apply(client: Client, needed: Set<string>, sets: WebhookSet[]): Promise<void> {
    const { run, tenancy } = this;
    const lingering = this.services.filter(
      (one) => !needed.has(one) && !run.elapsed(`unused ${one}`, LINGER),
    );
    const services = [...needed, ...lingering].sort();
    const ownerReferences =
      sets.length > 0
        ? sets.map(({ metadata: { name, uid } }) => ({ apiVersion: API_VERSION, kind: KIND, name, uid }))
        : await readInstallOwners(run);
    if (services.length === 0 || ownerReferences.length === 0) {
      if (this.binding) await client.delete(policyBindings, this.binding);
      if (this.policy) await client.delete(admissionPolicies, this.policy);
      return;
    }
    const put = async (
      resource: Resource<Specified>,
      found: Specified | undefined,
      spec: unknown,
    ): Promise<void> => {
      const metadata = {
        ...found?.metadata,
        name: servicePolicyName(tenancy.namespace),
        labels: { ...found?.metadata.labels, [TENANT_LABEL]: tenancy.namespace },
        annotations: { ...found?.metadata.annotations, [SERVICES_ANNOTATION]: services.join() },
        ownerReferences,
      };
      if (!isDeepStrictEqual([metadata, spec], [found?.metadata, found?.spec]))
        await client[found ? 'replace' : 'create'](resource, { metadata, spec });
    };
    const { policy, binding } = servicePolicy(tenancy, services);
    await put(admissionPolicies, this.policy, policy);
    await put(policyBindings, this.binding, binding);
  }
}
