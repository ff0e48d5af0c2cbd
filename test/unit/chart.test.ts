import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { chartDrift } from '../../hack/chart-parity.js';
import { ROOT } from '../../hack/files.js';
import { helm } from '../../hack/tools.js';
import { guardFor } from '../../src/api/guard.js';
import { render } from '../support/helm.js';
import { rejection } from '../support/wait.js';
import { labelling, rule } from '../support/webhooks.js';

const hookOf = ({ metadata }) => metadata.annotations?.['helm.sh/hook'];
const find = (objects, wanted) => objects.find(({ kind }) => kind === wanted);

describe('the Helm chart', function () {
  this.timeout(600_000);
  before('fetch Helm', () => helm());

  it('renders every value as the text that was given', async () => {
    const texts = [
      'no',
      '0123',
      '{{ .Release.Name }}',
      'a: b # c',
      '\'"\\',
      'a\n---\nkind: Pod\n',
      '<no value>',
      'é',
    ];
    const each = (make) => texts.map((text, index) => make(`n${index}`, text));
    const pod = {
      imagePullSecrets: [{ name: 'true' }],
      priorityClassName: 'null',
      nodeSelector: { 'kubernetes.io/os': 'linux', on: '1' },
      tolerations: each((key, value) => ({ key, value })),
      affinity: {
        podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'y' }] },
      },
    };
    const values = {
      ...pod,
      image: {
        repository: 'registry.example:5000/team/whs',
        tag: '1.10',
        digest: `sha256:${'a'.repeat(64)}`,
      },
      replicaCount: 3,
      drainSeconds: 90,
      resources: { requests: { cpu: 1 }, limits: { memory: 2_000_000_000 } },
      podLabels: { yes: 'no', version: '1e3' },
      podAnnotations: Object.fromEntries(each((key, value) => [key, value])),
      extraArgs: texts,
      extraEnv: each((name, value) => ({ name, value })),
      extraVolumes: each((name, text) => ({ name, configMap: { name: text } })),
      extraVolumeMounts: each((name, mountPath) => ({ name, mountPath })),
      hardened: { enabled: true, secretNamespaces: ['off'] },
      monitoring: { enabled: true, labels: { release: 'true' } },
    };
    const objects = await render(values, '123');

    const { replicas, template } = find(objects, 'Deployment').spec;
    expect(replicas).to.equal(3);
    expect(template.metadata).to.eql({
      labels: { 'app.kubernetes.io/name': 'webhookset', ...values.podLabels },
      annotations: values.podAnnotations,
    });
    expect(template.spec).to.deep.include({
      ...pod,
      volumes: values.extraVolumes,
      terminationGracePeriodSeconds: 120,
    });
    const [container] = template.spec.containers;
    expect(container).to.deep.include({
      image: `registry.example:5000/team/whs:1.10@${values.image.digest}`,
      args: ['run', '--drain-time=90s', ...texts],
      volumeMounts: values.extraVolumeMounts,
    });
    expect(container.env.slice(3)).to.eql(values.extraEnv);
    expect([container.resources.requests.cpu, container.resources.limits.memory]).to.eql([1, 2_000_000_000]);
    expect(find(objects, 'ServiceMonitor').metadata.labels.release).to.equal('true');
    expect(find(objects, 'PriorityClass')).to.be.undefined;
    expect(new Set(objects.map(({ metadata }) => metadata.namespace))).to.eql(
      new Set([undefined, '123', 'off']),
    );
  });

  for (const [values, message] of [
    [{ replicas: 3 }, 'replicas'],
    [{ image: { repository: 'example.com/whs:1' } }, 'repository'],
    [{ image: { tag: 1.1 } }, 'tag'],
    [{ ports: { webhook: 443 } }, 'webhook'],
    [{ ports: { webhook: 8081 } }, 'must differ'],
    [{ hostNetwork: true, ports: { webhook: 10250 } }, "the kubelet's"],
    [{ podLabels: { 'app.kubernetes.io/name': 'mine' } }, 'select the pods by it'],
    [{ hardened: { secretNamespaces: ['shop'] } }, 'without hardened.enabled'],
    [{ extraArgs: ['--webhook-address=:9000'] }, 'set ports.webhook'],
    [{ extraEnv: [{ name: 'POD_NAMESPACE', value: 'other' }] }, 'the chart sets it'],
  ]) {
    it(`refuses ${JSON.stringify(values)}`, async () => {
      expect((await rejection(render(values))).message).to.include(message);
    });
  }

  it('has one hook, which runs no pod and has no namesake', async () => {
    const objects = await render({}, 'platform');
    const keyOf = ({ kind, metadata }) => `${kind}/${metadata.name}`;
    expect(objects.filter(hookOf).map((one) => [keyOf(one), hookOf(one)])).to.eql([
      ['ConfigMap/webhookset-uninstall', 'pre-delete'],
    ]);
    expect(new Set(objects.map(keyOf)).size).to.equal(objects.length);
  });

  it('has no role or binding whose name the lockout guard does not know', async () => {
    const on = { enabled: true };
    const objects = await render({ restart: on, uniqueIngressHost: on, monitoring: on, networkPolicy: on });
    const everything = labelling('all', 'yes', { rules: [rule(['*/*'], ['*'], '*')] });
    const { expression } = guardFor(everything, { namespace: 'ops', serviceAccount: 'operator' });
    const grants = objects.filter(({ kind }) => kind.startsWith('ClusterRole'));
    expect(grants).not.to.be.empty;
    for (const { metadata } of grants) expect(expression).to.include(`"${metadata.name}"`);
  });

  it('is found to differ when a manifest changes or a component has no value', async () => {
    const dir = await mkdtemp(join(tmpdir(), 'webhookset-drift-'));
    try {
      for (const folder of ['config', 'crds'])
        await cp(join(ROOT, folder), join(dir, folder), { recursive: true });
      const file = join(dir, 'config/manager/deployment.yaml');
      await writeFile(file, (await readFile(file, 'utf8')).replace('replicas: 2', 'replicas: 3'));
      await mkdir(join(dir, 'config/components/new'));
      expect(await chartDrift(join(dir, 'config'))).to.include.members([
        'config/default: Deployment/webhookset.spec.replicas: kustomize has 3, the chart has 2',
        'config/components/new: give it a chart value, and list that in hack/chart-parity.ts',
      ]);
    } finally {
      await rm(dir, { recursive: true });
    }
  });
});
