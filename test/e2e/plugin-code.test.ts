import { randomBytes } from 'node:crypto';
import { cpSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../../hack/control-plane/index.js';
import { webhookSets } from '../../src/kube/sets.js';
import { folderWith, setOf, stamping, stampSource } from '../support/code.js';
import { BIN, webhookset } from '../support/replica.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection, steadily } from '../support/wait.js';
import { labelling } from '../support/webhooks.js';
import { yamlOf } from '../unit/cli/command.js';

const ALLOW = '--allow-plugin-code';
// Node starts its I/O threads at their first use, which could come after a count of threads.
const START_IO_THREADS = "--import=data:text/javascript,import{stat}from'node:fs/promises';await(stat('.'))";

describe('plugin.code', () => {
  const t = useCluster();
  let folder, image;

  before('lay the command out as the image does', () => {
    folder = folderWith({ 'set.yaml': yamlOf(setOf('coded', stamping())) });
    image = join(folder, 'app/webhookset.mjs');
    cpSync(BIN, image);
    cpSync(join(ROOT, 'dist/chunks'), join(folder, 'app/chunks'), { recursive: true });
  });
  after(() => rmSync(folder, { recursive: true }));

  async function build(value, ...flags) {
    writeFileSync(join(folder, 'stamp.ts'), stampSource(value));
    const { status, stdout, stderr } = await webhookset(['build', join(folder, 'stamp.ts'), ...flags]);
    expect(status, stderr).to.equal(0);
    return stdout;
  }
  const labelled = (labels) =>
    eventually(async () => expect(await t.cluster.admittedLabels()).to.eql(labels));

  it('loads on every replica with no restart, survives bad edits, and leaves no thread behind', async () => {
    const options = { bin: image, args: [ALLOW], env: { NODE_OPTIONS: START_IO_THREADS } };
    const replicas = [await t.replica(options)];
    replicas.push(await t.replica({ ...options, externalPort: replicas[0].webhookPort }));
    const threads = () => replicas.map(({ child }) => readdirSync(`/proc/${child.pid}/task`).length);
    const ship = async (value) => {
      await build(value, '--into', join(folder, 'set.yaml'));
      await t.cluster.kubectl(['apply', '-f', join(folder, 'set.yaml')]);
      await t.cluster.ready('coded');
      await labelled({ stamp: value });
    };
    await t.cluster.live('plain', [{ ...labelling('unused'), objectSelector: { matchLabels: { a: 'b' } } }]);
    const idle = process.platform === 'linux' ? threads() : undefined;
    const expectThreads = (more) =>
      idle && eventually(() => expect(threads()).to.eql(idle.map((count) => count + more)));

    await ship('one');
    const load = steadily(async () =>
      expect((await t.cluster.admittedLabels()).stamp).to.be.oneOf(['one', 'two']),
    );
    t.defer(load.stop);
    await ship('two');
    await expectThreads(1);

    for (const [code, reason, message] of [
      ['import "left-pad";', 'InvalidSpec', "plugin.code imports 'left-pad'"],
      ['throw new Error("at import");', 'PluginUnavailable', 'at import'],
      [(await build('three')).replace('name: "stamp"', 'name: "other"'), 'UnknownPlugin', 'It has other'],
    ]) {
      await t.cluster.applySet('coded', [stamping(code)]);
      expect((await t.cluster.reason('coded', 'stamp', 'Accepted', reason)).message).to.include(message);
    }
    const tooLong = await rejection(t.cluster.applySet('coded', [stamping('/'.repeat(128 * 1024 + 1))]));
    expect(tooLong.message).to.include('plugin.code').and.include('131072');
    await load.pass();
    expect((await load.stop()).failures).to.eql([]);
    await labelled({ stamp: 'two' });

    await t.cluster.delete(webhookSets, { metadata: { name: 'coded' } });
    await expectThreads(0);
  });

  it('does not run without the flag, where the same output loads by --plugin', async () => {
    const code = await build('inside');
    writeFileSync(join(folder, 'stamp.js'), await build('outside'));
    const replica = await t.replica({ bin: image, args: [`--plugin=${join(folder, 'stamp.js')}`] });
    await t.cluster.applySet('flagless', [stamping(code, 'code'), stamping(undefined, 'file')]);
    expect((await t.cluster.reason('flagless', 'code', 'Ready', 'PluginCodeDisabled')).message).to.include(
      ALLOW,
    );
    await labelled({ file: 'outside' });

    await replica.stop();
    replica.args.push(ALLOW);
    await replica.start();
    await t.cluster.ready('flagless');
    await labelled({ code: 'inside', file: 'outside' });
  });

  it('refuses only the edit that the record has no room for', async () => {
    await t.replica({ args: [ALLOW] });
    // The same text, so one thread: gzip does not look back this far.
    const code = `${await build('large')}//${randomBytes(94 * 1024).toString('base64')}`;
    const webhooks = Array.from({ length: 11 }, (_, at) => ({
      ...stamping(code, `w-${at}`),
      disabled: at > 0,
    }));
    await t.cluster.applySet('large', [...webhooks, labelling('small')]);
    expect((await t.cluster.reason('large', 'w-10', 'Accepted', 'RecordFull')).message).to.include('1 MiB');
    await labelled({ 'w-0': 'large', small: 'yes' });

    await t.cluster.applySet('large', webhooks.slice(1));
    await t.cluster.reason('large', 'w-10', 'Accepted', 'Accepted');
  });
});
