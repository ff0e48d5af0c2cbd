import { expect } from 'chai';
import { OBJECT_META } from '../../../src/schema/object-meta.js';
import { checkWebhook, withCrds } from '../../../src/typecheck/index.js';
import { check, crd, integers, known, on, policy, texts } from './support.js';

const rule = (name, more) => [{ ...on(name)[0], ...more }];
const NEEDS_KINDS = "object.kind != ''";

describe('the kinds that rules match', () => {
  for (const [rules, kinds] of [
    [on('gadgets.example.com'), ['example.com/v1 Gadget', 'example.com/v2 Gadget']],
    [rule('gadgets.example.com', { apiVersions: ['v2'] }), ['example.com/v2 Gadget']],
    [on('deployments/scale.apps'), ['autoscaling/v1 Scale']],
    [on('deployments/*.apps'), ['apps/v1 Deployment', 'autoscaling/v1 Scale']],
    [on('*.batch'), ['batch/v1 CronJob', 'batch/v1 Job']],
    [on('*/scale.*'), ['autoscaling/v1 Scale']],
    [rule('pods/*', { operations: ['UPDATE'] }), ['v1 Pod']],
    [rule('pods/*', { operations: ['CREATE'] }), ['v1 Pod', 'v1 Binding', 'policy/v1 Eviction']],
    [rule('*', { scope: 'Cluster' }), ['v1 Namespace', 'v1 Node', 'v1 PersistentVolume']],
  ]) {
    it(`are ${kinds.join(', ')} for ${Object.values(rules[0]).join(' ')}`, async () => {
      const report = await check(policy(rules, NEEDS_KINDS));
      expect(report.kinds).to.have.members(kinds);
      expect(report.unchecked).to.eql([]);
    });
  }

  it('all have a schema in the snapshot', async () => {
    const { kinds, unchecked } = await check(policy(on('*/*.*'), NEEDS_KINDS));
    expect(unchecked).to.eql([]);
    expect(kinds.length).to.be.above(60);
  });

  it('share the metadata that the API server publishes', async () => {
    const pod = await (await known).schemaOf({ group: '', version: 'v1', kind: 'Pod' });
    expect(OBJECT_META.properties).to.have.all.keys(Object.keys(pod.properties.metadata.properties));
  });

  for (const [rules, text] of [
    [on('deployment.apps'), "no resource 'deployment' is known in group 'apps'; did you mean 'deployments'?"],
    [on('deployments'), "no resource 'deployments' is known in group ''; there is one in group 'apps'"],
    [
      rule('pods', { apiVersions: ['v2'] }),
      "'pods' in group '' is not served for the rule's versions, operations and scope",
    ],
    [[], 'there are no rules, so no kind to check against'],
  ]) {
    it(`says that ${text}`, async () => {
      const { findings, unchecked } = await check(policy(rules, 'object.spec.replicas > 0'));
      expect(texts(unchecked)).to.eql([text]);
      expect(findings.map(({ severity }) => severity)).to.eql(rules.map(() => 'warning'));
    });
  }

  it('says when the kind of params is unknown, and checks the rest', async () => {
    const paramKind = { apiVersion: 'example.org/v1', kind: 'Limit' };
    const { findings, unchecked } = await check(
      policy(on('pods'), 'params.max > object.spec.prority', { paramKind, paramRef: { name: 'a' } }),
    );
    expect(findings).to.have.length(1);
    expect(unchecked[0]).to.eql({
      path: ['policy', 'paramKind'],
      text: 'no schema is known for example.org/v1 Limit',
    });
  });

  it('reads no schema for a webhook that needs only metadata and the request', async () => {
    const blind = { ...(await known), schemaOf: () => Promise.reject(new Error('down')) };
    const general = policy(
      on('*.*'),
      "'team' in object.metadata.labels || request.userInfo.username == 'root'",
    );
    expect(await checkWebhook(general, blind)).to.eql({ findings: [], unchecked: [], kinds: [] });
    expect((await checkWebhook(policy(on('pods'), 'object.spec.hostPID'), blind)).unchecked).to.eql([
      { path: ['rules'], text: 'the schema of v1 Pod could not be read', error: 'down' },
    ]);
  });

  it('stops at a limit under a wildcard, checks named resources first, and says what it left out', async () => {
    const many = Array.from({ length: 130 }, (_, i) =>
      crd(`K${i}x`, 'many.example', { v1: integers('size') }),
    );
    const webhook = policy(on('*.many.example', 'k129xs.many.example'), 'object.spec.size > 0');
    const { kinds, unchecked } = await checkWebhook(webhook, withCrds(await known, many));
    expect(kinds).to.have.length(128).and.include('many.example/v1 K129x');
    expect(texts(unchecked)).to.eql([
      'only 128 resources are checked, which leaves out k127xs.many.example, k128xs.many.example',
    ]);
  });

  it('lets a given CRD replace the one that is installed', async () => {
    const next = withCrds(await known, [crd('Gadget', 'example.com', { v2: integers('replicas') })]);
    const webhook = policy(on('gadgets.example.com'), 'object.spec.replicas > 0');
    expect((await check(webhook)).findings[0].kinds).to.eql(['example.com/v1 Gadget']);
    expect((await checkWebhook(webhook, next)).findings).to.eql([]);
  });
});
