import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { NO_CALLS, readCalls } from '../../../src/admission/calls.js';
import { CallHistory, READ_EVERY } from '../../../src/controllers/answering/history.js';
import { CallReadings } from '../../../src/controllers/answering/readings.js';
import { startsAfresh } from '../../../src/model/summary.js';
import { manualClock } from '../../support/clock.js';

const series = (metric, labels, value, type = 'validating') =>
  `apiserver_admission_webhook_${metric}{${labels}name="a.example.com",type="${type}"} ${value}\n`;
const KEY = 'validating a.example.com';

describe("the API server's counters of calls", () => {
  it('tells answers, denials and failures apart, wherever the text is cut', async () => {
    const text = [
      series('admission_duration_seconds_bucket', 'le="1",', 99),
      series('admission_duration_seconds_sum', 'rejected="true",', 1.5),
      series('admission_duration_seconds_sum', 'rejected="false",', 1),
      series('fail_open_count', '', 2),
      series('fail_open_count', '', 7, 'admit'),
      series('rejection_count', 'error_type="no_error",', 20),
      series('rejection_count', 'error_type="calling_webhook_error",', 30),
      series('rejection_count', 'error_type="apiserver_internal_error",', 400),
      series('request_total', 'code="200",rejected="false",', '1e+06'),
      series('request_total', 'code="503",rejected="false",', 5),
      series('request_total', 'code="400",rejected="true",', 450),
      'process_start_time_seconds 1.7e+09\n',
    ].join('');
    for (let cut = 0; cut < text.length; cut++) {
      const { started, calls } = await readCalls([text.slice(0, cut), text.slice(cut)]);
      expect(started).to.equal('1.7e+09');
      expect(Object.fromEntries(calls)).to.eql({
        [KEY]: { allowed: 1e6, denied: 20, failed: 432, seconds: 2.5 },
        'mutating a.example.com': { ...NO_CALLS, failed: 7 },
      });
    }
  });

  // Each reading is the API server's start and its failures so far.
  const READINGS = [
    ['one API server', ['1 50', '1 50', '1 53'], [undefined, 0, 3]],
    ['two behind one address', ['1 0', '2 900', '1 1', '2 900'], [undefined, undefined, 1, 0]],
    ['a restart', ['1 2', '2 9', '2 10'], [undefined, undefined, 1]],
    ['two that started together', ['1 900', '1 5'], [undefined, undefined]],
    ['one that does not say when it started', [' 0', ' 9'], [undefined, undefined]],
  ];
  for (const [situation, answers, expected] of READINGS) {
    it(`counts only new failures with ${situation}`, async () => {
      const failures = [];
      let text;
      // Only every other answer is compressed, as a proxy may ask for plain text.
      const stream = (_, read) => {
        const [bytes, headers] =
          failures.length % 2 ? [gzipSync(text), { 'content-encoding': 'gzip' }] : [Buffer.from(text), {}];
        return read(Object.assign(Readable.from([bytes], { objectMode: false }), { headers }));
      };
      const readings = new CallReadings({ stream }, manualClock());
      for (const [started, failed] of answers.map((answer) => answer.split(' '))) {
        text = `${series('fail_open_count', '', failed)}process_start_time_seconds ${started}\n`;
        const interval = await readings.next();
        failures.push(interval && (interval.calls.get(KEY)?.failed ?? 0));
      }
      expect(failures).to.eql(expected);
    });
  }
});

describe("a webhook's recent calls", () => {
  // A word for each reading: x failed, o was allowed, d was denied. Then whether it is failing after each.
  const CASES = [
    ['xx - - x', '....'],
    ['x x x', '..F'],
    ['xxxooo', '.'],
    ['xxxddd', '.'],
    ['xxxxooo', 'F'],
    ['oooooooo xxx xxx xxx', '...F'],
    ['xxxxxxxx o x -', 'F...'],
    ['xxx xo xo xo xoo', 'FFFF.'],
    [`xxx${' -'.repeat(15)}`, `${'F'.repeat(15)}.`],
    [`xxx${' -'.repeat(13)} x - -`, 'F'.repeat(17)],
  ];
  for (const [calls, expected] of CASES) {
    it(`turns ${calls} into ${expected}`, () => {
      const history = new CallHistory(0);
      let failing = false;
      const states = calls.split(' ').map((word, index) => {
        const [allowed, denied, failed] = [...'odx'].map((letter) => word.split(letter).length - 1);
        const now = (index + 1) * READ_EVERY;
        history.add({ allowed, denied, failed, seconds: 0 }, now - READ_EVERY, now);
        const verdict = history.judge(failing, now);
        if (verdict) failing = verdict === 'failing';
        return failing ? 'F' : '.';
      });
      expect(states.join('')).to.equal(expected);
    });
  }

  it('leaves out failures that may be older than a minute', () => {
    const history = new CallHistory(0);
    history.add({ ...NO_CALLS, failed: 9 }, 0, 120_000);
    expect(history.judge(false, 120_000)).to.equal(undefined);
  });

  it('starts afresh with an edit, a removal, or a backend that is back', () => {
    const backend = (status) => ({ conditions: [{ type: 'BackendReady', status }] });
    const live = { name: 'a', revision: '1', route: '1', ...backend('True') };
    const down = { ...live, ...backend('False') };
    const afresh = [
      [live, { ...live, revision: '2' }],
      [live, { ...live, route: undefined }],
      [live, undefined],
      [down, live],
    ];
    const same = [
      [live, live],
      [live, down],
      [{ ...down, route: undefined }, live],
    ];
    expect([...afresh, ...same].map((pair) => startsAfresh(...pair))).to.eql([
      ...afresh.map(() => true),
      ...same.map(() => false),
    ]);
  });
});
