import { printJson } from '../../common/json.js';
import type { Impersonated } from '../../kube/impersonation.js';
import { type KubeObject, LAST_APPLIED } from '../../kube/resources.js';
import type { Calls } from './calls.js';
import type { Mirror } from './mirror.js';
import type { TrialResult } from './trials.js';
import { APPLY, APPLY_MANAGER, MERGE, type Write } from './writes.js';

// What applying a file makes of an object that exists. The throwaway API server merges, since it knows each list's key.

/** The managers whose next run removes a field that has left the file. */
const APPLIERS = ['kubectl-client-side-apply', 'kubectl', 'helm'];
/** Helm adds these to what `helm template` prints. */
const HELM_MARK = /^(meta\.helm\.sh\/|app\.kubernetes\.io\/managed-by$)/;

/**
 * Gives the mirror `old`, and resolves to the object that admission would be sent when `file` is applied to it.
 * The warnings name the fields that were dropped on the way. Undefined if the mirror cannot hold `old`.
 */
export async function prepareUpdate(
  mirror: Mirror,
  {
    file,
    old,
    ...trial
  }: { file: KubeObject; old: KubeObject; collection: string; as: Impersonated; calls: Calls },
): Promise<{ object: object; warnings: string[] } | undefined> {
  const { managedFields = [] } = old.metadata;
  const applier = managedFields
    .filter(({ manager = '', subresource }) => APPLIERS.includes(manager) && !subresource)
    .sort((a, b) => (a.time ?? '').localeCompare(b.time ?? ''))
    .at(-1);
  const takenOver = managedFields.map((entry) =>
    entry === applier ? { ...entry, manager: APPLY_MANAGER, operation: 'Apply' as const } : entry,
  );
  const metadata = { ...old.metadata, managedFields: takenOver };
  if (!(await mirror.plant({ ...old, metadata }))) return undefined;

  const object = asApplied(file, old, applier?.manager);
  const merge = (patchType: Write['patchType']): Promise<TrialResult> =>
    mirror.trials.run({ ...trial, object, old, patchType, links: [], stopAt: 'first' });
  const applied = await merge(APPLY);
  // A server-side apply refuses some files that kubectl takes, such as one that names a variable twice.
  const { sightings, warnings } = applied.sightings.length > 0 ? applied : await merge(MERGE);
  await mirror.plant(old);
  // A file that cannot be decoded is refused again, and that is then shown.
  return { object: sightings[0]?.review.request.object ?? file, warnings };
}

function asApplied(file: KubeObject, { metadata }: KubeObject, manager?: string): KubeObject {
  const marks = (map: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(map).filter(([key]) => manager === 'helm' && HELM_MARK.test(key)));
  const record = metadata.annotations?.[LAST_APPLIED] && { [LAST_APPLIED]: `${printJson(file)}\n` };
  const labels = { ...marks(metadata.labels), ...file.metadata.labels };
  const annotations = { ...marks(metadata.annotations), ...file.metadata.annotations, ...record };
  return { ...file, metadata: { ...file.metadata, labels, annotations } };
}
