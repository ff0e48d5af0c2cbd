import { expect } from 'chai';
import fc from 'fast-check';
import { specifiedWebhooks } from '../../../src/api/modules.js';
import { setOf, stamping } from '../../support/code.js';
import { withCode } from '../../../src/tools/build/into.js';
import { declaredNames } from '../../../src/tools/build/names.js';
import { parseManifests } from '../../../src/manifests/parse.js';

const CODE = '// one\n\ntwo;\n';
const QUOTED = JSON.stringify(CODE);
const BLOCK = '\n        // one\n\n        two;';
const MODULES = `\n  modules:\n    - name: greet\n      code: |${BLOCK}`;
const HEAD = `# Mine.
apiVersion:   webhookset.dev/v1alpha1
kind: 'WebhookSet'
metadata: {name: shop}
spec:
  webhooks:
`;
const GREET = '  - name: a\n    plugin:\n      name: greet';
const into = (text, choice = { plugins: ['greet'] }, code = CODE) => withCode('set.yaml', text, code, choice);

// «old¦new» marks all that may change.
const LAYOUTS = {
  'a block map': `${GREET}   # why\n      config: {n: 010}«¦\n      code: |${BLOCK}»\n\n    type: Mutating\n`,
  'a block map that ends in a list': `${GREET}\n      config:\n        n:\n        - 1 # one«¦\n      code: |${BLOCK}»\n  # next\n`,
  'a block map that ends in a text': `${GREET}\n      config:\n        n: |\n          x  «¦\n      code: |${BLOCK}»\n`,
  'a block map that ends in comments': `${GREET}\n      config:\n        n: 1\n\n        # m: 2\n          «¦\n      code: |${BLOCK}»\n\n      # next\n`,
  'a file with no last line break': `${GREET}«¦\n      code: |${BLOCK}\n»`,
  'older code': `${GREET}\n      code: «>-¦|» # made\n«          old\n\n          code¦${BLOCK.slice(1)}»\n\n      config: {}\n`,
  'a placeholder': `${GREET}\n      code: «''¦|» # to do«¦${BLOCK}»\n      config: {}\n`,
  'an empty value': `${GREET}\n      code:«¦ |${BLOCK}»\n      config: {}\n`,
  'an empty value with a comment': `${GREET}\n      code:«¦ |» # to do«¦${BLOCK}»\n      config: {}\n`,
  'an empty block': `${GREET}\n      code: |«¦${BLOCK}»\n      config: {}\n`,
  'a comment that a block would swallow': `${GREET}\n      code: «old¦${QUOTED}»\n           # deep\n`,
  'a placeholder above a block that keeps its blank lines': `${GREET}\n      code: «''¦|${BLOCK}»\n      config:\n        n: |+\n          x\n\n`,
  'a flow map': `  - {name: a, plugin: {name: greet, config: {}«¦, code: ${QUOTED}», }}\n`,
  'a flow map with code': `  - {name: a, plugin: {code: «"old"¦${QUOTED}», name: greet}}\n`,
  'other plugins and documents': `${GREET}«¦\n      code: |${BLOCK}»\n  - {name: b, plugin: {name: other, code: its}}\n---\n{apiVersion: v1, kind: Secret}\n...\n`,
  'a shared stanza': `  - name: a\n    plugin: &p\n      name: greet«¦\n      module: greet»\n  - {name: b, plugin: *p}\n  - {name: c, plugin: {<<: *p}}«¦${MODULES}»\n`,
  'webhooks before and after an anchor': `  - {name: z, plugin: {name: greet«¦, module: "greet"»}}\n  - name: a\n    plugin: &p\n      name: greet«¦\n      module: greet»\n  - {name: b, plugin: {<<: *p}}\n  - {name: c, plugin: {name: greet«¦, module: "greet"»}}«¦${MODULES}»\n`,
  'shared code': `${GREET}\n      «code¦module»: &c «old¦greet»\n  - {name: b, plugin: {name: greet, «code: *c¦module: "greet"»}}«¦${MODULES}»\n`,
  'repeated code': `${GREET}\n      «code: |¦module: greet» # made«\n        old¦»\n      config: {}\n${GREET.replace('a\n', 'b\n')}\n      «code: |\n        old¦module: greet${MODULES}»\n# end\n`,
  'a module that is yet to be written': `${GREET}\n      module: greet«¦${MODULES}»\n---\n{apiVersion: v1, kind: Secret}\n`,
  'an empty list of modules': `${GREET}\n      module: greet\n  modules:«¦${MODULES.replace('\n  modules:', '')}»\n  suspend: false\n`,
  'an older module': `${GREET}\n      module: mine\n  - {name: b, plugin: {name: greet«¦, module: "mine"»}}\n  modules:\n    - name: mine\n      code: |«\n        old¦${BLOCK}»\n    - {name: other, code: its}\n`,
  'another module of that name': `  - {name: a, plugin: {name: greet«¦, module: "greet-2"»}}\n  - {name: b, plugin: {name: greet«¦, module: "greet-2"»}}\n  modules:\n    «¦- name: greet-2\n      code: |${BLOCK}\n    »- {name: greet, code: its}\n`,
  'a flow list of modules': `${GREET}\n      module: 'on'\n  modules: [«¦{"name": "on", "code": ${QUOTED}}, »{name: other, code: its}]\n`,
};
const sides = (marked) => ['$1', '$2'].map((side) => marked.replace(/«([^¦]*)¦([^»]*)»/g, side));

describe('writing code into a set', () => {
  for (const [title, layout] of Object.entries(LAYOUTS)) {
    it(`changes nothing else in ${title}, with any line ending`, () => {
      for (const newline of ['\n', '\r\n', '\r']) {
        const [before, after] = sides((HEAD + layout).replaceAll('\n', newline));
        expect(into(before).text).to.equal(after);
        expect(into(after).text).to.equal(after);
      }
    });
  }

  for (const metadata of ['{name: }', "{name: ''}", '{name: 7}', '{generateName: shop-}']) {
    it(`writes into a set with the metadata ${metadata}`, () => {
      const [before, after] = sides(HEAD.replace('{name: shop}', metadata) + LAYOUTS['a block map']);
      expect(into(before).text).to.equal(after);
    });
  }

  it('keeps JSON valid, also in a List', () => {
    const list = (code) => {
      const spec = { webhooks: [{ name: 'a', plugin: { name: 'greet', ...code } }] };
      const set = {
        apiVersion: 'webhookset.dev/v1alpha1',
        kind: 'WebhookSet',
        metadata: { name: 's' },
        spec,
      };
      return { apiVersion: 'v1', kind: 'List', items: [set] };
    };
    expect(JSON.parse(into(JSON.stringify(list({}), null, 2)).text)).to.eql(list({ code: CODE }));
  });

  it('keeps JSON valid when it moves code to a module', () => {
    const json = JSON.stringify(setOf('shop', stamping('old', 'a'), stamping(undefined, 'b')), null, 2);
    const { text, places } = into(json, { plugins: ['stamp'] });
    const { webhooks, modules } = JSON.parse(text).spec;
    expect(modules).to.eql([{ name: 'stamp', code: CODE }]);
    for (const { plugin } of webhooks)
      expect(plugin).to.include({ module: 'stamp' }).and.not.have.property('code');
    expect(places).to.equal('module stamp of shop/a, shop/b');
  });

  it('gives back any code', () => {
    const pieces = [
      '\n',
      '\r',
      '\t',
      ' ',
      '#',
      '---',
      ': ',
      '"',
      '\\',
      '$&',
      'é',
      '😀',
      '\u2028',
      '\x85',
      '\0',
    ];
    const codes = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((all) => `//${all.join('')}\n`);
    const property = fc.property(codes, fc.constantFrom(...Object.values(LAYOUTS)), (code, layout) => {
      const { text } = into(sides(HEAD + layout)[0], undefined, code);
      expect(specifiedWebhooks(parseManifests('', text).manifests[0].object.spec)[0].plugin.code).to.equal(
        code,
      );
      // kubectl would take these for line breaks, or refuse them.
      expect(text).not.to.match(/[\u2028\x85\0]/);
    });
    fc.assert(property, { seed: 1, numRuns: 150 });
  });

  const MIXED = `${HEAD}  - {name: a, plugin: {name: greet}}\n  - {name: b, plugin: {name: unique-ingress-host}}\n`;
  const TWO = `${MIXED}  - {name: c, plugin: {name: other}}\n`;

  it('chooses by plugin, by webhook, or the only plugin that is not built in', () => {
    expect(into(TWO, { plugins: ['greet', 'other'] }).webhooks).to.eql(['shop/a', 'shop/c']);
    expect(into(TWO, { webhooks: ['shop/c', 'c'] }).webhooks).to.eql(['shop/c']);
    expect(into(MIXED, { plugins: [] }).webhooks).to.eql(['shop/a']);
  });

  for (const [message, text, choice] of [
    ['no webhook in set.yaml names the plugin gret', MIXED, { plugins: ['gret'] }],
    ['cannot tell which webhook', TWO, { plugins: [] }],
    ['no webhook with a plugin named z', TWO, { webhooks: ['z'] }],
    ['more than one webhook named a', `${TWO}---\n${TWO.replace('shop', 'two')}`, { webhooks: ['a'] }],
    ['has no WebhookSet with a plugin', `${HEAD}  - {name: a, url: x}\n`],
    ['ends in a |+ or >+ block', `${HEAD}${GREET}\n      config:\n        n: |+\n          x\n\n`],
    [
      'would lose its last blank lines',
      `${HEAD}${GREET}\n      config:\n        n:\n        - >+\n          x\n\n`,
    ],
    ['If an anchor shares it', sides(HEAD + LAYOUTS['shared code'])[0], { webhooks: ['a'] }],
    [
      'module m is also the code of shop/b',
      `${HEAD}  - {name: a, plugin: {name: greet, module: m}}\n  - {name: b, plugin: {name: other, module: m}}\n`,
    ],
    ['set.yaml:8:', `${HEAD}  - {name: a\n`],
    ['without changing something else', sides(HEAD + LAYOUTS['a shared stanza'])[0], { webhooks: ['b'] }],
  ]) {
    it(`refuses with "${message}"`, () => expect(() => into(text, choice)).to.throw(message));
  }

  it('reads the names of plugins, and no other name', () => {
    const code = `var NAME = "b"; export default [
      { name: "a", init() { return { name: "no" }; } }, defineConversion({ "name": NAME, hub: "v2", versions: [{ name: "v1" }] }),
      { name: compute(), init },
    ];`;
    expect(declaredNames(code)).to.have.members(['a', 'b']);
  });

  it('reads no name if that of one plugin is computed, since its webhook would keep older code', () => {
    const code = 'export default [{ name: "a", config, init }, { name: prefix + "b", config, init }];';
    expect(declaredNames(code)).to.eql([]);
  });
});
