import { expect } from 'chai';
import { checkConversion } from '../../../src/conversion/index.js';
import { KEPT_ANNOTATION } from '../../../src/conversion/kept.js';
import { applyDefaults } from '../../../src/schema/defaults.js';
import { convertWith, crdOf, integer, list, object, oneOf, string } from './widgets.js';

const int32 = { ...integer, format: 'int32' };
const rule = (from, to, rest = {}) => ({ from: `/spec/${from}`, to: `/spec/${to}`, ...rest });
const constant = (to, value) => ({ to: `/spec/${to}`, constant: value });
const deprecated = { deprecated: true };

const image = {
  v1: { image: string },
  v2: { image: object({ name: string, pull: string }) },
  fields: [rule('image', 'image/name'), constant('image/pull', 'Always')],
};
const ports = {
  v1: { ports: list(integer) },
  v2: { ports: list(object({ number: integer, protocol: string })) },
  fields: [rule('ports/*', 'ports/*/number'), constant('ports/*/protocol', 'TCP')],
};
const twoOld = {
  v1: { host: string, server: string, address: string },
  v2: { host: string },
  fields: [rule('server', 'host', deprecated), rule('address', 'host', deprecated)],
};
const limits = {
  v1: { limits: object({ memory: string, cpu: string }) },
  v2: { memoryBytes: integer, limits: object({ pods: integer }) },
  fields: [rule('limits/memory', 'memoryBytes', { as: 'Bytes' })],
};
const oldList = {
  v1: { zones: list(string) },
  v2: { zones: list(oneOf('a', 'b')), regions: list(string) },
  fields: [rule('zones', 'regions', deprecated)],
};
const oldItem = {
  v1: { hosts: list(object({ name: string, host: string })) },
  v2: { hosts: list(string) },
  fields: [rule('hosts/*/name', 'hosts/*'), rule('hosts/*/host', 'hosts/*', deprecated)],
};
const team = { from: '/spec/team', to: '/metadata/labels/team' };

/** An object of v1 has `spec`, and reads as `hub`. After `edit` there, or with none, v1 has `back`. */
const cases = {
  'a value that became an object with a constant': {
    ...image,
    spec: { image: 'a' },
    hub: { image: { name: 'a', pull: 'Always' } },
    exact: true,
  },
  'an edit of that constant': {
    ...image,
    spec: { image: 'a' },
    edit: (hub) => (hub.image = { name: 'b', pull: 'Never' }),
    back: { image: 'b' },
  },
  'items that became objects with a constant': {
    ...ports,
    spec: { ports: [80] },
    hub: { ports: [{ number: 80, protocol: 'TCP' }] },
    exact: true,
  },
  'a second deprecated field beside the one that is read': {
    ...twoOld,
    spec: { server: 'a', address: 'b' },
    hub: { host: 'a' },
  },
  'the same, where the successor cannot hold the value': {
    ...twoOld,
    v1: { ...twoOld.v1, host: oneOf('local') },
    spec: { server: 'a', address: 'b' },
    hub: { host: 'a' },
  },
  'an edit over two deprecated fields': {
    ...twoOld,
    spec: { server: 'a', address: 'b' },
    edit: (hub) => (hub.host = 'c'),
    back: { host: 'c', address: 'b' },
  },
  'a removal over two deprecated fields': {
    ...twoOld,
    spec: { host: 'c', server: 'a', address: 'b' },
    edit: (hub) => delete hub.host,
    back: {},
  },
  'a deprecated object that gets defaults in the hub': {
    v1: { probe: object({ path: string, port: integer }), check: object({ path: string }) },
    v2: { probe: object({ path: string, port: { ...integer, default: 80 } }) },
    fields: [rule('check', 'probe', deprecated)],
    spec: { check: { path: '/' } },
    hub: { probe: { path: '/', port: 80 } },
  },
  'a deprecated field whose successor the hub keeps in a label': {
    v1: { team: string, owner: string },
    v2: {},
    fields: [team, { ...team, from: '/spec/owner', ...deprecated }],
    spec: { owner: 'a' },
    hub: {},
    labels: { team: 'a' },
  },
  'a deprecated list, set in place of a successor that could not hold every item': {
    ...oldList,
    spec: { zones: ['a', 'x'] },
    hub: { zones: ['a'] },
    edit: (hub) => delete Object.assign(hub, { regions: ['y'] }).zones,
    back: { zones: ['y'] },
  },
  'a deprecated object, set in place of a successor that could not hold every field': {
    v1: { probe: object({ path: string, port: integer }) },
    v2: { probe: object({ path: string }), check: object({ path: string }) },
    fields: [rule('probe', 'check', deprecated)],
    spec: { probe: { path: '/a', port: 80 } },
    edit: (hub) => delete Object.assign(hub, { check: { path: '/b' } }).probe,
    back: { probe: { path: '/b' } },
  },
  "a deprecated field, set to its successor's constant": {
    v1: { host: string },
    v2: { host: string, server: string },
    fields: [rule('host', 'server', deprecated), constant('host', 'local')],
    spec: {},
    hub: { host: 'local' },
    edit: (hub) => delete Object.assign(hub, { server: 'local' }).host,
    back: { host: 'local' },
  },
  'a deprecated field beside an empty successor, over a value that the hub lacks': {
    v1: { zone: string },
    v2: { zones: list(oneOf('a')), region: oneOf('a') },
    fields: [rule('zone', 'zones', { as: 'List' }), rule('zone', 'region', deprecated)],
    spec: { zone: 'x' },
    edit: (hub) => Object.assign(hub, { zones: [], region: 'a' }),
    back: {},
  },
  "the removal of a deprecated field's parent": {
    v1: { host: string, net: object({ server: string, port: integer }) },
    v2: { host: string, net: object({ port: integer }) },
    fields: [rule('net/server', 'host', deprecated)],
    spec: { net: { server: 'a', port: 80 } },
    hub: { host: 'a', net: { port: 80 } },
    edit: (hub) => delete hub.net,
    back: { host: 'a' },
  },
  'a deprecated field that gives a whole item': {
    ...oldItem,
    spec: { hosts: [{ host: 'a' }, { name: 'b', host: 'c' }] },
    hub: { hosts: ['a', 'b'] },
  },
  "a field of the hub's own, in a parent that a rule made": {
    v1: { host: string, net: object({ host: string }) },
    v2: { net: object({ address: string, port: integer }) },
    fields: [rule('host', 'net/address')],
    spec: { host: 'a' },
    edit: (hub) => (hub.net = { port: 80 }),
    back: { net: {} },
  },
  'a value that cannot be read, in a parent that a rule made': {
    v1: limits.v2,
    v2: limits.v1,
    fields: [rule('memoryBytes', 'limits/memory', { as: 'Quantity' })],
    spec: { memoryBytes: 1024 },
    edit: (hub) => (hub.limits.memory = '100m'),
    back: { limits: {} },
  },
  "a field of the hub's own, in a parent that only a constant would give v1": {
    ...limits,
    fields: [...limits.fields, constant('memoryBytes', 1024)],
    spec: {},
    hub: { memoryBytes: 1024 },
    edit: (hub) => (hub.limits = { pods: 1 }),
    back: { limits: {} },
  },
  'a list that cannot be joined, over text that could not be split': {
    v1: { zones: string },
    v2: { zones: { ...list(string), 'x-kubernetes-list-type': 'set' } },
    fields: [rule('zones', 'zones', { as: 'Split', separator: ',' })],
    spec: { zones: 'a,a' },
    hub: {},
    edit: (hub) => (hub.zones = ['b,c']),
    back: {},
  },
  'a list whose item v1 lacks, over a value that the hub lacks': {
    v1: { zone: oneOf('old', 'both') },
    v2: { zones: list(oneOf('both', 'new')) },
    fields: [rule('zone', 'zones', { as: 'List' })],
    spec: { zone: 'old' },
    edit: (hub) => (hub.zones = ['new']),
    back: {},
  },
  'an item that overflows': {
    v1: { ports: string },
    v2: { ports: list(int32) },
    fields: [rule('ports', 'ports', { as: 'Split', separator: ',' })],
    spec: { ports: '80,2147483648' },
    hub: {},
  },
  'a number that overflows beside mapped values': {
    v1: { size: { 'x-kubernetes-int-or-string': true } },
    v2: { size: int32 },
    fields: [rule('size', 'size', { as: 'Bytes', values: { unlimited: '-1' } })],
    spec: { size: 2 ** 31 },
    hub: {},
  },
};

describe('rules that work together', () => {
  for (const [title, { v1, v2, fields, spec, hub, labels, exact, edit, back = spec }] of Object.entries(
    cases,
  )) {
    it(`convert ${title}`, () => {
      const schemas = { v1: object({ spec: object(v1) }), v2: object({ spec: object(v2) }) };
      const conversion = { hub: 'v2', versions: [{ name: 'v1', fields }] };
      expect(checkConversion(conversion, crdOf(schemas))).to.deep.equal([]);
      const convert = convertWith(conversion, schemas);
      const store = (widget) => {
        const converted = convert(widget, 'v1', 'v2');
        applyDefaults(schemas.v2, converted);
        return converted;
      };

      const stored = store({ metadata: { name: 'w' }, spec });
      if (hub) expect([stored.spec, stored.metadata.labels]).to.deep.equal([hub, labels]);
      if (exact) expect(stored.metadata.annotations?.[KEPT_ANNOTATION]).to.equal(undefined);
      edit?.(stored.spec);
      const read = convert(stored, 'v2', 'v1');
      expect(read.spec, 'in v1').to.deep.equal(back);
      expect(store(read).spec, 'after a client of v1 has written it back').to.deep.equal(stored.spec);
    });
  }
});

const WHOLE_ITEM = 'as its successor /spec/hosts/*/name; make the two alike';
const refused = {
  'a whole item from a deprecated field of another type': {
    ...oldItem,
    v1: { hosts: list(object({ name: integer, host: string })) },
    fields: [rule('hosts/*/name', 'hosts/*', { as: 'String' }), oldItem.fields[1]],
    message: WHOLE_ITEM,
  },
  'a whole item from a deprecated field with more values': {
    ...oldItem,
    v1: { hosts: list(object({ name: oneOf('a'), host: string })) },
    message: WHOLE_ITEM,
  },
  'a whole item from a deprecated object': {
    ...oldItem,
    v1: { hosts: list(object({ name: object({ a: string }), host: object({ a: string }) })) },
    v2: { hosts: list(object({ a: string })) },
    message: WHOLE_ITEM,
  },
  'a successor that only has the name of the field': {
    v1: { zone: string, port: integer },
    v2: { zone: list(string), area: string, number: integer },
    fields: [rule('port', 'number'), rule('zone', 'area', deprecated)],
    message: 'the successor /spec/zone has another type in the other version; add a rule with "as"',
  },
  'a rule for a part of the successor': {
    v1: { port: integer, probe: object({ path: string }) },
    v2: { probe: object({ path: string, port: integer }), check: object({ path: string }) },
    fields: [rule('port', 'probe/port'), rule('probe', 'check', deprecated)],
    message: 'a part of the successor /spec/probe; write a deprecated rule for each field of /spec/check',
  },
};

describe('deprecated rules that would lose data', () => {
  for (const [title, { v1, v2, fields, message }] of Object.entries(refused)) {
    it(`are refused, whichever version is the hub: ${title}`, () => {
      const crd = crdOf({ v1: object({ spec: object(v1) }), v2: object({ spec: object(v2) }) });
      const reversed = fields.map(({ from, to, as, ...rest }) => ({
        ...rest,
        from: to,
        to: from,
        as: as && 'Number',
      }));
      for (const conversion of [
        { hub: 'v2', versions: [{ name: 'v1', fields }] },
        { hub: 'v1', versions: [{ name: 'v2', fields: reversed }] },
      ]) {
        const problems = checkConversion(conversion, crd);
        expect(problems.map(({ path }) => path.slice(3))).to.deep.equal([[1, 'deprecated']]);
        expect(problems[0].message).to.include(message);
      }
    });
  }
});
