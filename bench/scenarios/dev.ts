import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { binaries, ROOT } from '../../hack/control-plane/index.js';
import { API_VERSION } from '../../src/api/webhookset.js';
import { median, range, short, timed } from '../support/numbers.js';

const CASES = 10;
const SAVES = 4;
const rules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }];
const webhooks = [{ name: 'verdict', type: 'Validating', rules, plugin: { name: 'verdict' } }];
const cases = range(CASES).map((index) => ({
  name: `case ${index}`,
  object: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: `map-${index}` } },
  expect: { denied: 'right' },
}));

const source = (verdict) => `import { definePlugin, type Denial } from 'webhookset';
export default definePlugin({ name: 'verdict', init: () => ({ validate: (): Denial => ({ deny: '${verdict}' }) }) });
`;

export async function dev(bench) {
  const cwd = await mkdtemp(join(tmpdir(), 'bench-dev-'));
  bench.defer(() => rm(cwd, { recursive: true }));
  const write = (name, object) =>
    writeFile(join(cwd, name), JSON.stringify({ apiVersion: API_VERSION, ...object }));
  await write('set.json', { kind: 'WebhookSet', metadata: { name: 'bench' }, spec: { webhooks } });
  await write('cases.json', { kind: 'WebhookSetTest', cases });
  const save = (verdict) => writeFile(join(cwd, 'plugin.ts'), source(verdict));
  const env = { ...process.env, KUBEBUILDER_ASSETS: await binaries() };
  const args = [join(ROOT, 'dist/webhookset.js'), 'dev', '-f', '.', '--plugin', 'plugin.ts'];

  const [starts, saves] = [[], []];
  for (let round = 0; round < bench.scaled(3); round++) {
    await save('right');
    const child = spawn(process.execPath, args, { cwd, env, stdio: ['ignore', 'pipe', 'inherit'] });
    const closed = once(child, 'close');
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    // Each save turns every result around, so none can come from the code before it.
    const results = async (passing) => {
      let output = '';
      for (let line; !line?.done && !output.includes('Watching'); output += `${line.value}\n`)
        line = await lines.next();
      const expected = passing ? `${CASES} passed, 0 failed` : `0 passed, ${CASES} failed`;
      if (!output.includes(expected)) throw new Error(`expected ${expected}: ${output}`);
    };
    try {
      starts.push(await timed(() => results(true)));
      for (const index of range(SAVES)) {
        const passing = index % 2 === 1;
        saves.push(await timed(() => save(passing ? 'right' : 'wrong').then(() => results(passing))));
      }
    } finally {
      child.kill('SIGINT');
      await closed;
    }
  }
  return [
    {
      measure:
        "`webhookset dev`, from saving a plugin's source to its cases' results, against its first start",
      value: median(saves) / median(starts),
      limit: 0.5,
      unit: '×',
      beside: `${short(median(saves) / 1000)} s against ${short(median(starts) / 1000)} s`,
    },
  ];
}
