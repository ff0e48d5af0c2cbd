import { readFileSync } from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { choose } from '../../../src/controllers/registration/choice.js';
import { decodeRecord, encodeRecord } from '../../../src/controllers/state/record.js';
import { advance } from '../../../src/model/advance.js';

const at = (url, more = {}) => ({ name: 'w', type: 'Validating', url, ...more });
const [a, b, c] = [at('https://a'), at('https://b'), at('https://c')];
const slower = { ...a, timeoutSeconds: 5 };
const entry = (current, ...retiring) => ({ name: 'w', since: 1, ...(current && { current }), retiring });

describe('an edit to the record', () => {
  for (const [what, before, specified, options, after] of [
    ['adds an accepted webhook', undefined, a, {}, { ...entry(a), since: 2 }],
    ['does not add a refused one', undefined, a, { refused: true }, undefined],
    ['replaces a version with the same backend', entry(a), slower, {}, entry(slower)],
    ['retires a version with another backend', entry(a), b, {}, entry(b, a)],
    ['keeps earlier ones retiring', entry(b, a), c, {}, entry(c, a, b)],
    ['takes a retiring backend back', entry(b, a), a, {}, entry(a, b)],
    ['retires a removed webhook', entry(a), undefined, {}, entry(undefined, a)],
    ['keeps the last good version', entry(a), b, { refused: true }, entry(a)],
    [
      'takes disabled from a refused edit',
      entry(a),
      { ...b, disabled: true },
      { refused: true },
      entry({ ...a, disabled: true }),
    ],
    [
      'takes only disabled while suspended',
      entry({ ...a, disabled: true }),
      b,
      { suspended: true },
      entry({ ...a, disabled: false }),
    ],
    ['removes nothing while suspended', entry(a), undefined, { suspended: true }, entry(a)],
  ]) {
    it(what, () => {
      const edit = {
        generation: 2,
        webhooks: specified ? [specified] : [],
        accepted: new Set(options.refused ? [] : ['w']),
        suspended: Boolean(options.suspended),
      };
      expect(advance({ entries: before ? [before] : [], unaccepted: [] }, edit).entries).to.eql(
        after ? [after] : [],
      );
    });
  }
});

describe('a webhook that goes while an invalid one comes', () => {
  const old = { ...a, rules: ['pods'] };
  const renamed = { ...old, name: 'renamed' };
  const after = (webhook, unaccepted = []) =>
    advance(
      { entries: [entry(old)], unaccepted },
      { generation: 2, webhooks: [webhook], accepted: new Set() },
    ).entries;

  it('stays if that has its rules', () =>
    expect(after(renamed)).to.eql([{ ...entry(old), successor: 'renamed' }]));
  it('goes if that has other rules', () =>
    expect(after({ ...renamed, rules: ['nodes'] })).to.eql([entry(undefined, old)]));
  it('goes if that was there before', () =>
    expect(after(renamed, ['renamed'])).to.eql([entry(undefined, old)]));
});

describe('a renamed webhook whose successor is accepted', () => {
  const old = { ...a, rules: ['pods'] };
  const renamed = { ...old, name: 'renamed' };
  const entries = [
    { ...entry(old), successor: 'renamed' },
    { ...entry(renamed), name: 'renamed' },
  ];
  for (const [what, more, successor] of [
    ['stays while that is not registered', {}, 'renamed'],
    ['goes once that is registered', { succeeded: new Set(['renamed']) }],
    ['goes if that is disabled', { webhooks: [{ ...renamed, disabled: true }] }],
  ]) {
    for (const suspended of [false, true]) {
      it(suspended ? `${what}, also in a suspended set` : what, () => {
        const edit = {
          generation: 3,
          webhooks: [renamed],
          accepted: new Set(['renamed']),
          suspended,
          ...more,
        };
        expect(advance({ entries, unaccepted: [] }, edit).entries[0]).to.eql(
          successor ? entries[0] : entry(undefined, old),
        );
      });
    }
  }
});

describe('the stored record', () => {
  it('keeps an int64 digit for digit', () => {
    const record = {
      uid: 'u',
      entries: [
        entry({ name: 'w', type: 'Mutating', defaults: [{ path: '/a', value: 9_223_372_036_854_775_807n }] }),
      ],
    };
    expect(decodeRecord({ binaryData: encodeRecord(record) })).to.eql(record);
  });

  it('opens in format v1', () => {
    const stored = {
      binaryData: {
        'accepted.v1.json.gz':
          'H4sIAAAAAAACA4WQMQvCQAyF/0vmQq2Cys3OTuJSOpzXaAPt9cjlECn97+Yqori4hfflvTwyQaIWDCQo4IYe2QqNHsymAIcsdCVnBSOYCdr0hrCutqtOHc4ePuJ+9xIjivR4ogFVrAaYC0AvTDmlnsDbBdzzJnmnc6VBiVmX8pkvLo+Qx7PtqdUr/qZa4l6lTiREU5aXnM4oxJn+xP+3W5ibucmVnYYc1RqDdUtRiN0YQFny1jkMgvqmupmfq608CDEBAAA=',
      },
    };
    expect(decodeRecord(stored)).to.deep.include({
      uid: 'u',
      generation: 3,
      entries: [entry(b, a)],
      secretNamespaces: ['shop'],
    });
  });

  it('opens whole as release 4f64c3a stored it', () => {
    const state = readFileSync(new URL('../../upgrade/4f64c3a.json', import.meta.url), 'utf8');
    const stored = [...state.matchAll(/"accepted\.v1\.json\.gz": "(.*)"/g)].map(([, packed]) => packed);
    expect(stored).to.have.length(2);
    for (const packed of stored) {
      const written = JSON.parse(gunzipSync(Buffer.from(packed, 'base64')).toString());
      expect(decodeRecord({ binaryData: { 'accepted.v1.json.gz': packed } })).to.eql(written);
    }
  });

  it('opens whole from the two keys of release 18c42de, and is stored under one', () => {
    const binaryData = {
      'accepted.v1.json.gz':
        'H4sIAAAAAAAAA2WOMQrDQAwE/7K1wIR0ekTKNMaFOCuxwJYPna4Ixn8PTptydraYA91mMDoIb3UNSdsdfCcUjbSXFUlt4OMkqGfYBeMBl03BqKuYg9DMi4JvhNIj1BP898lPvfApq82S5m8QeqxgLJm18TAITkJoWlyWx+mcCN2lFK2p87UQmpbQfMimrUr55aAte8V0fgHKGSLNzgAAAA==',
      'accepted.v2.json.gz':
        'H4sIAAAAAAAAA5WQsWoDMRBE/2XqBRPS7UekMaQxV2ykjW/hTiekFUc49O9BLlw4RexymGHeMAeaRTAaCFdNWsRtS+B3QtDi9m1BXCv46ARNXmyIy4Ekq4KRF7EEQrUUFPxGCK0UTQ7+k/GfPOSnLBbFLV1BaGUBY3bPlU8nQScUdSvD5cvU6d6y/0PZnyJ8gbBucaTOs8RtfyC+WCfoU58ILUkIml3jWE2oGor6h6xas4TbZajzljH1X7nKkrZyAQAA',
    };
    const record = decodeRecord({ binaryData });
    expect(record).to.eql({
      uid: 'u',
      generation: 3,
      certificates: {},
      entries: [{ ...entry({ ...a, name: 'plain' }), name: 'plain' }, entry({ ...b, mode: 'Shadow' }, a)],
      unaccepted: [],
      secretNamespaces: ['shop'],
    });
    expect(encodeRecord(record)).to.have.keys('accepted.v1.json.gz');
    expect(decodeRecord({ binaryData: encodeRecord(record) })).to.eql(record);
  });

  it('counts as absent when it is damaged', () => {
    for (const binaryData of [
      undefined,
      { 'accepted.v1.json.gz': 'AAAA' },
      { 'accepted.v1.json.gz': gzipSync('{}').toString('base64') },
    ])
      expect(decodeRecord({ binaryData })).to.equal(undefined);
  });
});

describe('the version to register', () => {
  const option = (webhook, destination, ...cas) => ({
    webhook,
    destination,
    trust: cas.map((fingerprint) => ({ fingerprint })),
  });
  const current = option(b, 'here', 'new');

  for (const [what, answers, live, expected] of [
    ['none before the backend answers', false, undefined, undefined],
    ['the current one once it answers', true, option(a, 'there', 'old'), current],
    ['the current one, failing, if it is registered', false, current, current],
    ['the earlier backend until then', false, option(a, 'there', 'old'), option(a, 'there', 'old')],
    ['both trusts for one server', false, option(a, 'here', 'old'), option(a, 'here', 'old', 'new')],
    ["no bundle in place of the system's roots", false, option(a, 'here'), option(a, 'here')],
  ]) {
    it(`is ${what}`, () => expect(choose(current, answers, live)).to.eql(expected));
  }
});

describe('a record across releases', () => {
  const known = { ...entry(a), name: 'known' };

  for (const [what, newer] of [
    ['backend', entry({ name: 'w', type: 'Validating', future: {} })],
    ['field', entry({ ...a, future: true })],
    ['type', entry({ ...a, type: 'Future' })],
    ['nested field', entry({ ...a, tls: { future: true } })],
    ['nested value', entry({ ...a, tls: { source: 'Future' } })],
    ['field in a list', entry({ ...a, rules: [{ future: [] }] })],
    ['retiring version', entry(a, { ...b, future: true })],
    ['field of the entry', { ...entry(a), future: 1 }],
  ]) {
    it(`is newer with an unknown ${what}, and shows the other entries`, () => {
      const binaryData = encodeRecord({ uid: 'u', entries: [newer, known] });
      expect(decodeRecord({ binaryData })).to.eql({ uid: 'u', entries: [known], newer: ['w'] });
    });
  }

  for (const rule of [
    { from: '/spec/a', to: '/spec/metadata/b', as: 'Number' },
    { from: '/spec/a', to: '/spec/b', as: 'Seconds' },
    { from: '/spec/a', to: '/spec/b', aliases: { a: 'b' } },
    { from: '/spec/a', to: '/spec/b', deprecated: true },
    { to: '/spec/b', constant: 1 },
    { from: '/spec/a', to: '/metadata/labels/a' },
    { from: '/metadata/annotations/a', to: '/spec/a' },
  ]) {
    it(`keeps the rule ${JSON.stringify(rule)}`, () => {
      const conversion = { hub: 'v2', versions: [{ name: 'v1', fields: [rule] }] };
      const record = {
        uid: 'u',
        entries: [entry({ name: 'w', type: 'Conversion', crd: 'a.b.c', conversion })],
      };
      const binaryData = encodeRecord(record);
      expect(decodeRecord({ binaryData })).to.eql(record);
    });
  }
});
