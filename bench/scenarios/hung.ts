import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { configurationName } from '../../src/api/names.js';
import { configMaps, mutatingConfigurations } from '../../src/kube/resources.js';
import { ApiProxy } from '../../test/support/proxy.js';
import { eventually } from '../../test/support/wait.js';
import { median, range, short, timed } from '../support/numbers.js';
import { Program, programPath } from '../support/program.js';
import { applyReady, hosted, watchUntil } from '../support/sets.js';

const EDITS = 15;

/** Returns a function that times how long an event waits behind a handler that takes `ms`. */
async function sharedQueue(bench, cluster) {
  const namespace = await cluster.namespace();
  const env = { KUBECONFIG: cluster.plane.kubeconfig, NAMESPACE: namespace };
  const peer = new Program(programPath('shared-queue.js'), { env });
  bench.defer(() => peer.stop());
  const handled = (name, ms = 0) =>
    Promise.all([
      peer.next().then(({ started }) => assert.equal(started, name)),
      cluster.client.create(configMaps, { metadata: { name, namespace }, data: { ms: String(ms) } }),
    ]);
  await handled('first');
  return async (ms) => {
    await handled('stuck', ms);
    return timed(() => handled('other'));
  };
}

/** A proxy leaves one webhook's writes unanswered, while another webhook of the same set is edited. */
export async function hung(bench) {
  const duration = bench.scaled(30_000);
  const proxy = await ApiProxy.start({
    cluster: await bench.cluster(),
    defer: (step) => bench.defer(step),
    finally: (step) => bench.finally(step),
  });
  const { cluster } = await bench.operator({ kubeconfig: proxy.kubeconfig });
  const [stuck, other] = hosted(2);
  await applyReady(cluster, ['hung'], [stuck, other]);
  const waitBehind = await sharedQueue(bench, cluster);

  const edit = async (timeoutSeconds) => {
    await cluster.applySet('hung', [stuck, Object.assign(other, { timeoutSeconds })]);
    const registered = ({ webhooks }) => webhooks[0].timeoutSeconds === timeoutSeconds;
    await watchUntil(cluster, mutatingConfigurations, [configurationName('hung', other)], registered);
  };
  const editTimes = async (pause) => {
    const times = [];
    for (const index of range(EDITS)) {
      times.push(await timed(() => edit(index + 1)));
      await sleep(pause);
    }
    return times;
  };
  const before = await editTimes(300);

  const held = [];
  proxy.intercept = ({ method, path }, response) =>
    method !== 'GET' && path.endsWith(configurationName('hung', stuck)) && held.push(response);
  stuck.timeoutSeconds = 5;
  await cluster.applySet('hung', [stuck, other]);
  await eventually(() => assert(held.length > 0, 'the reconciler did not hang'));
  const [hanging, peer] = await Promise.all([editTimes(duration / EDITS), waitBehind(duration)]);
  proxy.reset();
  for (const response of held) response.destroy();
  await cluster.ready('hung');
  const healthy = median([...before, ...(await editTimes(300))]);
  return [
    {
      measure: "One reconciler hung for 30 s: delay to another webhook's edit",
      value: median(hanging) - healthy,
      limit: 25,
      unit: ' ms',
      beside: `An edit takes ${short(healthy)} ms otherwise. The one queue of \`@dot-i/k8s-operator\`: ${short(peer / 1000)} s`,
    },
  ];
}
