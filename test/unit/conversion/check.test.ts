import { expect } from 'chai';
import { checkConversion } from '../../../src/conversion/index.js';
import * as jobs from './jobs.js';
import { crdOf, schemas } from './widgets.js';

const crd = crdOf({ v1: schemas.v1, v2: schemas.v2 });
const rule = (from, to, rest = {}) => ({ from, to, ...rest });
const env = rule('/spec/volumes', '/spec/volumes', { as: 'Map', key: 'name' });

describe('checking a conversion', () => {
  const rules = [
    [[rule('/spec/sise', '/spec/mode')], 'from', 'v1 has no field /spec/sise; /spec has size, mode'],
    [[rule('/spec/mode', '/spec/mode/x')], 'to', 'v2 has no field /spec/mode/x; /spec/mode is a string'],
    [[rule('/spec/constructor', '/spec/mode')], 'from', 'v1 has no field /spec/constructor'],
    [[rule('/spec/ports/0/num', '/spec/scale/surge')], 'from', '/spec/ports is a list in v1; write *'],
    [[rule('/spec/*', '/spec/env/*')], 'from', '* needs a list or map, but /spec is an object in v1'],
    [[rule('/spec/mode/*', '/spec/env/*')], 'from', '* needs a list or map, but /spec/mode is a string'],
    [[rule('/spec/mode', '/metadata/name')], 'to', 'cannot move metadata'],
    [[rule('/spec/ports/*/num', '/spec/scale/surge')], 'to', 'the same number of *'],
    [
      [rule('/spec/size', '/spec/scale/replicas')],
      'to',
      'is a string in v1 and an integer in v2; add "as: Number"',
    ],
    [[rule('/spec/host', '/spec/hosts')], 'to', 'add "as: List"'],
    [[rule('/spec/legacy', '/spec/mode')], 'to', 'is a boolean in v1 and a string in v2; add "values"'],
    [
      [rule('/spec/legacy', '/spec/hosts', { as: 'List' })],
      'to',
      'the item is a boolean in v1 and a string in v2',
    ],
    [[rule('/spec/ports', '/spec/hosts')], 'to', 'each item is an object in v1 and a string in v2'],
    [[rule('/spec/env/*/value', '/spec/env/*')], 'to', '/spec/env is a list in v1 and a map in v2'],
    [[rule('/spec/mode', '/spec/mode', { as: 'Number' })], 'as', 'needs a string and a number'],
    [[{ ...env, key: undefined }], 'key', '"key" goes with'],
    [[{ ...env, key: 'old' }], 'key', 'the items in v1 have no string field old'],
    [[rule('/spec/env', '/spec/env', { as: 'Map', key: 'name' })], 'as', 'add a rule that pairs /spec/env/*'],
    [
      [rule('/spec/mode', '/spec/mode', { values: { a: 'Eco', b: 'Eco' } })],
      'values',
      '"a" and "b" both map to "Eco"',
    ],
    [
      [rule('/spec/mode', '/spec/mode', { values: { a: 'Ecco' } })],
      'values',
      'one of "Turbo", "Eco", "Balanced"',
    ],
    [[rule('/spec/legacy', '/spec/mode', { values: { yes: 'Eco' } })], 'values', 'in v1, which is a boolean'],
    [[rule('/spec/peers', '/spec/hosts', { values: { a: 'b' } })], 'values', 'needs single values'],
    [
      [rule('/spec/host', '/spec/mode'), rule('/spec/host', '/spec/level')],
      'from',
      'fields[0], which already has /spec/host',
    ],
    [
      [rule('/spec/host', '/spec/mode'), rule('/spec/image', '/spec/mode')],
      'to',
      'fields[0], which already has /spec/mode',
    ],
    [
      [
        rule('/spec/ports/*/num', '/spec/network/ports/*/number'),
        rule('/spec/ports/*/name', '/spec/peers/*/address'),
      ],
      'from',
      'pairs /spec/ports with /spec/network/ports, not with /spec/peers',
    ],
    [
      [
        rule('/spec/zones/*/weight', '/spec/zones/*/share'),
        rule('/spec/zones/eu/weight', '/spec/scale/surge'),
      ],
      'from',
      'covers every entry of /spec/zones',
    ],
    [
      [env, rule('/spec/volumes/*/name', '/spec/volumes/*/mountPath')],
      'from',
      'makes /spec/volumes/*/name the key',
    ],
    [[env, rule('/spec/host', '/spec/volumes/a/name')], 'to', 'converts /spec/volumes as a whole'],
  ];
  for (const [fields, field, message] of rules) {
    it(`names the rule and says: ${message}`, () => {
      const problems = checkConversion({ hub: 'v2', versions: [{ name: 'v1', fields }] }, crd);
      expect(problems.map(({ path }) => path)).to.deep.equal([
        ['versions', 0, 'fields', fields.length - 1, field],
      ]);
      expect(problems[0].message)
        .to.include(`${fields.at(-1).from} -> ${fields.at(-1).to}: `)
        .and.include(message);
    });
  }

  const constant = (to, value, rest = {}) => ({ to, constant: value, ...rest });
  const mode = (rest) => rule('/spec/mode', '/spec/mode', rest);
  const host = rule('/spec/host', '/spec/hosts', { as: 'List', deprecated: true });
  for (const [fields, field, message] of [
    [[rule('/spec/disk', '/spec/ttlSeconds', { as: 'Seconds' })], 'as', 'needs a string and a number'],
    [[rule('/spec/timeout', '/spec/grace', { as: 'Quantity' })], 'as', 'needs a number and a string'],
    [[rule('/spec/zones', '/spec/zones', { as: 'Split' })], 'separator', '"separator" goes with'],
    [[rule('/spec/team', '/spec/class', { separator: ',' })], 'separator', '"separator" goes with'],
    [
      [rule('/spec/ports', '/spec/codes', { as: 'Join', separator: ',' })],
      'as',
      'each item is an object in v1',
    ],
    [[mode({ aliases: { quik: 'Turbo' } })], 'aliases', '"quik" is not a value of the field in v1'],
    [[mode({ aliases: { quick: 'Turb' } })], 'aliases', '"Turb" is not a value of the field in v2'],
    [
      [mode({ values: { fast: 'Turbo' }, aliases: { fast: 'Eco' } })],
      'aliases',
      'is mapped to "Turbo" already',
    ],
    [[constant('/spec/stratgy', 'a')], 'to', '/spec/stratgy: v2 has no field'],
    [[{ from: '/spec/engin', constant: 'a' }], 'from', '/spec/engin: v1 has no field'],
    [[constant('/spec/strategy/type', 'Roll')], 'constant', 'one of "Rolling", "Recreate"'],
    [[constant('/spec/strategy', { kind: 'Rolling' })], 'constant', 'is not a value of the field in v2'],
    [[constant('/spec/class', 'a', { as: 'List' })], 'as', '"as" does not go with "constant"'],
    [[constant('/spec/hosts/*', 'a')], 'to', 'a constant is for a field'],
    [[constant('/spec/class', 'a'), constant('/spec/class', 'b')], 'to', 'already has a constant'],
    [[constant('/metadata/labels/a', 'a b')], 'constant', 'which is a label value'],
    [[rule('/spec/team', '/metadata/labels')], 'to', 'except for one label or annotation'],
    [[rule('/spec/team', '/metadata/labels/example.com/team')], 'to', 'example.com~1team'],
    [[rule('/spec/team', '/metadata/labels/a b')], 'to', '"a b" is not a label key'],
    [
      [rule('/spec/team', '/metadata/annotations/webhookset.dev~1conversion-data')],
      'to',
      'holds the kept data',
    ],
    [[rule('/spec/disk', '/metadata/labels/disk')], 'to', 'add "as: String"'],
    [[rule('/spec/team', '/spec/account', { deprecated: true })], 'deprecated', 'has a successor'],
    [
      [rule('/spec/class', '/spec/grace', { deprecated: true })],
      'deprecated',
      'has a place in the other version',
    ],
    [
      [host, rule('/spec/host', '/spec/class', { deprecated: true })],
      'deprecated',
      'reads /spec/host already',
    ],
    [
      [{ from: '/spec/host', constant: 'a' }, host],
      'deprecated',
      'has a constant; give that to its successor',
    ],
    [
      [rule('/metadata/labels/a', '/spec/account', { deprecated: true })],
      'deprecated',
      'has a successor beside the field',
    ],
    [[constant('/spec/timeoutSeconds', 2 ** 31)], 'constant', '2147483648 is not a value of the field in v2'],
  ]) {
    it(`says of ${field}: ${message}`, () => {
      const problems = checkConversion(
        { hub: 'v2', versions: [{ name: 'v1', fields }] },
        crdOf(jobs.schemas),
      );
      expect(problems.map(({ path }) => path.slice(3))).to.deep.equal([[fields.length - 1, field]]);
      expect(problems[0].message).to.include(message);
    });
  }

  const versions = [
    ['v9', ['v1'], ['hub'], 'widgets.example.com has no version v9; it has v1, v2'],
    ['v2', ['v0'], ['versions', 0, 'name'], 'has no version v0'],
    ['v2', ['v1', 'v2'], ['versions', 1, 'name'], 'v2 is the hub'],
    ['v2', [], ['versions'], 'version v1 of widgets.example.com is missing'],
  ];
  for (const [hub, names, path, message] of versions) {
    it(`says: ${message}`, () => {
      const problems = checkConversion({ hub, versions: names.map((name) => ({ name })) }, crd);
      expect(problems.map((problem) => problem.path)).to.deep.equal([path]);
      expect(problems[0].message).to.include(message);
    });
  }
});
