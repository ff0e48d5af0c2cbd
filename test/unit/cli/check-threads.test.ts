import { expect } from 'chai';
import { BANNER } from '../../../src/plugins/code/load.js';
import { setOf, stamping } from '../../support/code.js';
import { conversion, crdOf, schemas } from '../conversion/widgets.js';
import { command, yamlOf } from './command.js';

const LOOP = 'for (;;);';
const pluginOf = (init) =>
  `${BANNER}\nimport z from 'zod'; export default { name: 'stamp', config: z.any(), init: ${init} };`;
const mapOf = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });

async function check(module, webhook = stamping(), others = []) {
  const line = `check -o json -f set.yaml --object maps.yaml --allow-plugin-code${module ? ' --plugin ./mine.mjs' : ''}`;
  const { status, stdout, stderr } = await command(line, {
    'set.yaml': yamlOf(setOf('shop', webhook), ...others),
    'maps.yaml': yamlOf(mapOf('first'), mapOf('second')),
    'mine.mjs': module ?? '',
  });
  const { findings = [], objects = [] } = JSON.parse(stdout || '{}');
  const failures = objects.map(({ effects }) => effects[0]?.failure);
  return {
    status,
    stderr,
    failures,
    text: [...findings.map(({ message }) => message), ...failures].join('\n'),
  };
}

describe('a plugin under check', () => {
  // A thread is given up after 8 s, so these wait together.
  describe('is stopped in an endless loop', () => {
    const converter = `${BANNER}\nimport { defineConversion } from 'webhookset';
      const { hub, versions } = ${JSON.stringify(conversion)};
      export default defineConversion({ name: 'stamp', hub, versions: versions.map((one) => ({ ...one, toHub() { ${LOOP} } })) });`;
    const converting = {
      name: 'w',
      type: 'Conversion',
      crd: 'widgets.example.com',
      plugin: { name: 'stamp' },
    };
    const inFirst = `if (map.metadata.name === 'first') ${LOOP}`;
    const cases = {
      'at the import of a module': () => check(LOOP),
      'at the import of plugin.code, after an await': () => check(undefined, stamping(`await 0; ${LOOP}`)),
      'in init, after an await': () => check(pluginOf(`async () => { await 0; ${LOOP} }`)),
      'in mutate, after an await': () =>
        check(pluginOf(`() => ({ async mutate(map) { await 0; ${inFirst} } })`)),
      'in validate': () =>
        check(pluginOf(`() => ({ validate(map) { console.log('before'); ${inFirst} } })`), {
          ...stamping(),
          type: 'Validating',
        }),
      'in toHub': () => check(converter, converting, [crdOf(schemas)]),
      'in dispose': () => check(pluginOf(`() => ({ mutate() {}, dispose() { ${LOOP} } })`)),
    };
    let runs;
    before(() => {
      runs = Object.fromEntries(Object.entries(cases).map(([where, run]) => [where, run()]));
    });

    for (const where of Object.keys(cases))
      it(where, async () => {
        const { status, text, stderr } = await runs[where];
        expect(text + stderr).to.include('endless loop');
        expect(status).to.equal(1);
      });

    it('and what it printed is shown, and the next object gets its answer', async () => {
      const { stderr, failures } = await runs['in validate'];
      expect([stderr, failures[1]]).to.eql(['before\nbefore\n', undefined]);
    });
  });

  it('does not blame the next call for one that missed a short deadline', async () => {
    const module = pluginOf(`() => ({ mutate(map) { if (map.metadata.name === 'first') ${LOOP} } })`);
    const { failures } = await check(module, { ...stamping(), timeoutSeconds: 1 });
    expect(failures).to.eql(['no answer within 1 s', undefined]);
  });

  it('is imported once, and not on the main thread', async () => {
    const code = `import { isMainThread } from 'node:worker_threads'; console.log(isMainThread);\n${pluginOf('() => ({ mutate() {} })')}`;
    for (const run of [check(code), check(undefined, stamping(code))])
      expect(await run).to.include({ status: 0, stderr: 'false\n' });
  });

  it('keeps the `this` of its handler', async () => {
    const module = pluginOf(
      "() => new (class { #reason = 'mine'; validate() { return { deny: this.#reason }; } })()",
    );
    const { failures } = await check(module, { ...stamping(), type: 'Validating' });
    expect(failures[0]).to.equal('denied: mine');
  });
});
