// On a throwaway control plane, a NamespacedWebhookSet runs as the WebhookSet that the confinement makes of it.
import { DEFAULT_INSTALLATION } from '../api/names.js';
import type { TenantSetRef } from '../api/tenants/names.js';
import { API_VERSION, KIND } from '../api/webhookset.js';
import { asStored, type JsonObject } from '../common/json.js';
import type { StoredTenancy } from '../kube/tenants.js';
import { type Diagnostic, isError } from '../manifests/diagnostic.js';
import { isGrant, isTenantSet } from '../manifests/kinds.js';
import type { Manifest } from '../manifests/parse.js';
import { confineFiles, type TenantFiles } from '../model/tenants/files.js';

export interface StandIns {
  /** Those of the files, with a WebhookSet in place of each tenant's set, and no grant. */
  manifests: Manifest[];
  /** By derived name. */
  tenants: Map<string, TenantSetRef>;
  problems: Diagnostic[];
  /** What was assumed. */
  notes: Diagnostic[];
}

/** With a `prefix` the operator does not take a set for a tenant's, and lets it call a Service that has no pods. */
export function standInsFor(
  files: TenantFiles,
  { stored, prefix = '' }: { stored?: StoredTenancy; prefix?: string },
): StandIns {
  const sets = confineFiles(files, DEFAULT_INSTALLATION, stored);
  const derived = sets.map(({ manifest, derivedName, spec, webhooks }): Manifest => {
    const head = { apiVersion: API_VERSION, kind: KIND };
    const name = prefix + derivedName;
    const object = asStored({
      ...head,
      metadata: { name },
      spec: { ...spec, webhooks: [...webhooks.values()] },
    });
    return { ...manifest, ...head, name, object: object as unknown as JsonObject };
  });
  const found = sets.flatMap(({ manifest, remarks }) => remarks.map((remark) => manifest.diagnose(remark)));
  return {
    manifests: [...files.manifests.filter((one) => !isTenantSet(one) && !isGrant(one)), ...derived],
    tenants: new Map(
      sets.map(({ derivedName, namespace, manifest: { name } }) => [derivedName, { namespace, name }]),
    ),
    problems: [...files.problems, ...found.filter(isError)],
    notes: found.filter((one) => !isError(one)).map((one) => ({ ...one, severity: 'note' })),
  };
}
