import { isHosted, type Webhook, type WebhookType } from '../../api/webhook.js';
import { SET_LABEL, WEBHOOK_LABEL } from '../../api/webhookset.js';
import { fromBase64 } from '../../common/base64.js';
import { groupBy } from '../../common/group.js';
import { memoize, memoizeWeakly } from '../../common/memo.js';
import {
  admissionPolicies,
  type Crd,
  crds,
  type KubeObject,
  mutatingConfigurations,
  policyBindings,
  type Resource,
  single,
  validatingConfigurations,
  type WebhookConfiguration,
} from '../../kube/resources.js';
import { type Certificate, includes, parseBundle } from '../../pki/certificate.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Settings, SetTarget } from '../context.js';
import { allSets, isOurs, labelled, routes, webhookOf } from '../objects/ownership.js';
import { type Address, addressOf, destinationOf, routeOf } from './address.js';
import { readWinningClaim } from './claims.js';
import { isConversion } from './record.js';
import { readCaSecret, trustOf } from './trust.js';

/** An object that makes the API server call a webhook. */
export interface Registration {
  webhook: string;
  resource: Resource;
  object: KubeObject;
  destination: string;
}

/** Bindings come before policies, so that deleting in this order never leaves one without its policy. */
const ADMISSION: [Resource, WebhookType][] = [
  [mutatingConfigurations, 'Mutating'],
  [validatingConfigurations, 'Validating'],
  [policyBindings, 'Validating'],
  [admissionPolicies, 'Validating'],
];

const clientConfigOf = (object: KubeObject): Address & { caBundle?: string } =>
  (object as WebhookConfiguration).webhooks?.[0]?.clientConfig ??
  (object as Partial<Crd>).spec?.conversion?.webhook?.clientConfig ??
  {};

// The webhooks of a set have the same bundle, so it is parsed once for all.
const decodeBundle = memoizeWeakly((caBundle: string | undefined) => parseBundle(fromBase64(caBundle)));
export const registeredBundle = memoize((object: KubeObject) =>
  decodeBundle(clientConfigOf(object).caBundle),
);

/** The admission objects of a set, or of one of its webhooks. */
export async function readAdmissionRegistrations(
  run: Run,
  target: SetTarget & { webhook?: string },
): Promise<Registration[]> {
  const lists = await Promise.all(
    ADMISSION.map(async ([resource, type]) => {
      const labels = { [SET_LABEL]: target.set, ...(target.webhook && { [WEBHOOK_LABEL]: target.webhook }) };
      const objects = await run.list(labelled(resource), { labels });
      return objects
        .filter((object) => isOurs(object, target))
        .map((object) => ({
          webhook: webhookOf(object) ?? '',
          resource,
          object,
          destination: destinationOf({ type }, clientConfigOf(object)),
        }));
    }),
  );
  return lists.flat();
}

export const readCrd = (run: Run, name: string, select?: Select<Crd>): Promise<Crd | undefined> =>
  run.get(single(crds, name), name, select);

/** A CRD carries no mark of ours, and someone else may have pointed it at the same server under their own CA. */
async function wePointed(
  run: Run,
  target: SetTarget,
  version: Webhook,
  crd: Crd,
  settings: Settings,
): Promise<boolean> {
  if (isHosted(version)) return true;
  const { status } = (await run.get(allSets, target.set, routes)) ?? {};
  if (status?.webhooks?.some(({ name, route }) => name === version.name && route === routeOf(version)))
    return true;
  const trust = trustOf(target.set, version, await readCaSecret(run, target, settings), settings);
  const bundle = registeredBundle(crd);
  return trust?.length === 0 ? bundle.length === 0 : Boolean(trust?.some((ca) => includes(bundle, ca)));
}

/** The CRDs that we have pointed at one of these conversions. */
export async function readConversionRegistrations(
  run: Run,
  target: SetTarget,
  versions: Webhook[],
  settings: Settings,
): Promise<Registration[]> {
  const found = new Map<string, Registration>();
  for (const version of versions.filter(isConversion)) {
    const object = await readCrd(run, version.crd ?? '');
    const destination = destinationOf(version, addressOf(target.set, version, settings));
    if (!object || destinationOf(version, clientConfigOf(object)) !== destination) continue;
    const winner = await readWinningClaim(run, object.metadata.name, settings);
    if (winner?.registered && (winner.set !== target.set || winner.webhook !== version.name)) continue;
    if (!(await wePointed(run, target, version, object, settings))) continue;
    found.set(`${version.name} ${destination}`, {
      webhook: version.name,
      resource: crds,
      object,
      destination,
    });
  }
  return [...found.values()];
}

/** A set's registrations, looked up by the version that they call. */
export class Registrations {
  private readonly byWebhook: Map<string, Registration[]>;

  static async read(
    run: Run,
    target: SetTarget,
    versions: Webhook[],
    settings: Settings,
  ): Promise<Registrations> {
    const admission = await readAdmissionRegistrations(run, target);
    const conversion = await readConversionRegistrations(run, target, versions, settings);
    return new Registrations([...admission, ...conversion], target.set, settings);
  }

  constructor(
    readonly all: Registration[],
    private readonly set: string,
    private readonly settings: Settings,
  ) {
    this.byWebhook = groupBy(all, ({ webhook }) => webhook);
  }

  destinationOf(version: Webhook): string {
    return destinationOf(version, addressOf(this.set, version, this.settings));
  }

  of(version: Webhook): Registration[] {
    const candidates = this.byWebhook.get(version.name);
    const wanted = candidates && this.destinationOf(version);
    return candidates?.filter(({ destination }) => destination === wanted) ?? [];
  }

  bundlesOf(version: Webhook): Certificate[][] {
    return this.of(version).map(({ object }) => registeredBundle(object));
  }
}
