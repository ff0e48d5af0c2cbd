import type { Crd } from '../../../kube/resources.js';
import { schemaOf } from '../../../schema/custom.js';
import { prunedFields } from '../../../schema/pruning.js';
import { some } from '../../../common/words.js';
import type { Fault } from '../findings.js';
import { versionsInUse } from '../inventory.js';

type Version = Crd['spec']['versions'][number];

/** ConversionPrunes: the strategy None changes `apiVersion`, and drops what the other schema lacks. */
export function checkPruning(crd: Crd): Fault[] {
  const { conversion, preserveUnknownFields } = crd.spec;
  const versions = versionsInUse(crd);
  const storage = versions.find((version) => version.storage);
  if (conversion?.strategy === 'Webhook' || preserveUnknownFields || !storage) return [];

  const fault = (severity: Fault['severity'], from: Version, to: Version, effect: string): Fault[] => {
    const fields = prunedFields(schemaOf(from), schemaOf(to));
    const why = `It has no conversion webhook, and ${to.name} lacks ${some(fields)} of ${from.name}. ${effect}.`;
    const fix = 'Add a conversion webhook, give the versions the same fields, or retire one of them.';
    return fields.length > 0 ? [{ check: 'ConversionPrunes', severity, object: crd, why, fix }] : [];
  };
  return versions
    .filter((version) => version !== storage)
    .flatMap((other) => {
      const lost = fault(
        'error',
        other,
        storage,
        `That data is dropped when an object is stored as ${storage.name}`,
      );
      if (lost.length > 0 || !other.served) return lost;
      return fault('warning', storage, other, `An update through ${other.name} drops that data`);
    });
}
