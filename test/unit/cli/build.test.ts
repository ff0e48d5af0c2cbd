import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, lstatSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { loadModule } from '../../../src/plugins/code/load.js';
import { suppliedImports } from '../../../src/plugins/code/syntax.js';
import { codeSource, locateModule } from '../../../src/plugins/module.js';
import { folderWith, setOf, stamping, stampSource } from '../../support/code.js';
import { webhookset } from '../../support/replica.js';
import { rejection } from '../../support/wait.js';
import { conversion, crdOf, schemas } from '../conversion/widgets.js';
import { command, yamlOf } from './command.js';

const folders = [];
const folder = (files) => folders[folders.push(folderWith(files)) - 1];
const built = async (source) => (await command('build p.ts', { 'p.ts': source })).stdout;
const removeFolders = () => folders.splice(0).forEach((path) => rmSync(path, { recursive: true }));

describe('webhookset build', () => {
  afterEach(removeFolders);

  it('prints one small module, the same from any folder and with a BOM and CRLF', async () => {
    const code = await built(stampSource('a'));
    expect(code.length).to.be.below(1024);
    expect(suppliedImports(code).map(({ name }) => name)).to.eql(['webhookset', 'zod']);
    const saved = folder({ 'p.ts': `\ufeff${stampSource('a').replaceAll('\n', '\r\n')}` });
    expect(await command(`build ${saved}/p.ts`)).to.eql({ status: 0, stdout: code, stderr: '' });
  });

  it("bundles files and packages, which may require zod and Node's modules, and runs none of it", async () => {
    const path = folder({
      'p.ts': `import dep from 'dep'; import { z } from 'zod/v4'; import { name } from './name.js';
        globalThis.builtPluginRan = true;
        export default { name: name + dep.slash + (dep.z === z), config: z.any(), init() {} };`,
      'name.ts': 'export const name: string = "a";',
      'node_modules/dep/index.js': `exports.slash = require('path').posix.sep.length; exports.z = require('zod').z;`,
    });
    const { stdout } = await command(`build ${path}/p.ts --minify`);
    expect(globalThis.builtPluginRan).to.equal(undefined);
    expect((await loadModule(codeSource(stdout)))[0].name).to.equal('a1true');
    delete globalThis.builtPluginRan;
  });

  for (const [message, files] of Object.entries({
    'lib.ts:2:7: error: Expected identifier': { 'p.ts': 'export * from "./lib"', 'lib.ts': '\nconst = 1;' },
    'p.ts:1:17: error: Could not resolve "left-pad"': {
      'p.ts': 'import pad from "left-pad"; export default pad',
    },
    'p.ts:1:10: error: No matching export in "webhookset" for import "definePlugn"': {
      'p.ts': 'import { definePlugn } from "webhookset"; export default definePlugn({})',
    },
    "imports 'https://example.invalid/a.js'": {
      'p.ts': 'export { default } from "https://example.invalid/a.js"',
    },
    "imports 'import(name)'": { 'p.ts': 'export default (name) => import(name)' },
    'is 201 KiB, over the limit of 128 KiB. Its largest parts: big.json (201 KiB)': {
      'p.ts': 'export { default } from "./big.json"',
      'big.json': JSON.stringify('x'.repeat(200 * 1024)),
    },
    'it has no default export': { 'p.ts': 'export const plugin = {}' },
    'p.ts: error: there is no such file': {},
  })) {
    it(`fails with: ${message}`, async () => {
      const { status, stdout, stderr } = await command('build p.ts', files);
      expect(stderr).to.include(message);
      expect({ status, stdout }).to.eql({ status: 1, stdout: '' });
    });
  }

  it('warns of a require that it cannot bundle', async () => {
    const { status, stderr } = await command('build p.ts', {
      'p.ts': 'export default (name) => require(name)',
    });
    expect(stderr).to.match(/^p.ts:1:26: warning: .*"require"/);
    expect(status).to.equal(0);
  });

  it('makes a file that loads under a hashbang and a licence header', async () => {
    const code = await built(`#!/usr/bin/env node\n${stampSource('a')}`);
    const path = folder({ 'p.mjs': code.replace('\n', '\n// Copyright\n').replaceAll('\n', '\r\n') });
    expect((await loadModule(locateModule('p.mjs', path)))[0].name).to.equal('stamp');
  });

  it('writes through a link, keeps the BOM and the mode, and leaves the file alone on an error', async () => {
    const before = `\ufeff${yamlOf(setOf('shop', stamping()))}`;
    const path = folder({ 'set.yaml': before, 'p.ts': stampSource('a'), 'bad.ts': 'const =' });
    const [file, link] = [join(path, 'set.yaml'), join(path, 'link.yaml')];
    symlinkSync(file, link);
    chmodSync(file, 0o660);
    expect((await command(`build ${path}/bad.ts --into ${link}`)).status).to.equal(1);
    expect(readFileSync(file, 'utf8')).to.equal(before);

    const run = () => command(`build ${path}/p.ts --into ${link}`);
    expect((await run()).stderr).to.match(/wrote \d+ bytes to plugin.code of shop\/stamp/);
    expect(readFileSync(file, 'utf8').startsWith(`${before}        code: |\n`)).to.equal(true);
    expect([lstatSync(link).isSymbolicLink(), statSync(file).mode & 0o777]).to.eql([true, 0o660]);
    expect((await run()).stderr).to.include('no change');
  });

  it('takes --webhook without --into for wrong usage', async () => {
    expect((await command('build p.ts --webhook a')).status).to.equal(2);
  });
});

describe('plugin.code', () => {
  afterEach(removeFolders);

  async function check(webhooks, ...flags) {
    const args = ['check', '--offline', '-o', 'json', ...flags, '-f', '-'];
    const { status, stdout } = await webhookset(args, { input: JSON.stringify(setOf('shop', ...webhooks)) });
    const { findings, objects } = JSON.parse(stdout);
    return { status, objects, lines: findings.map((one) => `${one.severity}: ${one.path}: ${one.message}`) };
  }

  it('may hold text that looks like an import', async () => {
    const code = `import z from 'zod' // import "a"
      export default { name: 'a', text: \`from "zod"\`, import() {}, config: (await import("zod")).any(), init() {} };`;
    expect((await loadModule(codeSource(code)))[0].text).to.equal('from "zod"');
  });

  it('has a short name in stack traces and messages', async () => {
    const { message } = await rejection(
      loadModule(codeSource('throw new Error(new Error().stack.split("\\n")[1])')),
    );
    expect(message).to.match(/at plugin.code@\w{10}:1:/);
    const missing = await rejection(loadModule(codeSource('export { nope as default } from "zod"')));
    expect(missing.message).to.include("module 'zod' does not provide an export named 'nope'");
  });

  it('is read but not run by check without the flag', async () => {
    const marker = join(folder({}), 'ran');
    const code = `import fs from 'node:fs'; fs.writeFileSync(${JSON.stringify(marker)}, '');`;
    const { lines } = await check([
      stamping(code),
      stamping('import "lodash"; export * from "./x.js";', 'imports'),
      stamping('const a: string = 1', 'syntax'),
      stamping(`//${'é'.repeat(64 * 1024)}`, 'large'),
    ]);
    expect(lines).to.have.length(4);
    expect(lines.join('\n'))
      .to.match(/unchecked: spec.webhooks\[0\].plugin.code: .*--allow-plugin-code/)
      .and.include("error: spec.webhooks[1].plugin.code: imports 'lodash', './x.js'")
      .and.include('error: spec.webhooks[2].plugin.code: is no JavaScript module')
      .and.include('error: spec.webhooks[3].plugin.code: is over the limit of 128 KiB');
    expect(existsSync(marker)).to.equal(false);
  });

  it('is started by check with the flag, and so is the same output by --plugin', async () => {
    const code = await built(stampSource('a'));
    const object = yamlOf({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'any' } });
    const path = folder({ 'object.yaml': object, 'stamp.js': await built(stampSource('b')) });
    const { status, lines, objects } = await check(
      [
        stamping(code, 'inside'),
        stamping(undefined, 'outside'),
        { ...stamping(code, 'misnamed'), plugin: { name: 'unique-ingress-host', code } },
        { ...stamping(code, 'misconfigured'), plugin: { name: 'stamp', code } },
        stamping('process.exit(0)', 'exits'),
      ],
      '--allow-plugin-code',
      `--plugin=${path}/stamp.js`,
      `--object=${path}/object.yaml`,
    );
    expect(objects[0].effects.flatMap(({ changes }) => changes.map(({ after }) => after))).to.eql([
      { inside: 'a' },
      'b',
    ]);
    expect(lines.join('\n'))
      .to.include('[2].plugin.name: plugin.code has no plugin "unique-ingress-host". It has stamp.')
      .and.include('[3].plugin.config.label: required')
      .and.match(/\[4\].plugin.code: .* exited with status 0/);
    expect(status).to.equal(1);
  });

  const withInit = (init) =>
    `import z from 'zod'; export default { name: 'stamp', config: z.any(), ${init} };`;

  it('cannot print into the report of check', async () => {
    const code = `console.log('a'); ${withInit("init() { console.log('b'); return { mutate() {} }; }")}`;
    expect(await check([stamping(code)], '--allow-plugin-code')).to.eql({
      status: 0,
      objects: [],
      lines: [],
    });
  });

  it('fails check if it ends the process', async () => {
    const input = JSON.stringify(setOf('shop', stamping(withInit('init: () => process.exit(0)'))));
    const { status, stdout } = await webhookset('check --offline --allow-plugin-code -f -'.split(' '), {
      input,
    });
    expect(stdout).to.match(/error: .*plugin module .* exited with status 0/);
    expect(status).to.equal(1);
  });

  it('converts with the supplied defineConversion', async () => {
    const source = `import { defineConversion } from 'webhookset';
      const { hub, versions } = ${JSON.stringify(conversion)};
      export default defineConversion({ name: 'widgets', hub, versions });`;
    const webhook = {
      name: 'a',
      type: 'Conversion',
      crd: 'widgets.example.com',
      plugin: { name: 'widgets' },
    };
    const widget = {
      apiVersion: 'example.com/v1',
      kind: 'Widget',
      metadata: { name: 'w' },
      spec: { size: '3' },
    };
    const path = folder({
      'p.ts': source,
      'set.yaml': yamlOf(crdOf(schemas), setOf('shop', webhook)),
      'widget.yaml': yamlOf(widget),
    });
    await command(`build ${path}/p.ts --into ${path}/set.yaml`);
    const line = `check --offline --allow-plugin-code -f ${path}/set.yaml --object ${path}/widget.yaml`;
    expect((await webhookset(line.split(' '))).stdout).to.include('+ /spec/scale: {"replicas":3}');
  });

  it('is previewed as the server converts: metadata may be left out, and the object may not', async () => {
    const code = withInit(
      'init: () => ({ convert: ({ kind, metadata, spec }) => metadata.name === "lost" ? undefined : { kind, spec } })',
    );
    const webhook = {
      name: 'a',
      type: 'Conversion',
      crd: 'widgets.example.com',
      plugin: { name: 'stamp', code },
    };
    const widget = (name) => ({ apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name }, spec: {} });
    const path = folder({
      'crd.yaml': yamlOf(crdOf(schemas)),
      'all.yaml': yamlOf(widget('kept'), widget('lost')),
    });
    const files = ['-f', `${path}/crd.yaml`, `--object=${path}/all.yaml`];
    const [kept, lost] = (await check([webhook], '--allow-plugin-code', '--samples=1', ...files)).objects;
    expect(kept.effects[0].changes.map(({ path }) => path)).to.eql(['/apiVersion']);
    expect(lost.effects[0].failure).to.include('convert must return the object');
  });

  it('is refused by check where the record would have no room', async () => {
    const large = () => `//${randomBytes(95 * 1024).toString('base64')}`;
    const { lines } = await check(Array.from({ length: 11 }, (_, at) => stamping(large(), `w-${at}`)));
    const errors = lines.filter((line) => line.startsWith('error'));
    expect(errors).to.have.length(1);
    expect(errors[0]).to.include('spec.webhooks[10]: ').and.include('1 MiB');
  });

  it("leaves the flag after --allow-plugin-code to run's parser", async () => {
    const flag = "flags: { mine: { description: 'my flag', schema: z.string() } }, name:";
    const path = folder({ 'stamp.js': await built(stampSource('a').replace('name:', flag)) });
    const { stdout } = await webhookset([
      'run',
      '--allow-plugin-code',
      '--plugin',
      `${path}/stamp.js`,
      '--help',
    ]);
    expect(stdout).to.include('my flag (plugin stamp)');
  });
});
