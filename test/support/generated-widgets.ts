import { generate } from '../../src/conversion/proof/objects/generate.js';
import { defaulted } from '../../src/schema/defaults.js';
import * as widgets from '../unit/conversion/widgets.js';
import { codeOf } from './kept-data.js';

const { integer, map, string } = widgets;

/** Three versions that differ in every way, with a field that all share, defaults, and a map that v1 has as text. */
export const SCHEMAS = structuredClone(widgets.schemas);
const [v1, v2, v3] = Object.values(SCHEMAS).map(({ properties }) => properties.spec.properties);
for (const fields of [v1, v2, v3]) fields.marker = string;
Object.assign(v1, { text: string, legacy: { type: 'boolean', default: false } });
v2.weights = map(integer);
v2.network.properties.ports.items.properties.protocol = { ...string, default: 'TCP' };
v2.scale.properties.surge = { ...integer, maximum: 5 };

export const VERSIONS = Object.keys(SCHEMAS);

// With a status subresource, the API server drops what a rule moves there.
const conversion = {
  hub: 'v2',
  versions: widgets.conversion.versions.map(({ name, fields }) => ({
    name,
    fields: fields.filter(({ from }) => from !== '/spec/paused'),
  })),
};

export const BACKENDS = {
  rules: { conversion },
  code: {
    plugin: {
      name: 'widgets',
      code: codeOf(`hub: 'v2', versions: [${JSON.stringify(conversion.versions[1])}, {
        ...${JSON.stringify(conversion.versions[0])},
        toHub({ spec }, to) { if (spec?.text?.startsWith('{')) to.spec.weights = JSON.parse(spec.text); },
        fromHub({ spec }, to) {
          if (spec?.weights) to.spec.text = '{' + Object.entries(spec.weights).map(([key, value]) => '"' + key + '":' + value) + '}';
        },
      }]`),
    },
  },
};

const TEXTS = ['{"b":1,"a":2}', '{"a": 1}', '{"a":1,"b":2}', '{}', 'plain'];

/** A spec with its version's defaults, which the API server adds only in the versions of a request and of storage. */
export const withDefaults = (version, spec) => defaulted(spec, SCHEMAS[version].properties.spec);

export function specIn(version, random) {
  const spec = generate(SCHEMAS[version].properties.spec, random, { paths: [['marker']], extras: 25 });
  return withDefaults(version, 'text' in spec ? { ...spec, text: random.pick(TEXTS) } : spec);
}

/** An object's spec in each version. */
export async function viewsOf(crd, name) {
  const views = VERSIONS.map(async (version) => [
    version,
    withDefaults(version, (await crd.get(version, name)).spec),
  ]);
  return Object.fromEntries(await Promise.all(views));
}
