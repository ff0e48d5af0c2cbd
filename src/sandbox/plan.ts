import { isDeepStrictEqual } from 'node:util';
import { GROUP, KIND } from '../api/webhookset.js';
import { cloneJson, isContainer, isObject, type Json, type JsonObject } from '../common/json.js';
import { crds } from '../kube/resources.js';
import { isSet } from '../manifests/kinds.js';
import { parseApiVersion } from '../schema/catalog.js';
import type { Diagnostic, Remark } from '../manifests/diagnostic.js';
import { FREE_FORM, withoutNulls } from '../manifests/nulls.js';
import type { Manifest } from '../manifests/parse.js';
import { type LooseObject, namespaceNamed } from '../control-plane/store.js';

export interface Fixture {
  object: LooseObject;
  diagnose: (remark: Remark) => Diagnostic;
}

/** A Service whose calls go to a port of this machine. */
export interface LocalService {
  namespace: string;
  name: string;
  port: number;
}

/** What to apply, in the order of the fields. */
export interface FixturePlan {
  /** Everything that the sets may need. */
  first: Fixture[];
  sets: Fixture[];
  /** Objects that cannot be stored until a set converts them. */
  converted: Fixture[];
}

const ADMISSION = 'admissionregistration.k8s.io';
const groupOf = ({ apiVersion }: LooseObject): string => parseApiVersion(apiVersion).group;

export const keyOf = (object: LooseObject): string =>
  [groupOf(object), object.kind, object.metadata.namespace ?? 'default', object.metadata.name].join('/');

export const fixtureOf = (manifest: Manifest): Fixture => ({
  object: (isSet(manifest)
    ? withoutNulls(manifest.object, FREE_FORM)
    : cloneJson(manifest.object)) as LooseObject,
  diagnose: (remark) => manifest.diagnose(remark),
});

export const implied = (object: LooseObject): Fixture => ({
  object,
  diagnose: ({ message }) => ({ severity: 'error', message }),
});

/** Namespaces and CRDs come before what is in them, and other people's webhooks after what they might deny. */
function rank({ object }: Fixture): number {
  if (object.kind === 'Namespace') return 0;
  if (object.kind === crds.kind) return 1;
  return groupOf(object) === ADMISSION ? 3 : 2;
}

/** The maps at any depth under `value` that stand under the key `key`. */
function mapsAt(key: string, value: unknown): JsonObject[] {
  if (!isContainer(value)) return [];
  return Object.entries(value).flatMap(([name, child]) =>
    name === key && isObject(child) ? [child] : mapsAt(key, child),
  );
}

/** A plugin's config and a default's value are the user's data, and may have a `service` of their own. */
function serviceReferences({ object }: Fixture): JsonObject[] {
  if (object.kind === KIND)
    return webhooksOf(object)
      .map(({ service }) => service)
      .filter(isObject);
  const calls = groupOf(object) === ADMISSION || object.kind === crds.kind;
  return calls
    ? mapsAt('clientConfig', object)
        .map(({ service }) => service)
        .filter(isObject)
    : [];
}

/** As they are written: the API server has yet to check them. */
export function webhooksOf({ spec }: LooseObject): JsonObject[] {
  return isObject(spec) && Array.isArray(spec.webhooks) ? spec.webhooks.filter(isObject) : [];
}

function needsConversion(
  object: LooseObject,
  fixtures: Fixture[],
  converted: Set<Json | undefined>,
): boolean {
  const { group, version } = parseApiVersion(object.apiVersion);
  return fixtures.some(({ object: { kind, metadata, spec } }) => {
    if (kind !== crds.kind || !converted.has(metadata.name) || !isObject(spec)) return false;
    const stored =
      Array.isArray(spec.versions) && spec.versions.filter(isObject).find(({ storage }) => storage);
    return (
      spec.group === group &&
      isObject(spec.names) &&
      spec.names.kind === object.kind &&
      stored &&
      stored.name !== version
    );
  });
}

export function planFor(manifests: Manifest[], local: LocalService[]): FixturePlan {
  const written = manifests.map(fixtureOf);
  const references = written.flatMap(serviceReferences);
  // The API server calls an ExternalName Service on the port of the reference.
  for (const reference of references) {
    const service = local.find(
      ({ namespace, name }) => reference.namespace === namespace && reference.name === name,
    );
    if (service) reference.port = service.port;
  }
  const services = local.map(({ namespace, name }) =>
    implied({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { namespace, name },
      spec: { type: 'ExternalName', externalName: 'localhost' },
    }),
  );
  const namespaces = [
    ...[...written, ...services].map(({ object }) => object.metadata),
    ...references,
  ].flatMap(({ namespace }) => (typeof namespace === 'string' ? implied(namespaceNamed(namespace)) : []));
  // Of two with one key, the later wins.
  const all = [
    ...new Map([...namespaces, ...written, ...services].map((one) => [keyOf(one.object), one])).values(),
  ];

  const sets = all.filter(({ object }) => groupOf(object) === GROUP);
  const convertedCrds = new Set(sets.flatMap(({ object }) => webhooksOf(object).map(({ crd }) => crd)));
  const definitions = all.filter(({ object }) => object.kind === crds.kind);
  const converted = all.filter(({ object }) => needsConversion(object, definitions, convertedCrds));
  const later = new Set([...sets, ...converted]);
  return { first: all.filter((one) => !later.has(one)).sort((a, b) => rank(a) - rank(b)), sets, converted };
}

/** Two files that define one object differently would leave it to their order which is tested. */
export function duplicatesIn(manifests: Manifest[]): Diagnostic[] {
  const seen = new Map<string, Manifest>();
  return manifests.flatMap((manifest) => {
    const key = keyOf(manifest.object as LooseObject);
    const earlier = seen.get(key);
    seen.set(key, manifest);
    if (!earlier || isDeepStrictEqual(earlier.object, manifest.object)) return [];
    const { file, line } = earlier.diagnose({ path: [], message: '' });
    return manifest.diagnose({
      path: [],
      message: `${manifest.kind} ${manifest.name} is also at ${file}:${line}, with other fields`,
    });
  });
}

export const isCalled = ({ namespace, name }: Omit<LocalService, 'port'>, manifests: Manifest[]): boolean =>
  manifests
    .map(fixtureOf)
    .flatMap(serviceReferences)
    .some((reference) => reference.namespace === namespace && reference.name === name);
