import { expect } from 'chai';
import { attributesOf } from '../../../src/admission/attributes.js';
import { Conditions } from '../../../src/admission/conditions.js';
import { matchWebhook } from '../../../src/admission/webhook.js';
import { CONTAINER_FIELDS, POD_SPEC_FIELDS } from '../../../src/admission/workloads/pod.js';
import { readPodExpression } from '../../../src/admission/workloads/rewrite.js';
import { DEFAULT_INSTALLATION } from '../../../src/api/names.js';
import { judgeSpec } from '../../../src/model/acceptance/spec.js';
import { podOnlyStepWarnings } from '../../../src/typecheck/pod-only-steps.js';
import { schemaFor } from '../../../src/typecheck/subjects.js';
import { rule } from '../../support/webhooks.js';
import { apply } from './patch-corpus.js';
import { check, known } from './support.js';

const onPods = (policy = {}, more = {}) => ({
  name: 'test',
  type: 'Validating',
  rules: [rule(['pods'])],
  policy: { workloads: true, validations: [{ expression: 'true' }], ...policy },
  ...more,
});
const requiring = (...expressions) => ({ validations: expressions.map((expression) => ({ expression })) });
const when = (expression) => ({ matchConditions: [{ name: 'when', expression }] });

describe('policy.workloads', () => {
  for (const [text, changed] of [
    ['object.a == "object.a" // object\n && (object).object', 'POD.a == "object.a" && (POD).object'],
    ['"😀" + object.a', '"😀" + POD.a'],
    ['object.a.all(object, object.b) && object.c', 'POD.a.all(object, object.b) && POD.c'],
    [
      'x.all(i, object, object) && x.map(i, object, object)',
      'x.all(i, object, object) && x.map(i, POD, POD)',
    ],
    ['[?object.?a, {?"k": oldObject.?b}]', '[?POD.?a, {?"k": dyn(null).?b}]'],
    [
      'params.object + namespaceObject.a + request.namespace',
      'params.object + namespaceObject.a + request.namespace',
    ],
    ['has(request.operation)', 'has({"operation": "CREATE"}.operation)'],
    ['x.exists(request, request.name)', 'x.exists(request, request.name)'],
  ])
    it(`turns ${JSON.stringify(text)} into ${changed}`, () => {
      const read = readPodExpression(text);
      expect([read.on('POD'), read.gaps]).to.eql([changed, []]);
    });

  it('copies every field of a Pod and of a container', async () => {
    const { spec } = (await schemaFor({ group: '', version: 'v1', kind: 'Pod' }, await known, [])).properties;
    expect(POD_SPEC_FIELDS).to.have.members(Object.keys(spec.properties));
    expect(CONTAINER_FIELDS).to.have.members(Object.keys(spec.properties.containers.items.properties));
  });

  it('is refused by name where there is no creation of a Pod to judge', () => {
    const many = Array.from({ length: 61 }, (_, i) => ({ name: `c${i}`, expression: 'true' }));
    for (const webhook of [
      onPods({}, { rules: [rule(['deployments'], ['CREATE'], 'apps')] }),
      onPods({}, { rules: [rule(['pods'], ['UPDATE', 'DELETE'])] }),
      onPods({}, { rules: [rule(['pods/exec'], ['*'])] }),
      onPods({}, { rules: [{ ...rule(['pods']), resourceNames: ['one'] }] }),
      onPods({ excludeRules: [rule(['pods'])] }),
      onPods({ validations: undefined, mutations: [apply('Object{}')] }, { type: 'Mutating' }),
      onPods({}, { matchConditions: many }),
    ])
      expect(judgeSpec(webhook).map(({ path }) => path.join('.'))).to.eql(['policy.workloads']);
    expect(judgeSpec(onPods())).to.eql([]);
    expect(judgeSpec(onPods({ workloads: false }, { rules: [rule(['secrets'])] }))).to.eql([]);
  });

  it('says what is left to the Pods, and refuses to leave everything', async () => {
    const found = async (webhook) =>
      (await check(webhook)).findings
        .map(({ severity = 'error', message }) => `${severity}: ${message}`)
        .join();
    const variables = [
      { name: 'spec', expression: 'object.spec' },
      { name: 'low', expression: 'variables.spec.priority < 5' },
    ];
    expect(await found(onPods({ variables, ...requiring('variables.low', 'true') }))).to.equal(
      "warning: this judges only the Pods of a workload, as no template tells a Pod's priority",
    );
    expect(await found(onPods(requiring('"job-name" in object.metadata.labels')))).to.match(
      /^warning: this judges only the Pods of a CronJob/,
    );
    const refused = /^error: policy.workloads would judge no workload/;
    expect(await found(onPods(requiring('object.status.qosClass == "Guaranteed"')))).to.match(refused);
    expect(await found(onPods({}, when('object.spec.priority > 0')))).to.match(refused);
    expect(await found(onPods(requiring('object.metadata.labels.priority == "low"')))).to.equal('');
    expect(await found(onPods(requiring('object.spec.containrs == []')))).to.match(/^error: undefined field/);
  });

  describe('beside steps of the same set', () => {
    const PODS = [rule(['pods'])];
    const writing = (resources, group) => rule(resources, ['CREATE', 'UPDATE'], group);
    const APPS = writing(['deployments', 'statefulsets', 'daemonsets', 'replicasets'], 'apps');
    const BATCH = writing(['jobs', 'cronjobs'], 'batch');
    const steps = (rules, ...mutations) => ({ name: 'fill', type: 'Mutating', rules, mutations });
    const warned = async (policy, ...others) =>
      (await podOnlyStepWarnings(onPods(policy), others)).map(({ text }) => text).join();
    const every = (test) => `object.spec.containers.all(c, ${test})`;
    const LIMIT = { path: '/$pod/spec/containers/*/resources/limits/memory', value: '1Gi' };
    const LIMITED = requiring(every('"memory" in c.resources.limits'));

    for (const [step, needing, other] of [
      [LIMIT, every('has(c.resources.limits.memory)'), every('has(c.resources.requests.memory)')],
      [
        { path: '/metadata/labels/a.io~1team', value: 'a' },
        '"a.io/team" in object.metadata.labels',
        '"a.io/team" in object.metadata.annotations',
      ],
      [
        { path: '/spec/containers', item: { name: 'proxy', image: 'a' } },
        'object.spec.containers.exists(c, c.name == "proxy")',
        every('c.name != "a"'),
      ],
      [
        { path: '/spec/containers/*/image', registry: { from: 'docker.io', to: 'm.io/hub' } },
        every('c.image.startsWith("m.io/")'),
        every('!c.image.endsWith(":latest")'),
      ],
      [
        { path: '/spec/containers/*/ports/*/hostPort', remove: true },
        every('c.ports.all(p, !has(p.hostPort))'),
        every('c.ports.all(p, has(p.name))'),
      ],
    ])
      it(`warns of a rule that reads ${step.path}, and of no other`, async () => {
        expect(await warned(requiring(needing), steps(PODS, step))).to.contain(
          `${step.path}, which mutations[0] of webhook fill changes in a Pod but not in the template of a workload`,
        );
        expect(await warned(requiring(other), steps(PODS, step))).to.equal('');
      });

    it('follows variables, and names the kinds whose templates are left out', async () => {
      const variables = [
        { name: 'limits', expression: 'object.spec.containers.map(c, c.resources.limits)' },
        { name: 'fit', expression: 'variables.limits.all(l, has(l.memory))' },
      ];
      const policy = { variables, ...requiring('variables.fit') };
      expect(await warned(policy, steps([...PODS, APPS], LIMIT))).to.match(/template of a Job\W.*CronJob,/);
    });

    it('is silent if each template that is judged gets the step', async () => {
      expect(await warned(LIMITED, steps(PODS, LIMIT), steps([APPS, BATCH], LIMIT))).to.equal('');
      expect(await warned({ ...LIMITED, excludeRules: [BATCH] }, steps([...PODS, APPS], LIMIT))).to.equal('');
      expect(await warned({ ...LIMITED, workloads: false }, steps(PODS, LIMIT))).to.equal('');
    });
  });

  it("matches a workload by its template's labels and its own controller", () => {
    const answer = (labels, metadata = {}, operation = 'CREATE', workloads = true) => {
      const endpoint = { group: 'batch', version: 'v1', plural: 'cronjobs', namespaced: true };
      const object = {
        metadata: { name: 'web', namespace: 'shop', ...metadata },
        spec: { jobTemplate: { spec: { template: { metadata: { labels } } } } },
      };
      const request = {
        ...attributesOf(endpoint, object.metadata, {}),
        operation,
        object,
        userInfo: { username: 'a' },
      };
      const webhook = onPods({ workloads }, { objectSelector: { matchLabels: { tier: 'web' } } });
      return matchWebhook(webhook, DEFAULT_INSTALLATION, request, new Conditions()).answer;
    };
    const labels = { tier: 'web' };
    expect(answer(labels)).to.equal('yes');
    expect(answer({}, { labels })).to.equal('no');
    expect(answer(labels, { ownerReferences: [{ controller: true }] })).to.equal('no');
    expect(answer(labels, { namespace: 'kube-system' })).to.equal('no');
    expect(answer(labels, {}, 'UPDATE')).to.equal('unknown');
    expect(answer(labels, {}, 'DELETE')).to.equal('no');
    expect(answer(labels, {}, 'CREATE', false)).to.equal('no');
  });
});
