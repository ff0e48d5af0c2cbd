import { execFile } from 'node:child_process';
import { cp, mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { binaries, Daemon, freePort, ROOT } from '../../hack/control-plane/index.js';
import { NAMESPACE } from '../support/cluster.js';
import { setOf, stamping, stampSource } from '../support/code.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling } from '../support/webhooks.js';
import { yamlOf } from '../unit/cli/command.js';

const QUIET = ['--no-audit', '--no-fund', '--prefer-offline'];

const CONSUMER = `
import { type Handler, hostWebhooks } from 'webhookset';
import { WebhookOperator } from 'webhookset/operator';

export const handler: Handler = { validate: (_, { request }) => ({ deny: request.uid }) };
// @ts-expect-error: this compiles only if the types have decayed to any
export const wrong: Handler = { validate: 1 };
console.log(typeof hostWebhooks, typeof WebhookOperator);
`;

const TESTED = `
import type { Handler, NetworkPolicy } from 'webhookset';
import { validate } from 'webhookset/testing';

const handler: Handler<NetworkPolicy> = { validate: ({ spec }) => ({ deny: spec?.ingress?.[0]?.from?.length + ' peers' }) };
// @ts-expect-error: this compiles only if the types have decayed to any
export const wrong: NetworkPolicy = { metadata: {}, spec: { ingress: [{ _from: [] }] } };
const policy = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', spec: { ingress: [{ from: [{}] }] } };
const { verdict, denial } = await validate(handler, policy);
console.log(verdict, denial?.message);
`;

const SUITE = `
apiVersion: webhookset.dev/v1alpha1
kind: WebhookSetTest
cases:
  - name: the labels are set
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: any}}
    expect: {contains: {metadata: {labels: {team: unowned, stamp: built}}}}
---
apiVersion: webhookset.dev/v1alpha1
kind: WebhookSet
metadata: {name: shop}
spec:
  webhooks:
    - name: team
      type: Mutating
      rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
      defaults: [{path: /metadata/labels/team, value: unowned}]
`;

async function runIn(cwd, program, ...args) {
  const { stdout } = await promisify(execFile)(program, args, { cwd }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout;
}

describe('the package', function () {
  this.timeout(600_000);
  const t = useCluster();
  let dir, source;

  // Packing builds, so it works on a copy and leaves this checkout's dist/ alone.
  before('copy the checkout', async () => {
    dir = await mkdtemp(join(tmpdir(), 'webhookset-package-'));
    source = join(dir, 'source');
    const files = await runIn(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
    for (const file of files.split('\0').filter((name) => name && existsSync(join(ROOT, name))))
      await cp(join(ROOT, file), join(source, file));
    const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgSign=false'];
    const git = (...args) => runIn(source, 'git', ...settings.flatMap((pair) => ['-c', pair]), ...args);
    await git('init');
    await git('add', '.');
    await git('commit', '--message=Copy');
  });
  after(() => dir && rm(dir, { recursive: true }));

  const origins = {
    async 'npm pack'() {
      await symlink(join(ROOT, 'node_modules'), join(source, 'node_modules'));
      const [{ filename }] = JSON.parse(await runIn(source, 'npm', 'pack', '--json', '--silent'));
      return join(source, filename);
    },
    'a git URL': () => `git+${pathToFileURL(source)}`,
  };

  for (const [origin, specifier] of Object.entries(origins)) {
    describe(`installed from ${origin}`, () => {
      let project;
      before('install', async () => {
        project = join(dir, t.cluster.unique('project'));
        await mkdir(project);
        await writeFile(join(project, 'package.json'), '{"type": "module"}');
        await runIn(project, 'npm', 'install', ...QUIET, await specifier());
      });

      it('runs an operator that reconciles a set', async () => {
        const address = `127.0.0.1:${await freePort()}`;
        const flags = [
          `--kubeconfig=${await t.cluster.plane.kubeconfigFor(NAMESPACE, 'webhookset')}`,
          `--webhook-address=${address}`,
          `--external-address=${address.replace('127.0.0.1', 'localhost')}`,
          `--health-address=127.0.0.1:${await freePort()}`,
          '--drain-time=0s',
        ];
        const bin = join(project, 'node_modules/.bin/webhookset');
        const operator = new Daemon(bin, ['run', ...flags], join(project, 'log'));
        t.finally(() => operator.stop('SIGTERM'));

        await t.cluster.live('packaged', [labelling('installed')]).catch((error) => {
          throw operator.failure(`left the set unready (${error.message})`);
        });
        await eventually(async () => expect(await t.cluster.admittedLabels()).to.eql({ installed: 'yes' }));
      });

      it('builds, checks and tests a plugin, from any folder', async () => {
        const folder = await mkdtemp(join(dir, 'suite-'));
        await writeFile(join(folder, 'suite.yaml'), SUITE);
        await writeFile(join(folder, 'set.yaml'), yamlOf(setOf('coded', stamping())));
        await writeFile(join(folder, 'stamp.ts'), stampSource('built'));
        const command = [
          `KUBEBUILDER_ASSETS=${await binaries()}`,
          join(project, 'node_modules/.bin/webhookset'),
        ];
        const run = (line) => runIn(folder, 'env', ...command, ...line.split(' '));
        await run('build stamp.ts --into set.yaml');
        expect(await run('check --offline --strict --allow-plugin-code -f .')).to.match(
          /2 sets .* 0 errors\./,
        );
        expect(await run('test --allow-plugin-code -f .')).to.include('1 passed, 0 failed');
      });

      it('tests a typed plugin with no cluster', async () => {
        await writeFile(join(project, 'tested.ts'), TESTED);
        const options = ['--strict', '--module', 'nodenext', '--types', 'node'];
        await runIn(project, join(ROOT, 'node_modules/.bin/tsc'), ...options, 'tested.ts');
        expect(await runIn(project, process.execPath, 'tested.js')).to.equal('denied 1 peers\n');
      });

      it('has a library that imports with its types', async () => {
        // Only now: the optional peer brings types, which the tests above must do without.
        const { peerDependencies } = JSON.parse(await readFile(join(ROOT, 'package.json'), 'utf8'));
        await runIn(
          project,
          'npm',
          'install',
          ...QUIET,
          ...Object.entries(peerDependencies).map((pair) => pair.join('@')),
        );
        await writeFile(join(project, 'main.ts'), CONSUMER);
        const options = ['--strict', '--module', 'nodenext', '--types', 'node'];
        await runIn(project, join(ROOT, 'node_modules/.bin/tsc'), ...options, 'main.ts');
        expect(await runIn(project, process.execPath, 'main.js')).to.equal('function function\n');
      });

      it('has the manifests', async () => {
        const install = join(project, 'node_modules/webhookset/config/default');
        expect(await t.cluster.kubectl(['kustomize', install])).to.include('kind: CustomResourceDefinition');
      });
    });
  }
});
