import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect } from 'chai';
import { memoizeWeakly } from '../../src/common/memo.js';
import { eventually } from '../support/wait.js';

describe('memoizeWeakly', () => {
  it('keeps a result for as long as someone holds it, and no longer', async () => {
    setFlagsFromString('--expose-gc');
    const collectGarbage = runInNewContext('gc');
    const computed = [];
    const resultOf = memoizeWeakly((key) => ({ number: computed.push(key) }));
    const held = resultOf('held');
    await eventually(() => {
      collectGarbage();
      resultOf('dropped');
      expect(computed).to.eql(['held', 'dropped', 'dropped']);
    });
    expect(resultOf('held')).to.equal(held);
  });
});
