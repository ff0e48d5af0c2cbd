import { expect } from 'chai';
import { printDiagnostic } from '../../../src/manifests/diagnostic.js';
import { printManifest } from '../../../src/manifests/dialect.js';
import { parseManifests } from '../../../src/manifests/parse.js';

const object = { apiVersion: 'v1', kind: 'Thing', metadata: { name: 'a' }, spec: { size: 1 } };
const clean = 'apiVersion: v1\nkind: Thing\nmetadata: {name: a}\nspec:\n  size: 1\n';
const parse = (text) => parseManifests('f.yaml', text);
const specOf = (text) => parse(`apiVersion: v1\nkind: Thing\nspec: ${text}`).manifests[0].object.spec;

describe('reading manifests', () => {
  const forms = {
    CRLF: clean.replaceAll('\n', '\r\n'),
    CR: clean.replaceAll('\n', '\r'),
    'a BOM': `\ufeff${clean}`,
    'comments and empty documents': `# top\n---\n---\n${clean}...\n---\n# nothing\n---\nnull\n`,
    'JSON indented with tabs': JSON.stringify(object, null, '\t'),
    'a List in a List': JSON.stringify({
      apiVersion: 'v1',
      kind: 'List',
      items: [{ apiVersion: 'v1', kind: 'List', items: [object] }],
    }),
    'a typed list': JSON.stringify({
      apiVersion: 'v1',
      kind: 'ThingList',
      items: [{ metadata: object.metadata, spec: object.spec }],
    }),
    'anchors and merge keys':
      'apiVersion: v1\nkind: List\nbase: &base {size: 1}\nitems:\n- {apiVersion: v1, kind: Thing, metadata: {name: a}, spec: {<<: *base}}',
  };
  for (const [title, text] of Object.entries(forms)) {
    it(`finds the same object in a file with ${title}`, () => {
      const { manifests, problems } = parse(text);
      expect(problems).to.deep.equal([]);
      expect(manifests.map((manifest) => manifest.object)).to.deep.equal([object]);
    });
  }

  const texts = [
    'e2',
    'E+1',
    '.',
    '-.',
    '.e1',
    '._5',
    '_1',
    '0x_',
    '100m',
    '1.2.3',
    '1234e567',
    '2024-01-02',
    '1:30',
  ];
  const values = {
    yes: true,
    '0644': 420,
    '-0o14': -12,
    '0X1F': 31,
    '0b11': 3,
    '08': 8,
    '1_000': 1000,
    '9007199254740993': 9007199254740993n,
    '1.': 1,
    '+.5': 0.5,
    '1e3': 1000,
  };

  it('reads scalars as kubectl does', () => {
    expect(specOf(`[${texts.join(', ')}]`)).to.deep.equal(texts);
    expect(specOf(`[${Object.keys(values).join(', ')}]`)).to.deep.equal(Object.values(values));
    expect(specOf('["yes", !!str 1, !!int 1, !!float 1.5]')).to.deep.equal(['yes', '1', 1, 1.5]);
  });

  it('prints text so that it is read as text', () => {
    const written = { ...object, spec: [...texts, ...Object.keys(values), '.inf', 443] };
    expect(parse(printManifest(written)).manifests[0].object).to.deep.equal(written);
  });

  it('keeps a key named __proto__', () => {
    expect(Object.entries(specOf('{__proto__: {a: 1}}'))).to.deep.equal([['__proto__', { a: 1 }]]);
  });

  const refused = {
    'f.yaml:7:1: error: Map keys must be unique': `---\n${clean}kind: Other`,
    'f.yaml:2:1: error: Tabs are not allowed': 'a:\n\tb: 1',
    'f.yaml:1:1: error: not a Kubernetes object': 'replicas: 3',
    'f.yaml:4:3: error: not a Kubernetes object': 'apiVersion: v1\nkind: List\nitems:\n- text',
    'f.yaml:1:4: error: JSON has no number .inf': 'a: .inf',
    'f.yaml:2:4: error: Unresolved alias: no such anchor stands before it; quote a text that starts with *':
      'a: 1\nb: *missing',
    'f.yaml:1:8: error: an anchor contains itself': 'a: &a [*a]',
    'f.yaml:1:11: error: Map keys must be unique': 'a: {b: 1, b: 2}',
    'f.yaml:1:8: error: a key cannot be a map or a list': 'name: {{ .Values.name }}',
    'there is a no-break space': clean.replace(': ', ':\u00a0'),
    'remove the Markdown fence': `\`\`\`yaml\n${clean}\`\`\`\n`,
    'error: the document nests too deeply': '['.repeat(20_000) + ']'.repeat(20_000),
  };
  for (const [message, text] of Object.entries(refused)) {
    it(`says ${message}`, () =>
      expect(parse(text).problems.map(printDiagnostic).join('')).to.include(message));
  }

  const times = (count, text) => Array.from({ length: count }, (_, i) => text(i));
  const tower = (base, level) =>
    [`a0: &a0 ${base}`, ...times(12, (i) => `a${i + 1}: &a${i + 1} ${level(times(9, () => `*a${i}`))}`)].join(
      '\n',
    );
  const uses = (count) => `\nb: [${times(count, () => '*a')}]`;
  const expanding = {
    'nested aliases of an empty list': tower('[]', (aliases) => `[${aliases}]`),
    'nested aliases of an empty text': tower('""', (aliases) => `[${aliases}]`),
    'nested merge keys': tower('{}', (aliases) => `{<<: [${aliases}]}`),
    'a wide anchor that is used many times': `a: &a [${times(9000, () => 1)}]${uses(9000)}`,
    'a long text that is used many times': `a: &a ${'x'.repeat(50_000)}${uses(5000)}`,
    'many documents that each stay under the limit': times(
      4,
      () => `a: &a ${'x'.repeat(1000)}${uses(1000)}`,
    ).join('\n---\n'),
  };
  for (const [title, text] of Object.entries(expanding)) {
    it(`refuses ${title}, and reads on`, () => {
      const { manifests, problems } = parse(`${text}\n---\n${clean}`);
      expect(problems.at(-1).message).to.equal('aliases expand this file by more than the limit of 3 MiB');
      expect(manifests.map((manifest) => manifest.object)).to.deep.equal([object]);
    });
  }

  it('limits what aliases add, and not how many there are', () => {
    expect(specOf(`[&a x, ${times(12_000, () => '*a')}]`)).to.deep.equal(Array(12_001).fill('x'));
  });

  it('gives an alias the nearest anchor before it, as a value of its own', () => {
    const spec = specOf('[&a [1], *a, &a [&k b, 2], *a, {*k : 3}]');
    expect(spec).to.deep.equal([[1], [1], ['b', 2], ['b', 2], { b: 3 }]);
    expect(spec[0]).not.to.equal(spec[1]);
  });

  const located = [
    ['a field', 'spec:\n  a: 1\n  b: 2', ['spec', 'b'], undefined, '5:3'],
    ['the parent of a missing field', 'spec:\n  a: 1', ['spec', 'b'], undefined, '3:1'],
    ['a merged field', 'x: &x\n  b: 2\nspec: {<<: [*x]}', ['spec', 'b'], undefined, '4:3'],
    ['a character in plain text', 'spec: a == b', ['spec'], 5, '3:12'],
    ['a character behind escapes', 'spec: "\\"a\\" == b"', ['spec'], 7, '3:17'],
    ['a character in a folded block', 'spec: >-\n  a &&\n  b.c', ['spec'], 7, '5:5'],
  ];
  for (const [title, text, path, offset, expected] of located) {
    it(`points at ${title}`, () => {
      const { line, column } = parse(`apiVersion: v1\nkind: Thing\n${text}`).manifests[0].diagnose({
        path,
        offset,
        message: '',
      });
      expect(`${line}:${column}`).to.equal(expected);
    });
  }

  it('prints no control character from a file', () => {
    expect(printDiagnostic({ severity: 'error', message: 'a\u001b[2J\nb' })).to.equal(
      'error: a\\x1b[2J\n  b\n',
    );
  });
});
