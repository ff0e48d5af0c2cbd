import { once } from 'node:events';
import tls from 'node:tls';
import { expect } from 'chai';
import { verifyPeer } from '../../../src/kube/backend/probe.js';
import { certify, forHosts, isCa, pemOf } from '../../support/chains.js';

const DAY = 86_400_000;

describe("a certificate under the system's roots", () => {
  // The API server's time. By this machine's clock, which OpenSSL reads, nothing of this term is valid yet.
  const later = Date.now() + 100 * DAY;
  const term = (days) => ({ from: later - DAY, until: later + days * DAY });

  async function verify(root, chain, now) {
    const server = tls.createServer({ cert: pemOf(chain), key: chain[0].key });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address();
    const socket = tls.connect({
      host: '127.0.0.1',
      port,
      ca: root.pem,
      rejectUnauthorized: false,
      checkServerIdentity: () => undefined,
    });
    try {
      await once(socket, 'secureConnect');
      return verifyPeer(socket, { serverName: 'host', trust: [] }, now);
    } finally {
      socket.destroy();
      server.close();
    }
  }

  function chainOf(rootTerm, otherTerm) {
    const root = certify('root', undefined, [isCa()], rootTerm);
    const middle = certify('middle', root, [isCa()], otherTerm);
    return [root, [certify('leaf', middle, [forHosts('host')], otherTerm), middle]];
  }

  it("is accepted by the API server's time, and ends with its root", async () => {
    const [root, chain] = chainOf(term(3), term(89));
    const { reason, served } = await verify(root, chain, later);
    expect([reason, served.notAfter]).to.eql(['Answering', root.certificate.notAfter]);
  });

  it("is refused by the API server's time, if it or its root has expired", async () => {
    for (const terms of [
      [{}, {}],
      [{}, { until: later + DAY }],
    ])
      expect((await verify(...chainOf(...terms), later)).reason).to.equal('CertificateExpired');
  });

  it('is not trusted for a root that only the server vouches for, whatever the clocks say', async () => {
    const [[root, chain], [other]] = [chainOf(term(3), term(89)), chainOf()];
    expect((await verify(other, [...chain, root], later)).reason).to.equal('CertificateUntrusted');
  });
});
