import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { parseAllDocuments } from 'yaml';
import { grants, isAllowed, rightFor } from '../../src/kube/rbac.js';
import { resource } from '../../src/kube/resources.js';
import { rulesBoundIn, userOf } from '../../src/tools/check/rights.js';
import { folderWith, setOf } from '../support/code.js';
import { webhookset } from '../support/replica.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { ON_CONFIGMAPS } from '../support/webhooks.js';
import { yamlOf } from '../unit/cli/command.js';

const RBAC = 'rbac.authorization.k8s.io';

/** Counts the objects of the core resource that a ConfigMap's label names. It has no config. */
const counter = (members) => `import { definePlugin, resource } from 'webhookset';
export default definePlugin({
  name: 'counter',
  ${members},
  init: ({ client }) => ({
    async mutate({ metadata: { labels } }: any) {
      if (labels?.count) labels.found = String((await client.list({ resource: resource('v1', '', labels.count) })).items.length > 0);
    },
  }),
});`;
const webhook = (code) => ({
  name: 'counter',
  type: 'Mutating',
  rules: ON_CONFIGMAPS,
  plugin: { name: 'counter', code },
});

describe("a plugin's rights", () => {
  const t = useOperator({ args: ['--allow-plugin-code'] });
  let cwd;
  const run = (line) => webhookset(line.split(' '), { cwd });
  const count = (plural) => t.cluster.admittedLabels('default', { count: plural });

  before(async () => {
    cwd = folderWith({
      'declared.ts':
        counter(`rbac: [{ apiGroups: [''], resources: ['services', 'podtemplates'], verbs: ['list'] }],
        wants: { client: true, caches: { pods: { resource: resource('v1', 'Pod', 'pods'), namespace: 'default' } } }`),
      'undeclared.ts': counter('wants: { client: true }'),
      'misspelt.ts': counter("rbac: [{ resources: ['pods'], verbs: ['get'] }]"),
      'set.yaml': yamlOf(setOf('counter', webhook())),
    });
    writeFileSync(join(cwd, 'role.yaml'), (await run('build declared.ts --rbac')).stdout);
  });
  after(() => rmSync(cwd, { recursive: true }));

  it('are printed by build, with those of a namespace bound only there', async () => {
    const { stdout } = await run('build declared.ts --rbac --namespace ops --service-account hooks');
    const objects = parseAllDocuments(stdout).map((one) => one.toJS());
    expect(objects.map(({ kind }) => kind)).to.eql([
      'ClusterRole',
      'ClusterRoleBinding',
      'ClusterRole',
      'RoleBinding',
    ]);
    expect(rulesBoundIn(objects, { namespace: 'ops', serviceAccount: 'hooks' })).to.eql([
      { apiGroups: [''], resources: ['services', 'podtemplates'], verbs: ['list'], namespace: undefined },
      { apiGroups: [''], resources: ['pods'], verbs: ['list', 'watch'], namespace: 'default' },
    ]);
    const misspelt = await run('build misspelt.ts --rbac');
    expect([misspelt.status, misspelt.stdout]).to.eql([1, '']);
    expect(misspelt.stderr).to.include('rbac[0]: needs apiGroups and resources');
  });

  it('keep it from Ready and fail check while the operator lacks them', async () => {
    const { cluster } = t;
    const rules = [
      '{apiGroups: [""], resources: [services, podtemplates], verbs: [list]}',
      '{apiGroups: [""], resources: [pods], verbs: [list, watch]} in namespace default',
    ].join(', ');
    const check = (flags) => run(`check --plugin declared.ts --strict -f set.yaml ${flags}`);
    const online = `--kubeconfig ${cluster.plane.kubeconfig}`;
    await cluster.applySet('counter', [webhook((await run('build declared.ts')).stdout)]);
    expect((await cluster.reason('counter', 'counter', 'Ready', 'Forbidden')).message).to.include(rules);
    const needs = `spec.webhooks[0].plugin: plugin "counter" needs ${rules}`;
    expect((await check(online)).stdout).to.include(`error: ${needs}`);
    expect((await check('--offline')).stdout).to.include(`warning: ${needs}`);
    expect((await check('role.yaml --offline')).stdout).not.to.include(needs);
    expect(await check(`role.yaml ${online}`)).to.include({ status: 0 });

    const role = ['-f', join(cwd, 'role.yaml')];
    await cluster.kubectl(['apply', ...role]);
    t.defer(() => cluster.kubectl(['delete', ...role]));
    await cluster.ready('counter');
    expect(await check(online)).to.include({ status: 0 });
    await eventually(async () => expect(await count('services')).to.include({ found: 'true' }));
    // The operator may list them, but the plugin has not said that it does.
    expect((await rejection(count('namespaces'))).message).to.match(
      /the rbac of plugin .*counter.* lacks .*resources: \[namespaces\], verbs: \[list\]/,
    );
  });

  it("are the operator's if it declares none", async () => {
    await t.cluster.live('counter', [webhook((await run('build undeclared.ts')).stdout)]);
    await eventually(async () => expect(await count('namespaces')).to.include({ found: 'true' }));
    const { status, stdout } = await run(
      `check --plugin undeclared.ts --strict -f set.yaml --kubeconfig ${t.cluster.plane.kubeconfig}`,
    );
    expect(status).to.equal(0);
    expect(stdout).to.match(/note: .*wants a client and has no rbac/);
  });

  it('are predicted as the API server decides them, for generated roles and requests', async () => {
    const { client } = t.cluster;
    const some = (...words) => fc.subarray(words, { minLength: 1 });
    const rule = fc.record({
      verbs: some('get', 'list', 'create', 'patch', 'delete', 'deletecollection', 'update'),
      apiGroups: some('', 'apps', '*'),
      resources: some('pods', 'pods/status', '*/status', 'namespaces', 'deployments', '*'),
      resourceNames: fc.subarray(['a', 'b']),
    });
    const request = fc.record({
      method: fc.constantFrom('GET', 'GET', 'POST', 'PUT', 'PATCH', 'DELETE'),
      path: fc
        .tuple(
          fc.constantFrom(
            '/api/v1/namespaces/default/pods',
            '/api/v1/namespaces/a/pods',
            '/apis/apps/v1/namespaces/default/deployments',
            '/api/v1/namespaces',
          ),
          fc.constantFrom('', '/a', '/c', '/a/status'),
        )
        .map((parts) => parts.join('')),
      query: fc.record({
        dryRun: fc.constant('All'),
        fieldSelector: fc.constantFrom(undefined, 'metadata.name=a'),
      }),
    });
    const scenario = fc.tuple(
      fc.array(rule, { minLength: 1, maxLength: 2 }),
      fc.boolean(),
      fc.array(request, { minLength: 25, maxLength: 25 }),
    );
    const verdicts = [];
    for (const [index, [rules, inNamespace, requests]] of fc
      .sample(scenario, { seed: 1, numRuns: 16 })
      .entries()) {
      const account = { namespace: 'default', serviceAccount: `generated-${index}` };
      const name = account.serviceAccount;
      const marker = { verbs: ['mark'], apiGroups: [''], resources: ['pods'] };
      const objects = [
        { kind: 'ClusterRole', metadata: { name }, rules: [...rules, marker] },
        {
          kind: inNamespace ? 'RoleBinding' : 'ClusterRoleBinding',
          metadata: { name, ...(inNamespace && { namespace: 'default' }) },
          roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name },
          subjects: [{ kind: 'ServiceAccount', name, namespace: 'default' }],
        },
      ].map((object) => ({ apiVersion: `${RBAC}/v1`, ...object }));
      for (const object of objects) {
        const kind = resource(object.apiVersion, object.kind, `${object.kind.toLowerCase()}s`);
        await client.create(kind, object);
        t.defer(() => t.cluster.delete(kind, object));
      }
      const as = userOf(account);
      const marked = { verb: 'mark', group: '', resource: 'pods', namespace: 'default' };
      await eventually(async () => expect(await isAllowed(client, marked, as)).to.equal(true));
      const bound = rulesBoundIn(objects, account);
      for (const one of requests) {
        const allowed = await client.send({ ...one, as, once: true }).then(
          () => true,
          ({ message }) => !message.includes(`User "${as.user}" cannot`),
        );
        const right = rightFor(one);
        const predicted = [bound.some((each) => grants(each, right)), await isAllowed(client, right, as)];
        expect(predicted, JSON.stringify([one, bound])).to.eql([allowed, allowed]);
        verdicts.push(allowed);
      }
    }
    expect(verdicts.filter(Boolean).length).to.be.within(40, 360);
  });
});
