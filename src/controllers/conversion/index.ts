import { isDeepStrictEqual } from 'node:util';
import { type Finding, finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { FORCE_DELETE_ANNOTATION } from '../../api/webhookset.js';
import { configMaps, type Crd, crds } from '../../kube/resources.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context, WebhookTarget } from '../context.js';
import { confirmUnchanged } from '../objects/confirm.js';
import { liveVersion } from '../registration/choice.js';
import { Keeper } from '../registration/keeper.js';
import { type Plan, planRegistration } from '../registration/plan.js';
import {
  backendCondition,
  leaseFields,
  readWebhookState,
  waitingForBackend,
  type WebhookState,
} from '../registration/webhook-state.js';
import { revisionOf, routeOf } from '../state/address.js';
import { readWinningClaim } from '../state/claims.js';
import { isConversion, versionsOf } from '../state/record.js';
import { readConversionRegistrations, readCrd, Registrations } from '../state/registrations.js';
import type { WebhookReport } from '../status/report.js';
import {
  conversionStanza,
  crdMissing,
  mayBeConverting,
  NO_CONVERSION,
  versionsInUse,
  withoutBundle,
} from './crd.js';

type Accepted = WebhookState & Required<Pick<WebhookState, 'accepted'>>;

/** Points a CRD's `spec.conversion` at one webhook, and lets go of it only when that loses no data. */
export class ConversionReconciler {
  private readonly keepers = new Map<string, Keeper>();
  private memory?: { route: string | undefined };

  constructor(
    private readonly context: Context,
    private readonly target: WebhookTarget,
  ) {}

  async reconcile(run: Run): Promise<void> {
    const { settings, report } = this.context;
    const state = await readWebhookState(run, this.context, this.target);
    if (!state) return;
    const fields = leaseFields(this.context, this.target);
    const { accepted } = state;
    if (!accepted)
      return report({
        generation: state.set.metadata.generation,
        webhooks: { [this.target.webhook]: { fields } },
      });

    const versions = versionsOf(accepted.entry).filter(isConversion);
    const found = await readConversionRegistrations(run, this.target, versions, settings);
    const registrations = new Registrations(found, this.target.set, settings);
    const current = versions.find((version) => version === accepted.entry.current);
    const claimed = current
      ? await this.claim(run, { ...state, accepted }, current, versions, registrations)
      : {};

    let Released: Finding | null = null;
    for (const { object } of found.filter(({ object }) => object.metadata.name !== current?.crd)) {
      const earlier = versions.filter(({ crd }) => crd === object.metadata.name);
      Released =
        (await this.release(run, { ...state, accepted }, object as Crd, earlier, registrations)) ?? Released;
    }
    const own = { fields: { ...fields, ...claimed.fields }, conditions: { ...claimed.conditions, Released } };
    report({ generation: accepted.record.generation, webhooks: { [this.target.webhook]: own } });
  }

  private async claim(
    run: Run,
    state: Accepted,
    current: Webhook,
    versions: Webhook[],
    registrations: Registrations,
  ): Promise<WebhookReport> {
    const memory = (this.memory ??= { route: state.status?.route });
    const { crd: name = '' } = current;
    const fields = {
      crd: name,
      revision: revisionOf(current),
      configurationName: undefined,
      exemptions: undefined,
    };
    const unregistered = (Registered: Finding): WebhookReport => {
      memory.route = undefined;
      return { fields: { ...fields, route: undefined }, conditions: { Registered, BackendReady: null } };
    };
    const [crd, winner] = [
      await readCrd(run, name),
      await readWinningClaim(run, name, this.context.settings),
    ];
    if (!crd) return unregistered(crdMissing(name));
    if (winner && (winner.set !== this.target.set || winner.webhook !== this.target.webhook)) {
      const message = `CRD ${name} is converted by webhook ${winner.webhook} of set ${winner.set}, and can have only one. Remove either.`;
      return unregistered(finding('CRDClaimed', message));
    }

    const live = liveVersion(
      versions.filter((version) => version.crd === name),
      registrations,
      memory.route,
    );
    const situation = {
      ...state.accepted,
      current,
      live,
      earlier: versions,
      registrations,
      urgent: !live && !mayBeConverting(crd),
    };
    const plan = await planRegistration(run, this.context, this.target, situation);
    const obstacle = await this.point(run, state, crd, plan, live);
    const registered = plan.register?.webhook;
    if (registered && registered !== live) {
      this.context.announce('Registered', `Pointed CRD ${name} at webhook ${this.target.webhook}.`);
    }
    memory.route = registered ? routeOf(registered) : live && memory.route;
    const done = finding('Registered', `The API server converts ${name} through it.`);
    return {
      fields: { ...fields, route: memory.route },
      conditions: {
        BackendReady: backendCondition(plan.backend, state, current),
        Registered: obstacle ?? (registered === current ? done : waitingForBackend(mayBeConverting(crd))),
      },
    };
  }

  /** Resolves to a finding for as long as the CRD has to keep a conversion that was removed from the set. */
  private async release(
    run: Run,
    state: Accepted,
    crd: Crd,
    versions: Webhook[],
    registrations: Registrations,
  ): Promise<Finding | undefined> {
    const { client, announce } = this.context;
    const { name } = crd.metadata;
    const inUse = versionsInUse(crd);
    if (inUse.length <= 1 || state.set.metadata.annotations?.[FORCE_DELETE_ANNOTATION] === 'true') {
      await confirmUnchanged(client, configMaps, state.accepted.recordObject);
      await client.patch(crds, crd, [{ op: 'add', path: '/spec/conversion', value: NO_CONVERSION }]);
      announce('Released', `Set the conversion strategy of CRD ${name} to None.`);
      return undefined;
    }
    // It goes on serving, so its caBundle has to go on following the CA.
    const live = liveVersion(versions, registrations, state.status?.route);
    if (live) {
      const situation = { ...state.accepted, current: live, live, registrations, earlier: versions };
      await this.point(
        run,
        state,
        crd,
        await planRegistration(run, this.context, this.target, situation),
        live,
      );
    }
    return finding(
      'ConversionStillNeeded',
      `CRD ${name} still serves or stores ${inUse.join(', ')}, so its conversion keeps running. Retire all but one version, give the CRD another conversion, or annotate the set with ${FORCE_DELETE_ANNOTATION}=true to switch it to None, which can lose data.`,
    );
  }

  private async point(
    run: Run,
    { set }: WebhookState,
    crd: Crd,
    { register, confirm }: Plan,
    live: Webhook | undefined,
  ): Promise<Finding | undefined> {
    if (!register) return undefined;
    const { name } = crd.metadata;
    const desired = conversionStanza(register.webhook, register.clientConfig);
    if (
      set.spec.suspend &&
      live === register.webhook &&
      !isDeepStrictEqual(withoutBundle(crd.spec.conversion), withoutBundle(desired))
    ) {
      return finding(
        'Suspended',
        `The conversion of CRD ${name} was edited, and a suspended set is not repaired. Set spec.suspend to false.`,
      );
    }
    const keeper = this.keepers.get(name) ?? new Keeper(this.context);
    this.keepers.set(name, keeper);
    return keeper.keep(run, {
      resource: crds,
      metadata: crd.metadata,
      existing: crd,
      desired: [crd.metadata.uid, desired],
      inSync: isDeepStrictEqual(crd.spec.conversion, desired),
      write: async () => {
        await confirm();
        return this.context.client.patch(crds, crd, [
          { op: 'add', path: '/spec/conversion', value: desired },
        ]);
      },
    });
  }
}
