import { isDeepStrictEqual } from 'node:util';
import { type Crd, type Resource, resource } from '../../kube/resources.js';
import { schemaOf } from '../../schema/custom.js';
import { prunedFields } from '../../schema/pruning.js';
import { some } from '../../common/words.js';
import type { Versions } from './managed-fields.js';

export interface MigrationPlan extends Versions {
  crd: Crd;
  /** `Removed`: the CRD has lost the version already, and only `managedFields` can still name it. */
  state: 'Served' | 'Unserved' | 'Removed';
  allowDataLoss: boolean;
}

export const resourceAt = ({ spec: { group, names } }: Crd, version: string): Resource =>
  resource(`${group}/${version}`, names.kind, names.plural);

/** Throws where the version cannot be retired as the CRD stands. */
export function planFor(
  crd: Crd,
  retiring: string,
  { allowPruning = false, allowDataLoss = false } = {},
): MigrationPlan {
  const { name, deletionTimestamp } = crd.metadata;
  const { group, versions } = crd.spec;
  const storage = versions.find((version) => version.storage);
  if (deletionTimestamp || !storage) throw new Error(`CRD ${name} is being deleted`);
  if (storage.name === retiring)
    throw new Error(
      `${retiring} is the storage version of ${name}; set storage: true on another version first`,
    );
  // A write through any other version could drop the fields that this one lacks.
  if (!storage.served)
    throw new Error(
      `${storage.name}, the storage version of ${name}, is not served; set served: true on it first`,
    );

  const schemas = new Map(versions.map((version) => [version.name, schemaOf(version)]));
  const served = versions.find(({ name }) => name === retiring)?.served;
  const state = served === undefined ? 'Removed' : served ? 'Served' : 'Unserved';
  const plan: MigrationPlan = { crd, group, retiring, storage: storage.name, schemas, state, allowDataLoss };
  if (!allowPruning && !allowDataLoss) refusePruning(plan);
  return plan;
}

function refusePruning({ crd: { spec, status }, storage, schemas }: MigrationPlan): void {
  if (spec.conversion?.strategy === 'Webhook' || spec.preserveUnknownFields) return;
  for (const version of status?.storedVersions ?? []) {
    const fields = prunedFields(schemas.get(version), schemas.get(storage));
    if (fields.length === 0) continue;
    throw new Error(
      `the CRD has no conversion webhook, so rewriting objects as ${storage} would drop ${some(fields)} of ${version} for good; add a conversion, or pass --allow-pruning`,
    );
  }
}

/**
 * The old versions whose objects must be tried before a conversion that may drop fields rewrites them. Throws for one
 * that is not served, because no other version shows what such an object holds.
 */
export function versionsToExamine({
  crd: { spec, status },
  storage,
  allowDataLoss,
}: MigrationPlan): string[] {
  if (allowDataLoss || spec.conversion?.strategy !== 'Webhook') return [];
  const old = spec.versions.filter(({ name }) => name !== storage && status?.storedVersions?.includes(name));
  const hidden = old.find(({ served }) => !served)?.name;
  if (hidden)
    throw new Error(
      `objects may be stored as ${hidden}, and only a served version shows whether the conversion keeps all their fields; set served: true on ${hidden} for one run, or pass --allow-data-loss`,
    );
  return old.map(({ name }) => name);
}

/**
 * Whether objects were stored and converted in the same way ever since `last` was read. One edit, such as a new
 * caBundle, can be compared. Of two, the second may have undone the first.
 */
export const isSameSince = (last: Crd, now: Crd): boolean =>
  now.metadata.uid === last.metadata.uid &&
  (now.metadata.generation ?? 0) - (last.metadata.generation ?? 0) <= 1 &&
  now.spec.conversion?.strategy === last.spec.conversion?.strategy &&
  isDeepStrictEqual(now.spec.versions, last.spec.versions);
