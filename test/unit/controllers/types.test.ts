import { expect } from 'chai';
import { checkTypes } from '../../../src/controllers/webhookset/types.js';
import { known, on, policy } from '../typecheck/support.js';

describe('an edit whose schema cannot be read', () => {
  const edit = policy(on('pods'), 'object.spec.hostPID');
  const patch = {
    ...edit,
    type: 'Mutating',
    policy: {
      mutations: [{ applyConfiguration: { expression: 'Object{spec: Object.spec{hostPID: false}}' } }],
    },
  };
  const before = policy(on('pods'), 'true');
  for (const [what, webhook, accepted, elapsed, reason] of [
    ['is accepted if the webhook is new', edit, undefined, false, 'Accepted'],
    ['waits if it would replace a version', edit, before, false, 'RequestFailed'],
    ['does not wait for good', edit, before, true, 'Accepted'],
    ['keeps waiting if it is a mutating policy', patch, undefined, true, 'RequestFailed'],
  ]) {
    it(what, async () => {
      const discovery = { ...(await known), schemaOf: () => Promise.reject(new Error('down')) };
      const run = { follow() {}, elapsed: () => elapsed, poll: (_key, check) => check.run() };
      expect(await checkTypes(run, discovery, webhook, accepted)).to.include({ reason });
    });
  }
});
