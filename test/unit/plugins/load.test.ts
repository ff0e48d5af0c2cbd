import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { z } from 'zod';
import { secrets } from '../../../src/kube/resources.js';
import { builtinPlugins, pluginRegistry } from '../../../src/plugins/builtin.js';
import { loadHandler } from '../../../src/plugins/load.js';
import { importModule, locateModule } from '../../../src/plugins/module.js';
import { settle } from '../../support/clock.js';
import { rejection } from '../../support/wait.js';
import { manualClock, recordingLogger, until } from '../server/support.js';

const rejection = (promise) =>
  promise.then(
    () => expect.fail('it succeeded'),
    (error) => error,
  );

const importPlugins = (specifier, cwd) => importModule(locateModule(specifier, cwd));

describe('loading a plugin', () => {
  const base = {
    name: 'mine',
    config: z.strictObject({ size: z.int().default(1) }),
    wants: { caches: { secrets: { resource: secrets } } },
    init: (setup) => ({ setup, mutate() {} }),
  };
  let borrowed, clock;
  function load({ plugin, reference, type = 'Mutating', synced = async () => {} }) {
    [borrowed, clock] = [0, manualClock()];
    const caches = { borrow: () => (borrowed++, { value: { synced }, release: () => borrowed-- }) };
    const plugins = pluginRegistry([{ ...base, ...plugin }]);
    const environment = {
      plugins,
      flags: { level: 'high' },
      logger: recordingLogger(),
      client: {},
      schemas: {},
      caches,
      clock,
    };
    return loadHandler({ type, plugin: { name: 'mine', ...reference } }, environment);
  }

  it('hands over config, flags and what it wants, and nothing else', async () => {
    const { handler, release } = await load({
      plugin: { flags: { level: { schema: z.string().toUpperCase() } } },
    });
    expect(handler.setup)
      .to.have.keys('config', 'flags', 'caches')
      .and.deep.include({ config: { size: 1 }, flags: { level: 'HIGH' } });
    expect(borrowed).to.equal(1);
    await release();
    expect(borrowed).to.equal(0);
  });

  it('disposes of a handler once, and waits 5 s for that before it gives back the caches', async () => {
    let disposed = 0;
    const dispose = () => new Promise(() => disposed++);
    const { release } = await load({ plugin: { init: () => ({ mutate() {}, dispose }) } });
    const released = Promise.all([release(), release()]);
    await settle();
    expect({ disposed, borrowed }).to.eql({ disposed: 1, borrowed: 1 });
    clock.advance(5000);
    await released;
    expect({ disposed, borrowed }).to.eql({ disposed: 1, borrowed: 0 });
  });

  it('disposes of a handler that lacks its method, and of one that came too late', async () => {
    let [disposed, finish] = [0];
    const handler = { dispose: () => disposed++ };
    await rejection(load({ plugin: { init: () => handler } }));
    expect(disposed).to.equal(1);
    const late = rejection(load({ plugin: { init: () => new Promise((resolve) => (finish = resolve)) } }));
    await settle();
    clock.advance(10_000);
    await late;
    finish(handler);
    await settle();
    expect(disposed).to.equal(2);
  });

  for (const [title, options, reason, message] of [
    ['an unknown name', { reference: { name: 'nope' } }, 'UnknownPlugin', /"nope".*mine.*--plugin/],
    [
      'a wrong config',
      { reference: { config: { size: 'big' } } },
      'InvalidConfig',
      /size: .*expected number/,
    ],
    [
      'a wrong flag',
      { plugin: { flags: { level: { schema: z.literal('low') } } } },
      'InvalidConfig',
      /--level/,
    ],
    ['a missing method', { type: 'Validating' }, 'MethodMissing', /no validate method/],
    ['no handler at all', { plugin: { init() {} } }, 'MethodMissing', /no mutate method/],
    ['an unknown want', { plugin: { wants: { database: true } } }, 'WantUnmet', /"database"/],
    [
      'a cache that cannot fill',
      { synced: () => Promise.reject(new Error('forbidden')) },
      'WantUnmet',
      /secrets.*RBAC.*forbidden/,
    ],
    ['an init that throws', { plugin: { init: () => expect.fail('broken') } }, 'PluginFailed', /broken/],
  ])
    it(`fails for ${title}, and keeps no cache`, async () => {
      const error = await rejection(load(options));
      expect(error.reason).to.equal(reason);
      expect(error.message).to.match(message);
      expect(borrowed).to.equal(0);
    });

  it('gives up on an init that hangs', async () => {
    let entered;
    const failed = rejection(load({ plugin: { init: () => new Promise(() => (entered = true)) } }));
    await until(() => entered);
    clock.advance(10_000);
    expect((await failed).message).to.include('within 10 s');
    expect(borrowed).to.equal(0);
  });

  it('refuses two plugins with one name or one flag', () => {
    expect(() => pluginRegistry([base, base])).to.throw('two plugins are named "mine"');
    expect(() => pluginRegistry([{ ...builtinPlugins[0], name: 'copy' }])).to.throw(
      'both have the flag --default-',
    );
  });
});

describe('importing a plugin module', () => {
  const plugin = (name) => `{ name: '${name}', config: { safeParse() {} }, init() {} }`;
  let cwd;
  before(() => {
    cwd = mkdtempSync(join(tmpdir(), 'plugins-'));
    for (const [file, source] of Object.entries({
      'one #1.mjs': `export default ${plugin('one')}`,
      'node_modules/pack/package.json': '{"type":"module","exports":"./main.js"}',
      'node_modules/pack/main.js': `export default [${plugin('a')}, ${plugin('b')}]`,
      'none.mjs': 'export const a = 1',
      'half.mjs': 'export default { name: "half", config: {} }',
      'swapped.mjs': `export default { name: 'a', init() {}, wants: { caches: { pods: { resource: { apiVersion: 'v1', plural: 'Pod' } } } } };`,
      'cache.mjs': `export default { ...${plugin('c')}, wants: { caches: { pods: { plural: 'pods' } } } }`,
      'throws.mjs': 'throw new Error("broken")',
    })) {
      mkdirSync(dirname(join(cwd, file)), { recursive: true });
      writeFileSync(join(cwd, file), source);
    }
  });
  after(() => rmSync(cwd, { recursive: true }));

  for (const [specifier, names] of [
    ['./one #1.mjs', ['one']],
    ['one #1.mjs', ['one']],
    ['pack', ['a', 'b']],
  ])
    it(`finds ${specifier}`, async () =>
      expect((await importPlugins(specifier, cwd)).map(({ name }) => name)).to.eql(names));

  for (const [specifier, message] of [
    ['./absent.mjs', /cannot load plugin module .\/absent.mjs/],
    ['./none.mjs', /default export/],
    ['./half.mjs', /config: must be a zod schema; init: must be a function/],
    ['./cache.mjs', /wants.caches.pods.resource: .*expected object/],
    ['./swapped.mjs', /wants.caches.pods.resource.plural: must be a plural/],
    ['./throws.mjs', /throws.mjs: broken/],
  ])
    it(`says what is wrong with ${specifier}`, async () =>
      expect((await rejection(importPlugins(specifier, cwd))).message).to.match(message));
});
