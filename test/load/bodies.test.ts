import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import https from 'node:https';
import { join } from 'node:path';
import { expect } from 'chai';
import { ROOT } from '../../hack/control-plane/index.js';
import { MIB } from '../../src/common/budget.js';
import { crds, resource } from '../../src/kube/resources.js';
import { decoded } from '../support/backend.js';
import { callHosted, hostedCalls } from '../support/hosted.js';
import { webhookset } from '../support/replica.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { ON_CONFIGMAPS } from '../support/webhooks.js';
import { crdOf, integer, object, string } from '../unit/conversion/widgets.js';
import { reviewOf } from '../unit/server/support.js';

const LIMIT = 1024 * MIB;
const v1 = object({ spec: object({ size: integer, endpoint: string, note: string }) });
const v2 = object({ spec: object({ replicas: integer, host: string, port: integer, note: string }) });
const fields = [
  { from: '/spec/size', to: '/spec/replicas' },
  { from: '/spec/endpoint', to: '/spec/host' },
];
const BY_RULES = { conversion: { hub: 'v2', versions: [{ name: 'v1', fields }] } };
const SMALL = {
  name: 'small',
  type: 'Mutating',
  rules: ON_CONFIGMAPS,
  defaults: [{ path: '/metadata/labels/team', value: 'unowned' }],
};

(process.platform === 'linux' ? describe : describe.skip)('large bodies in a container of 1 GiB', () => {
  const t = useCluster();

  /** An operator that is killed at the limit, as the kernel would, with a conversion and a small webhook. */
  async function start(backend) {
    const { cluster } = t;
    const replica = await t.replica({
      args: ['--allow-plugin-code'],
      env: {
        MALLOC_ARENA_MAX: '2',
        NODE_OPTIONS: `--import=data:text/javascript,process.constrainedMemory=()=>${LIMIT}`,
      },
    });
    const status = `/proc/${replica.child.pid}/status`;
    const peak = () => 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(status, 'utf8'))?.[1]);
    const cap = setInterval(() => replica.running && peak() > LIMIT && replica.child.kill('SIGKILL'), 20);
    t.defer(async () => {
      clearInterval(cap);
      // Only an operator can let the set go.
      if (!replica.running) await replica.start();
    });

    const group = `${cluster.unique('lists')}.example.com`;
    const metadata = { name: `widgets.${group}` };
    await cluster.apply(crds, { metadata, spec: { ...crdOf({ v1, v2 }).spec, group, scope: 'Cluster' } });
    t.finally(() => cluster.delete(crds, { metadata }));
    await cluster.live('lists', [
      { name: 'widgets', type: 'Conversion', crd: metadata.name, ...backend },
      SMALL,
    ]);
    const [small, converter] = await hostedCalls(cluster, 'lists');
    const threads = () => readdirSync(`/proc/${replica.child.pid}/task`).length;
    return { group, small, converter, peak, threads };
  }

  function listOf(group, bytes) {
    const labels = Object.fromEntries([...'abcdefghijkl'].map((key) => [`example.com/${key}`, key]));
    const widget = (size) =>
      JSON.stringify({
        apiVersion: `${group}/v1`,
        kind: 'Widget',
        metadata: { name: `widget-${size}`, labels },
        spec: { size, endpoint: 'db:80' },
      });
    const count = Math.floor(bytes / (widget(999_999).length + 1));
    const request = { uid: 'u1', desiredAPIVersion: `${group}/v2`, objects: ['@'] };
    const review = { kind: 'ConversionReview', apiVersion: 'apiextensions.k8s.io/v1', request };
    const [head, tail] = JSON.stringify(review).split('"@"');
    const objects = Array.from({ length: count }, (_, size) => widget(size));
    return { count, body: Buffer.from(head + objects.join() + tail) };
  }

  /** Resolves to the status and the end of the answer. */
  async function post({ caBundle, service: { name, namespace, path, port } }, body, headers = {}) {
    const outgoing = https.request({
      host: '127.0.0.1',
      port,
      path: `${path}?timeout=30s`,
      method: 'POST',
      agent: false,
      servername: `${name}.${namespace}.svc`,
      ca: decoded(caBundle),
      headers: { 'content-type': 'application/json', connection: 'keep-alive', ...headers },
    });
    const [response] = await once(outgoing.end(body), 'response');
    let end = '';
    for await (const chunk of response) end = (end + chunk.subarray(-300)).slice(-300);
    outgoing.destroy();
    return { status: response.statusCode, end };
  }

  function expectConverted({ status, end }, { count }, rest = { host: 'db:80' }) {
    expect(status, end).to.equal(200);
    const [, spec] = /"spec":({[^{}]*})}]}}$/.exec(end) ?? expect.fail(end);
    expect(JSON.parse(spec)).to.eql({ replicas: count - 1, ...rest });
  }

  it('converts six lists of 34 MB at once, on another thread, within 600 MB', async () => {
    const { group, small, converter, peak, threads } = await start(BY_RULES);
    const [list, before] = [listOf(group, 34e6), threads()];
    const framings = [{}, { 'transfer-encoding': 'chunked' }];
    const answers = Promise.all([0, 0, 0, 1, 1, 1].map((how) => post(converter, list.body, framings[how])));
    expect((await callHosted(small)).allowed).to.equal(true);
    for (const answer of await answers) expectConverted(answer, list);
    expect(threads()).to.be.above(before);
    expect(peak()).to.be.below(600e6);
  });

  it('converts a list of the stated limit, and refuses a longer one', async () => {
    const { group, converter, peak } = await start(BY_RULES);
    const list = listOf(group, 192 * MIB - 200);
    expectConverted(await post(converter, list.body), list);
    expect(peak()).to.be.below(700e6);
    expect(await post(converter, '', { 'content-length': 192 * MIB + 1 })).to.eql({
      status: 413,
      end: `the body is larger than ${192 * MIB} bytes`,
    });
  });

  it("converts a list by code that would not fit in its module's memory", async () => {
    const { stdout: code } = await webhookset(['build', join(ROOT, 'test/e2e/fixtures/databases.ts')]);
    const { group, converter, peak } = await start({ plugin: { name: 'databases', code } });
    const list = listOf(group, 70e6);
    expectConverted(await post(converter, list.body), list, { host: 'db', port: 80 });
    expect(peak()).to.be.below(600e6);
  });

  it('answers 300 reviews of 3 MiB at once', async () => {
    const { small, peak } = await start(BY_RULES);
    const body = Buffer.from(JSON.stringify(reviewOf({ metadata: {}, data: { a: 'x'.repeat(3 * MIB) } })));
    const answers = await Promise.all(Array.from({ length: 300 }, () => post(small, body)));
    const refused = answers.filter(({ status }) => status !== 200);
    for (const { end } of refused) expect(end).to.include('no memory left for calls to this webhook');
    expect(refused.length).to.be.below(100);
    expect(peak()).to.be.below(600e6);
  });

  it('serves a long list to the API server, in order', async () => {
    const { group } = await start(BY_RULES);
    const at = (version) => resource(`${group}/${version}`, 'Widget', 'widgets');
    const specs = [0, 1, 2, 3, 4, 5].map((size) => ({ size, note: '"é,]'.repeat(60_000) }));
    for (const spec of specs)
      await eventually(async () => {
        const stored = await t.cluster.apply(at('v1'), { metadata: { name: `w${spec.size}` }, spec });
        expect(stored.spec.size).to.equal(spec.size);
      });
    const { items } = await t.cluster.client.list({ resource: at('v1') });
    expect(items.map(({ spec }) => spec)).to.eql(specs);
  });
});
