import { expect } from 'chai';
import { parse, parseAllDocuments } from 'yaml';
import { BANNER } from '../../../src/plugins/code/load.js';
import { objectsIn, PAGES, SAMPLES } from '../../support/docs.js';
import { webhookset } from '../../support/replica.js';
import { anything, boolean, crdOf, integer, list, object, string } from '../conversion/widgets.js';
import { matching, requiring } from '../conversion/proof/schemas.js';
import { command, yamlOf } from './command.js';

const specs = (versions) =>
  crdOf(Object.fromEntries(Object.entries(versions).map(([name, spec]) => [name, object({ spec })])));
const setOf = (backend, ...others) => ({
  apiVersion: 'webhookset.dev/v1alpha1',
  kind: 'WebhookSet',
  metadata: { name: 'shop' },
  spec: {
    webhooks: [{ name: 'widgets', type: 'Conversion', crd: 'widgets.example.com', ...backend }, ...others],
  },
});
const ruled = (...fields) => ({ conversion: { hub: 'v2', versions: [{ name: 'v1', fields }] } });

async function report(objects, flags = '', files = {}) {
  const { status, stdout, stderr } = await command(`check -o json -f set.yaml${flags}`, {
    'set.yaml': yamlOf(...objects),
    ...files,
  });
  expect(stderr).to.equal('');
  const { findings, conversions } = JSON.parse(stdout);
  return {
    status,
    ...conversions[0],
    lines: findings.map(({ severity, message }) => `${severity}: ${message}`),
  };
}

const renamed = specs({
  v1: requiring(object({ size: integer, legacy: boolean }), 'size'),
  v2: requiring(object({ replicas: integer, zones: list(string) }), 'replicas'),
});

describe('webhookset check proves a conversion', () => {
  it('shows a forgotten rename, and fails for it under --strict', async () => {
    const files = { f: yamlOf(setOf(ruled()), renamed) };
    const { status, stdout } = await command('check -f f', files);
    expect(stdout).to.match(
      /^f:13:\d+: warning: spec.webhooks\[0\].conversion.versions\[0\]: \/spec\/size is required in v1/,
    );
    expect(stdout).to.include(`shop/widgets converts widgets.example.com
  Fields of v1 that v2 gets only in an annotation:
    /spec/size
    /spec/legacy
  Fields of v2 that v1 gets only in an annotation:
    /spec/replicas
    /spec/zones
  Likely renames from v1 to v2:
    /spec/size -> /spec/replicas (the names are alike)
  Round trips: 2 of 2 passed, with 268 generated objects (seed 1)
`);
    expect([status, (await command('check --strict -f f', files)).status]).to.deep.equal([0, 1]);
  });

  it('fails under --strict for a value that the other schema refuses, and names what it could not examine', async () => {
    const crd = specs({
      v1: object({ size: integer, config: anything }),
      v2: object({ size: { ...integer, minimum: 0 }, config: anything }),
    });
    const { status, stdout } = await command('check --strict -f f', { f: yamlOf(setOf(ruled()), crd) });
    expect(status).to.equal(1);
    expect(stdout)
      .to.include('/spec/size of v2 gets -1 from v1, which its minimum refuses')
      .and.include('Unexamined, because no schema says what they hold:\n    /spec/config of v1\n');
  });

  it('has nothing against the samples and the manual', async () => {
    let proved = 0;
    for (const file of [...SAMPLES, ...PAGES]) {
      const objects = objectsIn(file);
      const hasRules = ({ spec }) => spec?.webhooks?.some(({ conversion }) => conversion);
      if (!objects.some(hasRules)) continue;
      const { lines, roundTrips } = await report(objects, ' --strict');
      expect(lines, file).to.deep.equal([]);
      proved += roundTrips.length;
    }
    expect(proved).to.be.at.least(4);
  });

  for (const flags of ['--samples 0', '--samples 1e3', '--seed -1', '--hub v1', '--suggest --strict'])
    it(`refuses ${flags}`, async () =>
      expect((await command(`check -f f ${flags}`, { f: '' })).status).to.equal(2));

  it('names a constraint of the wrong type', async () => {
    const { lines } = await report([
      setOf(ruled()),
      specs({ v1: { ...string, minLength: 'two' }, v2: string }),
    ]);
    expect(lines[0]).to.equal('error: must be a number');
  });

  describe('that is a plugin', () => {
    const counts = specs({
      v1: object({ size: integer, note: string }),
      v2: object({ replicas: integer, note: string }),
    });
    const moduleOf = (body) => `export default {
      name: 'mine', config: { safeParse: (data) => ({ success: true, data }) },
      init: () => ({ convert(widget, { toVersion }) {
        const { spec = {}, metadata } = widget;
        const up = toVersion === 'v2';
        const move = (from, to) => { spec[to] = spec[from]; delete spec[from]; };
        ${body};
        return widget;
      } }) };`;
    const RENAME = "up ? move('size', 'replicas') : move('replicas', 'size')";
    const run = (body, crd = counts, flags = '') =>
      report([setOf({ plugin: { name: 'mine' } }), crd], ` --plugin ./mine.mjs${flags}`, {
        'mine.mjs': moduleOf(body),
      });

    it('passes one that is sound, and sees which fields it reads', async () => {
      const { status, lines, versions, roundTrips } = await run(RENAME, counts, ' --strict --samples 10');
      expect([status, lines]).to.deep.equal([0, []]);
      expect(versions).to.deep.equal([
        { name: 'v1', annotationOnly: [], hubAnnotationOnly: [], likelyRenames: [] },
      ]);
      expect(roundTrips).to.deep.equal([
        { from: 'v1', via: 'v2', objects: 43 },
        { from: 'v2', via: 'v1', objects: 43 },
      ]);
    });

    for (const [title, body, failure, spec] of [
      ['forgets a field', '', '/spec/size was 1 and came back absent', { size: 1 }],
      [
        'takes zero for absent',
        `${RENAME}; if (!spec.replicas) delete spec.replicas`,
        '/spec/size was 0 and came back absent',
        { size: 0 },
      ],
      [
        'invents a value',
        `${RENAME}; if (up) spec.replicas ??= 1`,
        '/spec/size was absent and came back as 1',
        {},
      ],
      [
        'throws',
        `${RENAME}; if (spec.note?.includes(',')) throw new Error('no commas')`,
        'cannot convert Widget default/example to v2: no commas',
        { note: 'a,b' },
      ],
      [
        'renames the object',
        `${RENAME}; metadata.name = 'x'`,
        'the API server would refuse the result in v2: it changes metadata.name',
      ],
      [
        'writes a bad label',
        `${RENAME}; if (spec.note) metadata.labels = { ...metadata.labels, note: spec.note }`,
        'metadata.labels cannot hold "note": "A b"',
        { note: 'A b' },
      ],
    ]) {
      it(`fails one that ${title}, with the smallest object`, async () => {
        const { status, lines, roundTrips } = await run(body);
        expect(roundTrips[0].failure).to.include(failure);
        const smallest = {
          apiVersion: 'example.com/v1',
          kind: 'Widget',
          metadata: { name: 'example', namespace: 'default' },
          ...(spec && { spec }),
        };
        expect(roundTrips[0].object).to.deep.equal(smallest);
        expect(lines[0]).to.match(/^error: the round trip from v1 to v2 and back fails: /);
        expect([status, parse(lines[0].split('with seed 1:\n')[1])]).to.deep.equal([1, smallest]);
      });
    }

    it('ends one that loops for ever', async () => {
      const { status, lines } = await run(`for (let n = spec.size ?? 0; n < 0; ); ${RENAME}`);
      expect([status, lines.length]).to.deep.equal([1, 1]);
      expect(lines[0])
        .to.include('converting to v2 got no answer')
        .and.include('endless loop')
        .and.include('size: -1');
    });

    it('gives up on one that never answers', async () => {
      const { status, lines } = await run('return new Promise(() => {})');
      expect([status, lines.length]).to.deep.equal([1, 1]);
      expect(lines[0]).to.include('converting to v2 got no answer within 10 s');
    });

    it('warns of what its results lack, and lists what it keeps', async () => {
      const crd = specs({
        v1: object({ size: integer }),
        v2: requiring(object({ replicas: string, zone: string }), 'zone'),
      });
      const keep = `${RENAME}; const notes = (metadata.annotations ??= {});
        if (up) { spec.zone = notes.zone; delete notes.zone } else notes.zone = spec.zone`;
      const { status, lines, versions } = await run(keep, crd);
      expect([status, versions[0].hubAnnotationOnly]).to.deep.equal([0, ['/spec/zone']]);
      expect(lines[0]).to.include('warning: /spec/zone is required in v2, but gets no value from v1');
      expect(lines[1]).to.match(
        /^warning: \/spec\/replicas of v2 gets -?\d+ from v1, which is not of the field's type/,
      );
    });

    it('sees that it reads text of a form that only it writes', async () => {
      const crd = specs({ v1: object({ ref: string }), v2: requiring(object({ id: integer }), 'id') });
      const code = `const notes = (metadata.annotations ??= {});
        if (up) {
          const [, id] = /^urn:id:(-?\\d+)$/.exec(spec.ref) ?? [];
          if (id) spec.id = Number(id); else notes.ref = spec.ref;
        } else spec.ref = spec.id === undefined ? notes.ref : 'urn:id:' + spec.id`;
      const { lines, versions } = await run(code, crd);
      expect(versions[0].annotationOnly).to.deep.equal([]);
      expect(lines.map((line) => line.split(':')[0])).to.deep.equal(['note']);
    });

    it('is not sure of a failure that a CEL rule may exclude', async () => {
      const guarded = (rule) => {
        const withRule = (fields) => ({
          ...object(fields),
          'x-kubernetes-validations': [{ rule: rule.replace('N', Object.keys(fields)[0]) }],
        });
        return specs({
          v1: withRule({ size: integer, note: string }),
          v2: withRule({ replicas: integer, note: string }),
        });
      };
      const lossy = `${RENAME}; if (spec.replicas < 0) spec.replicas = 0`;
      const doubted = await run(lossy, guarded('self.N >= 0'));
      expect(doubted.status).to.equal(0);
      expect(doubted.lines[0])
        .to.match(/^unchecked: the round trip/)
        .and.include('self.size >= 0');
      expect((await run(lossy, guarded("self.note != 'x'"))).status).to.equal(1);
    });

    it('says that it needs the CRD', async () => {
      const { lines } = await report([setOf({ plugin: { name: 'mine' } })], ' --plugin ./mine.mjs', {
        'mine.mjs': moduleOf(''),
      });
      expect(lines).to.deep.equal([
        'unchecked: CRD widgets.example.com is not in the files; pass it with -f to check the conversion',
      ]);
    });

    it('runs the code in a set only under --allow-plugin-code', async () => {
      const input = yamlOf(setOf({ plugin: { name: 'mine', code: moduleOf('') } }), counts);
      const check = (...flags) => webhookset(['check', '--offline', '-f', '-', ...flags], { input });
      expect((await check()).stdout)
        .to.include('0 errors, 1 unchecked')
        .and.not.include('Round trips');
      expect((await check('--allow-plugin-code')).stdout).to.include('/spec/size was 1 and came back absent');
    });
  });

  describe('that defineConversion made', () => {
    const crd = specs({
      v1: object({ image: string, size: matching('^([0-9]+|auto)$'), legacy: boolean }),
      v2: requiring(
        object({
          image: object({ name: string, tag: string, digest: string }),
          replicas: { ...integer, minimum: 0 },
          zone: string,
        }),
        'zone',
      ),
    });
    const run = (toHub, size = '/spec/size') =>
      report([setOf({ plugin: { name: 'mine' } }), crd], ' --samples 20 --plugin ./mine.mjs', {
        'mine.mjs': `${BANNER}
          import { defineConversion } from 'webhookset';
          export default defineConversion({ name: 'mine', hub: 'v2', versions: [{
            name: 'v1',
            fields: [{ from: '${size}', to: '/spec/replicas', as: 'Number' }],
            toHub({ spec }, to) {
              if (spec?.image !== undefined) {
                const [name, tag] = spec.image.split(':');
                to.spec.image = { name, tag };
              }
              ${toHub}
            },
            fromHub({ spec }, to) {
              if (spec?.image) to.spec.image = [spec.image.name, spec.image.tag].filter(Boolean).join(':');
            },
          }] });`,
      });

    it('lists and warns of what neither the rules nor the functions convert', async () => {
      const { status, lines, versions } = await run('');
      expect(versions[0]).to.deep.include({
        annotationOnly: ['/spec/legacy'],
        hubAnnotationOnly: ['/spec/image/digest', '/spec/zone'],
      });
      expect([status, lines.length]).to.deep.equal([0, 2]);
      expect(lines[0]).to.include(
        'warning: versions[0]: /spec/zone is required in v2, but gets no value from v1',
      );
      expect(lines[1]).to.include(
        'warning: versions[0].fields[0]: the pattern of /spec/size in v1 allows "auto"',
      );
    });

    it('has no warning once a function sees to it', async () => {
      const mended = await run(
        "if (spec) to.spec.zone = 'a'; if (spec?.size === 'auto') to.spec.replicas = 0",
      );
      expect(mended.lines).to.deep.equal([]);
    });

    it('fails under --strict for a trip that only the kept data repairs', async () => {
      const check = (back) =>
        report(
          [
            setOf({ plugin: { name: 'mine' } }),
            specs({ v1: object({ minutes: integer }), v2: object({ seconds: integer }) }),
          ],
          ` --samples 5 --plugin ./mine.mjs --strict`,
          {
            'mine.mjs': `${BANNER}
              import { defineConversion } from 'webhookset';
              export default defineConversion({ name: 'mine', hub: 'v2', versions: [{
                name: 'v1',
                toHub({ spec }, to) { if (spec) to.spec.seconds = spec.minutes * 60 },
                fromHub({ spec }, to) { if (spec) to.spec.minutes = ${back} },
              }] });`,
          },
        );
      const wrong = await check('spec.seconds * 60');
      expect(wrong.status).to.equal(1);
      expect(wrong.lines[0]).to.include('warning: versions[0]: /spec/minutes of v1 changes with each trip');
      expect(await check('Math.round(spec.seconds / 60)')).to.deep.include({ status: 0, lines: [] });
    });

    it('fails for a function that throws, and for a rule that does not fit', async () => {
      const { status, roundTrips } = await run('if (spec?.legacy) spec.image.trim()');
      expect([status, roundTrips[0].object.spec]).to.deep.equal([1, { legacy: true }]);
      expect((await run('', '/spec/sise')).lines[0]).to.match(
        /^error: versions\[0\].fields\[0\].from: .*has no field/,
      );
    });
  });
});

describe('webhookset check --suggest', () => {
  const suggest = (objects, flags = '') => command(`check --suggest -f f${flags}`, { f: yamlOf(...objects) });

  it('prints a set that check accepts', async () => {
    const { status, stdout } = await suggest([renamed]);
    expect(stdout).to.include('- { from: /spec/size, to: /spec/replicas } # the names are alike');
    expect(stdout).to.include('# /spec/legacy of v1 travels only in the annotation');
    const checked = await command('check --strict -f crd draft', { crd: yamlOf(renamed), draft: stdout });
    expect([status, checked.status]).to.deep.equal([0, 0]);
    expect(JSON.parse((await suggest([renamed], ' -o json')).stdout)).to.deep.equal(parse(stdout));
  });

  it('prints a doubt as a comment, with the rule to add', async () => {
    const { stdout } = await suggest([
      specs({ v1: object({ owner: string }), v2: object({ team: string }) }),
    ]);
    expect(parse(stdout).spec.webhooks[0].conversion.versions).to.deep.equal([{ name: 'v1' }]);
    expect(stdout).to.match(
      /# TODO: \/spec\/owner of v1 may be \/spec\/team of v2, but .* add \{"from":"\/spec\/owner","to":"\/spec\/team"\}/,
    );
  });

  it('takes the hub that it is given', async () => {
    expect(parse((await suggest([renamed], ' --hub v1')).stdout).spec.webhooks[0].conversion).to.deep.equal({
      hub: 'v1',
      versions: [{ name: 'v2', fields: [{ from: '/spec/replicas', to: '/spec/size' }] }],
    });
    expect((await suggest([renamed], ' --hub v9')).status).to.equal(2);
  });

  it('adds to a set, and keeps its rules and its other webhooks', async () => {
    const crd = specs({
      v1: object({ a: string, size: integer }),
      v2: object({ b: string, c: string, replicas: integer }),
      v3: object({}),
    });
    const other = { name: 'other', type: 'Validating', url: 'https://example.com' };
    const own = { from: '/spec/a', to: '/spec/c' };
    const expected = setOf(ruled(own, { from: '/spec/size', to: '/spec/replicas' }), other);
    expected.spec.webhooks[0].conversion.versions.push({ name: 'v3' });
    expect(parse((await suggest([crd, setOf(ruled(own), other)])).stdout)).to.deep.equal(expected);
  });

  it("keeps a field's name as text", async () => {
    const crd = specs({
      v1: object({ 'a\r\n- name: x\u2028': string, 'on, off}': integer }),
      v2: object({ 'on: off #': integer, b: string }),
    });
    const documents = parseAllDocuments((await suggest([crd])).stdout);
    expect(documents.map((one) => one.toJS().spec.webhooks[0].conversion.versions)).to.deep.equal([
      [{ name: 'v1', fields: [{ from: '/spec/on, off}', to: '/spec/on: off #' }] }],
    ]);
  });

  for (const [objects, message] of [
    [[specs({ v1: string })], 'there is no CRD with several versions in f'],
    [[setOf(ruled())], 'CRD widgets.example.com was not found'],
    [[renamed, setOf(ruled({ from: '/spec/nope', to: '/spec/zones' }))], 'v1 has no field /spec/nope'],
  ]) {
    it(`prints no draft when ${message}`, async () => {
      const { status, stdout, stderr } = await suggest(objects);
      expect([status, stdout]).to.deep.equal([1, '']);
      expect(stderr).to.include(message);
    });
  }
});
