import { expect } from 'chai';
import {
  admissionPolicies,
  configMaps,
  policyBindings,
  resource,
  secrets,
} from '../../src/kube/resources.js';
import { importLive } from '../support/policies.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { rule } from '../support/webhooks.js';

describe('importing a validating policy', () => {
  const t = useOperator();

  it('gives the same verdicts under each of its bindings', async () => {
    const { cluster } = t;
    const [prod, dev, other] = await Promise.all(
      [{ policed: 'yes', tier: 'prod' }, { policed: 'yes', tier: 'dev' }, { tier: 'prod' }].map((labels) =>
        cluster.namespace(undefined, labels),
      ),
    );
    for (const name of ['strict', 'lax'])
      await cluster.apply(configMaps, { metadata: { name, namespace: other }, data: { say: name } });
    const name = cluster.unique('original');
    await cluster.apply(admissionPolicies, {
      metadata: { name },
      spec: {
        paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
        matchConstraints: {
          namespaceSelector: { matchLabels: { policed: 'yes' } },
          resourceRules: [rule(['configmaps', 'secrets'], ['CREATE', 'UPDATE'])],
          excludeResourceRules: [{ ...rule(['secrets']), resourceNames: ['b'] }],
        },
        matchConditions: [{ name: 'probes', expression: 'size(object.metadata.name) == 1' }],
        validations: [{ expression: 'false', messageExpression: "'said ' + string(params.data.say)" }],
      },
    });
    const bindings = {
      strict: {
        namespaceSelector: { matchLabels: { tier: 'prod' } },
        excludeResourceRules: [{ ...rule(['configmaps']), resourceNames: ['c'] }],
      },
      lax: {
        namespaceSelector: { matchLabels: { tier: 'dev' } },
        resourceRules: [{ ...rule(['*'], ['*'], '*'), resourceNames: ['a', 'b'] }],
      },
    };
    for (const [params, matchResources] of Object.entries(bindings)) {
      const paramRef = { name: params, namespace: other, parameterNotFoundAction: 'Deny' };
      const spec = { policyName: name, validationActions: ['Deny'], paramRef, matchResources };
      await cluster.apply(policyBindings, { metadata: { name: `${name}-${params}` }, spec });
    }

    /** For each namespace: ConfigMaps a, b and c, then Secrets. */
    const verdicts = () =>
      Promise.all(
        [prod, dev, other].map(async (namespace) => {
          const requests = [configMaps, secrets].flatMap((resource) =>
            ['a', 'b', 'c'].map((one) => cluster.admit(resource, { metadata: { name: one, namespace } })),
          );
          const said = requests.map((one) =>
            one.then(
              () => '-',
              ({ message }) => /said (\w+)/.exec(message)?.[1] ?? message,
            ),
          );
          return (await Promise.all(said)).join(' ');
        }),
      );
    const expected = ['strict strict - strict - strict', 'lax lax - lax - -', '- - - - - -'];
    await eventually(async () => expect(await verdicts()).to.eql(expected));

    const { set, deletion } = await importLive(cluster, [
      `${admissionPolicies.plural}/${name}`,
      ...Object.keys(bindings).map((params) => `${policyBindings.plural}/${name}-${params}`),
    ]);
    await cluster.kubectl(['apply', '-f', '-'], { input: set });
    await cluster.ready('imported');
    await cluster.kubectl(deletion);
    // A denial names the policy, and the originals' names sort first.
    await eventually(async () => {
      const denial = await cluster.admit(secrets, { metadata: { name: 'a', namespace: prod } }).catch(String);
      expect(denial).to.include("'whs-imported--");
    });
    expect(await verdicts()).to.eql(expected);
  });

  it("gives the original's verdicts where the lockout guard would not, and cannot block its own set", async () => {
    const { cluster } = t;
    const labels = { protected: 'yes' };
    const clusterRoles = resource('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles');
    const objects = [
      ...['default', 'kube-system', 'webhookset-system'].map((namespace) => [
        configMaps,
        { name: 'protected', namespace, labels },
      ]),
      [resource('v1', 'Node', 'nodes'), { name: 'protected', labels }],
      [clusterRoles, { name: 'webhookset-authors', labels }],
      [clusterRoles, { name: 'webhookset-restart', labels }],
    ];
    for (const [kind, metadata] of objects) {
      await cluster.apply(kind, { metadata });
      t.finally(() => eventually(() => cluster.delete(kind, { metadata })));
    }
    const metadata = { name: cluster.unique('original') };
    const matchConstraints = {
      objectSelector: { matchLabels: labels },
      resourceRules: [{ ...rule(['*'], ['UPDATE', 'DELETE'], '*'), apiVersions: ['*'] }],
    };
    const validations = [{ expression: 'false' }];
    await cluster.apply(admissionPolicies, { metadata, spec: { matchConstraints, validations } });
    const spec = { policyName: metadata.name, validationActions: ['Deny'] };
    await cluster.apply(policyBindings, { metadata, spec });
    const allDeniedBy = (policy) =>
      eventually(async () => {
        for (const [kind, metadata] of objects) {
          const deleting = cluster.delete(kind, { metadata }, { dryRun: ['All'] });
          expect((await rejection(deleting)).message).to.include(`ValidatingAdmissionPolicy '${policy}`);
        }
      });
    await allDeniedBy(metadata.name);

    const { set, deletion } = await importLive(
      cluster,
      [admissionPolicies, policyBindings].map(({ plural }) => `${plural}/${metadata.name}`),
    );
    await cluster.kubectl(['apply', '-f', '-'], { input: set });
    await cluster.ready('imported');
    await cluster.kubectl(deletion);
    await allDeniedBy('whs-imported--');

    // The API server may still hold the original.
    await eventually(() => cluster.kubectl(['label', 'whs/imported', 'protected=yes']));
    await cluster.kubectl(['delete', 'whs/imported']);
  });
});
