import { expect } from 'chai';
import { setOf, stamping } from '../../support/code.js';
import { command, yamlOf } from './command.js';

const using = (module, name = 'stamp') => ({
  ...stamping(undefined, name),
  plugin: { name: 'stamp', module },
});
const withModules = (modules, ...webhooks) => ({ ...setOf('shop'), spec: { webhooks, modules } });

async function findings(...sets) {
  const { stdout } = await command('check --offline -o json -f f', { f: yamlOf(...sets) });
  return JSON.parse(stdout)
    .findings.filter(({ severity }) => severity !== 'unchecked')
    .map(({ severity, path, message }) => `${severity}: ${path}: ${message}`);
}

describe('check on modules', () => {
  const good = { name: 'm', code: 'export default [];' };
  for (const [expected, set] of Object.entries({
    'error: spec.webhooks[0].plugin.module: spec.modules has no module m': withModules(undefined, using('m')),
    "error: spec.webhooks[0].plugin.module: imports 'left-pad'": withModules(
      [{ name: 'm', code: 'import "left-pad";' }],
      using('m'),
    ),
    'warning: spec.modules[1]: no webhook names this module': withModules(
      [good, { ...good, name: 'n' }],
      using('m'),
    ),
    'error: spec.modules[1].name: duplicate name': withModules([good, good], using('m')),
    'error: spec.webhooks[0].plugin.module: set code or module, not both': withModules([good], {
      ...stamping(),
      plugin: { ...good, module: 'm' },
    }),
  })) {
    it(`says ${expected}`, async () => {
      const found = await findings(set);
      expect(found).to.have.length(1);
      expect(found[0]).to.include(expected);
    });
  }

  it('predicts ModulesFull over all sets, and counts shared code once', async () => {
    const numbered = (from, count) =>
      Array.from({ length: count }, (_, at) => stamping(`// ${from + at}`, `w-${at}`));
    const first = setOf('first', ...numbered(0, 10));
    expect(await findings(first, setOf('second', ...numbered(0, 17)))).to.eql([]);
    const found = await findings(first, setOf('second', ...numbered(10, 8)));
    expect(found).to.have.length(1);
    expect(found[0]).to.match(/^warning: spec.webhooks\[7\].plugin: it would be ModulesFull.* allows 17 /);
  });
});
