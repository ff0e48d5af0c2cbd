import { expect } from 'chai';
import fc from 'fast-check';
import { NO_CALLS } from '../../../src/admission/calls.js';
import { guardFor } from '../../../src/api/guard.js';
import { GUARD_CONDITION } from '../../../src/api/matching.js';
import { DEFAULT_INSTALLATION } from '../../../src/api/names.js';
import { printReport } from '../../../src/cli/reports/doctor.js';
import { checkCalls } from '../../../src/tools/doctor/checks/calls.js';
import { cyclesIn, recoveryOf } from '../../../src/tools/doctor/checks/cycles.js';
import { examine } from '../../../src/tools/doctor/examine.js';
import { causesOf, findingsOf } from '../../../src/tools/doctor/findings.js';
import { callersIn, unknownSurroundings } from '../../../src/tools/doctor/inventory.js';
import { configuration, entry, outside, verdicts } from '../../support/doctor.js';
import { rule } from '../../support/webhooks.js';
import { command, yamlOf } from './command.js';

const inventoryOf = (configurations) => ({ configurations, crds: [], apiServices: [] });
const findings = async (...objects) =>
  JSON.parse((await command('doctor -f in.yaml -o json', { 'in.yaml': yamlOf(...objects) })).stdout).findings;

describe('doctor, on the whole chain', () => {
  it('finds every cycle of a graph, and an order in which nothing that is down blocks the next', () => {
    const nodes = [0, 1, 2, 3, 4, 5, 6];
    const graphs = fc.array(fc.subarray(nodes, { maxLength: 3 }), { minLength: 7, maxLength: 7 });
    const holds = (edges) => {
      const graph = new Map(edges.map((to, from) => [from, new Set(to)]));
      const reach = nodes.map((from) => {
        const found = new Set([from]);
        for (const node of found) for (const next of edges[node]) found.add(next);
        return found;
      });
      const groups = nodes.map((a) => nodes.filter((b) => reach[a].has(b) && reach[b].has(a)));
      const cycles = cyclesIn(graph);
      expect(cycles.map((cycle) => cycle.toSorted().join())).to.have.members([
        ...new Set(groups.filter(({ length }) => length > 1).map(String)),
      ]);
      for (const cycle of cycles) {
        const { opened, order } = recoveryOf(graph, cycle);
        expect(order).to.have.members(cycle);
        for (const [step, node] of order.entries())
          expect(opened).to.include.members(order.slice(step).filter((down) => graph.get(down).has(node)));
      }
    };
    fc.assert(fc.property(graphs, holds), { seed: 122, numRuns: 500 });
  });

  describe('MutualLockout', () => {
    const hook = (namespace, more, name = 'hook') =>
      configuration(`${namespace}-${name}`, [
        entry({
          clientConfig: { service: { namespace, name } },
          namespaceSelector: outside('kube-system', namespace),
          ...more,
        }),
      ]);
    const everywhere = { namespaceSelector: outside('kube-system') };
    for (const [name, objects, expected] of [
      ['two that exempt only themselves', [hook('a'), hook('b')], ['error', 'error']],
      ['one that fails open', [hook('a'), hook('b', { failurePolicy: 'Ignore' })], []],
      ['one behind a url', [hook('a'), hook('b', { clientConfig: { url: 'https://localhost/' } })], []],
      ['one on Deployments', [hook('a'), hook('b', { rules: [rule(['deployments'], ['*'], 'apps')] })], []],
      [
        'a condition on the object',
        [hook('a'), hook('b', { matchConditions: [{ name: 'c', expression: 'object.a' }] })],
        ['warning', 'warning'],
      ],
      [
        'neighbours that each lock themselves out',
        [hook('a', everywhere), hook('a', everywhere, 'other')],
        [],
      ],
    ])
      it(name, async () => {
        const mutual = (await findings(...objects)).filter(({ check }) => check === 'MutualLockout');
        expect(mutual.map(({ severity }) => severity)).to.eql(expected);
      });
  });

  describe('a critical DaemonSet', () => {
    const daemonSet = (namespace, priorityClassName = 'system-node-critical') => ({
      apiVersion: 'apps/v1',
      kind: 'DaemonSet',
      metadata: { name: 'agent', namespace },
      spec: { template: { metadata: { labels: { app: 'agent' } }, spec: { priorityClassName } } },
    });
    const hook = (more) =>
      configuration('c', [entry({ namespaceSelector: outside('shop', 'kube-system'), ...more })]);
    const guarded = (extraNamespaces) => {
      const webhook = {
        type: 'Validating',
        ...entry(),
        service: entry().clientConfig.service,
        lockoutGuard: { extraNamespaces },
      };
      return hook({
        matchConditions: [
          { name: GUARD_CONDITION, expression: guardFor(webhook, DEFAULT_INSTALLATION).expression },
        ],
      });
    };
    for (const [name, objects, fix] of [
      ['in calico-system', [hook(), daemonSet('calico-system')], 'values: [calico-system]'],
      ['of a lower priority', [hook(), daemonSet('calico-system', 'high')]],
      [
        'whose pods are not selected',
        [hook({ objectSelector: { matchLabels: { app: 'web' } } }), daemonSet('net')],
      ],
      [
        'whose pods are selected',
        [hook({ objectSelector: { matchLabels: { app: 'agent' } } }), daemonSet('net')],
        'values: [net]',
      ],
      ['that the guard knows', [guarded([]), daemonSet('calico-system')]],
      [
        'that the guard does not know',
        [guarded([]), daemonSet('net')],
        'Add net to lockoutGuard.extraNamespaces',
      ],
      ['that the guard was told of', [guarded(['net']), daemonSet('net')]],
    ])
      it(name, async () => {
        const found = await findings(...objects);
        expect(verdicts(found)).to.eql(fix ? ['error SystemLockout'] : []);
        if (fix) expect(found[0].fix).to.include(fix);
      });
  });

  describe('calls', () => {
    const counted = (calls, name = 'hook.example.com') =>
      calls && new Map([[`validating ${name}`, { ...NO_CALLS, ...calls }]]);
    const callers = (...names) => callersIn(inventoryOf(names.map((name) => configuration(name, [entry()]))));
    const [ERROR, WARNING] = ['error CallsFailing', 'warning CallsFailing'];
    for (const [name, total, latest, expected] of [
      ['two failures', { failed: 2 }, undefined, []],
      ['no answer ever', { failed: 3 }, undefined, [ERROR]],
      ['an outage after a million answers', { allowed: 1e6, failed: 4 }, { failed: 1 }, [ERROR]],
      ['a few failures among many', { allowed: 1000, failed: 10 }, {}, []],
      ['many failures, and no call now', { allowed: 10, failed: 5 }, {}, [WARNING]],
      ['an outage that is over', { allowed: 10, failed: 500 }, { allowed: 1 }, []],
      ['slow denials', { denied: 4, seconds: 2 }, undefined, ['warning SlowWebhook']],
      ['quick answers and two timeouts', { allowed: 4, failed: 2, seconds: 20.1 }, undefined, []],
    ])
      it(name, () =>
        expect(
          verdicts(checkCalls(callers('c'), { sinceStart: counted(total), latest: counted(latest) }, [])),
        ).to.eql(expected),
      );

    const failures = { sinceStart: counted({ failed: 9 }) };
    it('only warns of two webhooks that share their counters', () =>
      expect(verdicts(checkCalls(callers('a', 'b'), failures, []))).to.eql([WARNING, WARNING]));

    it('leaves out failures that another finding explains', () => {
      const [caller] = callers('a');
      expect(checkCalls([caller], failures, [{ check: 'NoEndpoints', webhook: caller.webhook }])).to.eql([]);
    });

    it("adds the guard's second entry to the first", () => {
      const matchConditions = [{ name: GUARD_CONDITION, expression: 'true' }];
      const second = entry({ name: 'fail-open.hook.example.com', failurePolicy: 'Ignore', matchConditions });
      const guarded = callersIn(inventoryOf([configuration('c', [entry(), second])]));
      expect(verdicts(checkCalls(guarded, { sinceStart: counted({ failed: 3 }, second.name) }, []))).to.eql([
        ERROR,
      ]);
    });
  });

  it('prints one entry for each of eight dead Services, and keeps every finding for JSON', () => {
    const facts = unknownSurroundings({ installed: true });
    const configurations = [...'abcdefgh'].flatMap((namespace) => {
      facts.backends.set(`${namespace}/hook`, {});
      return [...'0123456789'].map((at) =>
        configuration(namespace + at, [
          entry({
            clientConfig: { service: { namespace, name: 'hook' } },
            rules: [rule([`kind${at}s`], ['CREATE'], `${namespace}.example.com`)],
            failurePolicy: at < 2 ? 'Fail' : 'Ignore',
          }),
        ]),
      );
    });
    const faults = examine(inventoryOf(configurations), facts, 0).filter(
      ({ check }) => check === 'ServiceMissing',
    );
    expect(findingsOf(faults)).to.have.length(80);
    const report = {
      source: 'a cluster',
      examined: { webhooks: 80, crds: 0, apiServices: 0 },
      diagnostics: [],
    };
    const text = printReport(report, causesOf(faults));
    expect(text.match(/why:/g)).to.have.length(8);
    expect(text).to.include(': 8 errors, 0 warnings.');
    expect(text.split('\n').slice(1, 9)).to.eql([
      'error     ServiceMissing  ValidatingWebhookConfiguration/a0 (hook.example.com)',
      '                          ValidatingWebhookConfiguration/a1 (hook.example.com)',
      'warning                   ValidatingWebhookConfiguration/a2 (hook.example.com)',
      '                          ValidatingWebhookConfiguration/a3 (hook.example.com)',
      '                          ValidatingWebhookConfiguration/a4 (hook.example.com)',
      '                          and 5 more, which -o json lists',
      '  why: hook.example.com: Service a/hook does not exist, so the requests that it matches fail.',
      '  fix: Create the Service. If its application was uninstalled, remove the webhook too.',
    ]);
  });
});
