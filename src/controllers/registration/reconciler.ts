import { withoutExpired } from '../../api/exceptions/expiry.js';
import { webhookLeaseName } from '../../api/names.js';
import { type Finding, finding, withWarning } from '../../api/reasons.js';
import { MAX_MESSAGE } from '../../api/status.js';
import { hasBackendCondition, type Webhook } from '../../api/webhook.js';
import { configMaps, describe } from '../../kube/resources.js';
import { formOf, sameHostObject } from '../../model/registration/forms.js';
import { Outdated } from '../../runtime/queue.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, WebhookTarget } from '../context.js';
import { confirmSet, confirmUnchanged } from '../objects/confirm.js';
import { Creator } from '../objects/creator.js';
import { attempt, explain, Problem } from '../objects/problem.js';
import { revisionOf, routeOf } from '../../model/address.js';
import { refuseNewer, versionsOf } from '../state/record.js';
import type { WebhookReport } from '../../model/report.js';
import { Applier } from './applier.js';
import { Expiries } from './exceptions.js';
import { kindOf } from './kinds/index.js';
import type { Candidate, Companions, DesiredObject, Kind } from './kinds/kind.js';
import { PlatformTerms } from './kinds/platform-terms.js';
import { type Plan, planRegistration } from './plan.js';
import { Registrations } from './registrations.js';
import type { Pass, Removal } from './removal/removal.js';
import { liveVersion } from './versions.js';
import { backendCondition, readWebhookState, waitingForBackend } from './webhook-state.js';

/** Registers one webhook: waits for its backend, applies the desired objects, and releases those that they replace. */
export class RegistrationReconciler {
  private readonly creator: Creator;
  private readonly expiries: Expiries;
  private readonly appliers = new Map<string, Applier>();
  /** Starts from the status, which is how it passes from one holder of the Lease to the next. */
  private memory?: { route: string | undefined; platformTerms: PlatformTerms };
  private lastWrite = -Infinity;
  private companionFields?: Companions['fields'];

  constructor(
    private readonly context: Context,
    private readonly target: WebhookTarget,
    private readonly kinds: readonly Kind[],
    private readonly removal: Removal,
  ) {
    this.creator = new Creator(context.client, target, target.webhook);
    this.expiries = new Expiries(context);
  }

  async reconcile(run: Run): Promise<void> {
    const pass = await this.read(run);
    if (!pass) return;
    const { set, entry, record, versions } = pass;
    const current = versions.find((version) => version === entry?.current);

    const disabled = await this.removal.disable?.(pass, current);
    if (disabled) {
      this.remember(undefined);
      return this.report(set.metadata.generation, disabled);
    }
    refuseNewer(record, this.target, this.context.settings);
    if (!record || !entry) return this.report(set.metadata.generation, {});

    const { fields, conditions, warning } = current
      ? await this.register(pass, current)
      : ({} as WebhookReport);
    const released = await this.removal.release?.(pass, current, async (live) =>
      this.apply(pass, await planRegistration(pass, { current: live, live }), live),
    );
    this.report(record.generation, { fields, conditions: { ...conditions, ...released }, warning });
  }

  private async read(run: Run): Promise<Pass | undefined> {
    const { context, target, creator, kinds } = this;
    const state = await readWebhookState(run, context, target);
    if (!state || !this.removal.attends(state.set)) return undefined;
    const { entry, status, recordObject } = state;
    this.memory ??= { route: status?.route, platformTerms: new PlatformTerms(status?.selectorAdditions) };
    const versions = (entry ? versionsOf(entry) : []).filter((version) => kinds.includes(kindOf(version)));
    const registrations = await Registrations.read(run, context, target, versions, kinds);
    return {
      ...state,
      run,
      context,
      target,
      creator,
      versions,
      registrations,
      now: context.clock.now(),
      observed: registrations.all,
      platformTerms: this.memory.platformTerms,
      confirmRecord: () => confirmUnchanged(context.client, configMaps, recordObject),
      onDeleted: ({ resource, object }) => {
        this.appliers.delete(describe(resource, object.metadata));
        this.lastWrite = context.clock.monotonic();
      },
    };
  }

  private async register(pass: Pass, current: Webhook): Promise<WebhookReport> {
    const { obstacle, incomplete, warning, meanwhile, fields } =
      (await kindOf(current).precheck?.(pass, current)) ?? {};
    const versions = pass.versions.filter((version) => sameHostObject(version, current));
    if (obstacle) {
      this.remember(undefined);
      return {
        fields: this.fields(pass, current, current),
        conditions: { Registered: obstacle, BackendReady: null },
      };
    }

    const live = liveVersion(versions, pass.registrations, this.memory?.route);
    const plan = await planRegistration(pass, { current, live, urgent: !live && meanwhile === 'harmful' });
    const failure = await this.apply(pass, plan, live).catch((error: unknown) => {
      if (error instanceof Problem) return explain(error);
      throw error;
    });
    const registered = failure?.reason === 'NameConflict' ? undefined : plan.candidate?.webhook;
    if (registered ?? !live) this.remember(registered);

    const earlierStays = Boolean(live) || meanwhile === 'working';
    const outcome =
      failure ??
      incomplete ??
      (registered === current ? this.inEffect(pass.run, current) : waitingForBackend(earlierStays));
    return {
      fields: {
        ...this.fields(pass, current, registered ?? current),
        ...(registered && { ...fields, ...this.companionFields }),
      },
      conditions: {
        BackendReady: hasBackendCondition(current) ? backendCondition(plan.backend, pass, current) : null,
        Registered: withWarning(outcome, warning),
      },
      warning,
    };
  }

  /** Resolves to the reason why it is not registered, if there is one. */
  private async apply(pass: Pass, plan: Plan, live: Webhook | undefined): Promise<Finding | undefined> {
    const { candidate, confirm } = plan;
    if (!candidate) return undefined;
    const suspended = Boolean(pass.set.spec.suspend) && live === candidate.webhook;
    const desired = await kindOf(candidate.webhook).desired(
      { ...pass, suspended },
      {
        ...candidate,
        webhook: withoutExpired(candidate.webhook, pass.now),
      },
    );
    let skipped: Finding | undefined;
    for (const object of desired) {
      const step = (): Promise<Finding | undefined> =>
        suspended && !object.inSync
          ? this.renewOnly(object, plan)
          : this.applyObject(pass, object, plan, Boolean(live));
      if (object.independent) {
        const { value, failure } = await attempt(pass.run, step);
        skipped ??= value ?? failure;
        continue;
      }
      const failure = await step();
      // In a suspended set, drift in one object must not keep the others from being renewed.
      if (failure && !suspended) return failure;
      skipped ??= failure;
      if (live === candidate.webhook || object !== desired[0]) continue;
      const where = `${formOf(candidate.webhook).hostObject ? 'in' : 'as'} ${describe(object.resource, object)}`;
      this.context.recordEvent('Registered', `Registered webhook ${this.target.webhook} ${where}.`);
    }
    const unaccompanied = await this.accompany({ ...pass, suspended }, plan, candidate);
    return skipped ?? unaccompanied ?? this.removal.replace?.(pass, candidate.webhook, desired, confirm);
  }

  /** Resolves to the reason why a companion is not as it should be, if there is one. */
  private async accompany(pass: Pass, plan: Plan, candidate: Candidate): Promise<Finding | undefined> {
    const companions = (await kindOf(candidate.webhook).companions?.(pass, candidate)) ?? {};
    const { desired = [], unwanted = [], waiting, fields } = companions;
    this.companionFields = fields;
    for (const { resource, object } of unwanted) {
      await this.context.client.delete(resource, object);
      this.appliers.delete(describe(resource, object.metadata));
    }
    let failure = waiting;
    for (const object of desired) {
      const found = await (pass.suspended && !object.inSync
        ? this.renewOnly(object, plan)
        : this.applyObject(pass, object, plan, true));
      failure ??= found;
    }
    return failure;
  }

  private applyObject(
    { run, set }: Pass,
    desired: DesiredObject,
    { confirm }: Plan,
    wasRegistered: boolean,
  ): Promise<Finding | undefined> {
    const { client, clock } = this.context;
    const key = describe(desired.resource, desired);
    const applier = this.appliers.get(key) ?? new Applier(this.context);
    this.appliers.set(key, applier);
    return applier.apply(run, {
      ...desired,
      write: async () => {
        if (desired.existing || wasRegistered) await confirm();
        // The garbage collector may have deleted it, before our cache shows that the set is gone.
        if (!desired.existing && wasRegistered) await confirmSet(client, set);
        const written = await desired.write();
        this.lastWrite = clock.monotonic();
        return written;
      },
    });
  }

  /** A suspended set repairs nothing, but its caBundles follow renewal, and its exceptions expire. */
  private async renewOnly(desired: DesiredObject, { confirm }: Plan): Promise<Finding> {
    if (desired.renew) {
      await confirm();
      await desired.renew();
      throw new Outdated('the caBundle or the guard was renewed');
    }
    const what = `${describe(desired.resource, desired)} was ${desired.existing ? 'edited' : 'deleted'}`;
    return finding('Suspended', `${what}, and a suspended set is not repaired. Set spec.suspend to false.`);
  }

  /** Says Registered only once the API server acts on it. */
  private inEffect(run: Run, current: Webhook): Finding {
    const form = formOf(current);
    const wait = this.lastWrite + form.pickupTime - this.context.clock.monotonic();
    if (wait <= 0) return finding('Registered', form.registeredMessage(current));
    run.again(wait);
    return finding('Progressing', 'The API server is taking up the change.');
  }

  private remember(registered: Webhook | undefined): void {
    if (this.memory) this.memory.route = registered && routeOf(registered);
  }

  private fields({ run, now, status }: Pass, current: Webhook, registered: Webhook): WebhookReport['fields'] {
    const terms = this.memory?.platformTerms.tolerated ?? [];
    return {
      configurationName: undefined,
      crd: undefined,
      injected: undefined,
      exemptions: undefined,
      ...formOf(registered).statusFields(this.target.set, registered, this.context.settings),
      exceptions: this.expiries.follow(run, registered, now, status?.exceptions),
      revision: revisionOf(current),
      route: this.memory?.route,
      selectorAdditions: terms.length > 0 ? terms.map((term) => term.slice(0, MAX_MESSAGE)) : undefined,
    };
  }

  private report(generation: number, { fields, conditions, warning }: WebhookReport): void {
    const { set, webhook } = this.target;
    const lease = { holder: this.context.identity, leaseName: webhookLeaseName(set, webhook) };
    // It is not accepted yet, or a probe is under way.
    const interim = conditions?.BackendReady === undefined && !conditions?.Released;
    this.context.report({
      generation,
      interim,
      webhooks: { [webhook]: { fields: { ...lease, ...fields }, conditions, warning } },
    });
  }
}
