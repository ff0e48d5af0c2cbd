import { expect } from 'chai';
import { budgetOf, MIB, moduleLimitsOf } from '../../src/common/budget.js';
import { crowdedOut, threadsLeftOut, threadsOf } from '../../src/model/acceptance/modules.js';

const STAGES = { '~': { mode: 'Shadow' }, '^': { mode: 'Shadow', enforceIn: { key: 'k', values: ['v'] } } };

/** `a=X` is webhook a with module X. `~` after it makes it a shadow, and `^` a canary. */
const versions = (text) =>
  [...text.matchAll(/(\w)=(\w)([~^]?)/g)].map(([, name, code, stage]) => ({
    name,
    type: 'Mutating',
    plugin: { name: 'p', code },
    ...STAGES[stage],
  }));
const entriesOf = (text) =>
  versions(text).map((current, since) => ({ name: current.name, current, since, retiring: [] }));

describe('the room for modules', () => {
  it('follows the memory limit', () => {
    const limits = (mib, files) => Object.values(moduleLimitsOf(budgetOf(mib * MIB), files)).join('/');
    expect([128, 512, 1024, 4096].map((mib) => limits(mib))).to.eql(['2/4', '8/10', '17/31', '68/154']);
    expect(limits(1024, 2)).to.equal('15/31');
  });

  for (const [title, before, after, others, refused] of [
    ['leaves out the last', '', 'a=A b=B c=C d=D e=E', '', 'de'],
    ["counts other sets' modules, and a shared one once", '', 'a=A b=B c=X d=A', 'x=X y=Y', 'b'],
    ['counts a shadow apart, and a canary twice', '', 'a=A b=A~ c=C^', '', 'c'],
    ['lets every module be replaced when full', 'a=A b=B c=C', 'a=X b=Y c=Z', '', ''],
    ['lets a shared module be replaced when full', 'a=A b=A c=C d=D', 'a=X b=X c=C d=D', '', ''],
    ['keeps and replaces what is past the limit', 'a=A b=B c=C d=D', 'a=X b=B c=C d=Y e=E', '', 'e'],
    ['prefers an edit to a new webhook before it', 'b=B c=C d=D', 'a=A b=X c=C d=D', '', 'a'],
    ['refuses the edit that splits a module', 'a=A b=A c=C d=D', 'a=X b=A c=Y d=Z', '', 'a'],
    ['gives a new webhook the place of a removed one', 'a=A b=B c=C', 'a=A b=B d=D', '', ''],
  ]) {
    it(title, () => {
      const candidates = versions(after);
      const edit = {
        entries: entriesOf(before),
        specified: new Set(candidates.map(({ name }) => name)),
        candidates,
        others: versions(others).flatMap(threadsOf),
      };
      expect(crowdedOut(edit, 3).join('')).to.equal(refused);
    });
  }

  it('starts what enforces first, then shadows, then what is to replace either', () => {
    const [moving] = entriesOf('m=N');
    const records = [[{ ...moving, retiring: versions('m=M') }], entriesOf('a=A~ b=B'), entriesOf('c=C')];
    const leftOut = (limit) => [...threadsLeftOut(records, limit)];
    expect(leftOut(5)).to.eql([]);
    expect(leftOut(4)).to.have.members(versions('m=N').flatMap(threadsOf));
    expect(leftOut(2)).to.have.members(versions('m=N a=A~ c=C').flatMap(threadsOf));
  });
});
