import { expect } from 'chai';
import { configMaps, namespaces, resource } from '../../src/kube/resources.js';
import { Cluster } from '../support/cluster.js';
import { drain, podsIn, WITH_WORKLOADS } from '../support/drain.js';
import { Replica, webhookset } from '../support/replica.js';
import { eventually } from '../support/wait.js';
import { labelling, pod, pods, rule } from '../support/webhooks.js';

const apps = (kind) => resource('apps/v1', kind, `${kind.toLowerCase()}s`);
const [jobs, cronJobs] = ['Job', 'CronJob'].map((kind) =>
  resource('batch/v1', kind, `${kind.toLowerCase()}s`),
);
const accounts = resource('v1', 'ServiceAccount', 'serviceaccounts');
const priorityClasses = resource('scheduling.k8s.io/v1', 'PriorityClass', 'priorityclasses');
const runtimeClasses = resource('node.k8s.io/v1', 'RuntimeClass', 'runtimeclasses');

const DENIAL = 'a team label is needed';
const teams = (more = {}) => ({
  name: 'teams',
  type: 'Validating',
  rules: [rule(['pods'], ['CREATE', 'UPDATE'])],
  policy: { validations: [{ expression: 'object.metadata.?labels.team.hasValue()', message: DENIAL }] },
  ...more,
});
const selecting = (app, labels = {}, spec = {}) => ({
  selector: { matchLabels: { app } },
  template: { metadata: { labels: { app, ...labels } }, spec: { ...pod().spec, ...spec } },
});
const ONCE = { template: { spec: { ...pod().spec, restartPolicy: 'Never' } } };

describe('audit and exceptions, with the controllers of workloads', () => {
  let cluster, operator;
  before('start a cluster and an operator', async () => {
    cluster = await Cluster.start(WITH_WORKLOADS);
    operator = await Replica.start(cluster);
  });
  afterEach('delete the sets', () => cluster.deleteSets());
  after('stop them', async () => {
    await operator?.stop();
    await cluster?.stop();
  });

  /** A namespace, whose name is also that of the test's set. */
  async function scene() {
    const name = await cluster.namespace();
    await eventually(async () => expect(await cluster.client.get(accounts, 'default', name)).to.exist);
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': name } };
    const run = (...args) => webhookset(['audit', name, ...args, '--kubeconfig', cluster.plane.kubeconfig]);
    const finds = (check, ...args) =>
      eventually(async () => {
        const { status, stdout } = await run('-o', 'json', ...args);
        const report = JSON.parse(stdout);
        const lines = report.findings.map(({ verdict, kind, name }) => `${verdict} ${kind} ${name}`.trim());
        if (Array.isArray(check)) expect(lines, stdout).to.have.members(check);
        else check(lines, stdout);
        expect(status).to.equal(lines.length > 0 ? 1 : 0);
        return report;
      }, 30_000);
    return {
      name,
      finds,
      create: (kind, object, spec) =>
        cluster.client.create(kind, { metadata: { name: object, namespace: name }, spec }),
      live: (...webhooks) =>
        cluster.live(
          name,
          webhooks.map((one) => ({ namespaceSelector, ...one })),
        ),
      async except() {
        const flags = ['--server-side', '--field-manager=audit', '--force-conflicts', '-f', '-'];
        await cluster.kubectl(['apply', ...flags], { input: (await run('--exceptions')).stdout });
        await cluster.ready(name);
      },
    };
  }
  const refusalOf = (kind, object) => cluster.admit(kind, object).then(() => 'admitted', String);
  const stopped = (namespace, name) =>
    eventually(async () => {
      const events = ['get', 'events', '-n', namespace, '--field-selector=reason=FailedCreate'];
      expect(await cluster.kubectl(events)).to.match(new RegExp(`/${name}\\b.*${DENIAL}`));
    });

  it('keeps older workloads running through a drain, and stops new ones', async () => {
    const { name, create, live, finds, except } = await scene();
    await create(apps('Deployment'), 'web', { ...selecting('web'), replicas: 2 });
    await create(apps('Deployment'), 'good', selecting('good', { team: 'a' }));
    await create(apps('Deployment'), 'idle', { ...selecting('idle'), replicas: 0 });
    await create(apps('ReplicaSet'), 'bare', selecting('bare'));
    const containers = [
      { ...pod().spec.containers[0], volumeMounts: [{ name: 'data', mountPath: '/data' }] },
    ];
    const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1' } } };
    const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claim }];
    await create(apps('StatefulSet'), 'db', { ...selecting('db', {}, { containers }), volumeClaimTemplates });
    const agent = await create(
      apps('DaemonSet'),
      'agent',
      selecting('agent', {}, { nodeSelector: { agent: 'yes' } }),
    );
    await create(jobs, 'once', ONCE);
    const nightly = await create(cronJobs, 'nightly', {
      schedule: '* * * * *',
      suspend: true,
      jobTemplate: { spec: ONCE },
    });
    const running = await podsIn(cluster, name, 6);

    // The first webhook's denial would hide the verdict of the second.
    await live(teams(), teams({ name: 'later', policy: { validations: [{ expression: 'true' }] } }));
    const denied = (lines) => lines.filter((line) => line.startsWith('Deny'));
    const workloads = [
      'Deployment web',
      'Deployment idle',
      'ReplicaSet bare',
      'StatefulSet db',
      'DaemonSet agent',
      'Job once',
      'CronJob nightly',
    ];
    const unlabelled = running
      .filter(({ metadata }) => !metadata.labels.team)
      .map(({ metadata }) => `Pod ${metadata.name}`);
    await finds((lines, told) =>
      expect(denied(lines), told).to.have.members([...workloads, ...unlabelled].map((one) => `Deny ${one}`)),
    );
    await except();
    await finds([]);

    await drain(cluster, name, 6);
    await cluster.kubectl(['annotate', 'pods', '--all', '-n', name, 'note=excepted']);
    // A new template, a first replica, a new node, and a run that is overdue.
    await cluster.kubectl(['rollout', 'restart', 'deployment/web', '-n', name]);
    await cluster.kubectl(['scale', 'deployment/idle', '--replicas=1', '-n', name]);
    await cluster.client.create(resource('v1', 'Node', 'nodes'), {
      metadata: { name: 'new', labels: { agent: 'yes' } },
    });
    await cluster.patch(apps('DaemonSet'), agent, {
      spec: { template: { spec: { tolerations: [{ operator: 'Exists' }] } } },
    });
    const lastScheduleTime = new Date(Date.now() - 120_000).toISOString();
    await cluster.kubectl([
      'patch',
      'cronjob/nightly',
      '-n',
      name,
      '--subresource=status',
      '--type=merge',
      '-p',
      JSON.stringify({ status: { lastScheduleTime } }),
    ]);
    await cluster.patch(cronJobs, nightly, { spec: { suspend: false, concurrencyPolicy: 'Forbid' } });
    const [real] = (await podsIn(cluster, name, 10)).filter(({ metadata }) => metadata.labels.app === 'web');

    await create(apps('Deployment'), 'web-2', selecting('web-2'));
    await create(jobs, 'nightly-2', ONCE);
    await Promise.all([stopped(name, 'web-2'), stopped(name, 'nightly-2')]);
    const { labels, ownerReferences } = real.metadata;
    const metadata = { name: 'claimant', namespace: name, labels, ownerReferences };
    expect(await refusalOf(pods, { ...pod(), metadata })).to.include(DENIAL);
    await finds((lines, told) =>
      expect(denied(lines), told).to.have.members(['Deny Deployment web-2', 'Deny Job nightly-2']),
    );

    const exceptions = [{ workloads: [{ kind: 'Rollout', name: 'web' }], reason: 'old' }];
    expect(await cluster.applySet(name, [teams({ exceptions })]).catch(String)).to.include(
      'workloads[0].kind: Unsupported value: "Rollout"',
    );
    await cluster.ready(name);
    expect(await refusalOf(pods, pod(name))).to.include(DENIAL);
  });

  it("reports no change of a template that an enforced webhook makes in the workload's Pods", async () => {
    const { name, create, live, finds } = await scene();
    const rules = [rule(['pods'])];
    await live(labelling('team', 'a', { rules }));
    await eventually(async () =>
      expect((await cluster.admit(pods, pod(name))).metadata.labels).to.eql({ team: 'a' }),
    );
    await create(apps('Deployment'), 'web', selecting('web'));
    await podsIn(cluster, name, 1);
    await finds([]);
    await live(labelling('team', 'a', { rules, mode: 'Shadow' }));
    await finds(['Mutate Deployment web']);
  });

  it('writes exceptions that let nothing new past', async () => {
    const { name, create, live, finds, except } = await scene();
    const names = Array.from({ length: 101 }, (_, index) => `old-${index}`);
    await Promise.all(names.map((one) => create(configMaps, one)));
    const rules = [rule(['configmaps', 'pods'])];
    await live(teams({ rules }));
    await finds(names.map((one) => `Deny ConfigMap ${one}`));
    await except();
    await finds([]);
    expect(await refusalOf(configMaps, { metadata: { name: 'new', namespace: name } })).to.include(DENIAL);
    expect(await refusalOf(pods, pod(name, 'old-1'))).to.include(DENIAL);
  });

  it('does not pass when it judged nothing because the caller is excepted', async () => {
    const { create, live, finds } = await scene();
    await create(pods, 'one', pod().spec);
    await live(teams({ exceptions: [{ groups: ['system:masters'], reason: 'admins' }] }));
    const { findings } = await finds(['Error']);
    expect(findings[0].message).to.include('audit as someone else');
  });

  it("judges Pods that Kubernetes' own admission would no longer take as they are", async () => {
    const { name, create, live, finds } = await scene();
    const gone = [
      [
        priorityClasses,
        await cluster.client.create(priorityClasses, { metadata: { name: 'gone' }, value: 5 }),
      ],
      [
        runtimeClasses,
        await cluster.client.create(runtimeClasses, { metadata: { name: 'gone' }, handler: 'a' }),
      ],
      [accounts, await create(accounts, 'gone')],
    ];
    const [heavy, moved] = await Promise.all(
      ['heavy', 'moved'].map((one) =>
        cluster.client.create(runtimeClasses, {
          metadata: { name: one },
          handler: 'a',
          overhead: { podFixed: { cpu: '1' } },
          scheduling: { nodeSelector: { pool: 'a' } },
        }),
      ),
    );
    const specs = {
      older: {},
      class: { priorityClassName: 'gone' },
      runtime: { runtimeClassName: 'gone' },
      account: { serviceAccountName: 'gone' },
      overhead: { runtimeClassName: 'heavy' },
      selector: { runtimeClassName: 'moved' },
    };
    for (const [one, spec] of Object.entries(specs))
      await eventually(() => create(pods, one, { ...pod().spec, ...spec }));
    for (const [kind, object] of gone) await cluster.delete(kind, object);
    await cluster.patch(runtimeClasses, heavy, { overhead: { podFixed: { cpu: '2' } } });
    await cluster.patch(runtimeClasses, moved, { scheduling: { nodeSelector: { pool: 'b' } } });
    const usual = await cluster.client.create(priorityClasses, {
      metadata: { name: 'usual' },
      value: 10,
      globalDefault: true,
    });
    try {
      const all = Object.keys(specs).map((one) => `Deny Pod ${one}`);
      await live(teams({ rules: [rule(['pods'])] }));
      const { findings } = await finds(all);
      const caveats = Object.fromEntries(
        findings.map(({ name, message }) => [name, message.replace(DENIAL, '')]),
      );
      expect(caveats).to.eql({
        older: '',
        overhead: '',
        class: 'without a PriorityClass that does not exist: ',
        runtime: 'without a RuntimeClass that does not exist: ',
        account: 'without a ServiceAccount that does not exist: ',
        selector: 'without a nodeSelector that conflicts with the RuntimeClass: ',
      });

      // No Pod of these can be created now, but each can still be updated.
      const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
      await cluster.patch(namespaces, { metadata: { name } }, { metadata: { labels } });
      await eventually(async () =>
        expect(await refusalOf(pods, pod(name))).to.include('violates PodSecurity'),
      );
      await live(teams());
      await finds(all);
    } finally {
      await cluster.delete(priorityClasses, usual);
    }
  });
});
