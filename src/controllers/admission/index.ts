import { guardFor } from '../../api/guard.js';
import { configurationName } from '../../api/names.js';
import { type Finding, finding } from '../../api/reasons.js';
import { MAX_MESSAGE } from '../../api/status.js';
import type { Webhook } from '../../api/webhook.js';
import { describe, type KubeObject } from '../../kube/resources.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, WebhookTarget } from '../context.js';
import { labelled, readOurs, webhookOf } from '../objects/ownership.js';
import { Problem, explain } from '../objects/problem.js';
import { liveVersion } from '../registration/choice.js';
import { type Plan, planRegistration } from '../registration/plan.js';
import {
  backendCondition,
  leaseFields,
  readWebhookState,
  waitingForBackend,
  type WebhookState,
} from '../registration/webhook-state.js';
import { revisionOf, routeOf } from '../state/address.js';
import { isConversion, type SetRecord, versionsOf } from '../state/record.js';
import { readAdmissionRegistrations, type Registration, Registrations } from '../state/registrations.js';
import type { WebhookReport } from '../status/report.js';
import { type Manifest, manifestsFor } from './manifests.js';
import { Registrar } from './registrar.js';

// The API server compiles changed policies once a second.
const POLICY_PICKUP = 1200;
// It follows each kind with a watch of its own, so it may see the old one go before the new one comes.
const KIND_OVERLAP = 2000;

/** Registers one mutating or validating webhook, and keeps it so. */
export class AdmissionReconciler {
  private memory?: { registrar: Registrar; route: string | undefined };

  constructor(
    private readonly context: Context,
    private readonly target: WebhookTarget,
  ) {}

  async reconcile(run: Run): Promise<void> {
    const state = await readWebhookState(run, this.context, this.target);
    if (!state || state.set.metadata.deletionTimestamp) return;
    const { set, specified, status, accepted } = state;
    const memory = (this.memory ??= {
      registrar: new Registrar(this.context, this.target, status?.selectorAdditions),
      route: status?.route,
    });
    const current = accepted?.entry.current;
    const existing = await readAdmissionRegistrations(run, this.target);

    // Read from the spec itself, so that the emergency switch depends on no other controller.
    if ((specified ?? current)?.disabled) {
      await memory.registrar.remove(existing);
      memory.route = undefined;
      const Registered = finding(
        'Disabled',
        'It is disabled, so the API server does not call it. Remove disabled to register it.',
      );
      const fields = { route: undefined, exemptions: undefined, selectorAdditions: undefined };
      return this.report(set.metadata.generation, { fields, conditions: { Registered, BackendReady: null } });
    }
    if (!accepted || !current || isConversion(current)) return this.report(set.metadata.generation, {});

    const registrations = new Registrations(existing, this.target.set, this.context.settings);
    const earlier = versionsOf(accepted.entry).filter((one) => !isConversion(one));
    const live = liveVersion(earlier, registrations, memory.route);
    const plan = await planRegistration(run, this.context, this.target, {
      ...accepted,
      current,
      live,
      earlier,
      registrations,
    });
    const obstacle = await this.register(run, state, plan, existing, live, memory.registrar).catch(
      (error: unknown) => {
        if (error instanceof Problem) return explain(error);
        throw error;
      },
    );
    const registered = obstacle?.reason === 'NameConflict' ? undefined : plan.register?.webhook;
    if (registered) memory.route = routeOf(registered);

    const exemptions = guardFor(registered ?? current, this.context.settings).exemptions;
    const { tolerated } = memory.registrar.additions;
    this.report(accepted.record.generation, {
      fields: {
        configurationName: configurationName(this.target.set, registered ?? current),
        crd: undefined,
        revision: revisionOf(current),
        route: memory.route,
        exemptions: exemptions.length > 0 ? exemptions : undefined,
        selectorAdditions:
          tolerated.length > 0 ? tolerated.map((term) => term.slice(0, MAX_MESSAGE)) : undefined,
      },
      conditions: {
        BackendReady:
          current.policy && !current.policy.paramKind ? null : backendCondition(plan.backend, state, current),
        Registered:
          obstacle ??
          (registered === current
            ? this.inEffect(run, current, memory.registrar)
            : waitingForBackend(Boolean(live))),
      },
    });
  }

  private async register(
    run: Run,
    { set, accepted }: WebhookState,
    { register, confirm }: Plan,
    existing: Registration[],
    live: Webhook | undefined,
    registrar: Registrar,
  ): Promise<Finding | undefined> {
    if (!register) return undefined;
    const manifests = manifestsFor(
      this.target,
      register.webhook,
      register.clientConfig,
      this.context.settings,
    );
    const suspended = Boolean(set.spec.suspend) && live === register.webhook;
    const obsolete = new Set(existing);
    for (const manifest of manifests) {
      const { resource, object } = manifest;
      const found = existing.find(
        (one) => one.resource === resource && one.object.metadata.name === object.metadata.name,
      );
      if (found) obsolete.delete(found);
      const stored = found?.object ?? (await this.inherited(run, manifest, accepted?.record));
      const obstacle = await registrar.apply(run, manifest, stored, {
        set,
        suspended,
        known: Boolean(live),
        confirm,
      });
      if (obstacle) return obstacle;
      if (live !== register.webhook && manifest === manifests[0]) {
        this.context.announce(
          'Registered',
          `Registered webhook ${this.target.webhook} as ${describe(resource, object.metadata)}.`,
        );
      }
    }
    if (obsolete.size === 0 || suspended) return undefined;

    // The new one is there before the old one goes, so no request slips between them.
    const sameKind =
      !register.webhook.policy && [...obsolete].every(({ resource }) => resource === manifests[0]?.resource);
    if (!sameKind && !run.lasted('overlap', KIND_OVERLAP)) {
      return finding('Progressing', 'Its earlier registration overlaps with the new one for a moment.');
    }
    await confirm();
    await registrar.remove([...obsolete]);
    return undefined;
  }

  /** A renamed webhook that keeps its configurationName takes over that object, so that it is never absent. */
  private async inherited(
    run: Run,
    { resource, object }: Manifest,
    record: SetRecord | undefined,
  ): Promise<KubeObject | undefined> {
    const found = await readOurs(run, this.target, labelled(resource), object.metadata.name);
    return record?.entries.some(({ name, current }) => found && !current && name === webhookOf(found))
      ? found
      : undefined;
  }

  /** Says Registered only once the API server acts on it. */
  private inEffect(run: Run, current: Webhook, { lastWrite }: Registrar): Finding {
    const wait = current.policy ? lastWrite + POLICY_PICKUP - this.context.clock.monotonic() : 0;
    if (wait <= 0) return finding('Registered', 'The API server applies it to matching requests.');
    run.again(wait);
    return finding('Progressing', 'The API server is compiling the policy.');
  }

  private report(generation: number, { fields, conditions }: WebhookReport): void {
    const report = { fields: { ...leaseFields(this.context, this.target), ...fields }, conditions };
    // It is not accepted yet, or a probe is under way.
    const interim = conditions?.BackendReady === undefined;
    this.context.report({ generation, interim, webhooks: { [this.target.webhook]: report } });
  }
}
