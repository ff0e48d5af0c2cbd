import { expect } from 'chai';
import { culpritsIn, obstaclesOf } from '../../../src/sandbox/readiness.js';

function obstaclesWith(reasons) {
  const conditions = (reason) => [{ type: 'Ready', status: 'False', reason, observedGeneration: 1 }];
  const webhooks = reasons.map((reason) => ({ name: reason, conditions: conditions(reason) }));
  const status = { conditions: conditions(reasons[0]), webhooks };
  return obstaclesOf({ metadata: { name: 'a', generation: 1 }, spec: { webhooks }, status }, () => true);
}

describe('the webhooks that test blames for a set that is not Ready', () => {
  for (const [title, sets, counts] of [
    ['are the stuck ones', [['Forbidden', 'Progressing', 'InvalidConversion'], ['HandshakeFailed']], [2, 0]],
    ['are all, if none is stuck', [['Progressing'], ['Progressing']], [1, 1]],
  ])
    it(title, () => expect(culpritsIn(sets.map(obstaclesWith)).map(({ length }) => length)).to.eql(counts));
});
