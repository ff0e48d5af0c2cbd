import { PassThrough } from 'node:stream';
import { expect } from 'chai';
import { createLogger } from '../../../src/cli/logging.js';
import { logSink, threadLogger } from '../../../src/operator/threads/log.js';
import { Thread } from '../../../src/operator/threads/thread.js';
import { manualClock } from '../../support/clock.js';

const LOGS_FOR_EVER = `
  import { workerData } from 'node:worker_threads';
  for (const pause = new Int32Array(new SharedArrayBuffer(4)); ; Atomics.wait(pause, 0, 0, 1))
    workerData.port.postMessage([0, 'log', ['info', '["Trying again", {}]']]);`;

describe('a thread', () => {
  it('is ended in an endless loop that keeps logging', async () => {
    const clock = manualClock();
    const causes = [];
    let logged;
    const nextLine = () => new Promise((resolve) => (logged = resolve));
    const thread = new Thread({
      name: 'the thread',
      entry: new URL(`data:text/javascript,${encodeURIComponent(LOGS_FOR_EVER)}`),
      heap: {},
      livenessTimeout: 8000,
      onCrash: ({ cause }) => causes.push(cause),
      clock,
      logger: { info: () => logged?.() },
    });
    try {
      while (clock.time < 8000 && causes.length === 0) {
        await nextLine();
        await clock.advance(500);
      }
      expect(causes).to.eql(['unresponsive']);
    } finally {
      thread.stop();
    }
  });

  for (const [title, runningAt, endedAt, message] of [
    ['is given time to start, and is timed from then on', 30_000, 38_000, 'stopped responding'],
    ['is ended if it never starts', Infinity, 59_500, 'did not start within 60 s'],
  ]) {
    it(title, async () => {
      const clock = manualClock();
      let crash;
      const thread = new Thread({
        name: 'the thread',
        entry: new URL(`data:text/javascript,${encodeURIComponent('setInterval(() => {}, 1000)')}`),
        heap: {},
        livenessTimeout: 8000,
        startTimeout: 60_000,
        onCrash: (error) => (crash = error),
        clock,
      });
      while (!crash && clock.time < 70_000) {
        if (clock.time === runningAt) thread.running();
        if (clock.time < runningAt) thread.suspect();
        await clock.advance(500);
      }
      thread.stop();
      expect(clock.time).to.equal(endedAt);
      expect(crash.message).to.include(message);
    });
  }
});

describe("a thread's logger", () => {
  for (const [title, args] of [
    ['an Error as the message', [new Error('the cause')]],
    ['an Error as the fields', ['Failed', new Error('the cause')]],
    ['an Error among the fields', ['Failed', { results: [{ reason: new Error('the cause') }] }]],
    ['the cause of an Error', [new Error('failed', { cause: 'the cause' })]],
    ['fields that winston cannot print', ['the cause', { message: { toString: 1 } }]],
  ]) {
    it(`keeps the text, given ${title}`, () => {
      const stream = new PassThrough();
      const { log } = logSink(createLogger('info', stream));
      threadLogger({ notify: (_, level, entry) => log(level, entry) }, 'info').error(...args);
      expect(String(stream.read())).to.include('the cause');
    });
  }
});
