import { expect } from 'chai';
import fc from 'fast-check';
import { freePort } from '../../hack/control-plane/index.js';
import {
  admissionPolicies,
  configMaps,
  pathOf,
  policyBindings,
  resource,
  services,
  validatingConfigurations,
} from '../../src/kube/resources.js';
import { examine } from '../../src/tools/doctor/examine.js';
import { unknownSurroundings } from '../../src/tools/doctor/inventory.js';
import { foreignCertificate, Server } from '../support/backend.js';
import { base64, configuration, DAY, entry, outside, verdicts } from '../support/doctor.js';
import { webhookset } from '../support/replica.js';
import { useCluster } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { ON_CONFIGMAPS, pod, pods, rule } from '../support/webhooks.js';

const controller = (name) => ({
  user: `system:serviceaccount:kube-system:${name}-controller`,
  groups: ['system:serviceaccounts', 'system:masters'],
});

describe('doctor, on the whole chain', () => {
  const t = useCluster();

  /** Resolves to a function that gives an object's findings. */
  async function doctor() {
    const { stdout } = await webhookset(['doctor', '--kubeconfig', t.cluster.plane.kubeconfig, '-o', 'json']);
    const { findings } = JSON.parse(stdout);
    return (name, pattern = /./) => findings.filter((one) => one.name === name && pattern.test(one.check));
  }

  async function create(kind, object) {
    const created = await t.cluster.client.create(kind, object);
    t.defer(() => t.cluster.delete(kind, created));
    return created;
  }

  async function register(name, fields) {
    await create(
      validatingConfigurations,
      configuration(name, [entry({ name: `${name}.example.com`, ...fields })]),
    );
    return name;
  }

  /** Resolves to a server, and the clientConfig of each of its paths. */
  async function listening() {
    const certificate = await foreignCertificate(['localhost'], { now: Date.now(), lifetime: DAY });
    const server = await new Server('127.0.0.1', await freePort()).listen();
    t.defer(() => server.close());
    server.serve(certificate);
    server.connection = 'keep-alive';
    return {
      server,
      at: (path) => ({ url: `https://localhost:${server.port}/${path}`, caBundle: base64(certificate.ca) }),
    };
  }

  const dryRun = (as, method, path, body) =>
    t.cluster.client.send({
      method,
      path,
      body,
      as,
      query: { dryRun: 'All' },
      contentType: method === 'PATCH' ? 'application/merge-patch+json' : undefined,
    });
  const createPod = (as, namespace, labels = {}) =>
    dryRun(as, 'POST', pathOf(pods, namespace), { ...pod(namespace), metadata: { name: 'new', labels } });
  const labelled = (name) =>
    t.cluster.admit(configMaps, { metadata: { name: 'probe', namespace: 'default', labels: { for: name } } });

  it("finds webhooks that block each other's pods or a critical DaemonSet's, and its fix frees them", async () => {
    const { cluster } = t;
    const lab = { lab: cluster.unique('lab') };
    const [mesh, policy, network, logs] = await Promise.all(
      ['mesh', 'policy', 'network', 'logs'].map((stem) => cluster.namespace(cluster.unique(stem), lab)),
    );
    for (const [namespace, priorityClassName] of [[network, 'system-node-critical'], [logs]]) {
      const labels = { app: 'agent' };
      const template = { metadata: { labels }, spec: { ...pod().spec, priorityClassName } };
      await create(resource('apps/v1', 'DaemonSet', 'daemonsets'), {
        metadata: { name: 'agent', namespace },
        spec: { selector: { matchLabels: labels }, template },
      });
    }
    for (const namespace of [mesh, policy]) {
      const service = { namespace, name: 'hook' };
      await create(services, {
        metadata: service,
        spec: { selector: { app: 'hook' }, ports: [{ port: 443 }] },
      });
      const exempt = namespace === mesh ? outside(mesh) : outside(policy, network);
      await register(namespace, {
        clientConfig: { service },
        namespaceSelector: { matchLabels: lab, ...exempt },
        timeoutSeconds: 1,
      });
    }
    for (const [user, namespace, blocker] of [
      ['replicaset', mesh, policy],
      ['replicaset', policy, mesh],
      ['daemon-set', network, mesh],
    ])
      await eventually(async () =>
        expect((await rejection(createPod(controller(user), namespace))).message).to.include(
          `"${blocker}.example.com"`,
        ),
      );

    const of = await doctor();
    expect(verdicts(of(policy, /Lockout/))).to.eql(['error MutualLockout']);
    expect(verdicts(of(mesh, /Lockout/))).to.eql(['error MutualLockout', 'error SystemLockout']);
    const [mutual, system] = of(mesh, /Lockout/);
    expect(system.message).to.include('DaemonSet agent');
    expect(system.fix).to.include(`values: [${network}]`);
    expect(mutual.fix)
      .to.include(`values: [${policy}]} to the namespaceSelector of ${mesh}.example.com`)
      .and.include(`order: ${policy}/hook, ${mesh}/hook.`);

    const [value] = outside(policy, network).matchExpressions;
    await cluster.patch(validatingConfigurations, { metadata: { name: mesh } }, [
      { op: 'add', path: '/webhooks/0/namespaceSelector/matchExpressions/-', value },
    ]);
    await eventually(() => createPod(controller('replicaset'), policy));
    await createPod(controller('daemon-set'), network);
    const after = await doctor();
    expect([mesh, policy].flatMap((name) => after(name, /Lockout/))).to.eql([]);
  });

  it('predicts the cycles of generated webhooks as the API server calls them, with an order that works', async () => {
    const { cluster } = t;
    const lab = { lab: cluster.unique('lab') };
    const homes = await Promise.all(
      [0, 1, 2, 3].map(async (at) => {
        const namespaceLabels = { ...lab, ...(at % 2 && { tier: 'odd' }) };
        const namespace = await cluster.namespace(undefined, namespaceLabels);
        const labels = { app: 'hook', ...(at < 2 && { skip: 'yes' }) };
        await cluster.client.create(pods, {
          ...pod(namespace),
          metadata: { name: 'hook', namespace, labels },
        });
        return { namespace, namespaceLabels, labels };
      }),
    );
    const names = homes.map(({ namespace }) => namespace);
    const tests = (key) => ['Exists', 'DoesNotExist'].map((operator) => [{ key, operator }]);
    const fields = fc.record({
      rules: fc.constantFrom(
        ...[['pods'], ['pods'], ['pods/*'], ['pods/binding'], ['pods/status'], ['secrets']].flatMap(
          (resources) =>
            [['CREATE'], ['CREATE', 'UPDATE'], ['UPDATE', 'DELETE']].map((operations) => [
              rule(resources, operations),
            ]),
        ),
      ),
      failurePolicy: fc.constantFrom('Fail', 'Fail', 'Fail', 'Fail', 'Ignore'),
      namespaceSelector: fc
        .tuple(fc.constantFrom([], [], [], ...tests('tier')), fc.subarray(names, { maxLength: 2 }))
        .map(([terms, exempt]) => ({
          matchLabels: lab,
          matchExpressions: [...terms, ...outside('kube-system', ...exempt).matchExpressions],
        })),
      objectSelector: fc
        .constantFrom([], [], ...tests('skip'))
        .map((matchExpressions) => ({ matchExpressions })),
      matchConditions: fc
        .constantFrom(
          'true',
          'true',
          `request.namespace != "${names[1]}"`,
          '!("system:nodes" in request.userInfo.groups)',
        )
        .map((expression) => [{ name: 'c', expression }]),
    });
    const clusters = fc.sample(fc.array(fields, { minLength: 4, maxLength: 4 }), { seed: 122, numRuns: 40 });

    const { server, at } = await listening();
    let called;
    server.server.on('request', ({ url }) => called.add(/allow\/(\d+-\d)/.exec(url)[1]));
    const entries = clusters.flatMap((webhooks, index) =>
      webhooks.map((one, home) =>
        entry({
          ...one,
          name: `w${index}-${home}.${lab.lab}.example.com`,
          timeoutSeconds: 30,
          clientConfig: at(`allow/${index}-${home}`),
        }),
      ),
    );
    await create(validatingConfigurations, configuration(lab.lab, entries));
    // For each home, the webhooks that are called when its pod comes back.
    const callers = [];
    for (const { namespace, labels } of homes) {
      callers.push((called = new Set()));
      await eventually(async () => {
        await createPod(controller('replicaset'), namespace, labels);
        expect(called).not.to.be.empty;
      });
      const path = pathOf(pods, namespace, 'hook');
      const as = (user, ...groups) => ({ user, groups: [...groups, 'system:masters'] });
      await dryRun(as('system:kube-scheduler'), 'POST', `${path}/binding`, {
        metadata: { name: 'hook' },
        target: { name: 'node' },
      });
      await dryRun(as('system:node:node', 'system:nodes'), 'PATCH', `${path}/status`, {
        status: { phase: 'Running' },
      });
    }

    const facts = unknownSurroundings({ installed: true });
    for (const { namespace, namespaceLabels, labels } of homes) {
      const service = {
        metadata: { name: 'hook' },
        spec: { selector: { app: 'hook' }, ports: [{ port: 443 }] },
      };
      facts.backends.set(`${namespace}/hook`, { service });
      facts.namespaces.set(namespace, namespaceLabels);
      facts.pods.set(namespace, [labels]);
    }
    let cycles = 0;
    for (const [index, webhooks] of clusters.entries()) {
      const blocks = (from, to) =>
        webhooks[names.indexOf(from)].failurePolicy === 'Fail' &&
        callers[names.indexOf(to)].has(`${index}-${names.indexOf(from)}`);
      const leads = (from, to, left = names) =>
        left.some(
          (next) =>
            next !== from &&
            blocks(from, next) &&
            (next === to ||
              leads(
                next,
                to,
                left.filter((one) => one !== next),
              )),
        );
      const configurations = webhooks.map((one, home) =>
        configuration(names[home], [
          entry({ ...one, clientConfig: { service: { namespace: names[home], name: 'hook' } } }),
        ]),
      );
      const faults = examine({ configurations, crds: [], apiServices: [] }, facts, 0).filter(
        ({ check }) => check === 'MutualLockout',
      );
      const context = JSON.stringify(webhooks);
      expect(
        faults.map(({ severity, object }) => `${severity} ${object.metadata.name}`),
        context,
      ).to.have.members(names.filter((name) => leads(name, name)).map((name) => `error ${name}`));
      for (const fix of new Set(faults.map((fault) => fault.fix))) {
        const opened = [...fix.matchAll(/example\.com of ([\w-]+)/g)].map(([, name]) => name);
        const order = [...fix.matchAll(/([\w-]+)\/hook/g)].map(([, name]) => name);
        expect(order.length, fix).to.be.above(1);
        for (const [step, name] of order.entries())
          expect(
            order.slice(step).filter((down) => !opened.includes(down) && blocks(down, name)),
            fix,
          ).to.eql([]);
        cycles++;
      }
    }
    expect(cycles).to.be.within(8, 32);
  });

  it('has an error for just those policies that deny for want of params', async () => {
    // The API server stops following a built-in kind once its last policy goes, so this is one that no other test uses.
    const kind = { apiVersion: 'v1', kind: 'ReplicationController' };
    const gone = { apiVersion: 'gone.example.com/v1', kind: 'Limits' };
    const reference = (more) => ({ namespace: 'default', parameterNotFoundAction: 'Deny', ...more });
    const present = t.cluster.unique('params');
    await create(resource('v1', kind.kind, 'replicationcontrollers'), {
      metadata: { name: present, namespace: 'default' },
      spec: { replicas: 0, template: { metadata: { labels: { app: present } }, spec: pod().spec } },
    });
    const cases = [
      [{ paramKind: gone }, undefined],
      [{ paramKind: gone, failurePolicy: 'Ignore' }, {}, 'warning'],
      [{ paramKind: kind }, { paramRef: reference({ name: present }) }],
      [{ paramKind: kind }, { paramRef: reference({ name: 'absent', parameterNotFoundAction: 'Allow' }) }],
      [
        { paramKind: gone },
        { paramRef: reference({ name: 'any', parameterNotFoundAction: 'Allow' }) },
        'error',
      ],
      [{ paramKind: gone }, { validationActions: ['Warn'] }, 'error'],
      [
        { paramKind: kind },
        { paramRef: reference({ name: 'absent' }), validationActions: ['Audit'] },
        'error',
      ],
      [{ paramKind: kind }, { paramRef: reference({ selector: { matchLabels: { no: 'such' } } }) }, 'error'],
    ].map(([policy, binding, severity]) => ({ name: t.cluster.unique('policy'), policy, binding, severity }));
    for (const { name, policy, binding } of cases) {
      const matchConstraints = {
        resourceRules: ON_CONFIGMAPS,
        objectSelector: { matchLabels: { for: name } },
      };
      await create(admissionPolicies, {
        metadata: { name },
        spec: { matchConstraints, validations: [{ expression: 'true' }], ...policy },
      });
      if (binding)
        await create(policyBindings, {
          metadata: { name },
          spec: { policyName: name, validationActions: ['Deny'], ...binding },
        });
    }
    const of = await doctor();
    for (const { name, severity } of cases.toReversed()) {
      expect(verdicts(of(name)), name).to.eql(severity ? [`${severity} PolicyParamsMissing`] : []);
      await eventually(() => (severity === 'error' ? rejection(labelled(name)) : labelled(name)));
    }
  });

  it('finds a backend that shakes hands and times out, and a slow one, but not one that denies', async () => {
    const { server, at } = await listening();
    const judging = (path, more) => {
      const name = t.cluster.unique(path);
      return register(name, {
        clientConfig: at(path),
        rules: ON_CONFIGMAPS,
        objectSelector: { matchLabels: { for: name } },
        ...more,
      });
    };
    const closed = await judging('hang', { timeoutSeconds: 1 });
    const open = await judging('hang', { timeoutSeconds: 1, failurePolicy: 'Ignore' });
    const [slow, strict] = [await judging('allow-slow'), await judging('deny')];
    await eventually(async () => (await rejection(labelled(strict)), expect(server.calls).to.be.above(0)));
    await Promise.allSettled(
      [closed, open, slow, strict].flatMap((name) => [1, 2, 3].map(() => labelled(name))),
    );
    const of = await doctor();
    expect([closed, open, slow].map((name) => verdicts(of(name, /Calls|Slow/)))).to.eql([
      ['error CallsFailing'],
      ['warning CallsFailing'],
      ['warning SlowWebhook'],
    ]);
    expect(of(strict, /Calls/)).to.eql([]);
  });
});
