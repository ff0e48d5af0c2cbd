import assert from 'node:assert/strict';
import { EVERY_ACTION } from '../../test/support/mutations.js';
import { interleave } from '../support/caller.js';
import { range, short } from '../support/numbers.js';
import { startFloor } from '../support/peers.js';
import { podReview } from '../support/reviews.js';
import { applyReady, endpointOf, ON_PODS } from '../support/sets.js';

/** A Pod on which every step acts, with `times` as many containers, and the check of its patch. */
function exchangeOf(times) {
  const review = podReview();
  const { metadata, spec } = review.request.object;
  metadata.labels.old = 'yes';
  spec.containers = range(times)
    .flatMap(() => spec.containers)
    .map((container, index) => ({
      ...container,
      name: index === 0 ? 'web' : `app-${index}`,
      image: `billing/${container.name}:2.14.3`,
      env: container.env.map((one) => (one.name === 'REGION' ? { ...one, name: 'ZONE' } : one)),
    }));
  return {
    body: Buffer.from(JSON.stringify(review)),
    // The two steps on all containers act on each, and the others once.
    check: ({ patch }) =>
      assert.equal(
        JSON.parse(Buffer.from(patch, 'base64')).length,
        EVERY_ACTION.length - 2 + 2 * spec.containers.length,
      ),
  };
}

/** CPU per call of nine steps that use every action, beside the floor and on a larger Pod. */
export async function mutations(bench) {
  const { cluster, operator } = await bench.operator();
  await cluster.namespace(podReview().request.namespace, { team: 'payments' });
  const webhook = { name: 'steps', ...ON_PODS, mutations: EVERY_ACTION };
  await applyReady(cluster, ['mutations'], [webhook]);
  const endpoint = await endpointOf(cluster, operator, 'mutations', webhook);
  const [small, large] = [exchangeOf(1), exchangeOf(10)];
  const round = async (target, exchange, count) => {
    const caller = await bench.caller(target, exchange);
    return () => caller.cpuPerCall(bench.scaled(count));
  };
  const contenders = {
    floor: await round(await startFloor(bench), { ...bench.labelling, body: small.body }, 3000),
    small: await round(endpoint, small, 3000),
    large: await round(endpoint, large, 1000),
  };
  const { of, ratio } = await bench.profiled('mutations', operator, () => interleave(9, contenders));
  return [
    {
      measure: 'CPU per call of nine `mutations` steps, against the floor',
      value: ratio('small', 'floor'),
      limit: 1.5,
      unit: '×',
      beside: `${short(of('small'))} and ${short(of('floor'))} µs`,
    },
    {
      measure: 'The same with 20 containers against 2',
      value: ratio('large', 'small'),
      limit: 10,
      unit: '×',
      beside: `The review is ${short(large.body.length / small.body.length)}× as large`,
    },
  ];
}
