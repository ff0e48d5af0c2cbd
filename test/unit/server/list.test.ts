import { expect } from 'chai';
import fc from 'fast-check';
import { printJson } from '../../../src/common/json.js';
import { ListAnswer, ListReview, partOf } from '../../../src/server/list.js';
import { replyTo } from '../../../src/server/reply.js';
import { arbitraryJson } from './support.js';

describe('a long ConversionReview, cut into batches', () => {
  const handler = { convert: (object) => ({ ...object, seen: true }) };
  const route = { type: 'Conversion', handler };
  const widget = (spec, pad = 40_000) => ({
    apiVersion: 'a.test/v1',
    kind: 'Widget',
    spec,
    pad: 'x'.repeat(pad),
  });
  const reviewOf = (objects, uid = 'u1') => ({
    kind: 'ConversionReview',
    apiVersion: 'apiextensions.k8s.io/v1',
    request: { uid, desiredAPIVersion: 'a.test/v2', objects },
  });

  /** Chunks take their sizes from `sizes` in turn, and long runs of padding go whole. */
  async function inBatches(text, sizes = [16_384]) {
    const [bytes, list, answer] = [Buffer.from(text), new ListReview(100), new ListAnswer()];
    for (let at = 0, turn = 0, size; at < bytes.length; at += size) {
      const padding = bytes[at] === 0x78 && bytes[at + 999] === 0x78;
      size = padding ? 999 : sizes[turn++ % sizes.length];
      // Each in memory of its own, as Node's parser makes them.
      list.push(Buffer.from(new Uint8Array(bytes.subarray(at, at + size)).buffer));
    }
    let batches = 0;
    for (const { review, first } of list.reviews()) {
      const part = partOf(await replyTo(Buffer.from(review), route, Infinity), first);
      if ('outcome' in part) throw new Error(part.body);
      answer.push(part);
      batches++;
    }
    expect(list.length).to.equal(0);
    return { batches, body: Buffer.concat(answer.take()).toString() };
  }

  it('is answered byte for byte as it would be whole, wherever its chunks end', async () => {
    const tricky = fc.string({ unit: fc.constantFrom(...'"\\,[]{}é😀', '"convertedObjects":[') });
    const specs = fc.array(fc.tuple(tricky, arbitraryJson(fc).value), { maxLength: 10 });
    const sizes = fc.array(fc.constantFrom(1, 2, 3, 7, 500, 70_000), { minLength: 1 });
    await fc.assert(
      fc.asyncProperty(specs, tricky, sizes, async (specs, uid, sizes) => {
        const text = printJson(
          reviewOf(
            specs.map((spec) => widget(spec)),
            uid,
          ),
        );
        const { body, batches } = await inBatches(text, sizes);
        expect(batches).to.equal(Math.ceil(specs.length / 3) || 1);
        expect(body === (await replyTo(Buffer.from(text), route, 100)).body).to.equal(true);
      }),
      { seed: 1, numRuns: 100 },
    );
  });

  it('frees no memory that a chunk shares with others', () => {
    const text = JSON.stringify(reviewOf([1, 2, 3, 4].map((spec) => widget(spec))));
    const [bytes, list] = [Buffer.from(text), new ListReview(100)];
    for (let at = 0; at < bytes.length; at += 1000) list.push(bytes.subarray(at, at + 1000));
    expect([...list.reviews()]).to.have.length(2);
    expect(bytes.toString() === text).to.equal(true);
  });

  const { request, ...rest } = reviewOf([1, 2, 3, 4].map((spec) => widget(spec)));
  const text = JSON.stringify({ ...rest, request });

  it('takes its fields in any order, and any spacing', async () => {
    const { objects, ...others } = request;
    const reordered = JSON.stringify({ request: { objects, ...others }, ...rest }, null, '\t');
    expect(await inBatches(reordered)).to.eql(await inBatches(text));
  });

  const three = JSON.stringify(reviewOf(request.objects.slice(1)));
  for (const [title, body, cause] of [
    ['a comma after the last object of a batch', three.replace(/]}}$/, ',]}}'), /list of objects/],
    ['a list that a brace closes', text.replace(/]}}$/, '}}}'), /not valid JSON/],
    ['a body that ends early', text.slice(0, -9), /not valid JSON/],
    ['text after the review', `${text}]`, /not valid JSON/],
    ['a list under another name', text.replace('objects', 'items'), /request.objects/],
    ['a second list of that name', text.replace(/}}$/, ',"objects":[]}}'), /request.objects/],
    ['no list', JSON.stringify(widget(1, 100_000)), /request.objects/],
    ['no uid', text.replace('"u1"', '1'), /request.uid/],
    ['another kind', text.replace('ConversionReview', 'Review'), /expected a ConversionReview of/],
    ['deep nesting', text.replace('"spec":4', `"spec":${'['.repeat(96)}`), /nested 100 levels/],
  ])
    it(`refuses ${title}`, async () => {
      expect(await inBatches(body).catch((error) => error.message)).to.match(cause);
    });
});
