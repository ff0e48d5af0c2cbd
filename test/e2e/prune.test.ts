import { expect } from 'chai';
import { mutatingConfigurations, secrets } from '../../src/kube/resources.js';
import { ApiProxy } from '../support/proxy.js';
import { useCluster } from '../support/suite.js';
import { eventually } from '../support/wait.js';
import { labelling } from '../support/webhooks.js';

describe('a prune that keeps failing', () => {
  const t = useCluster();

  it('is one warning in the log and one Event, and is retried', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    const replica = await t.replica({ kubeconfig: proxy.kubeconfig, logLevel: 'info' });
    await cluster.live('stuck', [labelling('kept'), labelling('removed')]);
    const isPrune = ({ method, path }) => method === 'DELETE' && path.includes(mutatingConfigurations.plural);
    proxy.intercept = (request, response) => isPrune(request) && response.writeHead(403).end();
    await cluster.applySet('stuck', [labelling('kept')]);
    await eventually(async () => {
      expect(proxy.requests.filter(isPrune)).to.have.length.above(1);
      const events = (await cluster.events('stuck')).filter(({ reason }) => reason === 'PruneFailed');
      expect(events.map(({ type }) => type)).to.eql(['Warning']);
      expect(events[0].message).to.match(/MutatingWebhookConfiguration \S+removed.*refused/);
    });
    proxy.intercept = undefined;
    await eventually(async () =>
      expect(await cluster.owned(mutatingConfigurations, 'stuck')).to.have.length(1),
    );
    const logged = replica.entries().filter(({ reason }) => reason === 'PruneFailed');
    expect(logged.map(({ level }) => level)).to.eql(['warn']);
  });
});

describe('a refused patch of an owner', () => {
  const t = useCluster();

  it('is one warning at the default level, and is retried', async () => {
    const { cluster } = t;
    const proxy = await ApiProxy.start(t);
    const replica = await t.replica({ kubeconfig: proxy.kubeconfig, logLevel: 'info' });
    await cluster.live('orphan', [labelling('hosted')]);
    const [secret] = await cluster.owned(secrets, 'orphan', 'hosted');
    const isPatch = ({ method, path }) => method === 'PATCH' && path.includes(secret.metadata.name);
    const refusal = JSON.stringify({ kind: 'Status', code: 403, message: 'owners are frozen' });
    proxy.intercept = (request, response) => isPatch(request) && response.writeHead(403).end(refusal);
    await cluster.patch(secrets, secret, { metadata: { ownerReferences: null } });
    await eventually(() => expect(proxy.requests.filter(isPatch)).to.have.length.above(1));

    proxy.intercept = undefined;
    await eventually(async () => {
      const [{ metadata }] = await cluster.owned(secrets, 'orphan', 'hosted');
      expect(metadata.ownerReferences).to.eql(secret.metadata.ownerReferences);
    });
    const logged = replica.entries().filter(({ error }) => error?.includes('owners are frozen'));
    expect(logged.map(({ level, set }) => [level, set])).to.eql([['warn', 'orphan']]);
  });
});
