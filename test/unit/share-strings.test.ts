import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import { shareStrings } from '../../src/common/json.js';

describe('shareStrings', () => {
  it('changes no value, however odd or deep', () => {
    const long = JSON.stringify('é\ud800'.repeat(40));
    const text = `{"__proto__":${long},"list":[${long},"${'1'.repeat(40)}",null,1,{"a":"short"}]}`;
    const value = JSON.parse(text);
    shareStrings(value);
    expect(JSON.stringify(value)).to.equal(text);
    shareStrings(JSON.parse('['.repeat(50_000) + ']'.repeat(50_000)));
  });

  it('leaves one copy of a text that many objects hold', () => {
    const program = `
      const { shareStrings } = await import('./src/common/json.ts');
      const used = () => (gc(), process.memoryUsage().heapUsed);
      const text = JSON.stringify({ webhooks: [{ guard: 'x'.repeat(10_000) }] });
      const objects = Array.from({ length: 1000 }, () => JSON.parse(text));
      const before = used();
      for (const object of objects) shareStrings(object);
      console.log(before - used(), objects.length);`;
    const flags = ['--expose-gc', '--import=tsx', '--input-type=module', '--eval', program];
    expect(parseInt(execFileSync(process.execPath, flags, { encoding: 'utf8' }))).to.be.above(9e6);
  });
});
