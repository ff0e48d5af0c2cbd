import { expect } from 'chai';
import fc from 'fast-check';
import { durationToSeconds, secondsToDuration } from '../../../src/conversion/duration.js';
import { numberToQuantity, quantityToNumber } from '../../../src/schema/quantity.js';

const settings = { seed: 20_240_229, numRuns: 500 };

function table(read, print, { canonical, spellings, unreadable, unprintable }) {
  for (const [text, number] of canonical)
    it(`reads and prints ${text}`, () => expect([read(text), print(number)]).to.eql([number, text]));
  for (const [text, number] of spellings) it(`reads ${text}`, () => expect(read(text)).to.eql(number));
  it('cannot read the rest', () => expect(unreadable.filter((text) => read(text) !== undefined)).to.eql([]));
  it('cannot print the rest', () => expect(unprintable.filter((one) => print(one) !== undefined)).to.eql([]));
}

describe('durations', () => {
  table(durationToSeconds, secondsToDuration, {
    canonical: [
      ['0s', 0],
      ['1ns', 1e-9],
      ['1.1µs', 1.1e-6],
      ['2.2ms', 0.0022],
      ['59s', 59],
      ['1m0s', 60],
      ['1h0m0s', 3600],
      ['-5h6m7.001s', -18_367.001],
      ['2562047h47m16s', 9_223_372_036],
    ],
    spellings: [
      ['0', 0],
      ['-0', 0],
      ['-0s', 0],
      ['+5.s', 5],
      ['.5m', 30],
      ['30s1m', 90],
      ['1500ms', 1.5],
      ['1us1\u03bcs', 2e-6],
      ['1.9ns', 1e-9],
      ['0.3333333333333333333h', 1200],
      ['9000000000000000000ns', 9e9],
    ],
    unreadable: [
      '',
      '-',
      '1',
      '00',
      's',
      '.s',
      '1d',
      '1 s',
      '1s ',
      '1e3s',
      '1h-1m',
      '2562048h',
      '9223372036854775808ns',
      90,
    ],
    unprintable: [1e-10, 1.0000000001, 9_223_372_037, 1e30, 2n ** 60n, '1s'],
  });

  it('reads every whole number of milliseconds back as it printed it', () => {
    const seconds = fc.integer({ min: -9e12, max: 9e12 }).map((ms) => ms / 1000 + 0);
    fc.assert(
      fc.property(seconds, (one) => durationToSeconds(secondsToDuration(one)) === one),
      settings,
    );
  });
});

describe('quantities', () => {
  table(quantityToNumber, numberToQuantity, {
    canonical: [
      ['0', 0],
      ['1n', 1e-9],
      ['500m', 0.5],
      ['1234500u', 1.2345],
      ['1k', 1000],
      ['1Ki', 1024],
      ['1500', 1500],
      ['128M', 128e6],
      ['-1536Mi', -1536 * 2 ** 20],
      ['1T', 1e12],
      ['9007199254740993', 2n ** 53n + 1n],
      ['7Ei', 7n * 2n ** 60n],
      ['9E', 9n * 10n ** 18n],
      ['9223372036854775807', 2n ** 63n - 1n],
    ],
    spellings: [
      ['-0', 0],
      ['+001.G', 1e9],
      ['.5Ki', 512],
      ['1.5Gi', 1536 * 2 ** 20],
      ['1e3', 1000],
      ['1E3', 1000],
      ['1000m', 1],
      ['25e-2', 0.25],
      ['0.9n', 1e-9],
      [1024, 1024],
    ],
    unreadable: [
      '',
      'Ki',
      '.',
      '1K',
      '1ki',
      '1GB',
      ' 1',
      '1e',
      '1e1Ki',
      '8Ei',
      '10E',
      '1e999',
      '1e9999999',
      '9007199254740992.5',
      true,
    ],
    unprintable: [1e-10, 0.1 + 0.2, 1e21, '1'],
  });

  it('reads every int64 back as it printed it', () => {
    const int64 = fc
      .tuple(
        fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n }),
        fc.constantFrom(1n, 1000n, 2n ** 20n, 10n ** 15n, 2n ** 50n),
      )
      .map(([whole, unit]) => whole - (whole % unit));
    fc.assert(
      fc.property(int64, (one) => {
        const value = Number.isSafeInteger(Number(one)) ? Number(one) : one;
        return quantityToNumber(numberToQuantity(value)) === value;
      }),
      settings,
    );
  });
});
