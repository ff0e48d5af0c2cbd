import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { binaries, freePort, ROOT, run, startControlPlane } from '../../hack/control-plane/index.js';
import { printExplanation } from '../../src/cli/reports/explain.js';
import { applyPatch } from '../../src/common/patch.js';
import { parsePointer } from '../../src/common/pointer.js';
import { mutatingPolicyFlags } from '../../src/control-plane/flags.js';
import { Cluster } from '../support/cluster.js';
import { base64, configuration, forwardingNode } from '../support/doctor.js';
import {
  denying,
  documents,
  explainCommand,
  install,
  only,
  patching,
  policy,
  setting,
  Vendor,
} from '../support/explain.js';
import { eventually } from '../support/wait.js';
import { pod as podIn, pods, rule } from '../support/webhooks.js';

const SEED = 120;
const RBAC = 'rbac.authorization.k8s.io';

const core = (kind, metadata, more = {}) => ({ apiVersion: 'v1', kind, metadata, ...more });
const pod = (namespace, name = 'probe', spec = {}) => ({ ...core('Pod'), ...podIn(namespace, name, spec) });
const home = (name) => [
  core('Namespace', { name }),
  core('ServiceAccount', { name: 'default', namespace: name }),
];
const mutating = (name, ...entries) => configuration(name, entries, 'Mutating');
const validating = (name, ...entries) => configuration(name, entries);
const jsonPatch = (expression) => ({ mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression } }] });
const deployment = (namespace, spec = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web', namespace },
  spec: {
    selector: { matchLabels: { app: 'web' } },
    template: { metadata: { labels: { app: 'web' } }, spec: podIn(namespace, '', spec).spec },
  },
});

const short = (name) => name.replace('.example.com', '');
/** The steps that were not skipped, as `NAME RESULT PATH...`. */
const story = ({ steps }) =>
  steps
    .filter(({ result }) => result !== 'Skipped')
    .map(({ name, result, round, changes }) =>
      [short(name) + (round > 1 ? ' again' : ''), result, ...changes.map(({ path }) => path)].join(' '),
    );
const stepOf = ({ steps }, name) => steps.find((step) => short(step.name) === name);
const findingsOf = ({ findings }) =>
  findings.map(({ check, message }) => `${check}: ${message.replaceAll('.example.com', '')}`);

describe('explain', () => {
  let cluster, vendor, hasMutatingPolicies;
  const steps = [];
  const defer = (step) => void steps.push(step);
  const inDir = (name) => join(cluster.plane.dir, name);

  before('start a cluster with an audit log', async () => {
    cluster = new Cluster(await startControlPlane({ serviceAccountAdmission: true }));
    const { plane } = cluster;
    const rules = [{ level: 'Request', verbs: ['create'], resources: [{ resources: ['pods'] }] }];
    await writeFile(
      inDir('audit.json'),
      JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }),
    );
    hasMutatingPolicies = /^1\.3[45]\./.test(plane.version);
    await plane.stopApiServer();
    await plane.startApiServer([
      ...mutatingPolicyFlags(plane.version),
      `--audit-policy-file=${inDir('audit.json')}`,
      `--audit-log-path=${inDir('audit.log')}`,
    ]);
    vendor = await Vendor.start();
  });
  after(async () => {
    for (const step of steps.reverse()) await step();
    vendor?.close();
    await cluster?.stop();
  });

  async function explain(objects, args = [], { kubeconfig = cluster.plane.kubeconfig } = {}) {
    const where = args.includes('--offline') ? [] : [`--kubeconfig=${kubeconfig}`];
    const files = objects.length > 0 ? ['-f', '-'] : [];
    const result = await explainCommand([...args, ...where, '-o', 'json', ...files], {
      input: documents(objects),
    });
    expect(result.stdout, result.stderr).not.to.be.empty;
    const report = JSON.parse(result.stdout);

    return { ...result, ...report, report, said: report.diagnostics.map(({ message }) => message) };
  }

  async function file(objects) {
    const path = inDir(`${cluster.unique('with')}.yaml`);
    await writeFile(path, documents(objects));
    return path;
  }

  it('names who set a field and who dropped it, for stored objects too, and writes nothing', async () => {
    const sidecar = ({ spec }) =>
      patching(
        spec.initContainers?.some(({ name }) => name === 'proxy')
          ? []
          : [
              {
                op: 'add',
                path: '/spec/initContainers',
                value: [{ name: 'proxy', image: 'proxy', restartPolicy: 'Always' }],
              },
            ],
      );
    // Built against an API that has no restartPolicy there. It also puts its own container in front.
    const agent = ({ spec: { initContainers } }) => {
      const others = initContainers
        .filter(({ name }) => name !== 'agent')
        .map(({ restartPolicy, ...rest }) => rest);
      return patching([
        { op: 'add', path: '/spec/initContainers', value: [{ name: 'agent', image: 'agent' }, ...others] },
      ]);
    };
    const counting = (object) =>
      setting('count', `${object.metadata.annotations?.count ?? ''}i`, 'annotations')(object);
    const cpu = { cpu: '250m' };
    await install(cluster, [
      ...home('shop'),
      core(
        'LimitRange',
        { name: 'limits', namespace: 'shop' },
        { spec: { limits: [{ type: 'Container', default: cpu }] } },
      ),
      mutating(
        'a-mesh',
        vendor.entry('sidecar', 'shop', sidecar),
        vendor.entry(
          'tier',
          'shop',
          (object) => (object.metadata.labels.tier ? {} : setting('tier', 'gold')(object)),
          {
            reinvocationPolicy: 'IfNeeded',
          },
        ),
        vendor.entry('elsewhere', 'other'),
      ),
      mutating(
        'b-apm',
        vendor.entry('apm', 'shop', agent),
        vendor.entry('retier', 'shop', setting('tier', 'tin')),
        vendor.entry('counter', 'shop', counting),
        vendor.entry('picky', 'shop', undefined, {
          matchConditions: [{ name: 'many', expression: 'size(object.spec.containers) + 1 > 5' }],
        }),
      ),
      validating(
        'checks',
        vendor.entry('check', 'shop', () => ({ warnings: ['mind the gap'] })),
      ),
      core(
        'Service',
        { name: 'web', namespace: 'shop' },
        { spec: { type: 'NodePort', ports: [{ port: 80 }] } },
      ),
    ]);
    await cluster.kubectl(['apply', '-f', '-'], { input: JSON.stringify(deployment('shop')) });
    const stored = JSON.parse(await cluster.kubectl(['get', 'deployment/web', '-n', 'shop', '-o', 'json']));
    const { metadata, spec } = deployment('shop');
    const replicas = await cluster.client.create(
      { ...pods, apiVersion: 'apps/v1', kind: 'ReplicaSet', plural: 'replicasets' },
      { metadata: { ...metadata, name: 'web-1' }, spec },
    );
    const ownerReferences = [
      {
        apiVersion: 'apps/v1',
        kind: 'ReplicaSet',
        name: 'web-1',
        uid: replicas.metadata.uid,
        controller: true,
      },
    ];
    await cluster.client.create(pods, {
      ...spec.template,
      metadata: { ...spec.template.metadata, name: 'web-1-a', namespace: 'shop', ownerReferences },
    });
    const everything = () =>
      cluster.kubectl(['get', 'all,serviceaccounts,configmaps,secrets', '-n', 'shop', '-o', 'json']);
    const before = await everything();
    vendor.requests = [];

    const { objects, status, said } = await explain(
      [],
      ['deploy/web', 'pod/web-1-a', 'svc/web', '-n', 'shop'],
    );
    expect(said).to.be.empty;
    expect(
      objects.map(({ kind, verdict, compared, unexplained }) => [kind, verdict, compared, unexplained]),
    ).to.eql(['Deployment', 'Pod', 'Pod', 'Service'].map((kind) => [kind, 'Allowed', true, []]));
    expect(status).to.equal(0);
    const [workload, next, running] = objects;
    expect(workload.notes).to.eql(['taken from its last-applied annotation']);
    expect(running.notes).to.eql(['taken from the template of ReplicaSet web-1']);
    expect(next.of).to.eql({ kind: 'Deployment', name: stored.metadata.name });
    for (const object of [next, running]) {
      expect(story(object)).to.eql([
        'sidecar Changed /spec/initContainers/0',
        'tier Changed /metadata/labels/tier',
        'apm Changed /spec/initContainers/0 /spec/initContainers/1/restartPolicy',
        'retier Changed /metadata/labels/tier',
        'counter Changed /metadata/annotations/count',
        'tier again Unchanged',
        'check Unchanged',
      ]);
      expect(findingsOf(object)).to.eql([
        'FieldDropped: apm removes /spec/initContainers/1/restartPolicy, which sidecar set',
        'Overwritten: retier replaces /metadata/labels/tier, which tier set',
        'NotIdempotent: counter changes its own result when it runs again: /metadata/annotations/count',
      ]);
    }
    expect(stepOf(next, 'retier')).to.deep.include({
      configuration: 'b-apm',
      changes: [{ path: '/metadata/labels/tier', before: 'gold', after: 'tin' }],
    });
    expect(stepOf(next, 'elsewhere').message).to.include('its namespaceSelector does not match');
    expect(stepOf(next, 'picky').message).to.equal("its match condition 'many' is false");
    expect(stepOf(next, 'check').warnings).to.eql(['mind the gap']);
    expect(next.builtIn).to.deep.include({ path: '/spec/containers/0/resources/limits/cpu', after: '250m' });

    expect(await everything()).to.equal(before);
    const ours = vendor.requests.filter(({ agent }) => agent === 'webhookset-explain');
    expect(ours).not.to.be.empty;
    expect(vendor.requests.map(({ dryRun }) => dryRun)).not.to.include(false);
    for (const { userInfo } of ours)
      expect(userInfo)
        .to.include({ username: 'system:serviceaccount:kube-system:replicaset-controller' })
        .and.not.have.property('extra');
  });

  it('names each policy, with its params, and shows every denial', async function () {
    if (!hasMutatingPolicies) this.skip();
    const group = 'rules.example.com';
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const limits = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `limits.${group}` },
      spec: {
        group,
        scope: 'Cluster',
        names: { kind: 'Limit', plural: 'limits' },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    };
    const label = (key, value) => `[JSONPatch{op: "add", path: "/metadata/labels/${key}", value: ${value}}]`;
    const fromMap = { paramKind: { apiVersion: 'v1', kind: 'ConfigMap' } };
    const named = (name, parameterNotFoundAction = 'Deny') => ({
      paramRef: { name, parameterNotFoundAction },
    });
    const refusing = (message, expression = 'false') => ({ validations: [{ expression, message }] });
    const onlyIf = (expression) => ({ matchConditions: [{ name: 'if', expression }] });
    await install(cluster, [limits]);
    await cluster.kubectl(['wait', '--for=condition=Established', `crd/limits.${group}`]);
    await install(cluster, [
      ...['fine', 'strict', 'broken'].flatMap(home),
      { apiVersion: `${group}/v1`, kind: 'Limit', metadata: { name: 'few' }, most: 0 },
      core('ConfigMap', { name: 'team', namespace: 'fine' }, { data: { team: 'blue' } }),
      ...policy(
        'team',
        'fine',
        { ...jsonPatch(label('team', 'params.data.team')), ...fromMap },
        named('team'),
      ),
      ...policy('zone', 'fine', jsonPatch(label('zone', '"a"'))),
      ...policy('never', 'fine', { ...jsonPatch(label('never', '"a"')), ...onlyIf('1 > 2') }),
      ...policy('follower', 'fine', {
        ...jsonPatch(`has(object.metadata.labels.late) ? ${label('seen', '"yes"')} : []`),
        reinvocationPolicy: 'IfNeeded',
      }),
      mutating('late', vendor.entry('late', 'fine', setting('late'))),
      ...policy('passes', 'fine', {
        ...refusing('no', 'true'),
        ...onlyIf('object.metadata.labels.size() > 1'),
      }),
      ...policy('aside', 'fine', { ...refusing('no'), ...onlyIf('object.metadata.labels.size() > 9') }),
      ...policy('warns', 'fine', refusing('soon forbidden'), { validationActions: ['Warn'] }),
      ...policy('optional', 'fine', { ...refusing('no'), ...fromMap }, named('absent', 'Allow')),

      mutating(
        'gate',
        vendor.entry('gate', 'strict', () => denying('closed\x1b[2J')),
        vendor.entry('after', 'strict', setting('after')),
      ),
      ...policy(
        'few',
        'strict',
        {
          ...refusing('too many', 'size(object.spec.containers) <= params.most'),
          paramKind: { apiVersion: `${group}/v1`, kind: 'Limit' },
        },
        named('few'),
      ),
      ...policy('twice', 'strict', {
        validations: [...refusing('one').validations, ...refusing('two').validations],
      }),
      validating(
        'judges',
        vendor.entry('first', 'strict', () => denying('no')),
        vendor.entry('second', 'strict', () => denying('never')),
      ),

      ...policy('faulty', 'broken', jsonPatch(label('x', 'object.metadata.labels.absent'))),
      mutating(
        'faulty',
        vendor.entry('misfit', 'broken', () => patching([{ op: 'remove', path: '/spec/absent/field' }]), {
          failurePolicy: 'Ignore',
        }),
        vendor.entry('unsure', 'broken', undefined, onlyIf('object.metadata.labels.absent == "x"')),
      ),
      ...policy('orphan', 'broken', { ...refusing('no'), ...fromMap }, named('absent')),
      ...policy('typo', 'broken', refusing('no', 'object.metadata.labels.absent ==\n"x"')),
    ]);
    const labelled = (namespace) => ({
      ...pod(namespace),
      metadata: { name: 'probe', namespace, labels: { app: 'a' } },
    });
    await eventually(() => cluster.admit(pods, labelled('fine')));

    const { objects, status, said, report } = await explain(['fine', 'strict', 'broken'].map(labelled));
    expect(said).to.be.empty;
    expect(objects.map(({ verdict, compared, unexplained }) => [verdict, compared, unexplained])).to.eql(
      ['Allowed', 'Denied', 'Failed'].map((verdict) => [verdict, true, []]),
    );
    expect(status).to.equal(1);
    const [fine, strict, broken] = objects;
    expect(story(fine).slice(0, 3)).to.have.members([
      'team Changed /metadata/labels/team',
      'zone Changed /metadata/labels/zone',
      'follower Unchanged',
    ]);
    expect(story(fine).slice(3)).to.eql([
      'late Changed /metadata/labels/late',
      'follower again Changed /metadata/labels/seen',
      'passes Unchanged',
      'warns Unchanged',
    ]);
    expect(fine.findings).to.be.empty;
    expect(stepOf(fine, 'team').changes[0].after).to.equal('blue');
    expect(stepOf(fine, 'warns').message).to.include('soon forbidden');
    expect(stepOf(fine, 'optional').message).to.equal('its params do not exist: no ConfigMap absent in fine');
    for (const name of ['never', 'aside'])
      expect(stepOf(fine, name).message).to.equal("its match condition 'if' is false");

    expect(story(strict)).to.eql([
      'gate Denied',
      'after Changed /metadata/labels/after',
      'few Denied',
      'twice Denied',
      'first Denied',
      'second Denied',
    ]);
    expect(['few', 'twice', 'second'].map((name) => stepOf(strict, name).message)).to.eql([
      'too many',
      'one; two',
      'never',
    ]);
    expect(printExplanation(report, {})).to.include('denied: closed\\x1b[2J').and.not.include('\x1b');

    expect(story(broken)).to.eql(
      ['faulty', 'misfit', 'unsure', 'orphan', 'typo'].map((name) => `${name} Failed`),
    );
    expect(broken.steps.filter(({ ignored }) => ignored)).to.be.empty;
  });

  it('says what it could not see, and shows the rest', async () => {
    const [demanding, hidden] = await Promise.all([
      Vendor.start(undefined, { requestCert: true }),
      Vendor.start(['hook.pods.svc']),
    ]);
    defer(() => [demanding, hidden].forEach((one) => one.close()));
    const closed = await freePort();
    const nodeName = await forwardingNode({ cluster, defer }, () => hidden.port);
    const open = { failurePolicy: 'Ignore' };
    const dead = { clientConfig: { url: `https://127.0.0.1:${closed}/`, caBundle: vendor.caBundle } };
    const forStrangers = (answer) => (object, request) =>
      vendor.requests.findLast(({ uid }) => uid === request.uid).agent === 'webhookset-explain'
        ? 403
        : answer(object);
    const service = {
      namespace: 'pods',
      name: 'hook',
      path: new URL(hidden.address(() => ({})).url).pathname,
    };
    const rules = [
      {
        apiGroups: [
          '',
          'admissionregistration.k8s.io',
          'discovery.k8s.io',
          'scheduling.k8s.io',
          'node.k8s.io',
        ],
        resources: [
          'namespaces',
          'serviceaccounts',
          'limitranges',
          'services',
          'endpointslices',
          'priorityclasses',
          'runtimeclasses',
          'mutatingwebhookconfigurations',
        ],
        verbs: ['get', 'list'],
      },
    ];
    await install(cluster, [
      ...['dim', 'down', 'pods', 'shy'].flatMap(home),
      mutating(
        'dim',
        vendor.entry('dead', 'dim', undefined, { ...dead, ...open }),
        demanding.entry('mutual', 'dim', undefined, open),
        vendor.entry('private', 'dim', forStrangers(setting('private'))),
        vendor.entry('hung', 'dim', () => new Promise(() => {}), { ...open, timeoutSeconds: 1 }),
        vendor.entry('crashing', 'dim', () => 500, open),
        vendor.entry('impostor', 'dim', undefined, {
          ...open,
          clientConfig: { ...vendor.address(setting('x')), caBundle: hidden.caBundle },
        }),
        vendor.entry('plain', 'dim', setting('plain')),
        vendor.entry('down', 'down', undefined, dead),
        vendor.entry(
          'shy',
          'shy',
          forStrangers(() => denying('not you')),
        ),
        vendor.entry('forwarded', 'pods', undefined, {
          ...open,
          timeoutSeconds: 1,
          objectSelector: { matchLabels: { app: 'a' } },
          clientConfig: { service, caBundle: hidden.caBundle },
        }),
      ),
      core('Service', { namespace: 'pods', name: 'hook' }, { spec: { ports: [{ port: 443 }] } }),
      pod('pods', 'hook-0', { nodeName }),
      {
        apiVersion: 'discovery.k8s.io/v1',
        kind: 'EndpointSlice',
        metadata: { namespace: 'pods', name: 'hook', labels: { 'kubernetes.io/service-name': 'hook' } },
        addressType: 'FQDN',
        ports: [{ name: '', port: closed }],
        endpoints: [
          { addresses: ['127.0.1.1'], targetRef: { kind: 'Pod', namespace: 'pods', name: 'hook-0' } },
        ],
      },
      { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name: 'reader' }, rules },
      {
        apiVersion: `${RBAC}/v1`,
        kind: 'ClusterRoleBinding',
        metadata: { name: 'reader' },
        roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'reader' },
        subjects: [{ kind: 'ServiceAccount', namespace: 'pods', name: 'default' }],
      },
    ]);
    const served = { ...pod('pods'), metadata: { name: 'probe', namespace: 'pods', labels: { app: 'a' } } };

    const { objects, status } = await explain([...['dim', 'down', 'shy'].map((name) => pod(name)), served]);
    const [dim, down, shy, forwarded] = objects;
    expect(status).to.equal(1);
    expect(story(dim)).to.eql([
      'dead Unknown',
      'mutual Unknown',
      'private Unknown',
      'hung Failed',
      'crashing Failed',
      'impostor Failed',
      'plain Changed /metadata/labels/plain',
    ]);
    const causes = {
      dead: 'ECONNREFUSED',
      mutual: 'client certificate',
      private: 'client certificate',
      hung: 'no answer within 1s',
      crashing: 'answered 500',
      impostor: 'CertificateUntrusted',
    };
    for (const [name, cause] of Object.entries(causes)) expect(stepOf(dim, name).message).to.include(cause);
    expect(stepOf(dim, 'hung')).to.include({ ignored: true }).and.have.property('ms').at.least(990);
    expect(dim).to.deep.include({ verdict: 'Allowed', unexplained: ['/metadata/labels/private'] });
    expect([down.verdict, ...story(down)]).to.eql(['Failed', 'down Failed']);
    expect([shy.verdict, stepOf(shy, 'shy').message]).to.eql(['Denied', 'the cluster says: not you']);
    expect(story(forwarded)).to.eql(['forwarded Unchanged']);

    const kubeconfig = await cluster.plane.kubeconfigFor('pods', 'default');
    const limited = await explain([served, deployment('pods')], ['secret/absent'], { kubeconfig });
    expect(limited.status).to.equal(1);
    expect(limited.objects[0].compared).to.equal(false);
    expect(limited.objects[1]).to.include({ kind: 'Deployment', verdict: 'Failed' });
    expect(limited.objects[2].notes.join()).to.include('compared as you, since you may not impersonate');
    expect(stepOf(limited.objects[0], 'forwarded'))
      .to.include({ result: 'Unknown' })
      .and.have.property('message')
      .that.includes('pods/portforward');
    for (const cause of [
      'cannot get resource "secrets"',
      'cannot list validatingwebhookconfigurations: forbidden',
      'cannot create resource "pods"',
    ])
      expect(limited.said.join('\n')).to.include(cause);
  });

  it('converts for a webhook of another version, calls none that forbids dry runs, and knows of quota', async () => {
    const group = 'toys.example.com';
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const converter = vendor.address((_, { objects, desiredAPIVersion: apiVersion }) => ({
      result: { status: 'Success' },
      convertedObjects: objects.map(({ size, span, ...rest }) => ({
        ...rest,
        apiVersion,
        [apiVersion.endsWith('v1') ? 'size' : 'span']: size ?? span,
      })),
    }));
    const kites = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `kites.${group}` },
      spec: {
        group,
        scope: 'Namespaced',
        names: { kind: 'Kite', plural: 'kites' },
        versions: ['v1', 'v2'].map((name) => ({ name, served: true, storage: name === 'v1', schema })),
        conversion: {
          strategy: 'Webhook',
          webhook: { clientConfig: converter, conversionReviewVersions: ['v1'] },
        },
      },
    };
    const widening = ({ size }) => patching(size < 5 ? [{ op: 'add', path: '/size', value: 5 }] : []);
    const legacy = vendor.entry('legacy', 'legacy', undefined, { sideEffects: 'Some' });
    // Only an API that is gone could create it.
    await fetch(`${cluster.plane.etcd}/v3/kv/put`, {
      method: 'POST',
      body: JSON.stringify({
        key: btoa('/registry/validatingwebhookconfigurations/legacy'),
        value: btoa(JSON.stringify(validating('legacy', legacy))),
      }),
    });
    const hard = { 'count/configmaps': '0' };
    await install(cluster, [
      kites,
      ...['toys', 'legacy'].flatMap(home),
      core(
        'ResourceQuota',
        { name: 'none', namespace: 'toys' },
        { spec: { hard }, status: { hard, used: hard } },
      ),
      mutating(
        'kites',
        vendor.entry('wide', 'toys', widening, { rules: [rule(['kites'], ['CREATE'], group)] }),
      ),
    ]);
    await cluster.kubectl(['wait', '--for=condition=Established', `crd/kites.${group}`]);

    const { objects, said } = await explain([
      {
        apiVersion: `${group}/v2`,
        kind: 'Kite',
        metadata: { generateName: 'red-', namespace: 'toys' },
        span: 1,
      },
      pod('legacy'),
      core('ConfigMap', { name: 'one', namespace: 'toys' }),
      core('ConfigMap', { name: 'one', namespace: 'absent', labels: null }),
      { ...deployment('toys'), kind: 'StatefulSet', spec: { volumeClaimTemplates: 'none' } },
      core('Namespace', { name: 'toys' }),
      core('ConfigMap', { name: 7 }),
    ]);
    const [kite, old, full, homeless, malformed, existing] = objects;
    expect(objects).to.have.length(6);
    expect(objects.flatMap(({ unexplained }) => unexplained)).to.be.empty;
    expect(kite).to.deep.include({ name: 'red-', verdict: 'Allowed', compared: true, findings: [] });
    expect(stepOf(kite, 'wide').changes).to.eql([{ path: '/size', before: 1, after: 5 }]);
    expect(story(old)).to.eql(['legacy Unknown']);
    expect(stepOf(old, 'legacy').message).to.include('its sideEffects are Some');
    expect(vendor.requests.filter(({ namespace }) => namespace === 'legacy')).to.be.empty;
    expect(said).to.have.length(3);
    expect(said.join())
      .to.include('expected string')
      .and.include('no namespace absent')
      .and.include('does not support dry run');
    for (const [object, cause] of [
      [full, 'exceeded quota'],
      [homeless, '"absent" not found'],
      [malformed, 'cannot unmarshal'],
    ])
      expect(object).to.include({ verdict: 'Denied' }).and.have.property('message').that.includes(cause);
    expect(existing.verdict).to.equal('Allowed');
    expect(existing.operation).to.equal('UPDATE');
  });

  it('explains a file whose object exists as the update that applying it would be', async () => {
    const onUpdate = (plural, group = '') => ({ rules: [rule([plural], ['UPDATE'], group)] });
    const ofDeployments = {
      matchConstraints: {
        resourceRules: onUpdate('deployments', 'apps').rules,
        namespaceSelector: only('live'),
      },
    };
    const web = (labels, env, more = {}) => {
      const { metadata, spec, ...head } = deployment('live', {
        containers: [{ name: 'app', image: 'app', env }],
      });
      return { ...head, metadata: { ...metadata, labels }, spec: { ...spec, ...more } };
    };
    const [a, b] = ['A', 'B'].map((name) => ({ name, value: '1' }));
    const service = (port) =>
      core('Service', { name: 'web', namespace: 'live' }, { spec: { type: 'NodePort', ports: [{ port }] } });
    const secret = (pin) => core('Secret', { name: 'pin', namespace: 'live' }, { stringData: { pin } });
    const dial = (turn) => ({
      apiVersion: 'live.example.com/v1',
      kind: 'Dial',
      metadata: { name: 'one' },
      turn,
    });
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const dials = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'dials.live.example.com' },
      spec: {
        group: 'live.example.com',
        scope: 'Cluster',
        names: { kind: 'Dial', plural: 'dials' },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    };
    await install(cluster, [...home('live'), dials]);
    await cluster.kubectl(['wait', '--for=condition=Established', `crd/${dials.metadata.name}`]);
    const apply = (objects, ...more) =>
      cluster.kubectl(['apply', '-f', '-', ...more], { input: documents(objects) });
    await apply([web({ team: 'blue' }, [a, b]), service(80), secret('x7q'), dial(1), pod('live')]);
    await cluster.kubectl(['scale', 'deployment/web', '-n', 'live', '--replicas=3']);
    const guards = validating(
      'live',
      vendor.entry(
        'frozen',
        'live',
        ({ spec }, { oldObject }) => (spec.replicas > oldObject.spec.replicas ? denying('frozen') : {}),
        onUpdate('deployments', 'apps'),
      ),
      vendor.entry('births', 'live', () => denying('no new ones'), {
        rules: [rule(['deployments'], ['CREATE'], 'apps')],
      }),
      vendor.entry('ports', 'live', undefined, onUpdate('services')),
      vendor.entry(
        'pins',
        'live',
        ({ data }, { oldObject }) => denying(`${atob(oldObject.data.pin)} to ${atob(data.pin)}`),
        onUpdate('secrets'),
      ),
      vendor.entry(
        'dials',
        'live',
        ({ turn }, { oldObject }) => denying(`${oldObject.turn} to ${turn}`),
        onUpdate('dials', 'live.example.com'),
      ),
    );
    const stamp = '[JSONPatch{op: "add", path: "/spec/minReadySeconds", value: 9}]';
    await install(cluster, [
      guards,
      mutating('live', vendor.entry('edited', 'live', setting('edited'), onUpdate('deployments', 'apps'))),
      ...policy('keeps-team', 'live', {
        ...ofDeployments,
        validations: [
          {
            expression: 'object.metadata.?labels.team == oldObject.metadata.?labels.team',
            message: 'team changed',
          },
        ],
      }),
      ...(hasMutatingPolicies ? policy('stamps', 'live', { ...ofDeployments, ...jsonPatch(stamp) }) : []),
    ]);
    const stamped = hasMutatingPolicies ? ['stamps Changed /spec/minReadySeconds'] : [];
    const mutated = [...stamped, 'edited Changed /metadata/labels/edited'];
    vendor.requests = [];

    const smaller = web({ team: 'blue' }, [b]);
    const allowed = await explain([smaller, service(81), pod('live'), dials, guards]);
    expect(
      allowed.objects.map(({ operation, verdict, compared, unexplained }) => [
        operation,
        verdict,
        compared,
        unexplained,
      ]),
    ).to.eql(
      ['UPDATE', 'CREATE', 'UPDATE', 'UPDATE', 'UPDATE', 'UPDATE'].map((operation) => [
        operation,
        'Allowed',
        true,
        [],
      ]),
    );
    expect(allowed.status).to.equal(0);
    expect(story(allowed.objects[0])).to.eql([...mutated, 'keeps-team Unchanged', 'frozen Unchanged']);
    expect(story(allowed.objects[2])).to.eql(['ports Unchanged']);
    // The backends see what kubectl would show them.
    await apply([smaller, service(81)], '--dry-run=server');
    for (const kind of ['Deployment', 'Service']) {
      const reviews = vendor.requests.filter((one) => one.kind.kind === kind);
      const [ours, theirs] = [
        reviews.findLast(({ agent }) => agent === 'webhookset-explain'),
        reviews.at(-1),
      ];
      expect(ours.object.spec).to.eql(theirs.object.spec);
      expect(ours.oldObject).to.eql({
        ...theirs.oldObject,
        metadata: { ...theirs.oldObject.metadata, resourceVersion: ours.oldObject.metadata.resourceVersion },
      });
    }

    const moved = pod('live', 'probe', { restartPolicy: 'Never' });
    const exported = JSON.parse(await cluster.kubectl(['get', 'namespace/live', '-o', 'json']));
    const denied = await explain(
      [web({}, [a, b], { replicas: 4 }), secret('z9'), dial(2), moved, exported],
      ['--with', await file([exported])],
    );
    const [bigger, , pin, turned, immutable, added] = denied.objects;
    // The stored one does not take the place of what --with adds.
    expect(added.notes.join()).to.include('those of a creation');
    expect(denied.objects.flatMap(({ unexplained }) => unexplained)).to.be.empty;
    expect([bigger.verdict, ...story(bigger)]).to.eql([
      'Denied',
      ...mutated,
      'keeps-team Denied',
      'frozen Denied',
    ]);
    expect(stepOf(pin, 'pins').message).to.equal('(hidden) to (hidden)');
    expect(stepOf(turned, 'dials').message).to.equal('1 to 2');
    expect(immutable)
      .to.include({ verdict: 'Denied' })
      .and.have.property('message')
      .that.includes('may not change');
  });

  it("shows what lies behind Kubernetes' own refusals, and takes none of the throwaway's for the cluster's", async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    const gone = { clientConfig: { service: { namespace: 'locked', name: 'gone' } } };
    const hard = { 'count/pods': '0' };
    await install(cluster, [
      core('Namespace', { name: 'locked', labels }),
      core('ServiceAccount', { name: 'default', namespace: 'locked' }),
      ...home('full'),
      core(
        'ResourceQuota',
        { name: 'none', namespace: 'full' },
        { spec: { hard }, status: { hard, used: hard } },
      ),
      validating(
        'locked',
        vendor.entry('never', 'locked', () => denying('no')),
        vendor.entry('gone', 'locked', undefined, gone),
        vendor.entry('services', 'soon', undefined, { rules: [rule(['services'])] }),
      ),
      ...policy('locked', 'locked', { validations: [{ expression: 'false' }] }),
    ]);
    const added = await file([validating('added', vendor.entry('added', 'full'))]);

    const { objects, said } = await explain(
      [
        deployment('locked'),
        pod('locked', 'classless', { priorityClassName: 'absent' }),
        core(
          'Service',
          { name: 'fixed', namespace: 'soon' },
          { spec: { clusterIP: '10.96.0.10', ports: [{ port: 53 }] } },
        ),
        pod('full'),
        core('ConfigMap', { name: 'typo', namespace: 'full' }, { dta: {} }),
        core('Namespace', { name: 'soon' }),
        core('ServiceAccount', { name: 'web', namespace: 'nowhere' }),
        deployment('nowhere', { serviceAccountName: 'web' }),
      ],
      ['--with', added],
    );
    const [workload, insecure, classless, fixed, overQuota] = objects;
    expect(workload.notes.join()).to.include('would violate PodSecurity');
    expect(story(insecure)).to.have.members(['locked Denied', 'never Denied', 'gone Failed']);
    expect(insecure.message).to.include('violates PodSecurity');
    expect(stepOf(insecure, 'gone').message).to.match(/^Service locked\/gone does not exist/);
    expect(classless.notes.join()).to.match(/refuses it before.*never/);
    expect([fixed.verdict, ...story(fixed)]).to.eql(['Allowed', 'services Unchanged']);
    expect(overQuota)
      .to.include({ verdict: 'Denied' })
      .and.have.property('message')
      .that.includes('exceeded quota');
    expect(objects.slice(-2).map(({ kind, verdict }) => `${kind} ${verdict}`)).to.eql([
      'ServiceAccount Denied',
      'Deployment Denied',
    ]);
    expect(objects.flatMap(({ unexplained }) => unexplained)).to.be.empty;
    expect(said).to.eql([
      'ConfigMap typo: kubectl apply refuses it: unknown field "dta"',
      'the cluster has no namespace nowhere; if it is yet to be made, add it to the files',
    ]);
  });

  const set = (webhooks) => ({
    apiVersion: 'webhookset.dev/v1alpha1',
    kind: 'WebhookSet',
    metadata: { name: 'ours' },
    spec: { webhooks },
  });
  const team = {
    name: 'team',
    type: 'Mutating',
    rules: [rule(['pods'])],
    defaults: [{ path: '/metadata/labels/team', value: 'blue' }],
  };

  it('adds what is not applied yet, compares the rest, and prints no value of a Secret', async () => {
    const [password, token] = ['hunter2-is-long', 'made-up-by-a-webhook'];
    const onSecrets = { rules: [rule(['secrets'])] };
    const leaking = ({ data }) =>
      patching([
        { op: 'add', path: '/data/token', value: base64(token) },
        { op: 'add', path: '/metadata/labels', value: { copy: atob(data.password) } },
      ]);
    await install(cluster, [
      ...home('next'),
      mutating('old', vendor.entry('old', 'next', setting('old'))),
      mutating(
        'stays',
        vendor.entry('stays', 'next', setting('stays')),
        vendor.entry('leak', 'next', leaking, onSecrets),
      ),
      validating(
        'quotes',
        vendor.entry(
          'quotes',
          'next',
          ({ data }) => denying(`${data.password} ${atob(data.token)}`),
          onSecrets,
        ),
      ),
    ]);
    const { url, caBundle } = vendor.address(setting('own'));
    const own = {
      name: 'own',
      type: 'Mutating',
      rules: [rule(['pods'])],
      url,
      tls: { source: 'Bundle', caBundle: atob(caBundle) },
    };
    const risky = {
      ...own,
      name: 'risky',
      sideEffects: 'NoneOnDryRun',
      objectSelector: { matchLabels: { no: 'match' } },
    };
    const additions = await file([
      set([own, team, risky]),
      mutating('old', vendor.entry('new', 'next', setting('new'))),
    ]);
    const secret = core('Secret', { name: 'login', namespace: 'next' }, { stringData: { password } });
    const account = core('ServiceAccount', { name: 'fresh', namespace: 'next' });

    const { objects, stdout, said } = await explain(
      [pod('next', 'probe', { serviceAccountName: 'fresh' }), secret, account],
      ['--with', additions],
    );
    expect(said).to.be.empty;
    expect(objects.map(({ verdict, compared, unexplained }) => [verdict, compared, unexplained])).to.eql(
      ['Allowed', 'Denied', 'Allowed'].map((verdict) => [verdict, true, []]),
    );
    const changed = (object) =>
      object.steps.flatMap(({ changes }) => changes.map(({ path }) => path.split('/').at(-1)));
    expect(changed(objects[0])).to.have.members(['new', 'stays', 'own', 'team']);
    expect(changed(objects[1])).to.have.members(['token', 'copy']);
    expect(stepOf(objects[1], 'quotes').message).to.equal('(hidden) (hidden)');
    for (const value of [password, token].flatMap((text) => [text, base64(text)]))
      expect(stdout).not.to.include(value);
    expect(stdout).not.to.match(/secret\.[0-9a-f]{32}/);
  });

  it("judges a chart's output against sets, with no cluster", async () => {
    const validations = [
      { expression: "object.spec.containers.all(c, c.image != 'app')", message: 'no app' },
    ];
    const images = {
      name: 'images',
      type: 'Validating',
      rules: [rule(['pods'])],
      namespaceSelector: { matchLabels: { strict: 'yes' } },
      policy: { validations },
    };
    const remote = {
      name: 'remote',
      type: 'Validating',
      rules: [rule(['configmaps'])],
      service: { namespace: 'hooks', name: 'remote' },
    };
    const typed = (name, field) => ({
      name,
      served: true,
      storage: name === 'v2',
      schema: {
        openAPIV3Schema: {
          type: 'object',
          properties: { spec: { type: 'object', properties: { [field]: { type: 'integer' } } } },
        },
      },
    });
    const webhook = {
      clientConfig: { service: { namespace: 'old', name: 'old' } },
      conversionReviewVersions: ['v1'],
    };
    const gadgets = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'gadgets.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Cluster',
        names: { kind: 'Gadget', plural: 'gadgets' },
        versions: [typed('v1', 'size'), typed('v2', 'replicas')],
        conversion: { strategy: 'Webhook', webhook },
      },
    };
    const conversion = {
      hub: 'v2',
      versions: [{ name: 'v1', fields: [{ from: '/spec/size', to: '/spec/replicas' }] }],
    };
    const converter = { name: 'gadgets', type: 'Conversion', crd: gadgets.metadata.name, conversion };
    const few = {
      name: 'few',
      type: 'Validating',
      rules: [{ ...rule(['gadgets'], ['CREATE'], 'example.com'), apiVersions: ['v2'] }],
      policy: { validations: [{ expression: 'object.spec.replicas < 3' }] },
    };
    const { objects, status, said } = await explain(
      [
        gadgets,
        { apiVersion: 'example.com/v1', kind: 'Gadget', metadata: { name: 'big' }, spec: { size: 3 } },
        deployment('chart', { serviceAccountName: 'web', priorityClassName: 'high' }),
        core('Namespace', { name: 'chart', labels: { strict: 'yes' } }),
        { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'high' }, value: 9 },
        pod(undefined),
        core('ConfigMap', { name: 'settings' }),
        pod('lax', 'invalid', { restartPolicy: 'Sometimes' }),
        core('Kite', { name: 'red' }),
      ],
      ['--offline', '-n', 'lax', '--with', await file([set([team, images, remote, converter, few])])],
    );
    expect(status).to.equal(1);
    expect(said).to.eql(['v1 Kite is not a known kind; correct that, or pass its CRD with --with']);
    expect(
      objects.map((one) => [
        one.kind,
        one.namespace,
        one.verdict,
        ...story(one).map((line) => line.replace(/^\S+ /, '')),
      ]),
    ).to.eql([
      ['CustomResourceDefinition', undefined, 'Allowed'],
      // The second step is the conversion's own, for its kept data.
      ['Gadget', undefined, 'Denied', 'Denied', 'Unchanged'],
      ['Deployment', 'chart', 'Allowed'],
      ['Pod', 'chart', 'Denied', 'Changed /metadata/labels/team', 'Denied'],
      ['Namespace', undefined, 'Allowed'],
      ['PriorityClass', undefined, 'Allowed'],
      ['Pod', 'lax', 'Allowed', 'Changed /metadata/labels/team'],
      ['ConfigMap', 'lax', 'Failed', 'Unknown'],
      ['Pod', 'lax', 'Denied', 'Changed /metadata/labels/team'],
    ]);
    expect(objects.at(-1).message).to.include('spec.restartPolicy: Unsupported value');
  });

  it("gives each change of a random chain to the webhook that the API server's audit log names", async () => {
    const key = fc.constantFrom('a', 'b', 'c');
    const env = ({ spec }) => spec.containers[0].env ?? [];
    const withEnv = (value) => patching([{ op: 'add', path: '/spec/containers/0/env', value }]);
    const behaviours = {
      set: (name, value) => setting(name, value),
      unset:
        (name) =>
        ({ metadata }) =>
          patching(name in metadata.labels ? [{ op: 'remove', path: `/metadata/labels/${name}` }] : []),
      prepend: (name, value) => (object) =>
        withEnv([{ name, value }, ...env(object).filter((one) => one.name !== name)]),
      append: (name, value) => (object) => withEnv([...env(object), { name, value }]),
      mirror: (name) => (object) =>
        setting(name, Object.keys(object.metadata.labels).join('-'), 'annotations')(object),
      idle: () => () => ({}),
    };
    const hook = fc.record({
      configuration: fc.constantFrom('a', 'a-b', 'a.b', 'b', '0'),
      behaviour: fc.constantFrom(...Object.keys(behaviours)),
      key,
      value: fc.constantFrom('x', 'y'),
      reinvocationPolicy: fc.constantFrom('Never', 'IfNeeded'),
      needs: fc.option(key, { freq: 2 }),
      by: fc.constantFrom('selector', 'condition'),
    });
    const chains = fc.sample(fc.array(hook, { minLength: 3, maxLength: 8 }), { seed: SEED, numRuns: 25 });
    const registrations = chains.flatMap((hooks, at) =>
      [...new Set(hooks.map((one) => one.configuration))].map((name) => {
        const entries = hooks
          .filter((one) => one.configuration === name)
          .map(({ behaviour, key: field, value, reinvocationPolicy, needs, by }, index) =>
            // Names repeat between configurations.
            vendor.entry(`hook${index}`, `random${at}`, behaviours[behaviour](field, value), {
              reinvocationPolicy,
              ...(needs &&
                by === 'selector' && {
                  objectSelector: { matchExpressions: [{ key: needs, operator: 'Exists' }] },
                }),
              ...(needs &&
                by === 'condition' && {
                  matchConditions: [
                    { name: 'has', expression: `object.metadata.labels.exists_one(k, k == "${needs}")` },
                  ],
                }),
            }),
          );
        return mutating(`random${at}x${name}`, ...entries);
      }),
    );
    const requests = chains.map((_, at) => ({
      ...pod(`random${at}`, 'probe', { automountServiceAccountToken: false }),
      metadata: { name: 'probe', namespace: `random${at}`, labels: { keep: 'yes', a: 'x' } },
    }));
    await install(cluster, [...chains.flatMap((_, at) => home(`random${at}`)), ...registrations]);

    const { objects } = await explain(requests);
    const events = await eventually(async () => {
      const all = (await readFile(inDir('audit.log'), 'utf8'))
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      const found = requests.map(({ metadata }) =>
        all.findLast(
          ({ stage, objectRef, responseStatus }) =>
            stage === 'ResponseComplete' &&
            objectRef.namespace === metadata.namespace &&
            responseStatus.code === 201,
        ),
      );
      expect(found).not.to.include(undefined);
      return found;
    });
    const at = (object, path) => parsePointer(path).reduce((node, field) => node?.[field], object);
    const totals = { changes: 0, reinvocations: 0 };
    for (const [index, { annotations }] of events.entries()) {
      const calls = Object.keys(annotations)
        .flatMap(
          (name) =>
            /^mutation\.webhook\.admission\.k8s\.io\/(round_(\d)_index_(\d+))$/.exec(name)?.slice(1).join() ??
            [],
        )
        .map((found) => found.split(','))
        .sort((a, b) => a[1] - b[1] || a[2] - b[2])
        .map(([suffix, round]) => ({
          round: Number(round) + 1,
          ...JSON.parse(annotations[`mutation.webhook.admission.k8s.io/${suffix}`]),
          ...JSON.parse(annotations[`patch.webhook.admission.k8s.io/${suffix}`] ?? '{}'),
        }));
      const { steps: all, unexplained, compared } = objects[index];
      const told = all.filter(({ result }) => result !== 'Skipped');
      const chain = JSON.stringify(chains[index]);
      expect([compared, unexplained], chain).to.eql([true, []]);
      expect(
        told.map(({ configuration, name, round, result }) => [configuration, name, round, result]),
        chain,
      ).to.eql(
        calls.map(({ configuration, webhook, round, mutated }) => [
          configuration,
          webhook,
          round,
          mutated ? 'Changed' : 'Unchanged',
        ]),
      );
      let object = requests[index];
      for (const [position, { patch = [], round }] of calls.entries()) {
        const next = applyPatch(object, patch);
        for (const { path, before, after } of told[position].changes) {
          totals.changes++;
          if (after === undefined) expect(at(object, path), chain).to.eql(before);
          else expect(at(next, path), chain).to.eql(after);
        }
        totals.reinvocations += round - 1;
        object = next;
      }
    }
    expect(totals.changes).to.be.above(50);
    expect(totals.reinvocations).to.be.above(10);
  });

  it('names the cause of bad input, before it starts anything', async () => {
    const kubeconfig = `--kubeconfig=${cluster.plane.kubeconfig}`;
    const env = { KUBEBUILDER_ASSETS: '/absent' };
    const cases = [
      [['deploymnet/web', kubeconfig], 1, "no kind 'deploymnet'; did you mean 'deployment'?"],
      [
        ['deployment/absent', '-n', 'default', kubeconfig],
        1,
        'Deployment absent does not exist in namespace default',
      ],
      [['-f', 'absent.yaml', kubeconfig], 1, 'absent.yaml: error: cannot be read'],
      [['-f', '-', kubeconfig], 1, 'there is no object in -'],
      [
        ['pod/web', '--with', await file([set([{ ...team, rule: [] }])]), kubeconfig],
        1,
        "unknown field; did you mean 'rules'?",
      ],
      [['web'], 2, 'must be TYPE/NAME'],
      [['-f', '-', '--offline'], 2, '--offline needs --with'],
    ];
    for (const [args, status, text] of cases) {
      const result = await explainCommand(args, { env });
      expect(result.stdout + result.stderr).to.include(text);
      expect(result.status, text).to.equal(status);
    }
  });

  it('leaves no process and no file after Ctrl-C', async () => {
    let called;
    const calling = new Promise((resolve) => (called = resolve));
    const hung = vendor.entry('hung', 'wait', () => new Promise(() => called()), { timeoutSeconds: 30 });
    const [additions, subject] = [
      await file([mutating('hung', hung), set([team])]),
      await file([pod('wait')]),
    ];
    const TMPDIR = await mkdtemp(inDir('tmp-'));
    const args = [
      join(ROOT, 'dist/webhookset.js'),
      'explain',
      '-f',
      subject,
      '--with',
      additions,
      '--offline',
    ];
    const child = spawn(process.execPath, args, {
      env: { PATH: process.env.PATH, TMPDIR, KUBEBUILDER_ASSETS: await binaries() },
    });
    const running = async () =>
      (await run('ps', ['-eww', '-o', 'args'])).split('\n').filter((line) => line.includes(TMPDIR));
    const closed = once(child, 'close');
    await Promise.race([calling, closed]);
    expect((await running()).join())
      .to.include('kube-apiserver')
      .and.include('webhookset.js run');
    child.kill('SIGINT');
    expect(await closed).to.eql([1, null]);
    await eventually(async () => expect(await running()).to.be.empty, 5000);
    expect(await readdir(TMPDIR)).to.be.empty;
  });
});
