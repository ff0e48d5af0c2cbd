// Generated CEL over a Widget: every operator and function, applied to values of every type.
import fc from 'fast-check';
import { NAMESPACES, SIGNATURES } from '../../src/typecheck/cel/library.js';

export const WIDGET = {
  metadata: { name: 'w', namespace: 'default', labels: { a: '1' } },
  spec: {
    size: 1,
    // A whole number, which admission hands to CEL as an int.
    ratio: 1,
    mode: 'Turbo',
    port: 1,
    since: '2020-01-01T00:00:00Z',
    tags: ['1', 'a'],
    parts: { a: { weight: 1 } },
    config: { level: 1, a: [1] },
  },
};

const FIELDS = [
  ...Object.keys(WIDGET.spec).map((name) => `object.spec.${name}`),
  ...['spec', 'metadata.labels', 'metadata.labels.a', 'spec.config.a'].map((path) => `object.${path}`),
  ...['size', 'ratio', 'tags', 'mode'].map((name) => `object.spec.?${name}`),
];
const OTHERS = [
  ...["'a'", "'1'", '0', '1', '1u', '1.0', 'true', 'null', "b'a'", '[1]', "['a']", "{'a': 1}"],
  ...["quantity('1')", "duration('1s')", 'timestamp(object.spec.since)', "ip('::1')", "semver('1.0.0')"],
  ...['request.name', 'request.userInfo.groups', 'type(object.spec.size)'],
];

const CALLS = SIGNATURES.flatMap((signature) => {
  const [, head, params] = /^([^(]+)\((.*)\):/.exec(signature);
  if (!/^\w/.test(head)) return [];
  const args = params ? params.split(', ').map(() => '#') : [];
  const isMethod = head.includes('.') && !NAMESPACES.includes(head.split('.')[0]);
  const names = (isMethod ? head.slice(head.indexOf('.') + 1) : head).split('|');
  return names.map((name) => `${isMethod ? '#.' : ''}${name}(${args.join(', ')})`);
});
// No `[?#]` or `{?'a': #}`: the compiler of Kubernetes 1.34 can panic where the entry is a field.
const FORMS = [
  ...'+ - * / % < >= == in'.split(' ').map((operator) => `(# ${operator} #)`),
  ...['(-#)', '(!#)', '#[#]', '#[?#]', '#.a', '#.?a', 'has(#.a)', '#.weight'],
  ...['#.orValue(#)', '#.or(#)', '(# ? 1 : 2)', '[#]'],
  ...['#.map(x, x)', '#.map(x, x + #)', '#.all(x, x)', '#.exists(i, x, x > #)', '#.sortBy(x, x)'],
  ...['#.optMap(x, x)', '#.optFlatMap(x, #)', '#.transformList(i, x, i)', '#.transformMapEntry(i, x, #)'],
];

/** Valid syntax that a parser may not know. */
export const SPELLINGS = [
  ...['0x1F', '0X1Fu', '1U', '1e3', '1E-3', '.5', '1.5e+3', '-9223372036854775808', '--1', '!!true', '007'],
  ...['[1,]', "{'a': 1,}", '[,]', '{,}', "'''a'b'''", '"""a\nb"""', "R'\\d'", "r'''\\'''", "B'a'", "bR'a'"],
  ...["'\\x41\\X41\\101\\u0041\\U00000041\\a\\v\\?\\`'", "b'\\377'", '1 // a\n', '1\f+\t1', '.object.kind'],
  ...['object.metadata.labels.`a`', 'object . spec . ? size', 'object.spec.tags[ ? 0]', '[ ? object.?kind]'],
  ...['as', 'if', 'for', 'namespace', 'package', 'var', 'loop', 'constructor', '__proto__'].flatMap(
    (word) => [`object.metadata.labels.?${word}`, `has(object.metadata.labels.${word})`],
  ),
  ...['[1].all(_, true)', '[1].all(int, int > 0)', '[1].all(constructor, constructor > 0)', 'type(1) == dyn'],
  ...['google.protobuf.Duration{seconds: 1}', 'has((object.spec))', '1 < 2 == true', '1.size', '1u + 0x1u'],
];

/** Applies one operation to operands, which are fields, literals and the given terms. */
export function termsOver(terms, seed, numRuns) {
  const operand = fc.oneof(
    ...[FIELDS, OTHERS, terms].flatMap((all) => (all.length ? fc.constantFrom(...all) : [])),
  );
  const form = fc.oneof(fc.constantFrom(...FORMS), fc.constantFrom(...CALLS));
  const term = fc
    .tuple(form, fc.array(operand, { minLength: 4, maxLength: 4 }))
    .map(([text, operands]) => text.replace(/#/g, () => `(${operands.pop()})`));
  return [...new Set(fc.sample(fc.noBias(term), { seed, numRuns }))];
}
