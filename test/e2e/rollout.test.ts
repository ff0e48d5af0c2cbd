import { readFileSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse, stringify } from 'yaml';
import { ROOT } from '../../hack/control-plane/index.js';
import { pathOf, resource } from '../../src/kube/resources.js';
import { Backend } from '../support/backend.js';
import { Cluster } from '../support/cluster.js';
import { drain, podsIn, WITH_WORKLOADS } from '../support/drain.js';
import { Reader } from '../support/reader.js';
import { Replica } from '../support/replica.js';
import { entryOf } from '../support/status.js';
import { constantly, eventually } from '../support/wait.js';
import { pod, pods } from '../support/webhooks.js';
import { writerFor } from '../support/writer.js';
import { requireTeam } from './fixtures/team-server.mjs';

const deployments = resource('apps/v1', 'Deployment', 'deployments');
const DENIAL = 'a team label is needed';

const page = readFileSync(join(ROOT, 'docs/rollout.md'), 'utf8');
/** Each block of commands, with the lines that the page shows as its output. */
const [SETUP, ...STEPS] = [...page.matchAll(/^```sh\n(.*?)^```\n(?:\n```text\n(.*?)\n```)?/gms)].map(
  ([, script, shown]) => ({ script, shown: shown?.split('\n') ?? [] }),
);
const [MUTATIONS, SERVICE] = [...page.matchAll(/^```yaml\n(.*?)^```/gms)].map(([, block]) => parse(block));

/**
 * Writes all the time, and holds each answer against what the rule may do in that place at that moment: `shadow` and
 * `enforced` allow one outcome, and `changing` both.
 */
function constantWrites(api) {
  const stages = { staging: 'shadow', default: 'shadow' };
  const lastOutcome = {};
  const { spec } = pod();

  async function create(namespace, labels) {
    const metadata = { generateName: 'load-', labels };
    const { ok, body } = await api.send({
      method: 'POST',
      path: pathOf(pods, namespace),
      body: { metadata, spec },
    });
    if (ok) await api.must({ method: 'DELETE', path: pathOf(pods, namespace, body.metadata.name) });
    else expect(body.message).to.include(DENIAL);
    return ok && body.metadata.labels?.team === labels?.team ? 'shadow' : 'enforced';
  }
  const breakingTheRule = (namespace) => async () => {
    const stage = stages[namespace];
    const outcome = await create(namespace);
    if (stage === stages[namespace] && stage !== 'changing') expect(outcome, namespace).to.equal(stage);
    lastOutcome[namespace] = outcome;
  };
  const keepingTheRule = async () => expect(await create('staging', { team: 'a' })).to.equal('shadow');

  const writers = [...Object.keys(stages).map(breakingTheRule), keepingTheRule];
  const loads = writers.map((write) => constantly(write, 1, 40));
  const pass = () => Promise.all(loads.map((load) => load.pass(3)));
  return {
    pass,
    /** Runs a step that moves these namespaces to a stage. Any other namespace must stay as it is throughout. */
    async moving(names, stage, step) {
      for (const name of names) stages[name] = 'changing';
      await step();
      for (const name of names) {
        await eventually(() => expect(lastOutcome[name], name).to.equal(stage));
        stages[name] = stage;
      }
      await pass();
    },
    stop: async () =>
      (await Promise.all(loads.map((load) => load.stop()))).flatMap(({ failures }) => failures),
  };
}

// It has a cluster of its own, because the page names its namespaces and audits them all.
describe('docs/rollout.md', () => {
  const deferred = [];
  let cluster, operator, writer;

  before('start a cluster and an operator', async () => {
    cluster = await Cluster.start(WITH_WORKLOADS);
    operator = await Replica.start(cluster);
    writer = writerFor(cluster);
  });
  beforeEach('set the scene', async () => {
    const { status, output } = await (await Reader.start(cluster)).shell(SETUP.script);
    expect(status, output).to.equal(0);
    await podsIn(cluster, 'shop', 1);
    await eventually(() => cluster.admit(pods, pod('staging')));
  });
  afterEach('clean up', async () => {
    await cluster.deleteSets();
    for (const step of deferred.splice(0).reverse()) await step();
    await cluster.kubectl(['delete', 'namespace', 'shop', 'staging']);
  });
  after('stop them', async () => {
    writer?.close();
    await operator?.stop();
    await cluster?.stop();
  });

  /** `backend` replaces the page's policy, and `expectation` that of its second case. */
  async function followThePage({ backend, expectation, testFlags = '' } = {}) {
    const reader = await Reader.start(cluster);
    const steps = [...STEPS];
    /** Runs the next block, which must hold `command`. */
    async function next(command, expected = 0, flags = '') {
      const { script, shown } = steps.shift();
      expect(script).to.include(command);
      const { status, output } = await reader.shell(script.trimEnd() + flags);
      expect(status, `${script}\n${output}`).to.equal(expected);
      for (const line of backend ? [] : shown) expect(output).to.include(line);
      return output;
    }
    async function edit(name, change) {
      const content = parse(await readFile(join(reader.dir, name), 'utf8'));
      change(content);
      await writeFile(join(reader.dir, name), stringify(content));
    }
    const mutates = Boolean(backend?.mutations);
    const verdict = mutates ? 'Mutate' : 'Deny';

    await next('cat > set.yaml');
    if (backend)
      await edit('set.yaml', ({ spec }) => Object.assign(spec.webhooks[0], { policy: undefined }, backend));
    if (expectation) await edit('cases.yaml', ({ cases }) => (cases[1].expect = expectation));
    expect(await next('webhookset test', 0, testFlags)).to.include('2 passed, 0 failed');

    const load = constantWrites(writer.api);
    deferred.push(load.stop);
    await next('"Shadow"');
    await load.pass();
    const audit = await next('webhookset audit', 1);
    expect(audit)
      .to.match(new RegExp(`${verdict} +Deployment legacy:`))
      .and.to.include(' 0 errors.');

    expect(await next('--dry-run=server')).to.match(
      backend ? new RegExp(`Warning: shadow teams/label: ${verdict}`) : /Warning: .*a team label/,
    );
    if (backend) {
      const counted = (set) => entryOf(set, 'label').shadow[mutates ? 'mutated' : 'denied'];
      await cluster.until('teams', (set) => expect(counted(set)).to.be.above(0), 90_000);
    }
    expect(await next('webhookset status')).to.match(
      backend ? /shadow: \d+ calls, .* 0 failed, 0 dropped/ : /mode: Shadow/,
    );

    await next('--exceptions', 1);
    expect(await next('exceptions.yaml'))
      .to.include('exception for namespace shop; workloads CronJob/nightly, Deployment/legacy')
      .and.to.include('expires in 29d');

    await load.moving(['staging'], 'enforced', () => next('enforceIn'));
    await load.moving(['default'], 'enforced', () => next('"Enforce"'));
    await drain(cluster, 'shop', 1);
    await next('create deployment new', backend ? 0 : 1);
    expect(Boolean(await cluster.client.get(deployments, 'new', 'shop'))).to.equal(Boolean(backend));
    if (backend?.service)
      await eventually(async () =>
        expect(await cluster.kubectl(['get', 'events', '-n', 'shop'])).to.include(DENIAL),
      );
    // No kubelet makes the restarted Pod ready, so the one before it stays.
    const made = await podsIn(cluster, 'shop', mutates ? 3 : 2);
    expect(made.map(({ metadata: { labels } }) => [labels.app, labels.team])).to.eql([
      ['legacy', undefined],
      ['legacy', undefined],
      ...(mutates ? [['new', 'unowned']] : []),
    ]);
    await load.moving(['staging', 'default'], 'shadow', () => next('"Shadow"'));

    expect(await load.stop()).to.eql([]);
    expect(steps).to.eql([]);
  }

  it('fails and misses no write for a policy', () => followThePage()).timeout(400_000);

  it('fails and misses no write for mutations', () => {
    const expectation = parse(/case expects `(.*?)`/.exec(page)[1]);
    return followThePage({ backend: MUTATIONS, expectation });
  }).timeout(400_000);

  it('fails and misses no write for a service', async () => {
    const server = (await Backend.start({ cluster, defer: (step) => deferred.push(step) })).follow();
    // A call that the operator abandons ends its request early.
    const listener = (...exchange) => requireTeam(...exchange).catch(() => exchange[1].destroy());
    server.servers[0].server.removeAllListeners('request').on('request', listener);
    const { reference: service, secretName } = server;
    const command = `"${process.execPath}" "${join(ROOT, 'test/e2e/fixtures/team-server.mjs')}"`;
    await followThePage({
      backend: { ...SERVICE, service, tls: { secretName } },
      testFlags: ` --backend '${service.namespace}/${service.name}=${command}'`,
    });
  }).timeout(400_000);
});
