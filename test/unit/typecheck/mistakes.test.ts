import { expect } from 'chai';
import { addedMistakes, checkWebhook, isWarning } from '../../../src/typecheck/index.js';
import { known, on, policy, texts } from './support.js';

const onPods = (...expressions) => policy(on('pods'), expressions);
const mutating = (backend) => ({ name: 'test', type: 'Mutating', rules: on('pods'), ...backend });
const ofCluster = async () => ({ ...(await known), recorded: false });

async function verdictOf(webhook, catalog) {
  const { findings, unchecked } = await checkWebhook(webhook, catalog);
  if (findings.length > 0) return findings.every(isWarning) ? 'warning' : 'error';
  return unchecked.length > 0 ? 'unchecked' : 'fine';
}

describe('what may work on some cluster', () => {
  for (const [subject, offline, online = offline] of [
    ['object.spec.priority.orValue(0) > 1', 'warning'],
    ['object.spec.priority.or(optional.of(0)) > 1', 'warning'],
    ['object.spec.?priority.or(0) != null', 'warning'],
    ['object.spec.priority.hasValue()', 'error'],
    ["object.metadata.finalizers.includes('a')", 'unchecked'],
    ["object.metadata.name.includes('a')", 'warning'],
    ["json.encode(object.spec) != ''", 'unchecked'],
    ["maps.contains(object.metadata.labels, 'a')", 'unchecked'],
    ["string(quantity('1')) == '1'", 'unchecked'],
    ["object.metadata.name.trim('-') != ''", 'unchecked'],
    ["object.metadata.labels.filter(k, v, v == '').size() == 0", 'unchecked'],
    ["quantity('1') < quantity('2')", 'error'],
    ["cluster.name == 'a'", 'unchecked'],
    ["request.origin == 'a'", 'unchecked'],
    ['self.spec.hostPID', 'error'],
    ['spec.hostPID', 'error'],
    ['object.kind == Deployment', 'error'],
    ["!has(object.spec.workloadRef) || object.spec.workloadRef.name != ''", 'unchecked'],
    ["object.spec.workloadRef.name != ''", 'unchecked', 'error'],
    ['!has(object.spec.hostPid)', 'error'],
    ['!has(object.spec.template)', 'error'],
    ['!has(object.metadata.team)', 'error'],
    ["object.metadata.__namespace__ != 'a'", 'error'],
    ["object.metadata['__namespace__'] != 'a'", 'error'],
    ['!has(object.metadata.labels.example__dot__com__slash__team)', 'error'],
    ["object.metadata.labels.?a__dash__b.orValue('') == ''", 'error'],
    ["object.metadata.labels['a__dash__b'] == object.metadata.labels.__name__", 'fine'],
    ["!(object.spec.securityContext.seccompProfile.type in ['Unconfined', 'unconfined'])", 'fine'],
    ["!(object.spec.securityContext.seccompProfile.type in ['Localhost', 'unconfined'])", 'error'],
    ['(has(object.spec.template) ? object.spec.template.spec : object.spec).hostPID', 'warning'],
    [
      '(has(object.spec.template) ? object.spec.template.spec.containers : object.spec.containers) != []',
      'warning',
    ],
    ['(has(object.spec.template) ? object.spec.template.spec.containers : []) == []', 'error'],
    ['(has(object.spec.initContainer) ? object.spec.initContainer : object.spec.containers) != []', 'error'],
    ['object.spec.?securityContext.orValue({}).?runAsNonRot.orValue(false)', 'error'],
    [mutating({ defaults: [{ path: '/spec/workloadRef/name', value: 'a' }] }), 'unchecked', 'error'],
    [
      mutating({ mutations: [{ path: '/spec/volumes', item: { name: 'a', tape: {} } }] }),
      'unchecked',
      'error',
    ],
    [policy(on('widgets.example.com'), '!has(object.spec.workloadRef)'), 'error'],
    [policy(on('widgets.example.com'), 'object.spec.ratio + 1 > 0'), 'warning'],
    [policy(on('pods', 'services'), 'object.spec.hostPID'), 'error'],
    [
      {
        ...policy(on('pods', 'services'), 'object.spec.hostPID'),
        objectSelector: { matchLabels: { a: 'b' } },
      },
      'warning',
    ],
  ]) {
    it(`is ${offline} offline and ${online} on a cluster: ${JSON.stringify(subject)}`, async () => {
      const webhook = typeof subject === 'string' ? onPods(subject) : subject;
      expect([await verdictOf(webhook, await known), await verdictOf(webhook, await ofCluster())]).to.eql([
        offline,
        online,
      ]);
    });
  }

  it('warns that newer releases send no review to a webhook', async () => {
    const called = { name: 'a', type: 'Validating', url: 'https://a.example/' };
    const { findings } = await checkWebhook(
      { ...called, rules: on('tokenreviews.authentication.k8s.io') },
      await known,
    );
    expect(texts(findings)).to.eql([
      'from Kubernetes 1.37, the API server calls no webhook for token and access reviews',
    ]);
  });
});

describe('the mistakes that an edit adds', () => {
  const TYPO = '!has(object.spec.hostPid)';
  const step = (path) => mutating({ mutations: [{ path, remove: true }] });
  for (const [what, before, after, added] of [
    ['a new webhook', undefined, onPods(TYPO), 1],
    ['a typo', onPods('true'), onPods(TYPO), 1],
    ['a typo in a step', step('/spec/hostPID'), step('/spec/hostPid'), 1],
    ['a moved typo', onPods(TYPO), onPods('true', `object.spec.hostIPC || ${TYPO}`), 0],
    ['an exception', onPods(TYPO), { ...onPods(TYPO), exceptions: [{ name: 'a', namespaces: ['a'] }] }, 0],
    ['a copied typo', onPods(TYPO), onPods(TYPO, TYPO), 1],
    ['another typo', onPods(TYPO), onPods('!has(object.spec.hostIpc)'), 1],
    [
      'a kind without the field',
      onPods('object.spec.hostPID'),
      policy(on('pods', 'services'), 'object.spec.hostPID'),
      1,
    ],
    ['fewer kinds', policy(on('pods', 'services'), TYPO), policy(on('services'), TYPO), 0],
  ]) {
    it(`are ${added} for ${what}`, async () =>
      expect(await addedMistakes(after, await ofCluster(), before)).to.have.length(added));
  }
});
