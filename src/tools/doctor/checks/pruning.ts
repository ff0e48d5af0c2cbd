import { EVERY } from '../../../common/pointer.js';
import type { Crd } from '../../../kube/resources.js';
import { asResource, canBe, fieldOf, itemsOf, otherFields } from '../../../conversion/shapes.js';
import type { Schema } from '../../../schema/schema.js';
import { some } from '../../../common/words.js';
import type { Fault } from '../findings.js';
import { versionsInUse } from '../inventory.js';

type Version = Crd['spec']['versions'][number];

/** The fields that `from` can hold and `to` prunes. */
export function prunedFields(from: Schema | undefined, to: Schema | undefined, path = ''): string[] {
  if (!from || from === to) return [];
  if (!to) return [path];
  const names = new Set([from, to].flatMap(({ properties = {} }) => Object.keys(properties)));
  const items = itemsOf(to);
  return [
    ...[...names].flatMap((name) => prunedFields(fieldOf(from, name), fieldOf(to, name), `${path}/${name}`)),
    ...(canBe(to, 'object') ? prunedFields(otherFields(from), otherFields(to), `${path}/${EVERY}`) : []),
    ...(items ? prunedFields(itemsOf(from), items, `${path}/${EVERY}`) : []),
  ];
}

const schemaOf = ({ schema }: Version): Schema => asResource((schema?.openAPIV3Schema ?? {}) as Schema);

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
