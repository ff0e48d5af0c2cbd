import { expect } from 'chai';
import { pluginRegistry } from '../../../src/plugins/builtin.js';
import { loadHandler } from '../../../src/plugins/load.js';
import { uniqueIngressHost } from '../../../src/plugins/unique-ingress-host.js';
import { mutated } from '../server/support.js';

describe('default-toleration-seconds', () => {
  const toleration = (taint, tolerationSeconds) => ({
    key: `node.kubernetes.io/${taint}`,
    operator: 'Exists',
    effect: 'NoExecute',
    tolerationSeconds,
  });
  const pair = (notReady, unreachable) => [
    toleration('not-ready', notReady),
    toleration('unreachable', unreachable),
  ];
  const other = { key: 'gpu', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 };
  const flags = {
    'default-not-ready-toleration-seconds': '7',
    'default-unreachable-toleration-seconds': '8',
  };
  const plugin = { name: 'default-toleration-seconds', config: { notReadySeconds: 0 } };

  for (const [title, before, after = before, request] of [
    ['adds what is absent, from the config before the flags', [other], [other, ...pair(0, 8)]],
    ["replaces the API server's 300 s", pair(300, 300), pair(0, 8)],
    ['leaves other values alone', pair(299, 301)],
    ['leaves a pod that tolerates everything alone', [{ operator: 'Exists' }]],
    ['leaves a running pod alone', pair(300, 300), undefined, { operation: 'UPDATE' }],
    ['leaves other kinds alone', [], undefined, { kind: { group: 'example.com', kind: 'Pod' } }],
  ])
    it(title, async () => {
      const { handler } = await loadHandler(
        { type: 'Mutating', plugin },
        { plugins: pluginRegistry([]), flags },
      );
      expect((await mutated(handler, { spec: { tolerations: before } }, request)).spec.tolerations).to.eql(
        after,
      );
    });
});

describe('unique-ingress-host', () => {
  const ingress = (...hosts) => ({
    metadata: { namespace: 'theirs' },
    spec: { rules: hosts.map((host) => ({ host })) },
  });
  const held = [ingress('a.example.com', 'b.example.com', undefined)];

  for (const [title, object, request, denied] of [
    ['denies a host of another namespace, in any case', ingress('A.example.com'), {}, 'a.example.com'],
    ['denies it as a TLS host too', { spec: { tls: [{ hosts: ['a.example.com'] }] } }, {}, 'a.example.com'],
    ['allows it in the same namespace', ingress('a.example.com'), { namespace: 'theirs' }],
    ['allows a free host, and a rule with none', ingress('c.example.com', undefined), {}],
    ['allows an update that keeps a host', ingress('a.example.com'), { oldObject: ingress('a.example.com') }],
    ['denies an update that adds one', held[0], { oldObject: ingress('a.example.com') }, 'b.example.com'],
    ['allows a deletion', held[0], { operation: 'DELETE' }],
  ])
    it(title, () => {
      const { validate } = uniqueIngressHost.init({ caches: { ingresses: { list: () => held } } });
      const call = {
        kind: { group: 'networking.k8s.io', kind: 'Ingress' },
        request: { namespace: 'mine', ...request },
      };
      expect(validate(object, call)?.deny).to.equal(
        denied && `host ${denied} is held by an Ingress in namespace theirs`,
      );
    });
});
