import { expect } from 'chai';
import { guardFor } from '../../../src/api/guard.js';
import { status } from '../../../src/api/status.js';
import { formOf } from '../../../src/model/registration/forms.js';
import { rule } from '../../support/webhooks.js';

describe("the lockout guard's exemptions in status", () => {
  const installation = { namespace: 'ops', serviceAccount: 'operator' };

  function exemptionsWith(count) {
    const extraNamespaces = Array.from({ length: count }, (_, index) => `n${index}`);
    const webhook = {
      name: 'w',
      type: 'Validating',
      rules: [rule(['pods'])],
      lockoutGuard: { extraNamespaces },
    };
    const fields = formOf(webhook).statusFields('set', webhook, installation);
    expect(status.safeParse({ webhooks: [{ name: 'w', ...fields }] }).error).to.equal(undefined);
    return { all: guardFor(webhook, installation).exemptions, shown: fields.exemptions };
  }
  const room = 64 - exemptionsWith(0).all.length;

  it('are all listed while they fit', () => {
    const { all, shown } = exemptionsWith(room);
    expect(shown).to.have.length(64).and.eql(all);
  });

  it('end in a count of the rest when they do not', () => {
    const { all, shown } = exemptionsWith(room + 1);
    expect(shown).to.eql([...all.slice(0, 63), 'and 2 more']);
  });
});
