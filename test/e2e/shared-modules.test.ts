import { randomBytes } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect } from 'chai';
import { recordName } from '../../src/api/names.js';
import { configMaps } from '../../src/kube/resources.js';
import { NAMESPACE } from '../support/cluster.js';
import { folderWith, setOf, stamping, stampSource } from '../support/code.js';
import { webhookset } from '../support/replica.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { command, yamlOf } from '../unit/cli/command.js';

const FAILING = `import { definePlugin } from 'webhookset';
import { z } from 'zod';
import { lookUp } from './lib/look-up.js';

interface Labelled {
  metadata: { labels: Record<string, string> };
}

export default definePlugin({
  name: 'stamp',
  config: z.any(),
  wants: { logger: true },
  init: ({ logger }) => ({
    async mutate({ metadata }: Labelled) {
      if (metadata.labels.fail === 'late') await new Promise(() => undefined);

      try {
        lookUp();
      } catch (error) {
        logger.warn('Lookup failed', { error });
        throw new Error('no owner', { cause: error });
      }
    },
  }),
});
`;
const LOOK_UP = `// It always fails.\n\nexport function lookUp(): never {\n  throw new RangeError('the directory is down');\n}\n`;

describe('built plugins', () => {
  const t = useOperator({ args: ['--allow-plugin-code'] });
  const folder = folderWith({ 'failing.ts': FAILING, 'lib/look-up.ts': LOOK_UP });
  const file = join(folder, 'set.yaml');
  after(() => rmSync(folder, { recursive: true }));

  async function build(name, ...flags) {
    const { status, stdout, stderr } = await webhookset(['build', join(folder, name), ...flags]);
    expect(status, stderr).to.equal(0);
    return stdout;
  }
  const warnings = async () =>
    JSON.parse((await command(`check --offline -o json -f ${file}`)).stdout)
      .findings.filter(({ severity }) => severity === 'warning')
      .map(({ message }) => message);

  it('share a module, once in the set and once in the record, and keep their last good code', async () => {
    const { cluster, operator } = t;
    const filler = randomBytes(26 * 1024).toString('hex');
    const write = (value) =>
      writeFileSync(join(folder, 'stamp.ts'), `${stampSource(value)}export const filler = '${filler}';`);
    const names = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
    const labelled = (value, others = {}) =>
      eventually(async () =>
        expect(await cluster.admittedLabels()).to.eql({
          ...Object.fromEntries(names.map((name) => [name, value])),
          ...others,
        }),
      );
    const copies = async () => {
      const { binaryData } = await cluster.client.get(configMaps, recordName('shared'), NAMESPACE);
      return (
        String(gunzipSync(Buffer.from(binaryData['accepted.v1.json.gz'], 'base64'))).split(
          filler.slice(0, 1000),
        ).length - 1
      );
    };

    write('one');
    const code = await build('stamp.ts');
    writeFileSync(file, yamlOf(setOf('shared', ...names.map((name) => stamping(code, name)))));
    expect((await warnings()).join())
      .to.include('kubectl apply refuses')
      .and.include('spec.modules');
    expect((await rejection(cluster.kubectl(['apply', '-f', file]))).message).to.match(/too long/i);

    for (const value of ['one', 'two']) {
      write(value);
      await build('stamp.ts', '--into', file);
      expect(readFileSync(file, 'utf8').length).to.be.below(60_000);
      expect(await warnings()).to.eql([]);
      await cluster.kubectl(['apply', '-f', file]);
      await cluster.ready('shared');
      await labelled(value);
      expect(await copies()).to.equal(1);
    }

    // The next code lacks the plugin of all but one, and one names a module that is not there.
    const { webhooks, modules } = (await cluster.getSet('shared')).spec;
    const renamed = modules[0].code.replace('name: "stamp"', 'name: "next"').replace('"two"', '"three"');
    webhooks[0].plugin.name = 'next';
    webhooks[1].plugin.module = 'absent';
    await cluster.applySet('shared', webhooks, { modules: [{ name: 'stamp', code: renamed }] });
    expect((await cluster.reason('shared', 'b', 'Accepted', 'InvalidSpec')).message).to.include(
      'spec.modules has no module absent',
    );
    await cluster.reason('shared', 'c', 'Accepted', 'UnknownPlugin');
    await labelled('two', { a: 'three' });
    expect(await copies()).to.equal(2);
    await operator.stop();
    await operator.start();
    await labelled('two', { a: 'three' });

    webhooks[0].plugin.code = code;
    expect((await rejection(cluster.applySet('shared', webhooks, { modules }))).message).to.include(
      'not both',
    );
  });

  it('are too large for kubectl apply from the very byte at which check says so', async () => {
    const refusedAt = async (length) => {
      const set = setOf('edge', {
        ...stamping(),
        plugin: { name: 'stamp', config: { text: `<é&\u2028${'x'.repeat(length)}` } },
      });
      writeFileSync(file, JSON.stringify({ ...set, metadata: { name: 'edge', annotations: { by: 'me' } } }));
      return (await warnings()).join().includes('kubectl apply refuses');
    };
    let [fits, refused] = [261_000, 262_144];
    while (refused - fits > 1) {
      const middle = (fits + refused) >> 1;
      if (await refusedAt(middle)) refused = middle;
      else fits = middle;
    }
    const apply = () => t.cluster.kubectl(['apply', '--dry-run=server', '-f', file]);
    await refusedAt(fits);
    await apply();
    await refusedAt(refused);
    expect((await rejection(apply())).message).to.match(/too long/i);
  });

  it("log a failed call with its request, its cause and the lines of the author's source", async () => {
    const { cluster, operator } = t;
    const objectSelector = { matchExpressions: [{ key: 'fail', operator: 'Exists' }] };
    await cluster.live('failing', [
      { ...stamping(await build('failing.ts')), objectSelector, timeoutSeconds: 2 },
    ]);
    const send = (fail, metadata, data = {}) =>
      rejection(
        cluster.admit(configMaps, {
          metadata: { namespace: 'default', labels: { fail }, ...metadata },
          data,
        }),
      );
    const logged = (message, name) =>
      eventually(() => {
        const entry = operator.entries().find((one) => one.message === message && one.request?.name === name);
        expect(entry, `${message} ${name}`).to.be.an('object');
        return entry;
      });

    await eventually(() => send('now', { generateName: 'web-' }));
    const { request, error, cause, stack } = await logged('Call failed', 'web-');
    expect(request)
      .to.include({ operation: 'CREATE', kind: 'ConfigMap', namespace: 'default' })
      .and.include.keys('uid', 'user');
    expect({ error, cause }).to.eql({ error: 'no owner', cause: 'the directory is down' });
    expect(stack).to.match(
      /^Error: no owner\n.*\(failing\.ts:21\)[^]*Caused by: RangeError.*\n.*\(lib\/look-up\.ts:4\)\n.*\(failing\.ts:18\)/,
    );
    expect((await logged('Lookup failed')).error.message).to.equal('the directory is down');

    await send('now', { name: 'large' }, { text: 'x'.repeat(200_000) });
    await logged('Call failed', 'large');
    await send('late', { name: 'slow' });
    await logged('Call timed out', 'slow');
  });
});
