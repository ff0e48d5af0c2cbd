import { startControlPlane } from '../../hack/control-plane/index.js';
import { crds } from '../../src/kube/resources.js';
import { Cluster } from '../../test/support/cluster.js';
import { configuration } from '../../test/support/doctor.js';
import { documents, explainCommand, install, setting, Vendor } from '../../test/support/explain.js';
import { pod } from '../../test/support/webhooks.js';
import { median, range, repeat, short, timed } from '../support/numbers.js';

const WEBHOOKS = 20;
const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };

/** A cluster where half of the webhooks each add a label to a Pod, and the others allow it. */
async function chained(bench, vendor) {
  const cluster = new Cluster(await startControlPlane());
  bench.defer(() => cluster.stop());
  const configurations = range(WEBHOOKS).map((at) => {
    const name = `hook${at}`;
    return at % 2
      ? configuration(name, [vendor.entry(name, 'default')])
      : configuration(name, [vendor.entry(name, 'default', setting(name))], 'Mutating');
  });
  await install(cluster, configurations);
  return cluster;
}

/** On clusters of its own, as a thousand CRDs would slow the other scenarios. */
export async function explain(bench) {
  const vendor = await Vendor.start();
  bench.defer(() => vendor.close());
  const [plain, crowded] = [await chained(bench, vendor), await chained(bench, vendor)];
  await repeat(bench.scaled(1000), 4, (at) => {
    const [group, plural] = [`app${Math.floor(at / 10)}.example.com`, `kind${at}s`];
    const versions = [{ name: 'v1', served: true, storage: true, schema }];
    return crowded.client.create(crds, {
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: 'Namespaced', names: { kind: `Kind${at}`, plural }, versions },
    });
  });

  async function run({ plane }, count) {
    const pods = range(count).map((at) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      ...pod('default', `web-${at}`),
    }));
    const args = ['-f', '-', '-o', 'json', `--kubeconfig=${plane.kubeconfig}`];
    const { status, stdout, stderr } = await explainCommand(args, { input: documents(pods) });
    vendor.requests = [];
    const objects = status === 0 ? JSON.parse(stdout).objects : [];
    const changes = objects.flatMap(({ steps }) => steps).filter(({ result }) => result === 'Changed');
    if (changes.length !== (count * WEBHOOKS) / 2 || !objects.every(({ compared }) => compared))
      throw new Error(`explain did not show every change: ${stderr}${stdout.slice(0, 2000)}`);
  }

  const rounds = [];
  while (rounds.length < bench.scaled(5)) {
    let bare;
    const start = await timed(async () => (bare = await startControlPlane()));
    await bare.stop();
    rounds.push([start, await timed(() => run(plain, 1)), await timed(() => run(crowded, 1))]);
  }
  const [start, one, withCrds] = range(3).map((column) => median(rounds.map((round) => round[column])));
  const many = await timed(() => run(plain, bench.scaled(500)));
  const row = (measure, limit, ours, baseline) => ({
    measure,
    value: ours / baseline,
    limit,
    unit: '×',
    beside: `${short(ours / 1000)} s against ${short(baseline / 1000)} s`,
  });
  return [
    row(
      `\`explain\` of a Pod through ${WEBHOOKS} webhooks, against the start of its control plane`,
      1.5,
      one,
      start,
    ),
    row('`explain` of 500 Pods, against one', 10, many, one),
    row('`explain` in a cluster with 1,000 CRDs, against one with none', 1.5, withCrds, one),
  ];
}
