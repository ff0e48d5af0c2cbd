import { GRANT_CRD_NAME } from '../../api/tenants/grant.js';
import { TENANT_SET_CRD_NAME } from '../../api/tenants/set.js';
import { CRD_NAME } from '../../api/webhookset.js';
import { crds, type KubeObject, type OwnerReference, single } from '../../kube/resources.js';
import type { Run, Select } from '../../runtime/reconciler.js';

const uidOf: Select<KubeObject> = ({ metadata }) => metadata.uid;

const readCrd = (run: Run, name: string): Promise<KubeObject | undefined> =>
  run.get({ ...single(crds, name), metadataOnly: true }, name, uidOf);

/** Whether both CRDs exist. A cluster that was upgraded by its image alone has neither. */
export async function isInstalled(run: Run): Promise<boolean> {
  return Boolean((await readCrd(run, TENANT_SET_CRD_NAME)) && (await readCrd(run, GRANT_CRD_NAME)));
}

/** The CRD of WebhookSets, as the owner of what an uninstall must not leave. */
export async function readInstallOwners(run: Run): Promise<OwnerReference[]> {
  const uid = (await readCrd(run, CRD_NAME))?.metadata.uid;
  return uid ? [{ apiVersion: crds.apiVersion, kind: crds.kind, name: CRD_NAME, uid }] : [];
}
