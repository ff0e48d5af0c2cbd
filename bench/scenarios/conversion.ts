import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../hack/control-plane/index.js';
import { resource } from '../../src/kube/resources.js';
import { rule } from '../../test/support/webhooks.js';
import { Caller, interleave } from '../support/caller.js';
import { megabytes, percentile, short } from '../support/numbers.js';
import { defineKind, startFloor } from '../support/peers.js';
import { programPath } from '../support/program.js';
import { listExchange, widgetV1, widgetV2 } from '../support/reviews.js';
import { applyReady, endpointOf, hosted } from '../support/sets.js';

const GROUP = 'bench.example.com';

const FIELDS = [
  { from: '/spec/size', to: '/spec/replicas' },
  { from: '/spec/ports/*/num', to: '/spec/ports/*/number' },
  { from: '/spec/mode', to: '/spec/mode', values: { fast: 'Turbo', slow: 'Eco' } },
];

const MORE_FIELDS = [
  { from: '/spec/timeout', to: '/spec/timeoutSeconds', as: 'Seconds' },
  { from: '/spec/memory', to: '/spec/memoryBytes', as: 'Bytes' },
  { from: '/spec/zones', to: '/spec/zones', as: 'Split', separator: ',' },
  { from: '/spec/tier', to: '/spec/tier', values: { gold: 'High' }, aliases: { top: 'High' } },
  { to: '/spec/strategy', constant: 'Rolling' },
  { from: '/spec/team', to: '/metadata/labels/team' },
];

// No two neighbours have the same duration or quantity.
function jobV1(index) {
  const { image, ports } = widgetV2(index);
  const [timeout, memory] = [`1m${index % 60}s`, `${1 + (index % 1000)}Mi`];
  return { image, ports, timeout, memory, zones: 'north,south', tier: 'gold', team: 'billing' };
}

function jobV2(index) {
  const { image, ports } = widgetV2(index);
  const [timeoutSeconds, memoryBytes] = [60 + (index % 60), (1 + (index % 1000)) * 2 ** 20];
  return {
    image,
    ports,
    timeoutSeconds,
    memoryBytes,
    zones: ['north', 'south'],
    tier: 'High',
    strategy: 'Rolling',
  };
}

const LISTS = [
  { kind: 'Widget', fields: FIELDS, v1: widgetV1, v2: widgetV2, by: '' },
  { kind: 'Job', fields: MORE_FIELDS, v1: jobV1, v2: jobV2, by: ' with units, a constant and a label' },
];

function schemaOf(value) {
  if (Array.isArray(value)) return { type: 'array', items: schemaOf(value[0]) };
  if (typeof value !== 'object') return { type: typeof value };
  const properties = Object.entries(value).map(([key, member]) => [key, schemaOf(member)]);
  return { type: 'object', properties: Object.fromEntries(properties) };
}

async function conversionOf(cluster, { kind, fields, v1, v2 }) {
  const schemas = { v2: schemaOf({ spec: v2(1) }), v1: schemaOf({ spec: v1(1) }) };
  const crd = await defineKind(cluster, GROUP, kind, schemas);
  const rules = { hub: 'v2', versions: [{ name: 'v1', fields }] };
  return { name: `${kind.toLowerCase()}s`, type: 'Conversion', crd, conversion: rules };
}

/** CPU to convert one long list, beside a server that only parses and prints it. */
export async function conversion(bench) {
  const { cluster, operator } = await bench.operator();
  const webhooks = [];
  for (const list of LISTS) webhooks.push(await conversionOf(cluster, list));
  await applyReady(cluster, ['conversion'], webhooks);
  const floor = await startFloor(bench);

  const figures = [];
  for (const [index, { kind, v1, v2, by }] of LISTS.entries()) {
    const round = async (endpoint, specOf) => {
      const caller = await bench.caller(endpoint, listExchange(bench.scaled(5000), kind, v1, specOf));
      return () => caller.cpuPerCall(4, 1);
    };
    const contenders = {
      floor: await round(floor, v1),
      hosted: await round(await endpointOf(cluster, operator, 'conversion', webhooks[index]), v2),
    };
    const { of, ratio } = await bench.profiled(`conversion-${kind}`, operator, () =>
      interleave(9, contenders),
    );
    figures.push({
      measure: `CPU to convert a 5,000-object list${by}, against parsing and printing it`,
      value: ratio('hosted', 'floor'),
      limit: 1.7,
      unit: '×',
      beside: `${short(of('hosted') / 1000)} ms and ${short(of('floor') / 1000)} ms`,
    });
  }
  return figures;
}

/** What the protection of kept data adds to a write that needs no conversion, beside what a hosted `defaults` adds. */
export async function keptData(bench) {
  const { cluster } = await bench.operator();
  const [list] = LISTS;
  const kinds = ['Plain', 'Defaulted', 'Protected'];
  const [, defaulted, protecting] = await Promise.all(
    kinds.map((kind) => conversionOf(cluster, { ...list, kind })),
  );
  const rules = [{ ...rule([defaulted.name]), apiGroups: [GROUP], apiVersions: ['v2'] }];
  await applyReady(cluster, ['kept-data'], [protecting, ...hosted(1, { rules })]);

  const writes = bench.scaled(200);
  const round = (kind) => {
    const at = resource(`${GROUP}/v2`, kind, `${kind.toLowerCase()}s`);
    const object = { metadata: { name: 'one', namespace: 'default' }, spec: list.v2(1) };
    return async () => {
      const times = [];
      for (let write = 0; write < writes; write++) {
        const start = performance.now();
        await cluster.admit(at, object);
        times.push(performance.now() - start);
      }
      return percentile(times, 0.5);
    };
  };
  const { of, ratio } = await interleave(9, Object.fromEntries(kinds.map((kind) => [kind, round(kind)])));
  const metrics = await cluster.kubectl(['get', '--raw', '/metrics']);
  for (const name of [`readable.${protecting.name}`, 'hook-0'])
    assert.match(metrics, new RegExp(`webhook_request_total{code="200",name="${name}.kept-data`));
  return [
    {
      measure: 'A write under the protection of kept data, against one under a hosted `defaults`',
      value: ratio('Protected', 'Defaulted'),
      limit: 1,
      unit: '×',
      beside: `${short(of('Protected'))} ms and ${short(of('Defaulted'))} ms; ${short(of('Plain'))} ms with neither`,
    },
  ];
}

const AT_ONCE = 6;

/** Memory while six lists of 34 MB are converted at once, and the latency of small calls meanwhile. */
export async function lists(bench) {
  const { cluster, operator } = await bench.operator();
  const [{ kind, v1, v2 }] = LISTS;
  const [converter, small] = [await conversionOf(cluster, LISTS[0]), ...hosted(1)];
  await applyReady(cluster, ['lists'], [converter, small]);
  const callers = [
    await bench.caller(await endpointOf(cluster, operator, 'lists', small)),
    await bench.caller(await startFloor(bench)),
  ];
  for (const caller of callers) await caller.cpuPerCall(bench.scaled(1000));

  const exchange = listExchange(bench.scaled(75_000), kind, v1, v2);
  const { program, ...target } = await endpointOf(cluster, operator, 'lists', converter);
  const file = join(cluster.plane.dir, 'list.json');
  await writeFile(file, exchange.body);
  // The API server gives a conversion 30 s.
  const order = { ...target, path: `${target.path}?timeout=30s`, file, times: AT_ONCE };
  const sent = run(process.execPath, [programPath('lists.js'), JSON.stringify(order)]);
  const [ours, floor] = await Promise.all(
    callers.map(async (caller) => percentile(await caller.latenciesDuring(sent, 10), 0.99)),
  );
  const peak = await program.ask('peak');

  const checker = new Caller(target, exchange);
  bench.defer(() => checker.close());
  checker.moveTo(target.path, 30);
  await checker.call();
  assert.equal(
    await sent,
    `200 ${createHash('sha256').update(checker.verified).digest('hex')}\n`.repeat(AT_ONCE),
  );
  return [
    {
      measure: `Peak memory while six lists of ${Math.round(megabytes(exchange.body.length))} MB are converted at once`,
      value: megabytes(peak),
      limit: 600,
      unit: ' MB',
    },
    {
      measure: "Meanwhile, a small call's p99 above the floor's",
      value: ours - floor,
      limit: 50,
      unit: ' ms',
      beside: `${short(ours)} ms and ${short(floor)} ms`,
    },
  ];
}
