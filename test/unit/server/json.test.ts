import { expect } from 'chai';
import { parseJson, printJson } from '../../../src/common/json.js';

describe('JSON with 64-bit integers', () => {
  for (const text of [
    '9007199254740993',
    '[9223372036854775807,-9223372036854775808,9007199254740991,0.5]',
    '{"__proto__":{"polluted":true},"n":9007199254740993}',
    '{"isLosslessNumber":true,"value":"1","n":9007199254740993}',
    '{"a":{"isLosslessNumber":true,"toJSON":1,"toString":2},"n":9007199254740993}',
    '{"text":"a:9007199254740993"}',
  ])
    it(`prints ${text} as it was read`, () => expect(printJson(parseJson(text))).to.equal(text));

  it('makes a bigint only of what a double cannot hold', () => {
    expect(parseJson('[ 9007199254740991,\n9007199254740992]')).to.eql([9007199254740991, 9007199254740992n]);
  });

  it('lets the last of two equal keys win, with or without a long integer', () => {
    expect(parseJson('{"a":1,"a":null}').a).to.equal(null);
    expect(parseJson('{"a":1,"a":null,"n":9007199254740993}').a).to.equal(null);
  });
});
