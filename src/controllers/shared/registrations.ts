import type { Webhook, WebhookType } from '../../api/webhook.js';
import { SET_LABEL, WEBHOOK_LABEL, type WebhookSet } from '../../api/webhookset.js';
import { groupBy } from '../../common/group.js';
import { memoize } from '../../common/memo.js';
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
import { type Certificate, parseBundle } from '../../pki/certificate.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Settings, SetTarget } from '../context.js';
import { type Address, addressOf, destinationOf } from './address.js';
import { fromBase64 } from './base64.js';
import { allSets, isOurs, labelled, webhookOf } from './objects.js';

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

export const registeredBundle = memoize((object: KubeObject): Certificate[] =>
  parseBundle(fromBase64(clientConfigOf(object).caBundle)),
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

export interface Claim {
  set: string;
  webhook: string;
  crd: string;
  created: string;
  /** Whether it has pointed the CRD at its backend. */
  registered: boolean;
}

const claimsOf: (set: WebhookSet) => Claim[] = memoize(({ metadata, spec, status }: WebhookSet) =>
  spec.webhooks.flatMap(({ name, crd }) => {
    if (!crd || metadata.deletionTimestamp) return [];
    const entry = status?.webhooks?.find((candidate) => candidate.name === name);
    const registered = entry?.crd === crd && entry.route !== undefined;
    return [{ set: metadata.name, webhook: name, crd, created: metadata.creationTimestamp, registered }];
  }),
);

/** Of the webhooks that name a CRD, the one that has it: who got there first, else the oldest. */
export async function readWinningClaim(run: Run, crd: string): Promise<Claim | undefined> {
  const sets = await run.list(allSets, { select: claimsOf });
  const rank = (claim: Claim): string =>
    [claim.registered ? 0 : 1, claim.created, claim.set, claim.webhook].join(' ');
  return sets
    .flatMap(claimsOf)
    .filter((claim) => claim.crd === crd)
    .sort((a, b) => (rank(a) < rank(b) ? -1 : 1))[0];
}

export const readCrd = (run: Run, name: string, select?: Select<Crd>): Promise<Crd | undefined> =>
  run.get(single(crds, name), name, select);

/** The CRDs that point at one of these conversions. A CRD carries no mark of ours, so its address tells. */
export async function readConversionRegistrations(
  run: Run,
  set: string,
  versions: Webhook[],
  settings: Settings,
): Promise<Registration[]> {
  const found = new Map<string, Registration>();
  for (const version of versions) {
    const object = version.crd ? await readCrd(run, version.crd) : undefined;
    const destination = destinationOf(version, addressOf(set, version, settings));
    if (!object || destinationOf(version, clientConfigOf(object)) !== destination) continue;
    const winner = await readWinningClaim(run, object.metadata.name);
    if (winner?.registered && (winner.set !== set || winner.webhook !== version.name)) continue;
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
    const conversion = await readConversionRegistrations(run, target.set, versions, settings);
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
