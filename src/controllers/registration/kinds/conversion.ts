import { isDeepStrictEqual } from 'node:util';
import { finding } from '../../../api/reasons.js';
import { isHosted, tlsSource, type Webhook } from '../../../api/webhook.js';
import { digest } from '../../../common/digest.js';
import { groupBy } from '../../../common/group.js';
import { asStored } from '../../../common/json.js';
import { memoize } from '../../../common/memo.js';
import { type ClientConfig, type Crd, crds, single } from '../../../kube/resources.js';
import { conversionClaim } from '../../../manifests/parts.js';
import { decodeCaBundle, includes } from '../../../pki/certificate.js';
import { convertsAlike, crdMissing, judgeHandler } from '../../../model/acceptance/handler.js';
import type { Run, Select } from '../../../runtime/reconciler.js';
import type { Settings, SetTarget } from '../../context.js';
import { allSets, isOurs, routes } from '../../objects/ownership.js';
import { attempt } from '../../objects/problem.js';
import { addressOf, destinationOf, routeOf } from '../../../model/address.js';
import { readRecord } from '../../state/record.js';
import { readCaSecret, readTlsSecret, trustOf } from '../../state/trust.js';
import { readWinningClaim } from './claims.js';
import type { Kind, Registration } from './kind.js';
import { protectionFor } from './protection.js';
import { renewalPatch } from './renewal.js';

const crdName = ({ crd = '' }: Webhook): string => crd;

/** A CRD's `spec.conversion`. */
export const conversion: Kind = {
  async validate(run, { settings }, target, webhook) {
    if (!webhook.conversion) return undefined;
    const crd = await readCrd(run, crdName(webhook), generationOf);
    if (!crd) return crdMissing(crdName(webhook));
    const { entries = [] } = (await readRecord(run, target, settings))?.record ?? {};
    const inUse = entries.some(({ current }) => convertsAlike(webhook, current));
    const { refusal } = await judgeHandler({ conversion: webhook.conversion, crd, inUse });
    return refusal && finding('InvalidConversion', refusal.message);
  },

  // A plugin may hold rules, which its thread checks against the schemas.
  async dryRunInputs(run, webhook) {
    const crd = webhook.plugin && (await readCrd(run, crdName(webhook), generationOf));
    return crd && schemasDigest(crd);
  },

  async observe(run, { settings }, target, versions) {
    const keyOf = (version: Webhook): string =>
      `${version.name} ${destinationOf(version, addressOf(target.set, version, settings))}`;
    const found: Registration[] = [];
    for (const alike of groupBy(versions, keyOf).values()) {
      const registration = await observeCrd(run, target, alike, settings);
      if (registration) found.push(registration);
    }
    return found;
  },

  async precheck({ run, context, target }, webhook) {
    const name = crdName(webhook);
    const [crd, winner] = [
      await readCrd(run, name),
      await readWinningClaim(run, conversionClaim(name), context.settings),
    ];
    if (!crd) return { obstacle: crdMissing(name) };
    if (winner && (winner.set !== target.set || winner.webhook !== webhook.name)) {
      const message = `CRD ${name} is converted by webhook ${winner.webhook} of set ${winner.set}, and can have only one. Remove either.`;
      return { obstacle: finding('CRDClaimed', message) };
    }
    // The strategy None silently prunes fields, and a placeholder caBundle fails every call.
    const { url, caBundle } = clientConfigOf(crd);
    return { meanwhile: caBundleOf(crd).length > 0 || (url && !caBundle) ? 'working' : 'harmful' };
  },

  async desired({ run, context: { client } }, { webhook, clientConfig }) {
    const crd = await readCrd(run, crdName(webhook));
    if (!crd) return [];
    const { conversionReviewVersions = ['v1'] } = webhook;
    const stanza = asStored({ strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions } });
    const stored = clientConfigOf(crd);
    const renewal =
      destinationOf(webhook, clientConfig) === destinationOf(webhook, stored)
        ? renewalPatch('/spec/conversion/webhook/clientConfig', stored, clientConfig)
        : [];
    return [
      {
        resource: crds,
        name: crd.metadata.name,
        existing: crd,
        state: [crd.metadata.uid, stanza],
        inSync: isDeepStrictEqual(crd.spec.conversion, stanza),
        write: () => client.patch(crds, crd, [{ op: 'add', path: '/spec/conversion', value: stanza }]),
        renew: renewal.length > 0 ? () => client.patch(crds, crd, renewal) : undefined,
      },
    ];
  },

  async companions(scope, candidate) {
    const crd = await readCrd(scope.run, crdName(candidate.webhook));
    return crd ? protectionFor(scope, candidate, crd) : {};
  },
};

const readCrd = (run: Run, name: string, select?: Select<Crd>): Promise<Crd | undefined> =>
  run.get(single(crds, name), name, select);

const generationOf: Select<Crd> = ({ metadata }) => [metadata.uid, metadata.generation];
const schemasDigest = memoize(({ spec }: Crd) =>
  digest(spec.versions.map(({ name, schema, served, storage }) => [name, schema, served, storage])),
);
const clientConfigOf = ({ spec }: Crd): ClientConfig => spec.conversion?.webhook?.clientConfig ?? {};
const caBundleOf = memoize((crd: Crd) => decodeCaBundle(clientConfigOf(crd).caBundle));

/** The CRD, if we have pointed it at these versions of one webhook, which differ in trust alone. */
async function observeCrd(
  run: Run,
  target: SetTarget,
  versions: [Webhook, ...Webhook[]],
  settings: Settings,
): Promise<Registration | undefined> {
  const [first] = versions;
  const crd = await readCrd(run, crdName(first));
  const destination = destinationOf(first, addressOf(target.set, first, settings));
  if (!crd || destinationOf(first, clientConfigOf(crd)) !== destination) return undefined;
  const winner = await readWinningClaim(run, conversionClaim(crd.metadata.name), settings);
  if (winner?.registered && (winner.set !== target.set || winner.webhook !== first.name)) return undefined;

  const written = await Promise.all(
    versions.map((version) => wroteStanza(run, target, version, crd, settings)),
  );
  if (!written.includes(true)) return undefined;
  const needs = await Promise.all(versions.map((version) => needsOperator(run, target, version, settings)));
  return {
    kind: conversion,
    webhook: first.name,
    resource: crds,
    object: crd,
    destination,
    caBundle: caBundleOf(crd),
    selfSufficient: !needs.includes(true),
  };
}

/** A CRD carries no mark of ours, and someone else may have pointed it at the same server under their own CA.
 * `adopt` takes that over. */
async function wroteStanza(
  run: Run,
  target: SetTarget,
  version: Webhook,
  crd: Crd,
  settings: Settings,
): Promise<boolean> {
  if (isHosted(version) || version.tls?.adopt) return true;
  const { status } = (await run.get(allSets, target.set, routes)) ?? {};
  if (status?.webhooks?.some(({ name, route }) => name === version.name && route === routeOf(version)))
    return true;
  const trust = trustOf(target.set, version, await readCaSecret(run, target, settings), settings);
  const bundle = caBundleOf(crd);
  return trust?.length === 0 ? bundle.length === 0 : Boolean(trust?.some((ca) => includes(bundle, ca)));
}

/** Whether we serve it, or made the Secret that its server mounts. */
async function needsOperator(
  run: Run,
  target: SetTarget,
  version: Webhook,
  settings: Settings,
): Promise<boolean> {
  if (isHosted(version) || tlsSource(version) === 'Issued') return true;
  if (tlsSource(version) !== 'Secret') return false;
  const { value: secret } = await attempt(run, () => readTlsSecret(run, target, version, settings));
  return secret !== undefined && isOurs(secret, target);
}
