import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { configMaps, secrets } from '../../src/kube/resources.js';
import { useOperator } from '../support/suite.js';
import { eventually, rejection } from '../support/wait.js';
import { rule } from '../support/webhooks.js';

const MODULE = fileURLToPath(new URL('fixtures/careless.mjs', import.meta.url));
const HIDDEN = 'hunter2';

describe("a Secret's review", () => {
  const t = useOperator({ args: [`--plugin=${MODULE}`] });
  const send = (kind, spill, value) =>
    t.cluster.admit(kind, {
      metadata: { name: 'probe', namespace: 'default', labels: { spill } },
      data: { value: btoa(value) },
    });
  const logged = (fields) =>
    eventually(() =>
      expect(
        t.operator.entries().some((entry) => Object.entries(fields).every(([k, v]) => entry[k]?.includes(v))),
        JSON.stringify(fields),
      ).to.equal(true),
    );

  it('reaches no log, error, status or Event, whatever the plugin does with it', async () => {
    const { cluster, operator } = t;
    const rules = [rule(['secrets', 'configmaps'])];
    const objectSelector = { matchExpressions: [{ key: 'spill', operator: 'Exists' }] };
    await cluster.live('careless', [
      { name: 'spill', type: 'Mutating', rules, objectSelector, plugin: { name: 'careless' } },
    ]);
    await eventually(() => rejection(send(secrets, 'parse', HIDDEN)));
    const errors = [];
    for (const spill of 'parse reject name text timer stray audit circle logger console'.split(' '))
      await send(secrets, spill, HIDDEN).catch((error) => errors.push(error.message));
    expect(operator.log).not.to.include(HIDDEN);
    await logged({ message: 'Call failed', set: 'careless', webhook: 'spill', error: 'SyntaxError' });
    await logged({ message: 'Call failed', error: 'RangeError' });
    const failure = operator.entries().find(({ message }) => message === 'Call failed');
    expect(failure.request).to.include({ kind: 'Secret', name: 'probe' });
    await logged({ message: 'Uncaught exception', error: 'SyntaxError' });

    // Other resources keep their text, on the same thread.
    await send(configMaps, 'logger', 'plain');
    await rejection(send(configMaps, 'parse', 'visible'));
    await logged({ message: 'later', value: 'plain' });
    await logged({ message: 'Call failed', error: 'visible' });

    errors.push((await rejection(send(secrets, 'crash', HIDDEN))).message);
    await logged({ message: 'A plugin module crashed', error: 'SyntaxError' });
    await eventually(async () =>
      expect(JSON.stringify(await cluster.events('careless'))).to.include('Crashed'),
    );
    const shown = [operator.log, errors, await cluster.events('careless'), await cluster.getSet('careless')];
    expect(JSON.stringify(shown)).not.to.include(HIDDEN);
  });
});
