import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { binaries } from '../../hack/control-plane/index.js';
import { objectsIn, PAGES, SAMPLES } from '../support/docs.js';
import { webhookset } from '../support/replica.js';
import { rule } from '../support/webhooks.js';
import { yamlOf } from '../unit/cli/command.js';

const API = 'webhookset.dev/v1alpha1';
const DENIED = { denied: 'denied request' };
const ALLOWED = { allowed: true };

const metadata = { name: 'web' };
const container = (image, name = 'app', more = {}) => ({ name, image, ...more });
const pod = (spec = {}, labels = { team: 'a' }) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { ...metadata, labels },
  spec: { containers: [container('app:1')], ...spec },
});
const running = (image) => pod({ containers: [container(image)] });
const deployment = (replicas) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata,
  spec: {
    replicas,
    selector: { matchLabels: { team: 'a' } },
    template: { metadata: { labels: { team: 'a' } }, spec: pod().spec },
  },
});
const scaling = (replicas) => ({
  subresource: 'scale',
  oldObject: deployment(1),
  object: { apiVersion: 'autoscaling/v1', kind: 'Scale', metadata, spec: { replicas } },
});
const debugging = (image) => ({
  subresource: 'ephemeralcontainers',
  oldObject: pod(),
  object: pod({ ephemeralContainers: [container(image, 'debug')] }),
});
const EVICTION = {
  subresource: 'eviction',
  oldObject: pod(),
  object: { apiVersion: 'policy/v1', kind: 'Eviction', metadata },
};
const reporting = (status) => ({ subresource: 'status', oldObject: pod(), object: { ...pod(), status } });

/** The ways round each sort of rule, and what it must still allow. The first whose pattern is in a policy applies. */
const CASES = [
  [
    /replicas/,
    {
      'the limit': [{ object: deployment(10) }, ALLOWED],
      'a creation': [{ object: deployment(11) }, DENIED],
      'an update': [{ oldObject: deployment(1), object: deployment(11) }, DENIED],
      'kubectl scale': [scaling(50), DENIED],
      'scaling to 0': [scaling(0), { contains: { kind: 'Scale', spec: { replicas: null } } }],
    },
  ],
  [
    /image/,
    {
      'a tag': [{ object: running('registry:5000/app:1') }, ALLOWED],
      'a digest': [{ object: running(`app@sha256:${'0'.repeat(64)}`) }, ALLOWED],
      latest: [{ object: running('app:latest') }, DENIED],
      'no tag': [{ object: running('app') }, DENIED],
      'a port and no tag': [{ object: running('registry:5000/app') }, DENIED],
      'an init container': [{ object: pod({ initContainers: [container('app', 'init')] }) }, DENIED],
      'an update': [{ oldObject: pod(), object: running('app:latest') }, DENIED],
      'kubectl debug': [debugging('shell'), DENIED],
      'kubectl debug with a tag': [
        debugging('shell:1'),
        { contains: { spec: { ephemeralContainers: [{ name: 'debug' }] } } },
      ],
    },
  ],
  [
    /labels/,
    {
      'a label': [{ object: pod() }, ALLOWED],
      'no labels': [{ object: pod({}, {}) }, DENIED],
      'an update': [{ oldObject: pod(), object: pod({}, {}) }, DENIED],
    },
  ],
];

/** No page has a rule for these. */
const OTHERS = {
  webhook: {
    name: 'others',
    type: 'Validating',
    rules: [rule(['pods', 'pods/eviction', 'pods/status'], ['CREATE', 'UPDATE'])],
    policy: {
      validations: [
        {
          expression: "object.kind != 'Eviction' || request.userInfo.username == 'drainer'",
          message: 'no eviction',
        },
        {
          expression: "object.kind != 'Pod' || object.status.?reason.orValue('') == ''",
          message: 'no reason',
        },
        {
          expression: "object.kind != 'Pod' || !has(object.spec.containers[0].securityContext)",
          message: 'no privilege',
        },
      ],
    },
  },
  cases: {
    'a privileged Pod': [
      { object: pod({ containers: [container('a', 'a', { securityContext: { privileged: true } })] }) },
      { denied: 'no privilege' },
    ],
    'an eviction': [EVICTION, { denied: 'no eviction' }],
    "a drainer's eviction": [{ ...EVICTION, user: 'drainer' }, ALLOWED],
    'a reason': [reporting({ reason: 'Lost' }), { denied: 'no reason' }],
    'a message': [reporting({ message: 'hello' }), { contains: { status: { message: 'hello' } } }],
  },
};

describe("the manual's and the samples' policies", () => {
  it('hold against the ways round them, in webhookset test', async () => {
    const scenes = [...PAGES, ...SAMPLES]
      .flatMap((file) => objectsIn(file).map((set) => ({ file, webhooks: set.spec?.webhooks ?? [] })))
      .flatMap(({ file, webhooks }) => webhooks.map((webhook) => ({ file, webhook })))
      .filter(({ webhook }) => webhook.policy?.validations)
      .map(({ file, webhook }) => {
        const [, cases] = CASES.find(([pattern]) => pattern.test(JSON.stringify(webhook.policy))) ?? [];
        expect(cases, `cases for ${webhook.name} of ${file}`).to.exist;
        return { file, webhook, cases };
      });
    expect(scenes).to.have.length.above(5);

    // Each acts in a namespace of its own.
    const objects = [...scenes, { file: 'no page', ...OTHERS }].flatMap(({ file, webhook, cases }, index) => {
      const namespace = `rule-${index}`;
      const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
      const within = (object) => object && { ...object, metadata: { ...object.metadata, namespace } };
      return [
        {
          apiVersion: API,
          kind: 'WebhookSet',
          metadata: { name: namespace },
          spec: { webhooks: [{ ...webhook, namespaceSelector }] },
        },
        within({
          apiVersion: 'v1',
          kind: 'ConfigMap',
          metadata: { name: 'replica-limit' },
          data: { max: '10' },
        }),
        {
          apiVersion: API,
          kind: 'WebhookSetTest',
          cases: Object.entries(cases).map(([name, [{ object, oldObject, ...more }, expect]]) => ({
            name: `${file}, ${webhook.name}: ${name}`,
            object: within(object),
            oldObject: within(oldObject),
            expect,
            ...more,
          })),
        },
      ];
    });
    const cwd = await mkdtemp(join(tmpdir(), 'manual-rules-'));
    try {
      await writeFile(join(cwd, 'all.yaml'), yamlOf(...JSON.parse(JSON.stringify(objects))));
      const env = { ...process.env, KUBEBUILDER_ASSETS: await binaries() };
      const { status, stdout, stderr } = await webhookset(['test', '-f', 'all.yaml'], { cwd, env });
      const total = objects.flatMap(({ cases = [] }) => cases).length;
      expect(stdout, stdout + stderr).to.include(`${total} passed, 0 failed`);
      expect(status).to.equal(0);
    } finally {
      await rm(cwd, { recursive: true });
    }
  }).timeout(300_000);
});
