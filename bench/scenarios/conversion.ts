import { interleave } from '../support/caller.js';
import { short } from '../support/numbers.js';
import { defineKind, startFloor } from '../support/peers.js';
import { listExchange, widgetV1, widgetV2 } from '../support/reviews.js';
import { applyReady, endpointOf } from '../support/sets.js';

const FIELDS = [
  { from: '/spec/size', to: '/spec/replicas' },
  { from: '/spec/ports/*/num', to: '/spec/ports/*/number' },
  { from: '/spec/mode', to: '/spec/mode', values: { fast: 'Turbo', slow: 'Eco' } },
];

function schemaOf(value) {
  if (Array.isArray(value)) return { type: 'array', items: schemaOf(value[0]) };
  if (typeof value !== 'object') return { type: typeof value };
  const properties = Object.entries(value).map(([key, member]) => [key, schemaOf(member)]);
  return { type: 'object', properties: Object.fromEntries(properties) };
}

/** CPU to convert one long list, beside a server that only parses and prints it. */
export async function conversion(bench) {
  const { cluster, operator } = await bench.operator();
  const crd = await defineKind(cluster, 'bench.example.com', 'Widget', {
    v2: schemaOf({ spec: widgetV2(1) }),
    v1: schemaOf({ spec: widgetV1(1) }),
  });
  const rules = { hub: 'v2', versions: [{ name: 'v1', fields: FIELDS }] };
  const webhook = { name: 'widgets', type: 'Conversion', crd, conversion: rules };
  await applyReady(cluster, ['conversion'], [webhook]);

  const round = async (endpoint, specOf) => {
    const caller = await bench.caller(await endpoint, listExchange(bench.scaled(5000), specOf));
    return () => caller.cpuPerCall(4, 1);
  };
  const contenders = {
    floor: await round(startFloor(bench), widgetV1),
    hosted: await round(endpointOf(cluster, operator, 'conversion', webhook), widgetV2),
  };
  const { of, ratio } = await bench.profiled('conversion', operator, () => interleave(9, contenders));
  return [
    {
      measure: 'CPU to convert a 5,000-object list, against parsing and printing it',
      value: ratio('hosted', 'floor'),
      limit: 2,
      unit: '×',
      beside: `${short(of('hosted') / 1000)} ms and ${short(of('floor') / 1000)} ms`,
    },
  ];
}
