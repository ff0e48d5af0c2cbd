import type { Webhook } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import type { Client } from '../../kube/client.js';
import { type EndpointSlice, serviceEndpoints } from '../../kube/resources.js';
import { versionsOf } from '../../model/record-format.js';
import {
  confineWebhook,
  isRefusal,
  notGranted,
  type TenantRefusal,
  type TenantSetInput,
  unjudged,
} from '../../model/tenants/confine.js';
import type { Tenancy } from '../../model/tenants/grants.js';
import { whyNotOwnEndpoints } from '../../model/tenants/services.js';
import { asRefusal } from '../../model/tenants/status.js';
import type { Run } from '../../runtime/reconciler.js';
import { readTenantService } from '../backend/service.js';
import { attempt } from '../objects/problem.js';
import { ServiceGuard } from './service-guard.js';

type Caller = TenantSetInput & { derived: WebhookSet | undefined };

export const AWAITS_GUARD: TenantRefusal = {
  reason: 'Progressing',
  path: [],
  message: 'waiting for the policy that keeps its Service on its pods',
};

/** Two controllers write a Service's Endpoints and its slices, so these may differ for a moment. */
const DISAGREEMENT = 3000;

const servicesOf = (webhooks: Webhook[]): string[] => webhooks.flatMap(({ service }) => service?.name ?? []);
const refusing = (message: string): TenantRefusal => notGranted({ path: ['service'], message });

/** The Services that the webhooks of one namespace call or want to, as one run finds them. */
export class CalledServices {
  /** Of each Service that was read. */
  private readonly refusals = new Map<string, TenantRefusal | undefined>();
  /** Of each that is guarded, and not called yet. */
  private readonly delays = new Map<string, TenantRefusal | undefined>();
  private readonly needed: Set<string>;

  private constructor(
    private readonly tenancy: Tenancy,
    private readonly guard: ServiceGuard,
    private readonly running: Set<string>,
  ) {
    this.needed = new Set(running);
  }

  static async read(run: Run, client: Client, tenancy: Tenancy, sets: Caller[]): Promise<CalledServices> {
    const running = new Set(
      sets.flatMap(({ derived, entries = [] }) =>
        servicesOf([...(derived?.spec.webhooks ?? []), ...entries.flatMap(versionsOf)]),
      ),
    );
    const surplus = unjudged(sets);
    const isNew = (set: string, own: Webhook): boolean =>
      own.service !== undefined &&
      !surplus.has(own) &&
      !running.has(own.service.name) &&
      !isRefusal(confineWebhook(tenancy, set, own));
    const wanted = new Set(
      sets.flatMap(({ name, spec }) => servicesOf(spec.webhooks.filter((own) => isNew(name, own)))),
    );
    const called = new CalledServices(tenancy, await ServiceGuard.read(run, tenancy), running);
    // Each takes two watches.
    for (const name of [...running, ...[...wanted].slice(0, tenancy.maxWebhooks)]) {
      const { problem, slices } = await readTenantService(run, { namespace: tenancy.namespace, name });
      called.refusals.set(name, problem === undefined ? undefined : refusing(problem));
      if (problem === undefined && !running.has(name) && called.guard.holds(name))
        called.delays.set(name, await called.checkEndpoints(run, client, name, slices));
    }
    return called;
  }

  /** Why the API server must not call this Service. */
  refusal(name: string): TenantRefusal | undefined {
    const { namespace, maxWebhooks } = this.tenancy;
    return this.refusals.has(name)
      ? this.refusals.get(name)
      : refusing(
          `namespace ${namespace} may wait for ${maxWebhooks} Services at a time, and has no room for this one`,
        );
  }

  /** Asks for this Service to be guarded, and says why it cannot be called yet. */
  request(name: string): TenantRefusal | undefined {
    this.needed.add(name);
    if (this.running.has(name)) return undefined;
    return this.delays.has(name) ? this.delays.get(name) : AWAITS_GUARD;
  }

  /** Guards those that are called or were requested. */
  applyGuard(client: Client, sets: Caller[]): Promise<void> {
    return this.guard.apply(
      client,
      this.needed,
      sets.flatMap(({ derived }) => derived ?? []),
    );
  }

  /** Under the guard only the control plane writes them, so one look that passes is enough. */
  private async checkEndpoints(
    run: Run,
    client: Client,
    name: string,
    slices: EndpointSlice[],
  ): Promise<TenantRefusal | undefined> {
    const { value, failure } = await attempt(run, () =>
      client.get(serviceEndpoints, name, this.tenancy.namespace),
    );
    if (failure) return asRefusal(failure);
    const problem = value && whyNotOwnEndpoints(value, slices);
    if (problem === undefined) return undefined;
    run.again(DISAGREEMENT);
    return run.elapsed(`stray ${name}`, DISAGREEMENT) ? refusing(problem) : AWAITS_GUARD;
  }
}
