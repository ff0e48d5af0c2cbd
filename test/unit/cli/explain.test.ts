import { expect } from 'chai';
import fc from 'fast-check';
import { denialIn } from '../../../src/admission/denials.js';
import { printExplanation } from '../../../src/cli/reports/explain.js';
import { parsePointer } from '../../../src/common/pointer.js';
import { LAST_APPLIED } from '../../../src/kube/resources.js';
import { outcomeOf } from '../../../src/tools/explain/calls.js';
import { differences } from '../../../src/tools/explain/comparison.js';
import { editsBetween } from '../../../src/tools/explain/edits.js';
import { conflictsIn } from '../../../src/tools/explain/findings.js';
import { SecretValues } from '../../../src/tools/explain/secrets.js';

const named = (...names) => names.map((name) => ({ name }));
const step = (name, result, more = {}) => ({
  name,
  configuration: 'c',
  result,
  message: '',
  changes: [],
  ms: 0,
  round: 1,
  ...more,
});
const explained = (steps, more = {}) => ({
  ...{ kind: 'Pod', namespace: 'shop', name: 'web', verdict: 'Allowed', compared: true },
  ...{ steps, builtIn: [], findings: [], unexplained: [], notes: [], ...more },
});

describe('explain', () => {
  describe('the changes of a step', () => {
    const signs = (before, after) =>
      editsBetween(before, after).map(
        (edit) => (edit.before === undefined ? '+' : edit.after === undefined ? '-' : '~') + edit.path,
      );

    for (const [title, before, after, expected] of [
      ['an item in front', named('a', 'b'), named('x', 'a', 'b'), ['+/0']],
      ['an item that goes', named('a', 'b', 'c'), named('a', 'c'), ['-/1']],
      ['a field of an item that shifts', [{ name: 'a', x: 1 }], named('z', 'a'), ['+/0', '-/1/x']],
      ['another item in the same place', named('a'), named('b'), ['-/0', '+/0']],
      ['an item with no name', ['-v', '-q'], ['-v', '-x'], ['~/1']],
      ['a new map', {}, { labels: { 'a/b': '1' } }, ['+/labels/a~1b']],
      ['an empty map', {}, { emptyDir: {} }, ['+/emptyDir']],
      ['another type', { a: [1] }, { a: { b: 1 } }, ['~/a']],
    ])
      it(`tells ${title}`, () => expect(signs(before, after)).to.eql(expected));

    it('leaves no difference between two lists untold', () => {
      const list = fc.array(
        fc.oneof(
          fc.nat(3),
          fc.record({ name: fc.constantFrom('a', 'b', 'c'), value: fc.nat(1) }, { noNullPrototype: true }),
        ),
        { minLength: 1 },
      );
      const property = fc.property(list, list, (before, after) => {
        const edits = editsBetween(before, after).map((edit) => ({ ...edit, at: parsePointer(edit.path) }));
        const result = structuredClone(before).filter(
          (_, index) => !edits.some((edit) => edit.after === undefined && edit.path === `/${index}`),
        );
        for (const {
          at: [index, field],
          ...edit
        } of edits.filter((one) => one.after !== undefined))
          if (field) result[index][field] = edit.after;
          else result.splice(Number(index), edit.before === undefined ? 0 : 1, edit.after);
        expect(result).to.eql(after);
      });
      fc.assert(property, { seed: 120, numRuns: 1000 });
    });
  });

  describe('the conflicts between steps', () => {
    /** The request, the object after Kubernetes' defaults, and then after the steps a, b and so on. */
    const conflicts = (request, ...objects) =>
      conflictsIn(
        request,
        objects
          .slice(1)
          .map((after, at) => ({ by: 'abc'[at], after, edits: editsBetween(objects[at], after) })),
      ).map(({ check, message }) => `${check}: ${message}`);

    for (const [title, objects, expected] of [
      [
        'a field of the request',
        [{ x: 1 }, { x: 1 }, {}],
        ['FieldDropped: a removes /x, which the request has'],
      ],
      ['a default of Kubernetes', [{}, { x: 1 }, {}], []],
      ["the request's value replaced", [{ x: 1 }, { x: 1 }, { x: 2 }], []],
      ["a step's value replaced", [{}, {}, { x: 1 }, { x: 2 }], ['Overwritten: b replaces /x, which a set']],
      ['items that change places', [named('p', 'q'), named('p', 'q'), named('q', 'p')], []],
      [
        'an item that was only moved in between',
        [named('p'), named('p'), named('p', 'q'), named('q', 'p'), named('p')],
        ['FieldDropped: c removes /0, which a set'],
      ],
    ])
      it(`judges ${title}`, () => expect(conflicts(...objects)).to.eql(expected));
  });

  describe("a backend's answer", () => {
    const head = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' };
    const patch = (text) => ({ patchType: 'JSONPatch', patch: btoa(text) });
    for (const [title, response, result, mutating = true] of [
      ['no uid', { uid: '' }, 'Failed'],
      ['no verdict', { allowed: undefined }, 'Denied'],
      ['a patchType alone', { patchType: 'JSONPatch' }, 'Failed'],
      ['a patch that is no list', patch('{}'), 'Failed'],
      ['a null patch', patch('null'), 'Unchanged'],
      ['a patch from a validating webhook', patch('[]'), 'Failed', false],
    ])
      it(`with ${title} is ${result}`, () => {
        const body = JSON.stringify({ ...head, response: { uid: 'u', allowed: true, ...response } });
        expect(outcomeOf({ body, ms: 1 }, { ...head, request: { uid: 'u' } }, mutating).result).to.equal(
          result,
        );
      });
  });

  describe("the cluster's own dry run", () => {
    const object = { metadata: { name: 'web' } };
    const refusing = (message) => ({ refusal: { code: 400, reason: '', message } });
    const denial = refusing('admission webhook "a" denied the request: no');
    for (const [title, steps, answer, expected] of [
      ['a denial that a step has', [step('a', 'Denied')], denial, []],
      ['a denial by another', [step('a', 'Unchanged'), step('b', 'Denied')], denial, ['/']],
      ['a refusal that no step has', [], refusing('no'), ['/']],
      ['a pass in spite of a denial', [step('a', 'Denied')], { object }, ['/']],
      ['a further field', [], { object: { metadata: { name: 'web', uid: 'u' }, x: 1 } }, ['/x']],
    ])
      it(`is set beside ${title}`, () => expect(differences({ steps, object }, answer)).to.eql(expected));

    it('names a mutating policy that fails', () => {
      expect(denialIn("policy 'a' with binding 'b' denied request: no such key")).to.include({
        name: 'a',
        failed: true,
      });
    });
  });

  it("hides a Secret's values in any object, and the secret of a path", () => {
    const secrets = new SecretValues();
    secrets.learn({ kind: 'Secret', data: { key: btoa('line "one"\nline two') } });
    const message = `${JSON.stringify('line "one"\nline two')}, line two, /hook/secret.${'0'.repeat(32)}?timeout=1s`;
    const changes = [{ path: '/env/0', after: { name: 'KEY', value: btoa('line "one"\nline two') } }];
    const [shown] = secrets.hideFrom(explained([step('a', 'Changed', { message, changes })])).steps;
    expect(shown.message).to.equal('"(hidden)", (hidden), /hook?timeout=1s');
    expect(shown.changes[0].after).to.eql({ name: 'KEY', value: '(hidden)' });
  });

  for (const [form, secret, message, shown] of [
    [
      'a short value',
      { stringData: { pin: 'x7' } },
      'pin "x7" of ax7, eDc=',
      'pin "(hidden)" of ax7, (hidden)',
    ],
    ['a short value of signs', { data: { pin: btoa('$.') } }, 'pin=$.; ok', 'pin=(hidden); ok'],
    ['a number', { stringData: { pin: 123456 } }, 'got 123456', 'got (hidden)'],
    [
      "Go's JSON and a URL",
      { stringData: { key: 'a<b&c' } },
      'a\\u003cb\\u0026c a%3Cb%26c',
      '(hidden) (hidden)',
    ],
    ["Go's bytes", { stringData: { key: 'abcd' } }, '[97 98 99 100]', '[(hidden)]'],
    ['base64 without padding', { stringData: { key: 'abcd?' } }, 'YWJjZD8.', '(hidden).'],
    [
      'the last-applied annotation',
      { metadata: { annotations: { [LAST_APPLIED]: '{"kind":"Secret","stringData":{"key":"earlier"}}' } } },
      'was earlier',
      'was (hidden)',
    ],
    ['a value that is in the mask', { stringData: { a: 'secret', b: 'hidden' } }, 'secret', '(hidden)'],
  ])
    it(`hides ${form}`, () => {
      const secrets = new SecretValues();
      secrets.learn({ kind: 'Secret', ...secret });
      expect(secrets.hideIn(message)).to.equal(shown);
    });

  describe('the text', () => {
    const object = explained(
      [
        step('sidecar', 'Changed', {
          ms: 14,
          changes: [{ path: '/spec/initContainers/0', after: { name: 'proxy' } }],
        }),
        step('idle', 'Skipped', { message: 'its rules do not match' }),
        step('apm', 'Changed', {
          ms: 212,
          changes: [
            { path: '/a', before: 1 },
            { path: '/b\x1b[2J', before: 1, after: 2 },
          ],
        }),
      ],
      { of: { kind: 'Deployment', name: 'web' }, unexplained: ['/c'] },
    );
    const print = (style) => printExplanation({ objects: [object], diagnostics: [] }, style);

    it('is a short diff that marks the slowest call', () => {
      expect(print({}).split('\n')).to.eql([
        'Pod of Deployment shop/web: allowed',
        '  1. sidecar   14 ms  + /spec/initContainers/0 (proxy)',
        '  2. apm      212 ms  - /a: 1  <- slowest',
        '                      ~ /b\\x1b[2J: 1 -> 2',
        '     skipped: 1 (use --all)',
        "unexplained: the cluster's own dry run differs in /c",
        '',
      ]);
    });

    it('says with --all why a step was skipped', () => {
      expect(print({ all: true })).to.match(/^ +idle +skipped: its rules do not match$/m);
    });

    it('has colours only of its own', () => {
      expect(print({ colour: true }))
        .to.include('\x1b[31m- /a: 1\x1b[0m')
        .and.not.include('\x1b[2J');
    });
  });
});
