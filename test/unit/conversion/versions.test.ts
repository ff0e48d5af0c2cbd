import { expect } from 'chai';
import { judgeHandler } from '../../../src/model/acceptance/handler.js';
import { crdOf, object } from './widgets.js';

describe('rules between the edit of their CRD and their own', () => {
  const [two, three] = [['v1'], ['v1', 'v3']];
  for (const [name, listed, v3, inUse, refusal] of [
    ['run on without a version that is not served yet', two, { served: false }, true],
    ['are refused without one that is served', two, { served: true }, true, 'version v3 of'],
    ['are refused without one that is stored', two, { served: false, stored: true }, true, 'version v3 of'],
    ['run on with a version that is gone', three, undefined, true],
    ['list every version when they are new', two, { served: false }, false, 'version v3 of'],
    ['list no other when they are new', three, undefined, false, 'has no version v3'],
  ]) {
    it(name, async () => {
      const crd = crdOf({ v1: object({}), v2: object({}), ...(v3 && { v3: object({}) }) });
      if (v3) crd.spec.versions[2].served = v3.served;
      crd.status = { storedVersions: v3?.stored ? ['v2', 'v3'] : ['v2'] };
      const conversion = { hub: 'v2', versions: listed.map((one) => ({ name: one })) };
      const found = (await judgeHandler({ conversion, crd, inUse })).refusal?.message;
      if (refusal) expect(found).to.include(refusal);
      else expect(found).to.equal(undefined);
    });
  }
});
