import { expect } from 'chai';
import { reachResultOf } from '../../../src/controllers/backend/reach-outcome.js';
import { REACHED, systemRoute } from '../../../src/controllers/system/handler.js';
import { ApiError } from '../../../src/kube/transport.js';

describe('the outcome of a reach check', () => {
  const failed = (text, webhook = 'reach.system.webhookset.dev') =>
    new ApiError(500, `failed calling webhook "${webhook}": failed to call webhook: ${text}`);
  for (const [error, expected, cause] of [
    [new ApiError(403, `admission webhook denied the request: ${REACHED}`), 'reached'],
    [
      failed('remote error: tls: handshake failure'),
      'untrusted',
      'a refusal of the handshake (tls: handshake failure)',
    ],
    [
      failed('x509: certificate signed by unknown authority'),
      'untrusted',
      'a certificate that it refuses (x509: certificate signed by unknown authority)',
    ],
    [
      failed(
        'x509: certificate has expired or is not yet valid: current time 2030-01-02T00:00:07Z is after 2030-01-01T00:00:00Z',
      ),
      'untrusted',
      'a certificate that it refuses (x509: certificate has expired or is not yet valid: now is after 2030-01-01T00:00:00Z)',
    ],
    [
      failed('x509: certificate is valid for $1,\nnode, not ours'),
      'misdirected',
      'another certificate (x509: certificate is valid for $1, node, not ours)',
    ],
    [
      failed('x509: certificate is not valid for any names'),
      'misdirected',
      'another certificate (x509: certificate is not valid for any names)',
    ],
    [failed('http: server gave HTTP response to HTTPS client'), 'misdirected', 'plain HTTP'],
    [failed('the server could not find the requested resource'), 'misdirected', 'HTTP 404'],
    [
      failed('an error on the server ("no endpoints available") has prevented the request'),
      'misdirected',
      'an HTTP error',
    ],
    [
      new ApiError(403, 'admission webhook "reach.system.webhookset.dev" denied the request: no'),
      'misdirected',
      "another webhook's denial",
    ],
    [failed('context deadline exceeded'), 'blocked'],
    [failed('connect: connection refused'), 'blocked'],
    [failed('EOF'), 'blocked'],
    [failed('service "whs-system" not found'), 'inconclusive'],
    [failed('no endpoints available for service "whs-system"'), 'inconclusive'],
    [failed('context deadline exceeded', 'other.example.com'), 'inconclusive'],
    [new ApiError(403, 'configmaps is forbidden'), 'forbidden'],
    [new Error('socket hang up'), 'inconclusive'],
    [undefined, 'inconclusive'],
  ])
    it(`is ${expected} for ${error?.message ?? 'no error'}`, () =>
      expect(reachResultOf(error)).to.eql({ outcome: expected, ...(cause && { cause }) }));
});

describe('the grace of a hosted Service', () => {
  let now;
  let refuses;
  beforeEach(() => {
    now = 0;
    const { handler } = systemRoute({ monotonic: () => now });
    refuses = (uid) => Boolean(handler.validate({ metadata: { uid } }, { request: { operation: 'DELETE' } }));
  });

  it("lasts five seconds from the collector's first try", () => {
    expect(refuses('a')).to.equal(true);
    now = 4999;
    expect([refuses('a'), refuses('b')]).to.eql([true, true]);
    now = 5000;
    expect([refuses('a'), refuses('b')]).to.eql([false, true]);
  });

  it('is not given while too many are remembered, and they are forgotten', () => {
    for (let index = 0; index < 10_000; index++) refuses(String(index));
    expect(refuses('more')).to.equal(false);
    now = 3_600_000;
    expect(refuses('more')).to.equal(true);
  });
});
