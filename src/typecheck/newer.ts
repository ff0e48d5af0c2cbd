// Fields that a schema lacks, and that a newer Kubernetes may have.
import { memoize } from '../common/memo.js';
import type { Catalog } from '../schema/catalog.js';
import { childrenOf, suggestField } from '../schema/declared.js';
import { OBJECT_META } from '../schema/object-meta.js';
import type { Schema } from '../schema/schema.js';
import type { Observation } from './observation.js';
import { POSSIBLE } from './reach.js';
import { REQUEST } from './shapes.js';

/** One of these where it does not belong means that the kinds were mixed up. */
const LANDMARKS = [
  'spec',
  'status',
  'metadata',
  'template',
  'jobTemplate',
  'containers',
  'replicas',
  'labels',
];

/** The schemas below an object's own fields. Metadata is left out, as it gains no fields. */
const partsOf = memoize((root: Schema): Set<Schema> => {
  const parts = new Set([root]);
  for (const part of parts)
    for (const [, child] of childrenOf(part)) if (!child.properties?.managedFields) parts.add(child);
  parts.delete(root);
  return parts;
});

/** `asResource` gives a CRD our own metadata. */
const isBuiltIn = ({ properties }: Schema): boolean => properties?.metadata !== OBJECT_META;

/**
 * Marks the missing fields that resemble none that exists. A cluster's own schema is the truth about it, so there
 * only an expression that tests for the field is given the benefit of the doubt.
 */
export function markNewerFields(observations: Observation[], kind: Schema, { recorded }: Catalog): void {
  for (const seen of observations) {
    if (!seen.missing) continue;
    const { parent, name, inExpression } = seen.missing;
    const tested = inExpression && (seen.harmless || seen.reach !== POSSIBLE);
    const mayGrow =
      parent === REQUEST || (isBuiltIn(kind) && (recorded || tested) && partsOf(kind).has(parent));
    seen.newer = mayGrow && !LANDMARKS.includes(name) && !suggestField(parent, name);
  }
}
