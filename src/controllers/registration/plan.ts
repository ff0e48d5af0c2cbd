import { type Finding, finding, isDone } from '../../api/reasons.js';
import { backendClass, isHosted, tlsSource, type Webhook } from '../../api/webhook.js';
import { toBase64 } from '../../common/base64.js';
import { secrets } from '../../kube/resources.js';
import { hostedPath, isServed, modeOf, stageOf, withoutStage } from '../../model/modes/index.js';
import { isLeftInPlace, takesOver } from '../../model/removal.js';
import { type Certificate, decodeCaBundle, printBundle } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import { awaitParamKind, paramsReadiness } from '../backend/params.js';
import { backendReadiness } from '../backend/readiness.js';
import { shadowReadiness } from '../backend/shadow.js';
import type { Context, WebhookTarget } from '../context.js';
import { confirmUnchanged } from '../objects/confirm.js';
import { attempt } from '../objects/problem.js';
import { addressOf, backendRouteOf, destinationOf, routeOf } from '../../model/address.js';
import { inheritedBy, readCaSecret, readTlsSecret, trustOf } from '../state/trust.js';
import { choose, type Option, withEarlierTrust } from './choice.js';
import type { Candidate, Scope } from './kinds/kind.js';
import { Paths, UNPROBED_LOAD_TIME } from './paths.js';
import type { Registrations } from './registrations.js';

/** What is known of a webhook in this run. */
export interface Inputs extends Pick<Scope, 'run' | 'context' | 'target' | 'confirmRecord'> {
  /** The versions whose certificates the same server may still be serving. */
  versions: Webhook[];
  registrations: Registrations;
}

export interface PlanInput {
  current: Webhook;
  live: Webhook | undefined;
  /** What is registered now is worse than a backend that does not answer yet. */
  urgent?: boolean;
}

export interface Plan {
  /** The state of the current version's backend; undefined while a first probe is under way. */
  backend: Finding | undefined;
  /** The version to register, if any can be. */
  candidate?: Candidate;
  /** Call before changing an existing registration. Throws if the record or the CA has changed since. */
  confirm: () => Promise<unknown>;
}

/** Gathers what is known of a webhook's backend and trust, and chooses what to register. */
export async function planRegistration(
  { run, context, target, versions, registrations, confirmRecord }: Inputs,
  { current, live, urgent }: PlanInput,
): Promise<Plan> {
  const { client, settings } = context;
  const caSecret = await readCaSecret(run, target, settings);
  const paths = await Paths.read({ run, context, target, registrations }, caSecret);
  const optionFor = (webhook: Webhook): Option => ({
    webhook,
    // The same server, whatever the mode.
    destination: destinationOf(webhook, addressOf(target.set, withoutStage(webhook), settings)),
    // Until a lost CA Secret is back, what is registered is all the trust there is. A kept object is left as it is.
    trust:
      (takesOver(webhook) && !inheritedBy(webhook, caSecret)
        ? undefined
        : trustOf(target.set, webhook, caSecret, settings)) ??
      (webhook === live && !isLeftInPlace(webhook)
        ? registrations.bundlesOf(webhook).find((bundle) => bundle.length > 0)
        : undefined),
  });
  const wanted = optionFor(current);
  const registered = live === current;
  const easing =
    live !== undefined &&
    modeOf(current).eases(live, current, backendRouteOf(live) === backendRouteOf(current));
  const certified =
    wanted.trust !== undefined &&
    paths.areKnown(current) &&
    (registered ||
      easing ||
      tlsSource(current) !== 'Issued' ||
      (await hasLeaf(run, context, target, current)));

  const unprobed = (current.readiness ?? 'Probe') !== 'Probe';
  // Each stage of a rollout is served at paths of its own.
  const newPaths =
    !registered && [current, live].some((one) => one && isServed(one) && stageOf(one).length > 0);
  const loading = unprobed && newPaths && !run.elapsed(`paths ${routeOf(current)}`, UNPROBED_LOAD_TIME);
  const backend =
    certified && !loading
      ? await readiness(run, context, paths, current, wanted.trust ?? [], live)
      : finding(
          'Progressing',
          certified ? 'Giving the replicas time to load it.' : 'Waiting for its certificate.',
        );
  const option = unprobed ? withEarlierTrust(wanted, versions.map(optionFor), context.clock.now()) : wanted;
  const goesAhead = Boolean(urgent) || easing || isDone(backend);
  const chosen = choose(option, certified && goesAhead, live && optionFor(live));
  const calls = chosen && (await callsOf(chosen, current, target, paths));
  return {
    backend,
    candidate: calls && { ...calls, verified: isDone(backend) },
    confirm: () => Promise.all([confirmRecord(), confirmUnchanged(client, secrets, caSecret)]),
  };
}

/** How the API server is to call the chosen version. Undefined while its trust or a path's secret is unknown. */
async function callsOf(
  { webhook, trust }: Option,
  current: Webhook,
  { set }: WebhookTarget,
  paths: Paths,
): Promise<Candidate | undefined> {
  if (!trust || !paths.areKnown(webhook)) return undefined;
  // Where two versions share a path, the replicas run the current one.
  const running = hostedPath(set, webhook) === hostedPath(set, current) ? current : webhook;
  const [backend, shadow] = [await paths.backend(webhook), await paths.shadow(webhook)];
  return {
    webhook,
    clientConfig: {
      ...(isHosted(webhook) ? await paths.onceAnswered(backend, running, trust) : backend),
      caBundle: toBase64(printBundle(trust)) || undefined,
    },
    shadowConfig: shadow && (await paths.onceAnswered(shadow, running, decodeCaBundle(shadow.caBundle))),
  };
}

async function readiness(
  run: Run,
  context: Context,
  paths: Paths,
  webhook: Webhook,
  trust: Certificate[],
  live: Webhook | undefined,
): Promise<Finding | undefined> {
  const registered = live === webhook;
  switch (backendClass(webhook)) {
    case 'native': {
      const params = paramsReadiness(run, context, webhook.policy ?? {});
      return (isDone(params) && (await awaitParamKind(run, context, webhook, live))) || params;
    }
    case 'hosted':
    case 'external': {
      const address = await paths.backend(webhook);
      const candidate = { webhook, address, trust, registered, hosted: isHosted(webhook) };
      const backend = await backendReadiness(run, context, candidate);
      const shadow = await paths.shadow(webhook);
      if (!shadow) return backend;
      const operator = await shadowReadiness(run, context, webhook, shadow, registered);
      return isDone(backend) && !isDone(operator) ? operator : backend;
    }
  }
}

// CertificateReady reports why a Secret cannot be read.
async function hasLeaf(
  run: Run,
  { settings }: Context,
  target: WebhookTarget,
  webhook: Webhook,
): Promise<boolean> {
  return (await attempt(run, () => readTlsSecret(run, target, webhook, settings))).value !== undefined;
}
