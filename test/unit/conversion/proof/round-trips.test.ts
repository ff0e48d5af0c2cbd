import { expect } from 'chai';
import { judgeHandler } from '../../../../src/model/acceptance/handler.js';
import { prove } from '../../../../src/conversion/proof/prove.js';
import { OutOfTime } from '../../../../src/conversion/proof/trips/api-server.js';
import { crdOf, integer, object, string } from '../widgets.js';

const sampling = { seed: 1, samples: 5 };
const proofOf = (schemas, change) => {
  const convert = async (widget, to) => ({ ...change(widget, to), apiVersion: `example.com/${to}` });
  return prove({ crd: crdOf(schemas), withCode: [], convert }, sampling);
};

describe('round trips', () => {
  it("fail where the storage version's default displaces a value, and not where it adds one", async () => {
    const schemas = {
      v1: object({ size: integer }),
      v2: object({ size: integer, scale: { ...integer, default: 3 } }),
    };
    const failureWith = async (back) =>
      (await proofOf(schemas, (widget, to) => (to === 'v1' ? { ...widget, size: back(widget) } : widget)))
        .roundTrips[0].failure?.cause;
    expect(await failureWith(({ size, scale }) => size ?? scale)).to.equal(undefined);
    expect(await failureWith(({ size, scale }) => scale ?? size)).to.equal('/size was 1 and came back as 3');
  });

  it('go between every two versions, but only through the hub when there are many', async () => {
    const tripsAmong = async (count) => {
      const schemas = Object.fromEntries(
        Array.from({ length: count }, (_, at) => [`v${at + 1}`, object({ a: string })]),
      );
      return (await proofOf(schemas, (widget) => widget)).roundTrips.length;
    };
    expect([await tripsAmong(3), await tripsAmong(9)]).to.deep.equal([6, 16]);
  });

  it('are unchecked, and not passed, when their time is up', async () => {
    const { roundTrips, observations } = await proofOf({ v1: object({}), v2: object({}) }, () => {
      throw new OutOfTime('stopped');
    });
    expect([roundTrips, observations]).to.deep.equal([
      [],
      [{ path: [], severity: 'unchecked', message: 'stopped' }],
    ]);
  });

  it('are unchecked for a version that allows no object', async () => {
    const impossible = { ...object({ a: { ...integer, minimum: 2, maximum: 1 } }), required: ['a'] };
    const { observations } = await proofOf({ v1: impossible, v2: object({}) }, (widget) => widget);
    expect(observations[0]).to.include({ severity: 'unchecked' });
    expect(observations[0].message).to.include('found no object that the schema of v1 allows');
  });

  it('are not made with a plugin that would call the cluster for each', async () => {
    const { remarks, proof } = await judgeHandler({
      plugin: { name: 'mine', wantsCluster: true },
      crd: crdOf({ v1: object({}), v2: object({}) }),
      start: async () => ({ callee: { answer: () => expect.fail('it was called') } }),
      sampling,
    });
    expect([remarks.map(({ severity }) => severity), proof]).to.deep.equal([['unchecked'], undefined]);
  });
});
