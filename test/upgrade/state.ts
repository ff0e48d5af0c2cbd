import { gunzipSync, gzipSync } from 'node:zlib';
import { webhookSets } from '../../src/kube/sets.js';
import * as kinds from '../../src/kube/resources.js';

/** What a release stores, with owners before what they own. */
export const STORED = [
  kinds.crds,
  webhookSets,
  kinds.mutatingConfigurations,
  kinds.validatingConfigurations,
  kinds.admissionPolicies,
  kinds.policyBindings,
  kinds.secrets,
  kinds.services,
  kinds.configMaps,
  kinds.leases,
];

export const GROUP = 'upgrade.example.com';
export const BACKEND = { namespace: 'upgrade', name: 'backend' };

const unsuspended = (set) => ({ ...set, spec: { ...set.spec, suspend: undefined } });

/** Stores a recorded state again. The API server assigns new UIDs, so references to the old ones are rewritten. */
export async function restore(cluster, { objects, port }, newPort) {
  const uids = new Map();
  const rewrite = (text) =>
    text
      .replace(/[0-9a-f]{8}-[-0-9a-f]{27}/g, (uid) => uids.get(uid) ?? uid)
      .replaceAll(`ort":${port}`, `ort":${newPort}`);
  const rewritePacked = (data) =>
    gzipSync(rewrite(gunzipSync(Buffer.from(data, 'base64')).toString())).toString('base64');

  for (const recorded of objects) {
    const resource = STORED.find(({ kind }) => kind === recorded.kind);
    const { status, ...object } = JSON.parse(rewrite(JSON.stringify(recorded)));
    delete object.metadata.uid;
    for (const [key, data] of Object.entries(object.binaryData ?? {}))
      object.binaryData[key] = rewritePacked(data);
    let created = await cluster.client.create(
      resource,
      resource === webhookSets ? unsuspended(object) : object,
    );
    // The suspended set got its second generation by that edit.
    if (object.spec?.suspend) created = await cluster.patch(resource, created, { spec: { suspend: true } });
    uids.set(recorded.metadata.uid, created.metadata.uid);
    if (resource === webhookSets)
      await cluster.client.patch(
        resource,
        created,
        [{ op: 'add', path: '/status', value: status }],
        'status',
      );
  }
}
