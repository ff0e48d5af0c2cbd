import { expect } from 'chai';
import { MIB } from '../../../src/common/budget.js';
import { heldByThread, MemoryWatch } from '../../../src/operator/modules/memory.js';
import { manualClock } from '../../support/clock.js';

/** A process in which each part grows by so many MiB in each tick. A `busy` thread never answers. */
async function endedAmong(parts, ticks, total = 4096) {
  const clock = manualClock();
  const all = Object.entries(parts).map(([name, part]) => ({ name, size: 0, faults: 0, grows: 0, ...part }));
  const sum = (key) => all.reduce((total, part) => total + part[key], 0);
  const watch = new MemoryWatch({
    budget: { total: total * MIB, modules: 512 * MIB, oneModule: 256 * MIB },
    resident: () => (100 + sum('size')) * MIB,
    own: () => (all.find(({ name }) => name === 'main')?.size ?? 0) * MIB,
    pageFaults: () => sum('faults'),
    clock,
  });
  const ended = [];
  for (const part of all.filter(({ name }) => !['main', 'control'].includes(name))) {
    const unwatch = watch.add({
      held: () => (part.busy ? new Promise(() => {}) : Promise.resolve(part.size * MIB)),
      pageFaults: () => (part.untold ? undefined : part.faults),
      end() {
        ended.push(part.name);
        Object.assign(part, { size: 0, grows: 0 });
        unwatch();
      },
    });
  }
  for (let tick = 0; tick < ticks; tick++) {
    for (const part of all) {
      part.size += part.grows;
      part.faults += part.grows + (part.churns ?? 0);
    }
    await clock.advance(50);
  }
  return ended;
}

describe("the watch on modules' memory", () => {
  it('counts Buffers, but no garbage', () => {
    const held = [Buffer.alloc(1e9)];
    expect(heldByThread(1e9)).to.be.above(1e9);
    held.pop();
    expect(heldByThread(1e9)).to.be.below(1e9);
  });

  const [busy, grows] = [true, 40];
  for (const [title, parts, expected, ticks = 20, total] of [
    ['spares a thread that holds little', { a: {}, control: { grows } }, []],
    ['ends a thread that says that it holds too much', { a: { grows } }, ['a']],
    ['spares a busy thread that grows by less than the limit', { a: { busy, grows } }, [], 6],
    ['ends a busy thread that grows by the limit', { a: { busy, grows } }, ['a'], 8],
    ['does so too where page faults are not told', { a: { busy, grows, untold: true } }, ['a']],
    ['spares a busy thread while the controllers grow', { a: { busy }, control: { grows } }, []],
    ['spares a busy thread while another busy one grows', { a: { busy }, b: { busy, grows } }, ['b']],
    [
      'spares a maker of garbage while the main thread grows',
      { a: { busy, churns: 99 }, main: { grows } },
      [],
    ],
    [
      'spares a maker of garbage while another module grows',
      { a: { busy, churns: 99 }, b: { grows } },
      ['b'],
    ],
    [
      'ends the largest when they fill the container together',
      { a: { grows: 10 }, b: { grows: 12 }, c: { grows: 10 }, d: { grows: 10 } },
      ['b'],
      20,
      1024,
    ],
    [
      'spares them while the container has room',
      { a: { grows: 10 }, b: { grows: 12 }, c: { grows: 10 } },
      [],
    ],
    ['spares them when something else fills it', { a: { size: 200 }, main: { grows } }, [], 20, 1024],
  ])
    it(title, async () => expect(await endedAmong(parts, ticks, total)).to.eql(expected));
});
