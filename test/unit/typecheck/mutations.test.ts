import { expect } from 'chai';
import { fieldPath } from '../../../src/api/fields.js';
import { checkWebhook, withCrds } from '../../../src/typecheck/index.js';
import { EVERY_ACTION, sampleSteps, where } from '../../support/mutations.js';
import { rule } from '../../support/webhooks.js';
import { command, yamlOf } from '../cli/command.js';
import { check, crd, known, on } from './support.js';

const webhookOf = (mutations, rules = on('pods')) => ({ name: 'test', type: 'Mutating', rules, mutations });
const described = ({ findings }) =>
  findings.map(({ severity = 'error', path, message }) => `${severity} ${fieldPath(path)}: ${message}`);

const LABEL = '/metadata/labels/a';
const label = (more) => ({ path: LABEL, value: 'a', ...more });
const SOURCES = '/spec/volumes/*/projected/sources';
const MIRROR = { from: 'docker.io', to: 'm.io' };
const NOT_READY = { key: 'node.kubernetes.io/not-ready', operator: 'Exists', effect: 'NoExecute' };
const ENV = { path: '/$pod/spec/containers/*/env', item: { name: 'A' } };

describe('the type check of steps', () => {
  // prettier-ignore
  for (const [step, expected, rules] of [
    [{ path: '/spec/toleratons', item: {} }, /^error .*\.path: .*did you mean 'tolerations'/],
    [{ path: '/spec/hostNetwrk', remove: true }, /^error .*\.path: .*did you mean 'hostNetwork'/],
    [{ path: '/spec/nodeSelector', item: 'a' }, /^error .*\.item: item needs a list/],
    [{ path: '/spec/tolerations', item: { efect: 'a' } }, /^error .*\.item: .*did you mean 'effect'/],
    [{ path: '/spec/tolerations', item: [{}] }, /^error .*\.item: .*of type object, not array/],
    [{ ...ENV, keys: ['name', 'vlaue'] }, /^error .*\.keys\[1\]: .*did you mean 'value'/],
    [{ path: '/spec/containers/*', registry: MIRROR }, /^error .*\.registry: registry needs an image/],
    [{ path: '/spec/priority', template: '${/name}' }, /^error .*\.template: the path takes integer/],
    [{ path: '/metadata/annotations/a', template: '${/name}-${/userInfo/usrname}' }, /^error .*did you mean 'username'/],
    [{ path: '/metadata/annotations/a', template: '${/userInfo/groups}' }, /^error .*a list or a map/],
    [{ path: LABEL, valueFrom: '/namespaceObject/metadata/lables/a' }, /^error .*\.valueFrom: .*did you mean 'labels'/],
    [label(where('/spec/containers/*/nme', 'Exists')), /^error .*where\[0\]\.path: .*did you mean 'name'/],
    [label(where('/spec/containers', 'In', 'a')), /^error .*where\[0\]\.values: In compares text/],
    [label(where('/spec/restartPolicy', 'In', 'always')), /^error .*did you mean 'Always'/],
    [label(where('/spec/hostNetwork', 'NotIn', 'yes')), /^error .*one of true, false/],
    [{ ...ENV, path: '/$pod/spec/contaners/*/env' }, /^error .*did you mean 'containers'/, on('cronjobs.batch')],
    [ENV, /^error .*\$pod needs one of the kinds/, on('configmaps')],
    [{ path: LABEL, valueFrom: '/userInfo/username' }, /^warning .*not a label value.*format: Label/],
    [{ path: LABEL, template: '${/namespace}/x' }, /^warning .*\.template: "x\/x" is not a label value/],
    [{ path: '/$pod/spec/dnsPolicy', value: 'Default' }, /^warning .*fills in this field/, on('deployments.apps')],
    [{ path: '/spec/containers/*/volumeMounts', item: { name: 'a' } }, /^warning .*required field 'mountPath'/],
    [{ path: SOURCES, item: { serviceAccountToken: { path: 'a' } } }, /^warning .*\.item: .*fills in 'serviceAccountToken.expirationSeconds'/],
    [{ path: '/spec/ingress/*/ports', item: { port: 80 } }, /^warning .*\.item: .*fills in 'protocol'/, on('networkpolicies.networking.k8s.io')],
    [{ path: '/spec/tolerations', item: { key: 'a b' } }, /^warning .*\.item: "a b" is not a label key/],
    [{ path: '/metadata/annotations/example.com~1*', remove: true }, /^warning .*\.path: no object has this key.*whole key/],
    [label(where('/metadata/labels/a b', 'Exists')), /^warning .*where\[0\]\.path: no object has this key/],
    [{ path: '/spec/containers/*/name', remove: true }, /^warning .*\.path: 'name' is required/],
    [{ path: '/metadata/labels/app', value: 'a', overwrite: true }, /^warning .*\.path: .*'app'.*is then skipped/],
    [{ path: '/$pod/metadata/labels/pod-template-hash', remove: true }, /^warning .*is then skipped/],
    [{ path: '/metadata/labels', value: { a: 'b' }, overwrite: true }, /^warning .*is then skipped/],
    [{ path: '/$pod/metadata/labels/app', remove: true }, /^warning .*change the selector too/, on('deployments.apps')],
    [ENV, /^warning .*add CREATE/, [rule(['pods'], ['UPDATE'])]],
    [{ path: '/spec/ephemeralContainers/*/image', registry: MIRROR }, /^warning .*pods\/ephemeralcontainers/],
    [label(), /^warning mutations: these never act/, [rule(['pods'], ['DELETE'])]],
    [{ path: '/spec/priority', value: 'high' }, /^error .*\.value: .*of type integer, not string/],
    [{ path: '/spec/hostname', valueFrom: '/object/spec/priority' }, /^error .*\.valueFrom: the path takes string/],
    [{ path: LABEL, valueFrom: '/userInfo/groups', format: 'Label' }, /^error .*\.valueFrom: .*a list or a map/],
    [label(where('/spec/priority', 'In', 'high')), /^error .*is an integer, and never 'high'/],
    [{ path: '/spec/initContainers', item: { name: 'a' } }, /^warning .*required field 'image'/],
    [{ path: '/metadata/labels/app', remove: true }, /^warning .*'app'.*is then skipped/, [rule(['pods'], ['UPDATE'])]],
    [{ path: '/metadata/labels/app', remove: true, ...where('/metadata/ownerReferences', 'Exists') }, /^warning .*'app'.*is then skipped/],
    [[{ path: '/metadata/labels/app', remove: true }, label(where('/metadata/ownerReferences', 'DoesNotExist'))], /^warning mutations\[0\].*is then skipped/],
    [{ path: '/metadata/annotations/a', value: '${/namespace}' }, /^warning .*\.value: .*as it stands.*templates: true/],
    [{ ...ENV, item: { name: 'A', value: 'in ${/namespace}' } }, /^warning .*\.item: .*as it stands.*templates: true/],
    [{ ...ENV, item: { name: 'A', value: '${/namspace}' }, templates: true }, /^error .*\.item: .*did you mean 'namespace'/],
    [{ path: '/spec/hostname', value: '${/userInfo/groups}', templates: true }, /^error .*\.value: .*a list or a map/],
    [{ path: '/spec/securityContext', value: { runAsUser: '${/name}' }, templates: true }, /^error .*\.value: the path takes integer/],
    [{ path: '/spec/containers/*/workingDir', valueFrom: '/object/spec/containers/*/nme' }, /^error .*\.valueFrom: .*did you mean 'name'/],
    [label(where('/spec/containers', 'NoneIn', 'a')), /^error .*where\[0\]\.values: NoneIn compares text/],
    [{ path: LABEL, valueFrom: '/oldObject/metadata/labels/a' }, /^warning .*only an UPDATE/, [rule(['pods'])]],
    [{ path: LABEL, valueFrom: '/namespaceObject/metadata/labels/a' }, /^warning .*only cluster-scoped/, on('nodes')],
    [label({ where: ['a', 'b'].flatMap((one) => where('/spec/hostname', 'In', one).where) }), /^warning .*where\[0\]: all tests must hold/],
    [[label(), label({ value: 'b', ...where('/spec/hostname', 'Exists') })], /^warning mutations\[1\]\.value: mutations\[0\] has already set/],
    [['a', 'b'].map((value) => ({ path: '/spec/tolerations', item: { key: 'k', value } })), /^warning mutations\[1\].*same key and effect/],
    [{ path: '/spec/tolerations', item: NOT_READY }, /^warning .*default-toleration-seconds/],
    [{ path: '/metadata/namespace', value: 'a', overwrite: true }, /^warning .*cannot change \/metadata\/namespace/],
    [label(where('/kind', 'In', 'pod')), /^warning .*never 'pod'.*did you mean 'Pod'/],
    [label(where('/spec/containers/*/image', 'In', 'nginx:*')), /^warning .*where\[0\]\.values: .*use the operator Matches/],
    [label(where('/spec/containers/*/image', 'Matches', '^nginx.*$')), /^warning .*only \* is special/],
    [label(where('/namespaceObject/metadata/labels/b', 'NotIn', 'a, b')), /^warning .*is never 'a, b'$/],
    [{ path: '/spec/tags', item: 1 }, /^error .*of type string/, on('widgets.example.com')],
  ])
    it(`finds ${expected}`, async () => {
      const found = described(await check(webhookOf([step].flat(), rules)));
      expect(found).to.have.length(1);
      expect(found[0]).to.match(expected);
    });

  for (const [title, steps, rules] of [
    ['every action', EVERY_ACTION],
    ['a 64-bit integer', [{ path: '/spec/activeDeadlineSeconds', value: 2n ** 63n - 1n }]],
    [
      'an item with all that the API server fills in',
      [{ path: SOURCES, item: { serviceAccountToken: { path: 'a', expirationSeconds: 600 } } }],
    ],
    ['adding a label that selectors use', [{ path: '/metadata/labels/app', value: 'a' }]],
    [
      'removing it from Pods with no owner',
      [{ path: '/metadata/labels/app', remove: true, ...where('/metadata/ownerReferences', 'DoesNotExist') }],
    ],
    [
      'removing it from a Deployment itself',
      [{ path: '/metadata/labels/app', remove: true }],
      on('deployments.apps'),
    ],
    [
      'an item that a further step completes',
      [
        { path: '/spec/initContainers', item: { name: 'a' } },
        { path: '/spec/initContainers/*/image', value: 'a' },
      ],
    ],
    ['a fallback after a narrower step', [label(where('/spec/hostname', 'Exists')), label({ value: 'b' })]],
    ['a fallback after a copy', [{ path: LABEL, valueFrom: '/namespace' }, label()]],
    [
      'two tests of some item',
      [label({ where: ['a', 'b'].flatMap((one) => where('/spec/containers/*/name', 'In', one).where) })],
    ],
    ["a shell's variable", [{ path: '/spec/containers/*/args', item: '${HOME}/bin' }]],
    [
      "a node's toleration in a workload",
      [{ path: '/$pod/spec/tolerations', item: NOT_READY }],
      on('deployments.apps'),
    ],
    [
      'a label that changes with its selector',
      ['/$pod/metadata/labels/app', '/spec/selector/matchLabels/app'].map((path) => ({
        path,
        value: 'a',
        overwrite: true,
      })),
      on('deployments.apps'),
    ],
    ['the samples', sampleSteps(), on('pods', 'pods/ephemeralcontainers')],
    [
      '$pod where some kinds have one',
      [ENV, { path: '/$pod/metadata/labels/b', valueFrom: '/object/$pod/metadata/labels/a' }],
      on('pods', 'configmaps', 'cronjobs.batch'),
    ],
    [
      'a step that where keeps to its kind',
      [{ path: '/spec/hostname', value: 'a', ...where('/kind', 'In', 'Pod') }],
      on('pods', 'services'),
    ],
    [
      'removing a field that only some kinds have',
      [{ path: '/spec/hostname', remove: true }],
      on('pods', 'services'),
    ],
  ])
    it(`passes ${title}`, async () => {
      const report = await check(webhookOf(steps, rules));
      expect([...described(report), ...report.unchecked]).to.eql([]);
    });

  it('warns of a default that overwrites a selected label', async () => {
    const defaults = [{ path: '/metadata/labels/app', value: 'a', overwrite: true }];
    expect(described(await check({ ...webhookOf(), defaults })).join()).to.match(
      /^warning defaults\[0\].*is then skipped/,
    );
  });

  it("warns of a CRD's immutable field under UPDATE alone", async () => {
    const zone = { type: 'string', 'x-kubernetes-validations': [{ rule: 'self == oldSelf' }] };
    const catalog = withCrds(await known, [
      crd('Disk', 'example.com', {
        v1: {
          type: 'object',
          properties: { zone },
          'x-kubernetes-validations': [{ rule: 'self == oldSelf' }],
        },
      }),
    ]);
    const steps = [{ path: '/spec/zone', value: 'a' }];
    const found = async (...operations) =>
      described(await checkWebhook(webhookOf(steps, [rule(['disks'], operations, 'example.com')]), catalog));
    expect((await found('UPDATE')).join()).to.include('add CREATE');
    expect(await found('CREATE', 'UPDATE')).to.eql([]);
  });
});

describe('check --object with steps', () => {
  const set = {
    apiVersion: 'webhookset.dev/v1alpha1',
    kind: 'WebhookSet',
    metadata: { name: 'shop' },
    spec: { webhooks: [webhookOf(EVERY_ACTION, [rule(['pods'])])] },
  };
  const namespace = {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: 'shop', labels: { team: 'sales' } },
  };
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'a', namespace: 'shop' },
    spec: { containers: [{ name: 'web', image: 'nginx', env: [{ name: 'REGION', value: 'us' }] }] },
  };
  const preview = (...objects) =>
    command('check --strict -f set.yaml --object pod.yaml', {
      'set.yaml': yamlOf(...objects),
      'pod.yaml': yamlOf(pod),
    });

  it('shows the result, with the namespace from the files', async () => {
    const { status, stdout } = await preview(set, namespace);
    expect(status, stdout).to.equal(0);
    for (const shown of ['sales', 'mirror.example.com/hub/library/nginx', 'proxy:1'])
      expect(stdout).to.include(shown);
    expect(stdout).not.to.include('REGION');
  });

  const shown = async (steps, rules, object) => {
    const files = {
      set: yamlOf({ ...set, spec: { webhooks: [webhookOf(steps, rules)] } }),
      object: yamlOf(object),
    };
    return (await command('check -f set --object object', files)).stdout;
  };

  it('has no name to copy from an object with a generateName, as in a cluster', async () => {
    const steps = [{ path: '/metadata/annotations/a', template: 'of ${/name}' }];
    expect(await shown(steps, on('pods'), pod)).to.include('of a');
    expect(await shown(steps, on('pods'), { ...pod, metadata: { generateName: 'a-' } })).to.include(
      'no change',
    );
  });

  it('keeps a label that the workload selects by, whatever the label', async () => {
    const labels = { a: 'b' };
    const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod.spec } };
    const deployment = { ...pod, apiVersion: 'apps/v1', kind: 'Deployment', spec };
    const setting = (key) =>
      shown(
        [{ path: `/$pod/metadata/labels/${key}`, value: 'c', overwrite: true }],
        on('deployments.apps'),
        deployment,
      );
    expect(await setting('a')).to.include(
      'mutations[0] was skipped: the workload finds its Pods by the label a',
    );
    expect(await setting('b'))
      .to.include('labels/b')
      .and.not.include('selector');
  });

  it('counts an unknown namespace as unchecked', async () => {
    const { status, stdout } = await preview(set);
    expect(status).to.equal(1);
    expect(stdout).to.include('reads the unknown namespace shop');
  });
});
