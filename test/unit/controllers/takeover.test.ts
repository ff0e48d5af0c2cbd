import { expect } from 'chai';
import { toBase64 } from '../../../src/common/base64.js';
import { wouldLoseCa } from '../../../src/controllers/certificates/takeover.js';
import { certify, forHosts, isCa } from '../../support/chains.js';

describe('adopting a Secret', () => {
  const name = 'hooks.shop.svc';
  const ca = certify('ca', undefined, [isCa()]);
  const leaf = certify('leaf', ca, [forHosts(name)]);
  const selfSigned = certify('self', undefined, [isCa(), forHosts(name)]);
  const pair = (stem, { pem, key }) => ({ [`${stem}.crt`]: pem, [`${stem}.key`]: key });

  for (const [what, texts, loses] of [
    ['a CA in place of the certificate', pair('tls', ca), true],
    ['a CA alone', pair('ca', ca), true],
    ["a CA's certificate and key in one entry", { 'tls.key': ca.pem + ca.key }, true],
    ['a CA beside the certificate that it signed', { ...pair('ca', ca), ...pair('tls', leaf) }, false],
    ['a CA under keys that are not written', pair('root', ca), false],
    ['a CA without its key', { 'ca.crt': ca.pem }, false],
    ['a serving certificate that is its own CA', pair('tls', selfSigned), false],
    ['nothing', {}, false],
  ]) {
    it(`is ${loses ? 'refused' : 'allowed'} if it holds ${what}`, () => {
      const data = Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, toBase64(text)]));
      expect(wouldLoseCa({ data }, [{}], [name])).to.equal(loses);
    });
  }
});
