import {
  derivedSetName,
  inTenantsNames,
  sourceOf,
  TENANT_LABEL,
  type TenantSetRef,
  tenantSetTitle,
} from '../../api/tenants/names.js';
import { webhookSets } from '../../kube/sets.js';
import { readTenancy, tenantSets } from '../../kube/tenants.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
import type { Manifest } from '../../manifests/parse.js';
import { tenantFilesIn } from '../../model/tenants/files.js';
import { type StandIns, standInsFor } from '../../sandbox/tenants.js';
import type { ExplainedCluster } from './cluster.js';
import type { ExplainedObject } from './report.js';

/** `namespace` is where a set goes that names none. */
export async function tenantsAmong(
  additions: Manifest[],
  namespace: string,
  cluster: ExplainedCluster | undefined,
): Promise<StandIns> {
  const files = tenantFilesIn(additions, [namespace]);
  const standIns = standInsFor(files, { stored: cluster && (await readTenancy(cluster.client, files.sets)) });
  const message = 'a grant is applied only to the NamespacedWebhookSets of --with';
  for (const { manifest } of files.grants.slice(0, 1)) {
    if (files.sets.length === 0)
      standIns.problems.push(
        manifest.diagnose({ path: [], message: `${message}; add those that it is for` }),
      );
    else if (cluster) standIns.notes.push(manifest.diagnose({ path: [], severity: 'note', message }));
  }
  return standIns;
}

/** The tenants' sets that run in a cluster, by the names of their WebhookSets. None for a user who may not list those. */
export async function storedTenants(
  cluster: ExplainedCluster | undefined,
): Promise<[string, TenantSetRef][]> {
  const derived = await cluster?.client
    .list({ resource: webhookSets, labelSelector: TENANT_LABEL, metadataOnly: true })
    .catch(() => undefined);
  return (derived?.items ?? []).flatMap((set) => {
    const source = sourceOf(set);
    return source ? [[set.metadata.name, source]] : [];
  });
}

/** For a user who could not read every registration: a note on each set of `namespace` that is not among `known`. */
export async function unreadTenantSets(
  cluster: ExplainedCluster | undefined,
  namespace: string,
  known: ReadonlyMap<string, TenantSetRef>,
): Promise<Diagnostic[]> {
  if (!cluster || ![...cluster.gaps].some((gap) => gap.includes('webhookconfigurations'))) return [];
  const own = await cluster.client
    .list({ resource: tenantSets, namespace, metadataOnly: true })
    .catch(() => undefined);
  return (own?.items ?? [])
    .filter(({ metadata: { name } }) => !known.has(derivedSetName(namespace, name)))
    .map(({ metadata: { name } }) => ({
      severity: 'note',
      message: `you may not read what ${tenantSets.kind} ${tenantSetTitle({ namespace, name })} registers; pass it to --with`,
    }));
}

/** Names a tenant's policy as its webhook would be named. `configuration` stays what kubectl finds. */
export function withTenantsNames(
  object: ExplainedObject,
  tenants: ReadonlyMap<string, TenantSetRef>,
): ExplainedObject {
  const renamed = (text: string): string => inTenantsNames(text, tenants);
  return {
    ...object,
    steps: object.steps.map((step) => ({ ...step, name: renamed(step.name) })),
    findings: object.findings.map((finding) => ({ ...finding, message: renamed(finding.message) })),
    notes: object.notes.map(renamed),
  };
}
