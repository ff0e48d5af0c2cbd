import { expect } from 'chai';
import { admit } from '../../../src/server/admission.js';
import { convert } from '../../../src/server/conversion.js';
import { mutated, reviewOf } from './support.js';

describe('an AdmissionReview', () => {
  const validate = (validate, review = reviewOf({})) =>
    admit(review, { type: 'Validating', handler: { validate } });

  for (const apiVersion of ['admission.k8s.io/v1', 'admission.k8s.io/v1beta1'])
    it(`of ${apiVersion} is answered in that version, with no patchType where there is no patch`, () => {
      const { review } = admit(
        { ...reviewOf({}), apiVersion },
        { type: 'Mutating', handler: { mutate() {} } },
      );
      expect(JSON.parse(JSON.stringify(review))).to.eql({
        apiVersion,
        kind: 'AdmissionReview',
        response: { uid: 'u1', allowed: true },
      });
    });

  it('carries a denial, and warnings on one line each', async () => {
    const { outcome, review } = await validate(async (_, { warn }) => (warn('two\r\nlines'), { deny: 'no' }));
    expect(outcome).to.equal('denied');
    expect(review.response).to.deep.include({ allowed: false, warnings: ['two lines'] });
    expect(review.response.status).to.include({ code: 403, message: 'no' });
  });

  it('carries no patch beside a denial', () => {
    const mutate = (draft) => ((draft.a = 1), { deny: '' });
    const { response } = admit(reviewOf({}), { type: 'Mutating', handler: { mutate } }).review;
    expect(response).to.include({ allowed: false }).and.not.have.property('patch');
  });

  for (const verdict of [false, 'no', new Error('no'), { allowed: false }])
    it(`fails when validate returns ${verdict}`, () =>
      expect(() => validate(() => verdict)).to.throw('{ deny'));

  for (const verdict of [new Error('no'), { deny: true }, { deny: ['no'] }])
    it(`fails when mutate returns ${JSON.stringify(verdict)}`, () =>
      expect(() => admit(reviewOf({}), { type: 'Mutating', handler: { mutate: () => verdict } })).to.throw(
        'mutate must return nothing or { deny',
      ));

  for (const [title, mutate] of Object.entries({
    'the value that it assigned': (draft) => (draft.spec.paused = false),
    'a part of the draft with a field named deny': ({ spec }) => Object.assign(spec, { paused: false }),
  }))
    it(`is patched when mutate returns ${title}`, async () =>
      expect(await mutated({ mutate }, { spec: { deny: 'all' } })).to.eql({
        spec: { deny: 'all', paused: false },
      }));

  it('of a deletion shows validate the old object, and never calls mutate', () => {
    const deletion = reviewOf(null, { operation: 'DELETE', oldObject: { name: 'old' } });
    expect(validate(({ name }) => ({ deny: name }), deletion).review.response.status.message).to.equal('old');
    expect(admit(deletion, { type: 'Mutating', handler: { mutate: () => expect.fail() } }).outcome).to.equal(
      'allowed',
    );
  });

  it('lets a handler apply the defaults of its kind', async () => {
    const item = { properties: { port: { default: 80 } } };
    const schema = {
      properties: {
        made: { default: {}, ...item },
        absent: item,
        list: { items: item },
        map: { additionalProperties: item },
        cleared: { default: 1, nullable: true },
        nulled: { default: 1 },
      },
    };
    const schemas = { schemaOf: async ({ kind }) => (kind === 'Pod' ? schema : undefined) };
    let seen;
    const mutate = async (draft, call) => (
      await call.applyDefaults(draft),
      void (seen = JSON.stringify(draft))
    );
    const object = { list: [{}, { port: 0 }], map: { a: {} }, cleared: null, nulled: null };
    expect(
      (await admit(reviewOf(object), { type: 'Mutating', handler: { mutate }, schemas })).outcome,
    ).to.equal('patched');
    expect(JSON.parse(seen)).to.eql({
      made: { port: 80 },
      list: [{ port: 80 }, { port: 0 }],
      map: { a: { port: 80 } },
      cleared: null,
      nulled: 1,
    });
    expect(schema.properties.made.default).to.eql({});
    expect((await mutated({ mutate }, {}).catch((error) => error)).message).to.include(
      'no source of schemas',
    );
  });
});

describe('a ConversionReview', () => {
  const widget = (version, name) => ({
    apiVersion: `example.com/${version}`,
    kind: 'Widget',
    metadata: { name, labels: { a: 'b' } },
  });
  const run = async (handler, objects, apiVersion = 'apiextensions.k8s.io/v1') => {
    const request = { uid: 'u1', desiredAPIVersion: 'example.com/v2', objects };
    return (
      await convert({ apiVersion, kind: 'ConversionReview', request }, { handler: { convert: handler } })
    ).review;
  };

  it('keeps order and metadata, and passes over what is in the version already', async () => {
    const handler = (_, { kind, toVersion }) => {
      const result = { spec: `${kind.group} ${kind.version} ${toVersion}` };
      return kind.version === 'v1' ? Promise.resolve(result) : result;
    };
    const review = await run(
      handler,
      [widget('v1', 'a'), widget('v2', 'b'), widget('v3', 'c')],
      'apiextensions.k8s.io/v1beta1',
    );
    expect(review.apiVersion).to.equal('apiextensions.k8s.io/v1beta1');
    expect(review.response).to.eql({
      uid: 'u1',
      result: { status: 'Success' },
      convertedObjects: [
        { ...widget('v2', 'a'), spec: 'example.com v1 v2' },
        widget('v2', 'b'),
        { ...widget('v2', 'c'), spec: 'example.com v3 v2' },
      ],
    });
  });

  it('keeps metadata that a handler leaves undefined, and does not edit what it returns', async () => {
    const { response } = await run(() => Object.freeze({ metadata: undefined }), [widget('v1', 'a')]);
    expect(response.convertedObjects).to.eql([widget('v2', 'a')]);
  });

  it('names the object that failed', async () => {
    const { response } = await run(() => undefined, [widget('v1', 'a')]);
    expect(response.result).to.eql({
      status: 'Failure',
      message: 'cannot convert Widget a to v2: convert must return the object',
    });
  });
});
