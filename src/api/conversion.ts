import * as z from 'zod';
import { dnsLabel, namedList, pointer, text } from './fields.js';

const fieldRule = z.strictObject({
  from: pointer.describe('The path in this version; * is every item of a list or map.'),
  to: pointer.describe('The path in the hub, with as many * as from.'),
  values: z
    .record(z.string(), text(1024))
    .meta({ maxProperties: 256 })
    .optional()
    .describe("Maps this version's values to the hub's, one to one."),
  as: z
    .enum(['List', 'Scalar', 'Number', 'String', 'Map', 'KeyedList'])
    .optional()
    .describe(
      'The shape in the hub, where it differs: List (of one item) or Scalar, Number or String, Map or KeyedList.',
    ),
  key: text(253)
    .min(1)
    .optional()
    .describe("For Map and KeyedList: the list items' field that is the map's key."),
});
export type FieldRule = z.infer<typeof fieldRule>;

export const conversion = z.strictObject({
  hub: dnsLabel.describe('The version that all others are described against.'),
  versions: namedList(
    z.strictObject({
      name: dnsLabel.describe('A version of the CRD other than the hub.'),
      fields: z.array(fieldRule).max(100).optional().describe('What differs. Other fields keep their path.'),
    }),
    32,
    1,
  ).describe('Every other version of the CRD.'),
});
export type Conversion = z.infer<typeof conversion>;
