import { withoutExpired } from '../../api/exceptions/expiry.js';
import { DEFAULT_INSTALLATION } from '../../api/names.js';
import { backendClass, isAdmission, type Webhook } from '../../api/webhook.js';
import { manifest as setSchema, SET_LABEL } from '../../api/webhookset.js';
import { REGISTRATION_KINDS, type Registration } from '../../control-plane/registrations.js';
import { type LooseObject, portable } from '../../control-plane/store.js';
import type { AdmissionWebhook } from '../../kube/resources.js';
import { type Diagnostic, PARSE_OPTIONS, remarksOf } from '../../manifests/diagnostic.js';
import { namedObject, readAs } from '../../manifests/foreign.js';
import { isSet, isTest } from '../../manifests/kinds.js';
import type { Manifest } from '../../manifests/parse.js';
import { addressOf, serverNameOf } from '../../model/address.js';
import { configurationManifest } from '../../model/registration/configuration.js';
import { duplicatesIn, type Fixture, fixtureOf } from '../../sandbox/plan.js';
import { SOME_UID } from './generated.js';
import { registrationKey } from './links.js';

export interface AddedSet extends Fixture {
  name: string;
  webhooks: Webhook[];
}

/** What --with names. */
export interface Additions {
  sets: AddedSet[];
  registrations: Fixture[];
  /** Such as params, Namespaces and CRDs. */
  others: Fixture[];
  problems: Diagnostic[];
}

export function additionsIn(manifests: Manifest[]): Additions {
  const additions: Additions = { sets: [], registrations: [], others: [], problems: [] };
  for (const manifest of manifests.filter((one) => !isTest(one))) {
    const fixture = fixtureOf(manifest);
    const { status, ...written } = fixture.object;
    const parsed = isSet(manifest) ? setSchema.safeParse(written, PARSE_OPTIONS) : undefined;
    const remarks = parsed ? remarksOf(parsed.error) : readAs(namedObject, manifest).remarks;
    if (remarks.length > 0) additions.problems.push(...remarks.map(fixture.diagnose));
    else if (parsed?.data)
      additions.sets.push({ ...fixture, name: manifest.name, webhooks: parsed.data.spec.webhooks });
    else if (REGISTRATION_KINDS.some(({ kind }) => kind === manifest.kind))
      additions.registrations.push(fixture);
    else additions.others.push({ ...fixture, object: portable(fixture.object) });
  }
  if (additions.problems.length === 0)
    additions.problems = duplicatesIn(manifests.filter((one) => !isTest(one)));
  return additions;
}

/** Whether the operator must run to register it. It could not probe a user's server from here. */
export const needsOperator = (webhook: Webhook): boolean => backendClass(webhook) !== 'external';

/** What the operator would register for a set's own servers. An issued certificate is known only from `applied`. */
export function externalRegistrations(set: AddedSet, applied: Registration[], now: number): Fixture[] {
  const entries = applied.flatMap(({ webhooks = [] }) => webhooks as AdmissionWebhook[]);
  const called = set.webhooks.filter((one) => isAdmission(one) && !needsOperator(one) && !one.disabled);
  return called.map((written) => {
    const webhook = withoutExpired(written, now);
    const address = addressOf(set.name, webhook, { ...DEFAULT_INSTALLATION, webhookPort: 0 });
    const known = entries.find(({ clientConfig }) => serverNameOf(clientConfig) === serverNameOf(address));
    const pem = webhook.tls?.caBundle;
    const caBundle = pem ? Buffer.from(pem).toString('base64') : known?.clientConfig.caBundle;
    const { resource, object } = configurationManifest(
      { set: set.name, uid: SOME_UID },
      { webhook, clientConfig: { ...address, caBundle } },
      DEFAULT_INSTALLATION,
    );
    // A shadow's entry has no address here. It neither changes nor denies anything.
    const webhooks = ((object as Registration).webhooks as AdmissionWebhook[]).filter(
      (one) => one.clientConfig,
    );
    const { apiVersion, kind } = resource;
    return {
      object: { ...object, apiVersion, kind, webhooks } as unknown as LooseObject,
      diagnose: set.diagnose,
    };
  });
}

/** An added set replaces all that the set of its name has registered, and a registration the one of its name. */
export function afterAdding(
  applied: Registration[],
  added: Registration[],
  sets: AddedSet[],
): Registration[] {
  const keys = new Set(added.map(registrationKey));
  const isReplaced = (one: Registration): boolean =>
    keys.has(registrationKey(one)) || sets.some(({ name }) => name === one.metadata.labels?.[SET_LABEL]);
  return [...applied.filter((one) => !isReplaced(one)), ...added];
}
