import { expect } from 'chai';
import fc from 'fast-check';
import { printPointer } from '../../../../src/common/pointer.js';
import { checkConversion, conversionWarnings } from '../../../../src/conversion/index.js';
import { draftRules } from '../../../../src/conversion/proof/fields/draft.js';
import { Mapping } from '../../../../src/conversion/proof/fields/mapping.js';
import { prove } from '../../../../src/conversion/proof/prove.js';
import { newestVersion, spokesOf } from '../../../../src/conversion/proof/versions.js';
import { observeRules, schemaWarnings } from '../../../../src/conversion/proof/warnings.js';
import * as widgets from '../widgets.js';
import { matching, QUANTITY, requiring } from './schemas.js';

const { anything, boolean, convertWith, crdOf, integer, list, map, object, oneOf, string } = widgets;

const rule = (from, to, rest = {}) => ({ from: `/spec/${from}`, to: `/spec/${to}`, ...rest });
const described = (schema, description) => ({ ...schema, description });

function setUp(v1, v2, fields = []) {
  const versionOf = (spec) => object({ spec: spec.type === 'object' ? spec : object(spec) });
  const schemas = { v1: versionOf(v1), v2: versionOf(v2) };
  const crd = crdOf(schemas);
  const conversion = { hub: 'v2', versions: [{ name: 'v1', fields }] };
  expect(checkConversion(conversion, crd)).to.deep.equal([]);
  return { schemas, crd, conversion, pair: spokesOf(conversion, crd)[0] };
}

const needs = (fields) => requiring(object(fields), ...Object.keys(fields));
const said = (...args) =>
  observeRules(setUp(...args).pair).map(({ severity, message }) => `${severity}: ${message}`);

describe('fields that travel only in the annotation', () => {
  const unheld = (pair) =>
    Mapping.between(pair).map((one) => one.sort().unheld.map(({ path }) => printPointer(path)));

  it('are found under every kind of rule', () => {
    const [v1, v3] = spokesOf(widgets.conversion, crdOf(widgets.schemas)).map(unheld);
    expect(v1).to.deep.equal([
      ['/spec/legacy', '/spec/ports/*/note', '/spec/volumes/*/old', '/spec/extra/*', '/status/phase'],
      [
        ...[
          '/spec/scale/surge',
          '/spec/image/tag',
          '/spec/network/ports/*/protocol',
          '/spec/volumes/*/readOnly',
        ],
        ...['/spec/volumes/*/name', '/spec/peers/*/port', '/spec/zones/*/region', '/status/reason'],
      ],
    ]);
    expect(v3[0]).to.deep.equal(['/spec/novel']);
  });

  for (const [title, v1, v2, fields, expected] of [
    [
      'a deprecated field',
      { old: string, a: string },
      { a: string },
      [rule('old', 'a', { deprecated: true })],
      [[], []],
    ],
    ['a field in a label', { a: string }, {}, [{ from: '/spec/a', to: '/metadata/labels/a' }], [[], []]],
    ['a type that differs', { a: string }, { a: integer }, [], [['/spec/a'], ['/spec/a']]],
    ['enums with nothing in common', { a: oneOf('x') }, { a: oneOf('y') }, [], [['/spec/a'], ['/spec/a']]],
    [
      'a place that a rule takes',
      { a: string, b: string },
      { b: string },
      [rule('a', 'b')],
      [['/spec/b'], []],
    ],
    ['a parent that holds anything', { a: string }, { type: 'object', ...anything }, [], [[], ['/spec/*']]],
    [
      'an object as a list of one',
      { a: object({ x: string }) },
      { b: list(object({ x: string, y: string })) },
      [rule('a', 'b', { as: 'List' })],
      [[], ['/spec/b/*/y']],
    ],
  ]) {
    it(`are right for ${title}`, () => expect(unheld(setUp(v1, v2, fields).pair)).to.deep.equal(expected));
  }
});

describe('a required field', () => {
  for (const [title, v1, v2, fields, expected] of [
    [
      'whose rename was forgotten',
      needs({ size: integer }),
      needs({ replicas: integer }),
      [],
      [
        'warning: /spec/size is required in v1, but gets no value from v2. If it is /spec/replicas of v2',
        'warning: /spec/replicas is required in v2, but gets no value from v1. If it is /spec/size of v1',
      ],
    ],
    [
      'that is renamed',
      needs({ size: integer }),
      needs({ replicas: integer }),
      [rule('size', 'replicas')],
      [],
    ],
    [
      'that is new',
      {},
      needs({ zone: string }),
      [],
      ['warning: /spec/zone is required in v2, but gets no value from v1. Add a rule or a constant'],
    ],
    ['with a constant', {}, needs({ zone: string }), [{ to: '/spec/zone', constant: 'a' }], []],
    [
      'beside a constant that makes its object',
      {},
      { tls: needs({ mode: string, key: string }) },
      [{ to: '/spec/tls/mode', constant: 'a' }],
      ['warning: /spec/tls/key is required in v2'],
    ],
    [
      'that a deprecated field fills',
      requiring(object({ old: string, a: string }), 'old'),
      needs({ a: string }),
      [rule('old', 'a', { deprecated: true })],
      ['warning: /spec/old is required in v1'],
    ],
    [
      'that a label fills',
      {},
      needs({ a: string }),
      [{ from: '/metadata/labels/a', to: '/spec/a' }],
      ['note: /spec/a is required in v2'],
    ],
    ['with a default', {}, needs({ zone: { ...string, default: 'a' } }), [], []],
    ['in an object that never exists', {}, { tls: needs({ secret: string }) }, [], []],
    [
      'in an object that a rule makes',
      { cert: string },
      { tls: needs({ cert: string, key: string }) },
      [rule('cert', 'tls/cert')],
      ['warning: /spec/tls/key is required in v2'],
    ],
    [
      'of a list item',
      { l: list(object({ a: string })) },
      { l: list(requiring(object({ a: string, b: integer }), 'b')) },
      [],
      ['warning: /spec/l/*/b is required in v2'],
    ],
    [
      "that is a map's key",
      { e: map(string) },
      { e: list(needs({ name: string, value: string })) },
      [rule('e', 'e', { as: 'KeyedList', key: 'name' }), rule('e/*', 'e/*/value')],
      [],
    ],
    [
      'that is optional in the other version',
      { a: string },
      needs({ a: string }),
      [],
      ['note: /spec/a is required in v2, but some objects of v1 give it no value'],
    ],
  ]) {
    it(title, () => {
      const lines = said(v1, v2, fields);
      expect(lines.map((line, at) => line.slice(0, expected[at]?.length))).to.deep.equal(expected);
    });
  }

  it('is named up to twenty times for a version, and not at all under rules that are refused', () => {
    const many = Object.fromEntries(Array.from({ length: 25 }, (_, at) => [`f${at}`, string]));
    const { crd, conversion } = setUp({}, needs(many));
    const warnings = schemaWarnings(conversion, crd);
    expect(warnings).to.have.length(21);
    expect(warnings[20].message).to.equal('5 more required fields of v2 can lack a value');
    expect(schemaWarnings({ ...conversion, hub: 'v9' }, crd)).to.deep.equal([]);
  });
});

describe('text that a rule reads as a number', () => {
  for (const [text, rest, expected] of [
    [matching('^[0-9]+%?$'), { as: 'Number' }, /^warning: the pattern of \/spec\/a in v1 allows "\d+%"/],
    [matching('^[0-9]+$'), { as: 'Number' }],
    [matching('^[0-9]{1,30}$'), { as: 'Number' }],
    [matching('[0-9]+'), { as: 'Number' }, /the pattern .* allows "/],
    [matching('^([0-9]+|auto)$'), { as: 'Number' }, /allows "auto", which "as: Number" cannot read/],
    [matching('^([0-9]+|auto)$'), { as: 'Number', values: { auto: '-1' } }],
    [oneOf('1', 'many'), { as: 'Number' }, /the enum .* allows "many"/],
    [{ ...string, format: 'date' }, { as: 'Number' }, /the format .* allows "2030-01-02"/],
    [string, { as: 'Number' }],
    [matching('^[0-9]+(s|m|h)$'), { as: 'Seconds' }],
    [matching('^[0-9]+(s|m|h|d)$'), { as: 'Seconds' }, /allows "\d+d"/],
    [matching('^[0-9]+(ms|s)$'), { as: 'Seconds' }, /allows "\d+ms"/],
    [{ ...string, format: 'duration' }, { as: 'Seconds' }, /the format .* allows "1.5s", "100ms", "1d"/],
    [{ ...matching('^([0-9]+[smh])+$'), format: 'duration' }, { as: 'Seconds' }],
    [QUANTITY, { as: 'Bytes' }],
    [matching('^[0-9]+[KMGTPE]i$'), { as: 'Bytes' }],
    [matching('^[0-9]+(MB|GB)$'), { as: 'Bytes' }, /allows "\d+[MG]B"/],
    [oneOf('1', 'one'), { as: 'Number', aliases: { one: '1' } }],
  ]) {
    it(`${expected ? 'is' : 'is not'} warned of for ${JSON.stringify([text, rest])}`, () => {
      const lines = said({ a: text }, { a: integer }, [rule('a', 'a', rest)]);
      if (expected) expect(lines).to.have.length(1).and.have.property(0).that.matches(expected);
      else expect(lines).to.deep.equal([]);
    });
  }

  it('reads as a default only where the pattern allows it', () => {
    const warnings = (pattern) => {
      const { conversion, crd } = setUp(
        { a: matching(pattern) },
        { a: { ...integer, format: 'int32', default: 30 } },
        [rule('a', 'a', { as: 'Seconds' })],
      );
      return [...conversionWarnings(conversion, crd), ...schemaWarnings(conversion, crd)].map(
        ({ message }) => message,
      );
    };
    expect(warnings('^[0-9]+[smh]$')).to.deep.equal([]);
    expect(warnings('^[0-9]+[sd]$'))
      .to.have.length(1)
      .and.have.property(0)
      .that.includes('reads in v2 as its default, 30');
  });

  it('is also looked for in the hub', () => {
    expect(said({ a: integer }, { b: matching('^x$') }, [rule('a', 'b', { as: 'String' })])[0]).to.include(
      'the pattern of /spec/b in v2 allows "x", which "as: String" cannot read; such a value does not show in v1',
    );
  });
});

describe('a draft of rules', () => {
  const probe = object({ path: string, port: integer, scheme: string });
  const cases = {
    'another spelling': [
      { colour: string, a: string },
      { color: string, b: integer },
      [rule('colour', 'color')],
    ],
    'a move': [
      { image: string },
      { template: object({ image: string, tty: boolean }) },
      [rule('image', 'template/image')],
    ],
    'words that became a path': [
      { tlsSecretName: string },
      { tls: object({ secretRef: object({ name: string, key: string }) }) },
      [rule('tlsSecretName', 'tls/secretRef/name')],
    ],
    'the same description': [
      { a: described(string, 'A is where the backups go.'), c: string },
      { b: described(string, 'B is where the backups go.'), d: integer, e: string, f: string },
      [],
      rule('a', 'b'),
    ],
    'the same fields inside': [
      { check: probe, x: object({ y: string }) },
      { health: probe },
      [],
      rule('check', 'health'),
    ],
    'the only field of its type': [
      { owner: string, a: integer },
      { team: string },
      [],
      rule('owner', 'team'),
    ],
    'the only required field': [
      requiring(object({ a: string, b: string }), 'a'),
      requiring(object({ c: string, d: string, e: string }), 'c'),
      [],
      rule('a', 'c'),
    ],
    'fields whose descriptions disagree': [
      { a: described(string, 'A says who owns this thing.') },
      { b: described(string, 'B picks the zone to run in.') },
      [],
    ],
    'two partners that are equally good': [
      { enabled: boolean },
      { x: object({ enabled: boolean }), y: object({ enabled: boolean }) },
      [],
    ],
    'a change inside a list that moved': [
      { ports: list(object({ name: string, num: integer })) },
      { net: object({ ports: list(object({ name: string, number: integer })) }) },
      [rule('ports', 'net/ports'), rule('ports/*/num', 'net/ports/*/number')],
    ],
    'items that became objects': [
      { peers: list(string) },
      { peers: list(object({ address: string, port: integer })) },
      [],
      rule('peers/*', 'peers/*/address'),
    ],
    'a map that became a list': [
      { env: map(string) },
      { env: list(object({ name: string, value: string })) },
      [rule('env', 'env', { as: 'KeyedList', key: 'name' }), rule('env/*', 'env/*/value')],
    ],
    'a boolean that became an enum': [
      { tls: boolean },
      { tls: oneOf('Disabled', 'Enabled') },
      [rule('tls', 'tls', { values: { true: 'Enabled', false: 'Disabled' } })],
    ],
    'an enum in another case': [
      { m: oneOf('fast', 'slow', 'Same') },
      { m: oneOf('Slow', 'Fast', 'Same') },
      [rule('m', 'm', { values: { fast: 'Fast', slow: 'Slow' } })],
    ],
    'a rule that would misread a value': [
      { tls: { ...boolean, default: true } },
      { tls: oneOf('On', 'Off', 'Auto') },
      [],
    ],
    'names that each have a word of their own': [
      { lastAppliedRevision: string },
      { lastReleaseRevision: integer },
      [],
    ],
    'a move into an object that a constant would switch on': [
      { key: string },
      { decryption: requiring(object({ provider: oneOf('sops'), key: string }), 'provider') },
      [rule('key', 'decryption/key')],
    ],
    'a unit that no rule has': [{ timeout: string }, { timeoutMillis: integer }, []],
    'a quantity that became a count of GiB': [{ disk: QUANTITY }, { diskGiB: integer }, []],
    'numbers in two units': [{ timeoutSeconds: integer }, { timeoutMs: integer }, []],
    'a unit in another spelling': [
      { timeoutMillis: integer },
      { timeoutMs: integer },
      [rule('timeoutMillis', 'timeoutMs')],
    ],
    'numbers in a string': [
      { ports: list(integer) },
      { ports: matching('^[0-9]+(,[0-9]+)*$') },
      [rule('ports', 'ports', { as: 'Join', separator: ',' })],
    ],
    'a duration': [
      { timeout: string },
      { timeoutSeconds: integer },
      [rule('timeout', 'timeoutSeconds', { as: 'Seconds' })],
    ],
    'a quantity': [{ memory: integer }, { memory: QUANTITY }, []],
    'a size in bytes': [
      { memoryBytes: integer },
      { memory: QUANTITY },
      [rule('memoryBytes', 'memory', { as: 'Quantity' })],
    ],
    'a list in a string': [
      { tags: string },
      { tags: list(string) },
      [rule('tags', 'tags', { as: 'Split', separator: ',' })],
    ],
    'a required field with one value': [
      {},
      needs({ kind: oneOf('Secret') }),
      [{ to: '/spec/kind', constant: 'Secret' }],
    ],
  };
  for (const [title, [v1, v2, expected, doubted]] of Object.entries(cases)) {
    it(`has ${expected.length} for ${title}`, () => {
      const { pair, crd } = setUp(v1, v2);
      const { fields, doubts } = draftRules(pair, crd);
      expect(fields).to.deep.equal(expected);
      if (doubted) expect(doubts.join()).to.include(`If it is, add ${JSON.stringify(doubted)}`);
    });
  }

  it('stops at the number of rules that a set may have', () => {
    const many = (prefix) =>
      Object.fromEntries(Array.from({ length: 110 }, (_, at) => [`${prefix}${at}`, integer]));
    const { pair, crd } = setUp(many('n'), { inner: object(many('n')) });
    expect(draftRules(pair, crd).fields).to.have.length(100);
  });

  it('is accepted and passes its round trips, for any two schemas', async () => {
    const { fields } = fc.letrec((tie) => ({
      fields: fc
        .dictionary(fc.constantFrom('name', 'host', 'hosts', 'timeout', 'timeoutSeconds'), tie('schema'), {
          minKeys: 1,
          noNullPrototype: true,
        })
        .map(object),
      schema: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom(string, integer, boolean, oneOf('On', 'Off'), oneOf('on', 'off', 'x'), QUANTITY),
        tie('fields'),
        tie('schema').map(list),
        tie('schema').map(map),
      ),
    }));
    let drafted = 0;
    await fc.assert(
      fc.asyncProperty(fields, fields, async (v1, v2) => {
        const start = setUp(v1, v2);
        const { schemas, crd, conversion, pair } = setUp(v1, v2, draftRules(start.pair, start.crd).fields);
        drafted += pair.fields.length;
        const between = convertWith(conversion, schemas);
        const convert = async (widget, to) => ({
          ...between(widget, widget.apiVersion.split('/')[1], to),
          apiVersion: `example.com/${to}`,
        });
        const { roundTrips } = await prove(
          { crd, rules: conversion, withCode: [], convert },
          { seed: 1, samples: 10 },
        );
        expect(roundTrips.map(({ failure }) => failure)).to.deep.equal([undefined, undefined]);
      }),
      { seed: 1, numRuns: 50 },
    );
    expect(drafted).to.be.above(20);
  });

  for (const [names, newest] of [
    ['v2 v10 v1', 'v10'],
    ['v1 v1beta2 v1alpha3', 'v1'],
    ['v2alpha1 v1', 'v2alpha1'],
    ['old new', 'new'],
  ]) {
    it(`takes ${newest} for the newest of ${names}`, () =>
      expect(newestVersion(crdOf(Object.fromEntries(names.split(' ').map((name) => [name, {}]))))).to.equal(
        newest,
      ));
  }
});
