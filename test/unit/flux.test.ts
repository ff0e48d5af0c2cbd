import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { parse, stringify } from 'yaml';
import { ROOT, run } from '../../hack/control-plane/index.js';
import { flux } from '../../hack/tools.js';
import { withoutVariables } from '../../src/tools/build/variables.js';
import { render } from '../support/helm.js';
import { command } from './cli/command.js';

const OPTS_OUT = /^ +kustomize\.toolkit\.fluxcd\.io\/substitute: disabled$/m;

async function expectUnchanged(text, what) {
  for (const flags of [[], ['--strict']])
    expect(await run(await flux(), ['envsubst', ...flags], text), what).to.equal(text);
}

/** Flux parses an object and prints it again before it substitutes, which undoes YAML's escapes. */
const reprinted = (object) => stringify(object, { lineWidth: 0 });
const load = async (code) => (await import(`data:text/javascript,${encodeURIComponent(code)}`)).default;

describe("Flux's post-build substitution", function () {
  this.timeout(600_000);
  before('fetch Flux', () => flux());

  it('leaves every shipped manifest as it is, unless that opts out', async () => {
    const documents = [];
    for (const folder of ['config', 'crds', 'examples/widget-operator/manifests']) {
      for (const file of await readdir(join(ROOT, folder), { recursive: true })) {
        if (!/\.(yaml|json)$/.test(file) || file.startsWith('chart/')) continue;
        const text = await readFile(join(ROOT, folder, file), 'utf8');
        documents.push(...text.split(/^---\n/m).filter((document) => !OPTS_OUT.test(document)));
      }
    }
    expect(documents.join()).to.include('kind: CustomResourceDefinition').and.include('"panels"');
    await expectUnchanged(documents.join(''));
  });

  it("leaves the chart's output as it is", async () => {
    const components = [
      'hardened',
      'networkPolicy',
      'monitoring',
      'uniqueIngressHost',
      'restart',
      'pluginCode',
    ];
    const objects = await render(Object.fromEntries(components.map((name) => [name, { enabled: true }])));
    await expectUnchanged(objects.map(reprinted).join('---\n'));
  });

  const SOURCE = [
    '/*! Costs $$, or ${more}. */',
    'const registry = "mirror", $$a = { $$typeof: 1 };',
    'class $ { static #$$ = 2; static two = $.#$$; }',
    // `flux envsubst` drops the rest of its input at a line of 64 KiB.
    `const long = "${'x'.repeat(70_000)}";`,
    'export default { name: "p", init: () => [',
    '  `${registry}/app`, "${registry}", `$${registry}$$`, String.raw`\\${a}${registry}\\n`, Object.keys($$a), $.two,',
    '  "a${b}$".replace(/\\${(\\w)}[${]$/, "$$$1"), /^(?<$$>a)\\k<$$>\\$$/.exec("aa$").groups.$$,',
    '  long.replace(/x+/, (all) => all.length),',
    '] };',
  ].join('\n');

  for (const flags of ['', ' --minify']) {
    it(`leaves a set from build --into${flags} as it is, and the code does what its source does`, async () => {
      const dir = await mkdtemp(join(tmpdir(), 'webhookset-flux-'));
      try {
        const [source, file] = [join(dir, 'p.js'), join(dir, 'set.yaml')];
        const spec = { webhooks: [{ name: 'a', plugin: { name: 'p' } }] };
        const set = {
          apiVersion: 'webhookset.dev/v1alpha1',
          kind: 'WebhookSet',
          metadata: { name: 's' },
          spec,
        };
        await writeFile(file, stringify(set));
        await writeFile(source, SOURCE);
        const { status, stderr } = await command(`build ${source} --into ${file}${flags}`);
        expect(status, stderr).to.equal(0);

        const text = await readFile(file, 'utf8');
        await expectUnchanged(text + reprinted(parse(text)));
        const built = await load(parse(text).spec.webhooks[0].plugin.code);
        expect(built.init()).to.eql((await load(SOURCE)).init());
      } finally {
        await rm(dir, { recursive: true });
      }
    });
  }

  it('finds no variable in any rewritten string or regular expression, and each keeps its meaning', () => {
    const text = (...pieces) =>
      fc.array(fc.constantFrom(...pieces), { maxLength: 7 }).map((all) => all.join(''));
    const literal = fc.oneof(
      text('$', '$', '{', '\\$', '\\\\', 'a').map((body) => `"${body}"`),
      text('$', '$', '{', '{2}', '\\$', '\\\\', '[', ']', '|', 'a').map((body) => `/a?${body}/`),
    );
    const samples = fc.sample(text('$', '{', '\\', 'a'), { seed: 1, numRuns: 100 });
    const meaningOf = (code) => {
      const value = (0, eval)(code);
      return value instanceof RegExp ? samples.map((one) => one.replace(value, '<$&>')) : value;
    };
    const isValid = (code) => {
      try {
        return meaningOf(code) !== undefined;
      } catch {
        return false;
      }
    };
    const property = fc.property(literal.filter(isValid), (code) => {
      const rewritten = withoutVariables(code);
      expect(rewritten).not.to.match(/\$[${]/);
      expect(meaningOf(rewritten)).to.eql(meaningOf(code));
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});
