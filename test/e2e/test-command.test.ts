import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdir, mkdtemp, readdir, readFile, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { binaries, ROOT, run } from '../../hack/control-plane/index.js';
import { setOf } from '../support/code.js';
import { webhookset } from '../support/replica.js';
import { eventually } from '../support/wait.js';
import { ON_CONFIGMAPS } from '../support/webhooks.js';
import { yamlOf } from '../unit/cli/command.js';

const SUITE = join(ROOT, 'test/e2e/fixtures/suite');
const FLAGS = [
  '-f',
  '.',
  '--plugin',
  './plugin.mjs',
  '--backend',
  `guard/guard="${process.execPath}" server.mjs`,
];
const PATIENCE = 120_000;

describe('the commands test and dev', function () {
  this.timeout(300_000);
  let dir, project, child;

  beforeEach(async () => {
    dir = await mkdtemp(join(tmpdir(), 'test-command-'));
    project = join(dir, 'project');
    await cp(SUITE, project, { recursive: true });
    await symlink(join(ROOT, 'node_modules'), join(project, 'node_modules'));
    await Promise.all(['assets', 'tmp'].map((name) => mkdir(join(dir, name))));
    for (const program of ['etcd', 'kube-apiserver'])
      await symlink(join(await binaries(), program), join(dir, 'assets', program));
    await writeFile(join(dir, 'kubeconfig'), 'not a kubeconfig');
  });

  afterEach(async () => {
    child.kill('SIGKILL');
    await rm(dir, { recursive: true, force: true, maxRetries: 10 });
  });

  function start(...args) {
    const env = {
      ...process.env,
      KUBEBUILDER_ASSETS: join(dir, 'assets'),
      KUBECONFIG: join(dir, 'kubeconfig'),
      TMPDIR: join(dir, 'tmp'),
    };
    const command = [join(ROOT, 'dist/webhookset.js'), ...args];
    child = spawn(process.execPath, command, { cwd: project, env, stdio: ['ignore', 'pipe', 'inherit'] });
    const running = { output: '', closed: once(child, 'close') };
    child.stdout.setEncoding('utf8').on('data', (text) => (running.output += text));
    return running;
  }

  /** Every process that the command started has inherited its TMPDIR. */
  async function leftovers() {
    const processes = (await readdir('/proc')).filter((name) => /^\d+$/.test(name));
    const read = (pid, file) => readFile(`/proc/${pid}/${file}`, 'utf8').catch(() => '');
    const own = processes.map(async (pid) =>
      (await read(pid, 'environ')).includes(`TMPDIR=${dir}`) ? read(pid, 'cmdline') : [],
    );
    return [...(await Promise.all(own)).flat(), ...(await readdir(join(dir, 'tmp')))];
  }
  const untilClean = () => eventually(async () => expect(await leftovers()).to.eql([]));

  it('test passes what is right, and shows what is not', async () => {
    const test = start('test', ...FLAGS, '--junit', 'out/junit.xml');
    expect(await test.closed, test.output).to.eql([1, null]);

    expect(test.output).to.include('\n16 passed, 9 failed\n').and.not.include('FAIL  passing.yaml');
    expect(test.output.match(/^warning: .*/gm)).to.eql(['warning: no case reached the webhook shop/idle']);
    expect(test.output).to.include(
      'FAIL  failing.yaml:4: another <label> & "value"\n' +
        '      - /metadata/labels/team: "shop"\n      + /metadata/labels/team: "unowned"\n',
    );
    expect(test.output.match(/(?<=\+ error: )[^:\n]*/g)).to.eql([
      'the API server refused the request, and no webhook denied it',
      'a policy could not be evaluated',
      'a call failed',
      'shop/server failed, and failurePolicy Ignore let the request pass',
      'the API server refused the request, and no webhook denied it',
      'a match condition of shop/lenient-call, shop/lenient failed, and failurePolicy Ignore let the request pass',
      'shop/plugged failed, and the lockout guard let the request pass',
    ]);
    expect(test.output).to.match(
      /what the guard skips\n.*\n +\+ allowed\n(.*\n)* +shop\/names was skipped: the lockout guard exempts namespace kube-system\n/,
    );
    expect(await readFile(join(project, 'out/junit.xml'), 'utf8'))
      .to.include('<testsuites tests="25" failures="9" errors="0">')
      .and.include('name="another &lt;label&gt; &amp; &quot;value&quot;"');
    await untilClean();
  });

  it('test leaves nothing behind after kill -9', async () => {
    start('test', ...FLAGS);
    await eventually(async () => expect((await leftovers()).join()).to.include('\0server.mjs'), PATIENCE);
    child.kill('SIGKILL');
    await untilClean();
  });

  // With no --plugin, the operator starts before the API server and waits for its token.
  describe('with code in a set', () => {
    const code = `import { z } from 'zod';
      const namespaces = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces' };
      export default { name: 'reader', config: z.object({}), wants: { client: true }, init: ({ client }) => ({
        validate: async () => ({ deny: 'read ' + (await client.get(namespaces, 'webhookset-system')).kind }),
      }) };`;
    const rules = [
      { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] },
    ];
    const webhooks = [{ name: 'reader', type: 'Validating', rules, plugin: { name: 'reader', code } }];
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };
    const files = {
      'set.json': { kind: 'WebhookSet', metadata: { name: 'code' }, spec: { webhooks } },
      'cases.json': {
        kind: 'WebhookSetTest',
        cases: [{ name: 'a', object, expect: { denied: 'read Namespace' } }],
      },
    };
    async function startOnCode() {
      for (const [name, content] of Object.entries(files))
        await writeFile(
          join(project, name),
          JSON.stringify({ apiVersion: 'webhookset.dev/v1alpha1', ...content }),
        );
      return start('test', '--allow-plugin-code', ...Object.keys(files).flatMap((name) => ['-f', name]));
    }

    it('test lets it read the cluster', async () => {
      const test = await startOnCode();
      expect(await test.closed, test.output).to.eql([0, null]);
      expect(test.output).to.include('1 passed');
      await untilClean();
    });

    it('test leaves nothing behind after kill -9 while the operator waits', async () => {
      await startOnCode();
      await eventually(async () => expect((await leftovers()).join()).to.include('\0run\0'), PATIENCE);
      child.kill('SIGKILL');
      await untilClean();
    });
  });

  /** Resolves to the output of the first round that shows `text`. */
  const roundOf = (dev, text) =>
    eventually(() => {
      const rounds = dev.output.split('Watching for changes').slice(0, -1);
      const round = rounds.find((one) => one.includes(text));
      expect(round, dev.output).to.exist;
      dev.output = '';
      return round;
    }, PATIENCE);
  const save = async (name, text) => {
    await writeFile(join(dir, 'saved'), text);
    await rename(join(dir, 'saved'), join(project, name));
  };

  it("dev follows a plugin's TypeScript, and holds it to its rights", async () => {
    // The role of unique-ingress-host would allow this cache, but no set names that plugin.
    const source = `import { definePlugin, resource } from 'webhookset';
      import { verdict } from '../lib/verdict.js';
      const ingresses = { resource: resource('networking.k8s.io/v1', 'Ingress', 'ingresses') };
      export default definePlugin({
        name: 'typed', wants: { caches: { ingresses } }, init: () => ({ validate: (): object => ({ deny: String(verdict) }) }),
      });`;
    const webhook = { name: 'typed', type: 'Validating', rules: ON_CONFIGMAPS, plugin: { name: 'typed' } };
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };
    const cases = [{ name: 'a', object, expect: { denied: 'first' } }];
    const set = setOf('typed', webhook);
    for (const folder of ['src', 'lib', 'deploy']) await mkdir(join(project, folder));
    await save('src/plugin.ts', source);
    await save('lib/verdict.ts', "export const verdict: string = 'first';");
    await save('deploy/set.yaml', yamlOf(set, { apiVersion: set.apiVersion, kind: 'WebhookSetTest', cases }));
    const dev = start('dev', '-f', 'deploy', '--plugin', 'src/plugin.ts');

    const first = await roundOf(dev, 'No case ran');
    expect(first).to.match(
      /typed is not Ready: Forbidden: .*resources: \[ingresses\], verbs: \[list, watch\]/,
    );
    await save(
      'deploy/role.yaml',
      (await webhookset(['build', 'src/plugin.ts', '--rbac'], { cwd: project })).stdout,
    );
    await roundOf(dev, '1 passed, 0 failed');

    const [, kubeconfig] = /export KUBECONFIG=(\S+)/.exec(first);
    const doctor = await webhookset(['doctor', '--kubeconfig', kubeconfig]);
    expect(doctor.stdout).not.to.include('webhookset-test');
    expect(doctor.status, doctor.stdout).to.equal(0);

    await save('lib/verdict.ts', "export const verdict: string = 'second';");
    expect(await roundOf(dev, '0 passed, 1 failed')).to.include('denied the request: second');
    await save('lib/verdict.ts', "export { verdict } from './later.js';");
    expect(await roundOf(dev, 'No case ran')).to.match(/^lib\/verdict\.ts:1:25: error: Could not resolve/m);
    await save('lib/later.ts', "export const verdict = '';\nthrow new Error('at import');");
    expect(await roundOf(dev, 'No case ran')).to.match(
      /^error: cannot load plugin module src\/plugin\.ts: at import$/m,
    );
    await save(
      'lib/later.ts',
      "export const verdict = {\n  toString() {\n    throw new Error('in a call', { cause: 'why' });\n  },\n};",
    );
    expect(await roundOf(dev, '0 passed, 1 failed')).to.match(
      /^note: webhook typed\/typed failed: in a call: why\n +at .*\.\.\/lib\/later\.ts:3\)\n.* at .*plugin\.ts:5\)\n[^ ]/ms,
    );
    await save('lib/later.ts', "export const verdict = 'first';");
    await roundOf(dev, '1 passed, 0 failed');

    child.kill('SIGINT');
    expect(await dev.closed).to.eql([0, null]);
    await untilClean();
  });

  it('dev follows the files until Ctrl-C', async () => {
    await rm(join(project, 'failing.yaml'));
    const dev = start('dev', ...FLAGS);
    const roundWith = (text) => roundOf(dev, text);
    const edited = async (name, from, to) => (await readFile(join(SUITE, name), 'utf8')).replace(from, to);

    const [, kubeconfig] = /export KUBECONFIG=(\S+)/.exec(await roundWith('15 passed, 0 failed'));
    const kubectl = async (...args) =>
      run(join(await binaries(), 'kubectl'), [
        `--kubeconfig=${kubeconfig}`,
        `--cache-dir=${dir}/cache`,
        ...args,
      ]);

    await save('plugin.mjs', await edited('plugin.mjs', 'no secrets', 'reloaded'));
    expect(await roundWith('14 passed, 1 failed')).to.include('denied the request: reloaded');

    await save('set.yaml', 'kind: [');
    expect(await roundWith('No case ran')).to.match(/^set\.yaml:1:\d+: error/m);

    await save('set.yaml', await edited('set.yaml', 'name: no-secrets', 'name: absent'));
    expect(await roundWith('is not Ready')).to.match(
      /^set\.yaml:\d+:\d+: .*shop\/plugged is not Ready: UnknownPlugin/m,
    );

    // Another set takes the place of the first, and of everything that the first needed.
    const hasPolicies = (await kubectl('api-resources')).includes('MutatingAdmissionPolicy');
    const patch = '[JSONPatch{op: "add", path: "/data", value: {"by": "new"}}]';
    const backend = hasPolicies
      ? { policy: { mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression: patch } }] } }
      : { defaults: [{ path: '/data/by', value: 'new' }] };
    const rules = (resource) => [
      { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: [resource] },
    ];
    const webhooks = [
      { name: 'data', type: 'Mutating', rules: rules('configmaps'), ...backend },
      {
        name: 'server',
        type: 'Validating',
        rules: rules('serviceaccounts'),
        service: { namespace: 'guard', name: 'guard' },
      },
    ];
    const apiVersion = 'webhookset.dev/v1alpha1';
    const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'bad' } };
    const cases = [
      { name: 'new', object, expect: { contains: { metadata: { labels: null }, data: { by: 'new' } } } },
    ];
    await rm(join(project, 'objects.yaml'));
    await save('passing.yaml', JSON.stringify({ apiVersion, kind: 'WebhookSetTest', cases }));
    await save(
      'set.yaml',
      JSON.stringify({ apiVersion, kind: 'WebhookSet', metadata: { name: 'new' }, spec: { webhooks } }),
    );
    const round = await roundWith('1 passed, 0 failed');
    expect(round.match(/(?<=reached the webhook ).*/g)).to.eql(['new/server']);
    const kinds =
      'webhooksets,crds,namespaces,secrets,validatingwebhookconfigurations,validatingadmissionpolicies';
    const names = await kubectl('get', kinds, '--all-namespaces', '--output=name');
    expect(names.split('\n').filter((name) => /shop|gold|settings/.test(name))).to.eql([]);

    child.kill('SIGINT');
    expect(await dev.closed).to.eql([0, null]);
    await untilClean();
  });
});
