import { json } from 'node:stream/consumers';
import { expect } from 'chai';
import fc from 'fast-check';
import { webhook } from '../../src/api/webhook.js';
import { systemClock } from '../../src/common/clock.js';
import { Limiter } from '../../src/common/limiter.js';
import { Caches } from '../../src/kube/caches.js';
import { mutatingConfigurations, pathOf, resource } from '../../src/kube/resources.js';
import { refusedSteps } from '../../src/mutation/refusals.js';
import { loadHandler } from '../../src/plugins/load.js';
import { Deadline } from '../../src/server/deadlines.js';
import { admitDirectly } from '../../src/server/direct.js';
import { patchOf } from '../../src/server/draft.js';
import { builtInCatalog } from '../../src/typecheck/index.js';
import { Cluster } from '../support/cluster.js';
import { recordingServer } from '../support/https.js';
import { arbitraryPod, arbitrarySteps } from '../support/pod-samples.js';
import { eventually } from '../support/wait.js';
import { pod, pods, rule } from '../support/webhooks.js';
import { writerFor } from '../support/writer.js';

// For a longer run: CASES=20000 SEED=2.
const CASES = Number(process.env.CASES ?? 600);
const SEED = Number(process.env.SEED ?? 1);
const PODS_PER_WEBHOOK = CASES > 2000 ? 20 : 4;

const deployments = resource('apps/v1', 'Deployment', 'deployments');
const limitRanges = resource('v1', 'LimitRange', 'limitranges');
const serviceAccounts = resource('v1', 'ServiceAccount', 'serviceaccounts');

/** By namespace. */
const LIMITS = {
  free: [],
  defaulted: [
    { type: 'Container', default: { memory: '512Mi' }, defaultRequest: { memory: '100Mi', cpu: '100m' } },
  ],
  bounded: [
    {
      type: 'Container',
      min: { cpu: '50m' },
      max: { cpu: '1', memory: '2Gi' },
      default: { cpu: '400m', memory: '1Gi' },
      maxLimitRequestRatio: { cpu: '4' },
    },
    { type: 'Pod', max: { cpu: '1500m' } },
  ],
};

const RULES = [rule(['pods']), rule(['deployments'], ['CREATE'], 'apps')];

/** As `defaults`, it has only the values, and is for Pods alone. */
function webhookOf(steps, asDefaults) {
  const common = { name: 'steps', type: 'Mutating', rules: RULES };
  const defaults = steps
    .filter((step) => 'value' in step)
    .map(({ path, value }) => ({ path: path.replace('/$pod', ''), value }));
  return webhook.parse(
    asDefaults && defaults.length > 0 ? { ...common, defaults } : { ...common, mutations: steps },
  );
}

/** Fails unless the steps leave their own result alone. */
async function verdictOf(route, request) {
  if (!route) throw new Error('no such steps');
  const { object, patch, warnings } = await admitDirectly(request, route, new Deadline());
  const second = await admitDirectly({ ...request, object }, route, new Deadline());
  if (second.patch.length > 0) throw new Error(`a second call: ${JSON.stringify(second.patch)}`);
  return { allowed: true, warnings, patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
}

function changesBetween(...answers) {
  const [before, after] = answers.map(({ body: { metadata, spec } }) => {
    const compared = { labels: { ...metadata.labels, steps: '' }, annotations: metadata.annotations, spec };
    // The token is mounted in a new container after the webhook.
    return JSON.parse(JSON.stringify(compared), (_key, value) => {
      const kept = Array.isArray(value)
        ? value.filter(({ name }) => !name?.startsWith('kube-api-access-'))
        : value;
      return kept?.length === 0 ? undefined : kept;
    });
  });
  return patchOf(before, after);
}

describe('steps that do not overwrite, beside the API server', function () {
  this.timeout(60_000 + CASES * 200);
  let cluster, server, writer, environment;
  /** By the label `steps`. They are served here, because the operator would take seconds for each. */
  const routes = new Map();
  before(async () => {
    cluster = await Cluster.start({ serviceAccountAdmission: true });
    const create = (apiVersion, kind, plural, object) =>
      cluster.client.create(resource(apiVersion, kind, plural), object);
    await create('scheduling.k8s.io/v1', 'PriorityClass', 'priorityclasses', {
      metadata: { name: 'high' },
      value: 9,
    });
    await create('node.k8s.io/v1', 'RuntimeClass', 'runtimeclasses', {
      metadata: { name: 'sandbox' },
      handler: 'sandbox',
      overhead: { podFixed: { cpu: '10m' } },
      scheduling: { nodeSelector: { runtime: 'sandbox' } },
    });
    for (const [namespace, limits] of Object.entries(LIMITS)) {
      await cluster.namespace(namespace);
      await cluster.client.create(serviceAccounts, { metadata: { name: 'other', namespace } });
      if (limits.length > 0)
        await cluster.client.create(limitRanges, { metadata: { name: 'all', namespace }, spec: { limits } });
    }
    const logger = { child: () => logger, debug() {}, warn() {} };
    const options = { client: cluster.client, clock: systemClock, logger };
    environment = { ...options, caches: new Caches(options) };
    server = await recordingServer();
    server.answer = async (request, response) => {
      server.requests.length = 0;
      // The API server never retries a call that meets a closing connection.
      request.socket.server.keepAliveTimeout = 120_000;
      const { request: asked, ...review } = await json(request);
      const verdict = await verdictOf(routes.get(asked.object.metadata.labels?.steps), asked).catch(
        ({ message }) => ({ allowed: false, status: { message } }),
      );
      response.setHeader('content-type', 'application/json');
      response.end(JSON.stringify({ ...review, response: { uid: asked.uid, ...verdict } }));
    };
    await cluster.client.create(mutatingConfigurations, {
      metadata: { name: 'steps' },
      webhooks: [
        {
          name: 'steps.example.com',
          clientConfig: { url: `https://127.0.0.1:${server.port}/`, caBundle: btoa(server.ca) },
          rules: RULES,
          objectSelector: { matchExpressions: [{ key: 'steps', operator: 'NotIn', values: ['none'] }] },
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          timeoutSeconds: 30,
        },
      ],
    });
    writer = writerFor(cluster);
  });
  after(async () => {
    writer?.close();
    await cluster?.stop();
    await server?.close();
  });

  /** The label `steps` chooses the webhook. */
  const admit = (kind, { metadata, spec }, namespace, steps = 'none') =>
    writer.api.send({
      method: 'POST',
      path: pathOf(kind, namespace),
      query: { dryRun: 'All' },
      body: {
        metadata: { name: 'probe', labels: { ...metadata.labels, steps }, annotations: metadata.annotations },
        spec,
      },
    });
  const deploymentOf = (template) => ({
    metadata: {},
    spec: { selector: { matchLabels: { app: 'a' } }, template },
  });

  /** Those that the API server admits with no webhook, each as a Pod and, if it can be one, as a template. */
  async function validSubjects(count) {
    const candidates = fc.sample(fc.tuple(arbitraryPod, fc.constantFrom(...Object.keys(LIMITS))), {
      seed: SEED,
      numRuns: count,
      unbiased: true,
    });
    const found = await new Limiter(8).map(candidates, async ([body, namespace]) => {
      if (!(await admit(pods, body, namespace)).ok) return [];
      const isMirror = body.metadata.annotations?.['kubernetes.io/config.mirror'];
      return [
        {
          body,
          namespace,
          template: !isMirror && (await admit(deployments, deploymentOf(body), namespace)).ok,
        },
      ];
    });
    return found.flat();
  }

  /** What is wrong with the outcome, if anything. */
  async function faultIn(kind, body, namespace, name, tally) {
    const first = await admit(kind, body, namespace, name);
    if (!first.ok) return first.body.message;
    tally.cases++;
    if (first.warnings.some((text) => /^(mutations|defaults)\[/.test(text))) tally.yielded++;
    if (kind === deployments) {
      const made = await admit(pods, first.body.spec.template, namespace);
      if (!made.ok) return `its Pod: ${made.body.message}`;
    }
    // A LimitRange fills in more after the webhook, so that steps would then see another Pod.
    if (LIMITS[namespace].length > 0) return undefined;
    const second = await admit(kind, first.body, namespace, name);
    if (second.ok && changesBetween(first, second).length === 0) return undefined;
    // The API server itself changes some Pods that it has admitted before, or refuses them.
    const plain = await admit(kind, first.body, namespace);
    if (!plain.ok) return undefined;
    const changes = second.ok ? changesBetween(plain, second) : [second.body.message];
    return changes.length > 0 ? `the second pass: ${JSON.stringify(changes)}` : undefined;
  }

  it('never get a valid Pod or workload refused, and change nothing in a second pass', async () => {
    await eventually(async () =>
      expect((await admit(pods, pod(), 'free', 'unknown')).text).to.include('no such steps'),
    );
    const subjects = await validSubjects(Math.min(CASES / 2, 1500));
    const count = Math.ceil(CASES / PODS_PER_WEBHOOK);
    const webhooks = fc
      .sample(arbitrarySteps, { seed: SEED, numRuns: 2 * count, unbiased: true })
      .map((steps, index) => webhookOf(steps, index % 5 === 4))
      .filter((one) => refusedSteps(one).length === 0)
      .slice(0, count);
    const schemas = await builtInCatalog();
    // Keeps the watches open from one webhook to the next.
    const watcher = await loadHandler(webhookOf([{ path: '/spec', value: {} }]), environment);
    const faults = [];
    const tally = { cases: 0, yielded: 0 };
    await new Limiter(8).map(webhooks.entries(), async ([index, one]) => {
      const { handler, release } = await loadHandler(one, environment);
      const name = `steps-${index}`;
      routes.set(name, { type: 'Mutating', handler, schemas });
      for (let at = 0; at < PODS_PER_WEBHOOK && faults.length < 20; at++) {
        const { body, namespace, template } = subjects[(index * PODS_PER_WEBHOOK + at) % subjects.length];
        const [kind, sent] =
          at % 4 === 0 && template && one.mutations ? [deployments, deploymentOf(body)] : [pods, body];
        const fault = await faultIn(kind, sent, namespace, name, tally);
        if (!fault) continue;
        faults.push(
          `${fault}\n  in ${namespace}: ${JSON.stringify(sent)}\n  under ${JSON.stringify(one.mutations ?? one.defaults)}`,
        );
        if (process.env.CASES) console.log(faults.at(-1));
      }
      await release();
      if (process.env.CASES && (index % 50 === 0 || index === count - 1)) console.log(tally);
    });
    await watcher.release();
    expect(faults.length, faults.slice(0, 20).join('\n')).to.equal(0);
    expect(tally.cases).to.be.at.least(CASES);
    expect(tally.yielded).to.be.within(tally.cases / 10, tally.cases * 0.95);
  });
});
