import { expect } from 'chai';
import { crdOf, integer, object, oneOf } from '../conversion/widgets.js';
import { requiring } from '../conversion/proof/schemas.js';
import { command, yamlOf } from './command.js';

describe('an acknowledged warning', () => {
  const crd = crdOf({
    v1: object({ spec: object({ size: integer, mode: oneOf('a') }) }),
    v2: object({
      spec: requiring(object({ size: { ...integer, minimum: 0 }, mode: oneOf('a', 'b'), id: integer }), 'id'),
    }),
  });
  const check = (annotations, flags = '', fields = []) =>
    command(`check --strict --samples 5 -f f${flags}`, {
      f: yamlOf(crd, {
        apiVersion: 'webhookset.dev/v1alpha1',
        kind: 'WebhookSet',
        metadata: { name: 'shop', annotations },
        spec: {
          webhooks: [
            {
              name: 'widgets',
              type: 'Conversion',
              crd: crd.metadata.name,
              conversion: { hub: 'v2', versions: [{ name: 'v1', fields }] },
            },
          ],
        },
      }),
    });
  const findingsOf = async (annotations) =>
    JSON.parse((await check(annotations, ' -o json')).stdout).findings;
  const reasons = (keys, reason = 'no client sets it') =>
    Object.fromEntries(keys.map((key) => [key, reason]));

  let keys;
  before(async () => {
    keys = (await findingsOf({})).map(({ acknowledgeWith }) => acknowledgeWith);
  });

  it('has a key of its own, which the warning shows', async () => {
    expect(new Set(keys).size).to.equal(3);
    const { status, stdout } = await check({});
    expect(status).to.equal(1);
    for (const key of keys) {
      expect(key).to.match(/^acknowledged\.webhookset\.dev\/widgets-[0-9a-f]{10}$/);
      expect(stdout).to.include(`annotate the set with ${key}: REASON`);
    }
  });

  it('becomes a note with its reason, and leaves the others', async () => {
    const findings = await findingsOf(reasons(keys.slice(0, 1)));
    expect(findings.map(({ severity }) => severity)).to.deep.equal(['note', 'warning', 'warning']);
    expect(findings[0].message).to.match(/^\/spec\/id is required.*\nAcknowledged: no client sets it$/);
  });

  it('passes --strict with any seed, and after a rule is added', async () => {
    const rule = { from: '/spec/size', to: '/spec/size' };
    expect((await check(reasons(keys), ' --seed 7', [rule])).status).to.equal(0);
  });

  it('needs a reason', async () => {
    const findings = await findingsOf(reasons(keys.slice(0, 1), ' '));
    expect(findings.map(({ severity }) => severity)).to.deep.equal([
      'error',
      'warning',
      'warning',
      'warning',
    ]);
    expect(findings[0].message).to.equal('give the reason why the warning is acceptable');
  });

  it('is noted once its warning is gone', async () => {
    const { status, stdout } = await check(reasons([...keys, 'acknowledged.webhookset.dev/widgets-0']));
    expect(status).to.equal(0);
    expect(stdout).to.match(/note: metadata.annotations.*widgets-0.*: no warning of this run has this key/);
  });
});
