// The confinement of NamespacedWebhookSets that are in files, where the namespace or the grant may be unknown.
import { type Labels, NAME_LABEL, requirementsOf, valuesTaken } from '../../admission/selectors.js';
import { dnsLabel } from '../../api/fields.js';
import type { Installation } from '../../api/guard.js';
import { grantManifest, type GrantSpec, type WebhookGrant } from '../../api/tenants/grant.js';
import { tenantManifest, tenantSpec } from '../../api/tenants/set.js';
import { type Webhook, webhook as webhookSchema } from '../../api/webhook.js';
import { groupBy } from '../../common/group.js';
import { type Json, valueAt } from '../../common/json.js';
import { some } from '../../common/words.js';
import { namespaces, type Service, services } from '../../kube/resources.js';
import type { StoredTenancy } from '../../kube/tenants.js';
import { type Diagnostic, PARSE_OPTIONS, type Remark, remarksOf, under } from '../../manifests/diagnostic.js';
import { namedObject, readAs } from '../../manifests/foreign.js';
import { isGrant, isTenantSet } from '../../manifests/kinds.js';
import { LABELLED } from '../../manifests/metadata.js';
import { FREE_FORM, withoutNulls } from '../../manifests/nulls.js';
import type { Manifest } from '../../manifests/parse.js';
import { confine, type ConfinedSet, notGranted, type TenantRefusal } from './confine.js';
import { isReserved, tenancyOf } from './grants.js';
import { neededGrant, selectorFor } from './needs.js';
import { whyNotOwnPods } from './services.js';

const setSchema = tenantManifest.extend({ metadata: tenantManifest.shape.metadata.extend(LABELLED) });
const grantSchema = grantManifest.extend({ metadata: grantManifest.shape.metadata.extend(LABELLED) });

export interface WrittenTenantSet {
  manifest: Manifest;
  /** Its own, or the one that it is taken to be applied to. */
  namespace: string;
  /** Only the webhooks that fit the schema. */
  spec: ConfinedSet['spec'];
  /** Where each of those stands in the file. */
  indexes: number[];
  remarks: Remark[];
}

export interface TenantFiles {
  manifests: Manifest[];
  sets: WrittenTenantSet[];
  grants: (WebhookGrant & { manifest: Manifest })[];
  /** The mistakes in grants, and in the Namespaces of the sets. */
  problems: Diagnostic[];
}

export interface ConfinedFile extends WrittenTenantSet, Pick<ConfinedSet, 'derivedName'> {
  /** By their place in the file. One that is invalid or refused is absent. */
  webhooks: Map<number, Webhook>;
}

const sole = (names: unknown[]): string | undefined => {
  const [only, ...others] = new Set(names.flatMap((name) => dnsLabel.safeParse(name).data ?? []));
  return others.length === 0 ? only : undefined;
};

/** A status is the operator's, and is ignored when a manifest is applied. */
function written({ object: { status, ...object } }: Manifest): Json {
  return withoutNulls(object, FREE_FORM);
}

function readSet(manifest: Manifest, likely: string): WrittenTenantSet {
  const object = written(manifest);
  const { data, error } = setSchema.safeParse(object, PARSE_OPTIONS);
  const listed = valueAt(object, ['spec', 'webhooks']);
  // Each webhook is parsed on its own, so that one run shows the mistakes of all.
  const parsed = (Array.isArray(listed) ? listed : []).map((raw) => webhookSchema.safeParse(raw).data);
  const webhooks = parsed.filter((one) => one !== undefined);
  const own = sole([valueAt(object, ['metadata', 'namespace'])]);
  const namespace = own ?? sole(webhooks.map(({ service }) => service?.namespace)) ?? likely;
  const message = `it names no namespace, and is taken to be in ${namespace}`;
  return {
    manifest,
    namespace,
    spec: data?.spec ?? { certificates: tenantSpec.shape.certificates.parse({}), webhooks },
    indexes: [...parsed.keys()].filter((index) => parsed[index]),
    remarks: [
      ...remarksOf(error),
      ...(own ? [] : [{ path: ['metadata'], severity: 'note' as const, message }]),
    ],
  };
}

/** `subjects` are the namespaces of the objects that the sets are tried on: a hint for a set that names none. */
export function tenantFilesIn(manifests: Manifest[], subjects: unknown[] = []): TenantFiles {
  const problems: Diagnostic[] = [];
  const grants = manifests.filter(isGrant).flatMap((manifest) => {
    const { data, error } = grantSchema.safeParse(written(manifest), PARSE_OPTIONS);
    problems.push(...remarksOf(error).map((remark) => manifest.diagnose(remark)));
    return data ? { ...data, manifest } : [];
  });
  const likely =
    sole(subjects) ??
    sole(manifests.filter(({ kind }) => kind === namespaces.kind).map(({ name }) => name)) ??
    sole(grants.flatMap(({ spec }) => valuesTaken(spec.namespaceSelector, NAME_LABEL))) ??
    'default';
  const sets = manifests.filter(isTenantSet).map((manifest) => readSet(manifest, likely));
  for (const manifest of manifests)
    if (manifest.kind === namespaces.kind && sets.some(({ namespace }) => namespace === manifest.name))
      problems.push(...readAs(namedObject, manifest).remarks.map((remark) => manifest.diagnose(remark)));
  return { manifests, sets, grants, problems };
}

function labelsOf(namespace: string, { manifests }: TenantFiles, stored?: StoredTenancy): Labels | undefined {
  const manifest = manifests.findLast(({ kind, name }) => kind === namespaces.kind && name === namespace);
  return (manifest && readAs(namedObject, manifest).data?.metadata.labels) ?? stored?.labels.get(namespace);
}

const describeGrant = ({ resources }: GrantSpec): string =>
  some(
    resources.flatMap(({ apiGroups: [group], resources: entries }) =>
      entries.map((entry) => (group ? `${entry} of ${group}` : entry)),
    ),
    8,
  );

/** The grants to go by, and what had to be assumed for that. */
function grantsFor(
  namespace: string,
  webhooks: Webhook[],
  files: TenantFiles,
  stored?: StoredTenancy,
): { grants: GrantSpec[]; labels?: Labels; assumed?: string } {
  const nowhere = `in the files${stored ? ', or can be read from the cluster' : ''}`;
  if (files.grants.length === 0 && !stored?.grants) {
    const grant = neededGrant(namespace, webhooks);
    const assumed = `no WebhookGrant is ${nowhere}, so one is assumed that lets namespace ${namespace} see ${describeGrant(grant) || 'nothing'}; add yours to the files`;
    return { grants: [grant], assumed };
  }
  const byName = new Map([...(stored?.grants ?? []), ...files.grants].map((one) => [one.metadata.name, one]));
  const known = [...byName.values()];
  const labels = labelsOf(namespace, files, stored);
  if (labels) return { grants: known.map(({ spec }) => spec), labels };
  const possible = known.filter(({ spec }) =>
    valuesTaken(spec.namespaceSelector, NAME_LABEL).some((name) => name === namespace || name === '?'),
  );
  const doubtful = possible
    .filter(({ spec }) => requirementsOf(spec.namespaceSelector).some(({ key }) => key !== NAME_LABEL))
    .map(({ metadata }) => metadata.name);
  const assumed = `no Namespace ${namespace} is ${nowhere}, so it is assumed to have the labels that WebhookGrant ${some(doubtful)} selects; add it to the files`;
  return {
    grants: possible.map(({ spec }) => ({ ...spec, namespaceSelector: selectorFor(namespace) })),
    assumed: doubtful.length > 0 ? assumed : undefined,
  };
}

function serviceRefusal(
  namespace: string,
  name: string,
  { manifests }: TenantFiles,
): TenantRefusal | undefined {
  const found = manifests.findLast(
    (one) =>
      one.kind === services.kind &&
      one.apiVersion === services.apiVersion &&
      one.name === name &&
      (valueAt(one.object, ['metadata', 'namespace']) ?? namespace) === namespace,
  );
  const message = whyNotOwnPods(found?.object as unknown as Service | undefined, []);
  return message === undefined ? undefined : notGranted({ path: ['service'], message });
}

function confineTogether(
  sets: [WrittenTenantSet, ...WrittenTenantSet[]],
  files: TenantFiles,
  installation: Installation,
  stored?: StoredTenancy,
): ConfinedFile[] {
  const [{ namespace }] = sets;
  const all = sets.flatMap(({ spec }) => spec.webhooks);
  const { grants, labels, assumed } = grantsFor(namespace, all, files, stored);
  const tenancy = tenancyOf(
    { name: namespace, labels: { ...labels, [NAME_LABEL]: namespace } },
    grants,
    installation,
  );
  const doubts: Remark[] =
    assumed && !isReserved(namespace, installation)
      ? [{ path: [], severity: 'unchecked', message: assumed }]
      : [];
  const inputs = sets.map(({ manifest, spec }) => ({ name: manifest.name, spec }));
  const confined = confine(tenancy, inputs, {
    serviceRefusal: (name) => serviceRefusal(namespace, name, files),
  });
  return confined.map(({ derivedName, spec, refusals }, at) => {
    const set = sets[at] as WrittenTenantSet;
    const remarks = [...set.remarks, ...(at === 0 ? doubts : [])];
    const webhooks = new Map<number, Webhook>();
    for (const [position, { name }] of set.spec.webhooks.entries()) {
      const index = set.indexes[position] ?? position;
      const [refusal, webhook] = [refusals.get(name), spec.webhooks.find((one) => one.name === name)];
      if (refusal) {
        const { path, reason, message } = refusal;
        remarks.push(...under(['spec', 'webhooks', index], [{ path, message: `${reason}: ${message}` }]));
      } else if (webhook) webhooks.set(index, webhook);
    }
    return { ...set, derivedName, webhooks, remarks };
  });
}

/** What the operator would make of each set, if they were applied in order. The files come before what is `stored`. */
export function confineFiles(
  files: TenantFiles,
  installation: Installation,
  stored?: StoredTenancy,
): ConfinedFile[] {
  const keyOf = ({ namespace, manifest }: WrittenTenantSet): string => `${namespace}/${manifest.name}`;
  const last = new Map(files.sets.map((set) => [keyOf(set), set]));
  // A set that a later one replaces takes none of the namespace's places.
  const groups = groupBy(files.sets, (set) => (last.get(keyOf(set)) === set ? set.namespace : set));
  return [...groups.values()].flatMap((sets) => confineTogether(sets, files, installation, stored));
}
