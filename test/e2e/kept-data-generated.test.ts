import { expect } from 'chai';
import { printJson } from '../../src/common/json.js';
import { Random } from '../../src/conversion/proof/objects/random.js';
import { BACKENDS, SCHEMAS, specIn, VERSIONS, viewsOf } from '../support/generated-widgets.js';
import { annotationOf, widgetCrd } from '../support/kept-data.js';
import { useOperator } from '../support/suite.js';

const SEED = Number(process.env.SEED ?? 1);
const OBJECTS = Number(process.env.CASES ?? 6);
const STEPS = 5;

const FORGED = annotationOf({
  v1: [{ path: ['spec', 'legacy'], value: true, default: false }],
  v2: [{ path: ['spec', 'scale', 'surge'], value: 999, parents: 1 }],
  v3: [{ path: ['spec', 'novel'], value: [999] }],
});

describe('generated objects and clients on an API server', () => {
  const t = useOperator({ args: ['--allow-plugin-code'] });

  /** Each but `apply` writes a whole spec. Each has no annotation of ours to send, or a forged one. */
  const clientsOf = (crd, name) => {
    const patch = (version, body) => t.cluster.patch(crd.at(version), { metadata: { name } }, body);
    return {
      // The API server can fail an apply at random, whatever the webhook answers (kubernetes/kubernetes#117356).
      apply: (version, { marker }, annotations) =>
        crd.apply(version, { metadata: { annotations }, spec: { marker } }, 'gitops', name).catch((error) => {
          if (!error.message.includes('invalid metadata of type <nil> in input object')) throw error;
          return patch(version, { spec: { marker } });
        }),
      replace: (version, spec, annotations) =>
        crd.replace(version, { metadata: { annotations }, spec }, name),
      patch: (version, spec, annotations = {}) =>
        patch(version, [
          { op: 'add', path: '/spec', value: spec },
          { op: 'add', path: '/metadata/annotations', value: annotations },
        ]),
    };
  };

  for (const [backend, storage] of [
    ['rules', 'v1'],
    ['rules', 'v3'],
    ['code', 'v2'],
  ]) {
    it(`loses and forges nothing with ${backend}, and ${storage} stored`, async function () {
      this.timeout(Math.max(this.timeout(), OBJECTS * 5000));
      const crd = await widgetCrd(t, SCHEMAS, storage);
      await t.cluster.live('generated', [crd.webhook(BACKENDS[backend])]);
      await crd.converts('v2', { scale: { surge: 1 } });
      await crd.converts('v1', { size: '01' });

      async function life(name, random) {
        const story = [`seed ${SEED}, object ${name}`];
        const views = (object = name) => viewsOf(crd, object);
        const same = (actual, expected) => expect(actual, story.join('\n')).to.eql(expected);
        // Its twin gets the same specs from a client that leaves the annotation alone.
        const twin = `${name}-twin`;
        const first = random.pick(VERSIONS);
        const created = specIn(first, random);
        story.push(`create in ${first}: ${printJson(created)}`);
        for (const one of [name, twin]) await crd.create(first, { spec: created }, one);
        let before = await views();
        same(before[first], created);

        for (let step = 0; step < STEPS; step++) {
          const [version, verb] = [random.pick(VERSIONS), random.pick(['replace', 'patch', 'apply'])];
          const annotations = random.pick([undefined, { other: 'yes' }, FORGED]);
          const marker = `step ${step}`;
          const rewrites = verb !== 'apply' && random.chance(0.4);
          const spec = { ...(rewrites ? specIn(version, random) : before[version]), marker };
          story.push(`${verb} in ${version}, with ${Object.keys(annotations ?? {})}: ${printJson(spec)}`);
          await clientsOf(crd, name)[verb](version, spec, annotations);
          await t.cluster.client.replace(crd.at(version), { ...(await crd.get(version, twin)), spec });

          const after = await views();
          same(after[version], spec);
          same(after, await views(twin));
          if (!rewrites) for (const one of VERSIONS) same(after[one], { ...before[one], marker });
          before = after;
        }

        const exported = random.pick(VERSIONS);
        const { metadata, spec } = await crd.get(exported, name);
        story.push(`restore from ${exported}`);
        await crd.create(exported, { metadata: { annotations: metadata.annotations }, spec }, `${name}-copy`);
        same(await views(`${name}-copy`), before);
      }

      for (let index = 0; index < OBJECTS; index++)
        await life(`w${index}`, new Random(SEED * 100_000 + storage.at(-1) * 10_000 + index));
    });
  }
});
