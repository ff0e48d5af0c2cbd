import type { Webhook } from '../../api/webhook.js';
import { type Crd, crds, single } from '../../kube/resources.js';
import { conversionWarnings, misreadValues } from '../../conversion/index.js';
import { schemaWarnings } from '../../conversion/proof/warnings.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import { type TypeFinding, warningAt } from '../../typecheck/index.js';

const generationOf: Select<Crd> = ({ metadata }) => [metadata.uid, metadata.generation];

/** Warnings about a declarative conversion. Reading the CRD through the run repeats the check when it changes. */
export async function conversionFindings(
  run: Run,
  { conversion, crd: name }: Webhook,
): Promise<TypeFinding[]> {
  if (!conversion || !name) return [];
  const crd = await run.get(single(crds, name), name, generationOf);
  const warnings = crd
    ? [
        ...misreadValues(conversion, crd),
        ...conversionWarnings(conversion, crd),
        ...schemaWarnings(conversion, crd),
      ]
    : [];
  return warnings.map(({ path, message }) => warningAt(['conversion', ...path], message));
}
