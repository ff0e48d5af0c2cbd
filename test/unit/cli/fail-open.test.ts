import { expect } from 'chai';
import { DEFAULT_INSTALLATION } from '../../../src/api/names.js';
import { configurationManifest } from '../../../src/model/registration/configuration.js';
import { Creations } from '../../../src/tools/audit/creations.js';
import { hooksOfConfigurations } from '../../../src/tools/audit/hooks.js';
import { Matcher } from '../../../src/tools/audit/reach.js';
import { Trial } from '../../../src/tools/audit/trial.js';
import { examine } from '../../../src/tools/doctor/examine.js';
import { callersIn, unknownSurroundings } from '../../../src/tools/doctor/inventory.js';
import { callsBetween } from '../../../src/tools/test/calls.js';
import { rule } from '../../support/webhooks.js';

const service = { namespace: 'hooks', name: 'backend' };
const plain = { name: 'a', type: 'Validating', rules: [rule(['pods'])], service };
const FAIL_OPEN = 'fail-open.a.shop.webhookset.dev';
const exceptions = [{ names: ['old'], reason: 'why' }];
const canary = { mode: 'Shadow', enforceIn: { key: 'stage', values: ['canary'] } };

for (const [title, webhook] of [
  ['with exceptions', { ...plain, exceptions }],
  ['of a canary with exceptions', { ...plain, ...canary, exceptions }],
]) {
  describe(`the entry that fails open, ${title},`, () => {
    const { resource, object } = configurationManifest(
      { set: 'shop', uid: 'uid' },
      { webhook, clientConfig: { service } },
      DEFAULT_INSTALLATION,
      { service: { namespace: DEFAULT_INSTALLATION.namespace, name: 'shadow' } },
    );
    const configuration = { ...object, kind: resource.kind };
    const names = configuration.webhooks.map(({ name }) => name);

    it('is part of its webhook for doctor, which finds no lockout', () => {
      const inventory = { configurations: [configuration], crds: [], apiServices: [] };
      expect(names).to.include(FAIL_OPEN);
      expect(callersIn(inventory).map((one) => one.webhook.name)).to.eql(
        names.filter((name) => name !== FAIL_OPEN),
      );
      const surroundings = unknownSurroundings({ installed: false });
      surroundings.namespaces.set('hooks', { stage: 'canary' });
      const checks = examine(inventory, surroundings, 0).map(({ check }) => check);
      expect(checks.join()).not.to.match(/Lockout|Timeout/);
    });

    it('counts for its webhook in test', () => {
      const series = `apiserver_admission_webhook_fail_open_count{name="${FAIL_OPEN}",type="validating"}`;
      expect(callsBetween(new Map(), new Map([[series, 1]]), [configuration], new Map())).to.eql({
        reached: new Set(['shop/a']),
        ignored: new Set(['shop/a']),
      });
    });

    const denial = (name) => ({ code: 400, message: `admission webhook "${name}" denied the request: no` });
    const exists = { code: 409, reason: 'AlreadyExists', message: 'pods "p" already exists' };
    const manager = 'system:kube-controller-manager';
    for (const [what, username, name, refusal, expected] of [
      ['its denial', manager, 'p', denial(FAIL_OPEN), { verdict: 'Deny', detail: 'no' }],
      ['its silence, in doubt', manager, 'p', exists, { verdict: 'Allow', unconfirmed: true }],
      ["the first entry's silence", 'alice', 'p', exists, { verdict: 'Allow', unconfirmed: false }],
      ["the first entry's denial", 'alice', 'p', denial(names[0]), { verdict: 'Deny', detail: 'no' }],
      ['nothing for an excepted object', manager, 'old', exists, 'unseen'],
    ])
      it(`lets audit report ${what}`, async () => {
        const set = { metadata: { name: 'shop' }, spec: { webhooks: [webhook] } };
        const hooks = hooksOfConfigurations('ValidatingWebhook', [configuration], [set]);
        const kind = { group: '', version: 'v1', kind: 'Pod' };
        const setting = {
          creations: new Creations({ dryRun: async () => ({ refusal, warnings: [] }) }),
          matcher: new Matcher({ username, groups: [] }),
          hooks,
          endpoint: { ...kind, kind, plural: 'pods', namespaced: true, operations: ['CREATE'] },
        };
        const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace: 'hooks' }, spec: {} };
        const trial = new Trial(setting, pod, { stage: 'canary' });
        expect(await trial.outcomeFor({ webhook, hooks })).to.eql(expected);
      });
  });
}
