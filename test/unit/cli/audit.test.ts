import { expect } from 'chai';
import { parse } from 'yaml';
import { exceptions as exceptionsSchema } from '../../../src/api/exceptions/schema.js';
import { printProposals, printUncovered } from '../../../src/cli/reports/audit.js';
import { LAST_APPLIED } from '../../../src/kube/resources.js';
import { proposalFor, proposalsFor } from '../../../src/tools/audit/exceptions.js';
import { countersIn, countsBetween, isFailure } from '../../../src/admission/counters.js';
import { hooksOfPolicies } from '../../../src/tools/audit/hooks.js';
import { subjectsOf } from '../../../src/tools/audit/plan.js';
import { Matcher } from '../../../src/tools/audit/reach.js';
import { copyOf, mayBeBuiltIn, renamed } from '../../../src/admission/recreate.js';
import { attribute, judge, stopIn } from '../../../src/tools/audit/verdicts.js';
import { rule } from '../../support/webhooks.js';
import { command } from './command.js';

const hook = (name, step, more = {}) => ({
  step,
  name,
  binding: step.endsWith('Policy') ? name : undefined,
  owner: { id: `set/${name}`, webhook: { name } },
  constraints: [{ resourceRules: [rule(['configmaps'])] }],
  conditions: [],
  failsOpen: false,
  ...more,
});

const endpoint = (plural, more = {}) => ({
  group: '',
  version: 'v1',
  plural,
  kind: { group: '', version: 'v1', kind: 'Thing' },
  namespaced: true,
  operations: ['CREATE', 'UPDATE', 'DELETE'],
  ...more,
});

describe('audit', () => {
  describe('a verdict', () => {
    const hooks = {
      mutator: hook('mutator', 'MutatingWebhook'),
      policy: hook('policy', 'ValidatingPolicy', { actions: ['Deny'] }),
      second: hook('second', 'ValidatingPolicy', { actions: ['Deny'] }),
      warner: hook('warner', 'ValidatingPolicy', { actions: ['Warn'] }),
      logger: hook('logger', 'ValidatingPolicy', { actions: ['Audit'] }),
      server: hook('server', 'ValidatingWebhook'),
      other: hook('other', 'ValidatingWebhook'),
    };
    const refused = (message, reason = '') => ({ refusal: { code: 403, reason, message }, warnings: [] });
    const exists = (...warnings) => ({
      ...refused('configmaps "a" already exists', 'AlreadyExists'),
      warnings,
    });
    const byWebhook = (name, text = 'no') =>
      refused(`admission webhook "${name}" denied the request: ${text}`);
    const byPolicy = (text) =>
      refused(
        `configmaps "a" is forbidden: ValidatingAdmissionPolicy 'policy' with binding 'policy' denied request: ${text}`,
      );
    const failure = refused('Internal error occurred: failed calling webhook "server": timeout');
    const shadow = { shadow: true };

    for (const [title, name, answer, expected, more] of [
      ['a 409 has passed every validator', 'server', exists(), 'Allow'],
      ['so has a full quota', 'server', refused('pods "a" is forbidden: exceeded quota: q'), 'Allow'],
      ['a 409 does not show a mutation', 'mutator', exists(), 'compare'],
      ['its own denial', 'server', byWebhook('server'), 'Deny'],
      [
        'a denial that quotes a quota',
        'server',
        byWebhook('server', 'a is forbidden: exceeded quota: q'),
        'Deny',
      ],
      [
        'a denial that quotes another',
        'other',
        byWebhook('server', byWebhook('other').refusal.message),
        'Error',
      ],
      ['its own failure', 'server', failure, 'Error'],
      [
        'an expression that fails',
        'policy',
        byPolicy("expression 'a' resulted in error: no such key"),
        'Error',
      ],
      ['a policy runs before a webhook', 'policy', byWebhook('server'), 'Allow'],
      ['a policy hides a webhook', 'server', byPolicy('no'), 'Error'],
      ['a policy hides another that denies', 'second', byPolicy('no'), 'Error'],
      ['but not one that warns', 'warner', byPolicy('no'), 'Allow'],
      ['a mutator hides that too', 'warner', byWebhook('mutator'), 'Error'],
      ['a webhook that is not known hides all', 'policy', byWebhook('unknown'), 'Error'],
      ['so does RBAC', 'policy', refused('configmaps is forbidden: User "a" cannot create'), 'Error'],
      ['a policy that only logs', 'logger', exists(), 'Error'],
      ['a shadow that answers', 'server', exists('shadow set/server: Allow'), 'Allow', shadow],
      ['one for which only another answers', 'server', exists('shadow set/other: Allow'), 'Error', shadow],
      [
        'a reinvocation',
        'mutator',
        exists('shadow set/mutator: Mutate', 'shadow set/mutator: Allow'),
        'Mutate',
      ],
      ['warnings that may be cut short', 'warner', exists('w'.repeat(4096)), 'Error'],
      ['a canary in an unknown namespace', 'server', exists(), 'Error', { shadow: undefined }],
      ['a selector that no mutation met', 'server', byPolicy('no'), undefined, { reach: 'ifRelabelled' }],
    ])
      it(`${title}: ${expected}`, () => {
        const sighting = { hook: hooks[name], reach: 'yes', shadow: false, ...more };
        const judgement = judge(sighting, answer, stopIn(answer, Object.values(hooks)));
        expect(judgement?.verdict ?? judgement).to.equal(expected);
      });

    it("gives no webhook a change that may be Kubernetes' own", () => {
      const before = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' } };
      const limited = { ...before, metadata: { annotations: { 'kubernetes.io/limit-ranger': 'set cpu' } } };
      const paths = ['/spec/containers/0/resources/limits'];
      const verdictAfter = (after) =>
        attribute(
          hooks.mutator,
          { paths, builtIn: paths.filter((path) => mayBeBuiltIn(path, before, after)) },
          [],
        );
      expect([before, limited].map((after) => verdictAfter(after).verdict)).to.eql(['Mutate', 'Error']);
    });
  });

  describe('whether a request reaches a webhook', () => {
    const request = {
      operation: 'CREATE',
      endpoint: endpoint('configmaps'),
      name: 'a',
      labels: [{ app: 'web' }],
      object: { metadata: { name: 'a', labels: { app: 'web' } }, data: { size: 'large' } },
      namespace: 'shop',
      namespaceLabels: { team: 'a' },
    };
    const where = (constraints) => ({ constraints: [{ resourceRules: [rule(['*'])], ...constraints }] });
    const when = (expression) => ({ conditions: [{ name: 'c', expression }] });
    const inTeam = (team) => where({ namespaceSelector: { matchLabels: { team } } });
    const older = [{ ...rule(['*']), apiVersions: ['v0'] }];
    for (const [title, more, expected, attributes] of [
      ['its namespace', inTeam('a'), 'yes'],
      ['another namespace', inTeam('b'), 'no'],
      ['a namespace that cannot be read', inTeam('b'), 'maybe', { namespaceLabels: undefined }],
      [
        'no namespace',
        inTeam('b'),
        'yes',
        {
          endpoint: endpoint('nodes', { namespaced: false }),
          namespace: undefined,
          namespaceLabels: undefined,
        },
      ],
      ['an excluded name', where({ excludeResourceRules: [{ ...rule(['*']), resourceNames: ['a'] }] }), 'no'],
      ['an equivalent version', where({ resourceRules: older }), 'yes'],
      ['an exact version', where({ resourceRules: older, matchPolicy: 'Exact' }), 'no'],
      ['other labels', where({ objectSelector: { matchLabels: { a: 'b' } } }), 'ifRelabelled'],
      ['a condition on the name', when("request.name != 'a'"), 'no'],
      ...[
        ['has(object.data)', 'maybe'],
        ['has(object.spec)', 'unlikely'],
        ['has(object.spec.absent)', 'maybe'],
        ["'team' in object.metadata.labels", 'unlikely'],
        ["object.metadata.labels['app'] == 'db'", 'unlikely'],
        ["object.metadata.labels['absent'] == 'db'", 'maybe'],
        ["object.metadata.?annotations[?'inject'].orValue('no') == 'yes'", 'unlikely'],
        ['size(object.data) > 5', 'maybe'],
      ].map(([expression, reach]) => [expression, when(expression), reach]),
      ['a condition on the user', when("!('admins' in request.userInfo.groups)"), 'notForYou'],
    ])
      it(`${title}: ${expected}`, () => {
        const matcher = new Matcher({ username: 'alice', groups: ['admins'] });
        expect(matcher.reach(hook('a', 'ValidatingPolicy', more), { ...request, ...attributes })).to.equal(
          expected,
        );
      });
  });

  it('lists each stored resource once, and names what it cannot judge', () => {
    const endpoints = [
      endpoint('events'),
      endpoint('events', { group: 'events.k8s.io' }),
      endpoint('pods'),
      endpoint('pods', { subresource: 'status' }),
      endpoint('bindings', { operations: ['CREATE'] }),
      endpoint('widgets', { group: 'example.com', version: 'v2' }),
      endpoint('widgets', { group: 'example.com' }),
    ];
    const served = [
      { available: true, endpoints },
      { available: false, group: 'metrics.k8s.io', version: 'v1beta1', endpoints: [] },
    ];
    const conditions = [{ type: 'Ready', status: 'True', observedGeneration: 1 }];
    const subjectWith = (one, generation = 1) => {
      const set = {
        metadata: { name: 'set', generation },
        spec: { webhooks: [{ name: 'a', type: 'Validating' }] },
        status: { webhooks: [{ name: 'a', conditions }] },
      };
      return subjectsOf(
        [set],
        [hook('a', 'ValidatingWebhook', { constraints: [{ resourceRules: [one] }] })],
        served,
      )[0];
    };
    const all = subjectWith(rule(['*/*'], ['*'], '*'));
    expect(all.endpoints).to.eql([endpoints[0], endpoints[2], endpoints[5]]);
    expect(all.notes).to.eql(['not judged: DELETE, CONNECT, the subresources of */*']);
    expect(all.errors).to.eql(['cannot list metrics.k8s.io/v1beta1: its APIService is not available']);
    expect(subjectWith(rule(['widgets'], ['UPDATE'], 'example.com')).endpoints).to.eql([endpoints[6]]);
    expect(subjectWith(rule(['pods/status'], ['UPDATE'])).errors.join()).to.contain(
      'the subresource pods/status',
    );
    expect(subjectWith(rule(['pods'])).errors).to.eql([]);
    expect(subjectWith(rule(['pods']), 2).errors.join()).to.contain('not Ready');
  });

  it('names a copy within the limit of its kind, and reads its answer under the real name', () => {
    const nameOf = (metadata) => copyOf({ metadata }).metadata.name;
    expect(nameOf({ name: 'web-x7k2p', generateName: 'web-' })).to.equal('');
    expect(nameOf({ name: 'web-0', generateName: 'web-' })).to.match(/^web-0-\w+$/);
    for (const length of [50, 63, 253])
      expect(nameOf({ name: 'a'.repeat(length) })).to.have.length(Math.max(length, 52));
    const name = 'a"$&';
    const copy = { metadata: { name: nameOf({ name }), labels: { own: nameOf({ name }) } } };
    expect(renamed(copy, name)).to.eql({ metadata: { name, labels: { own: name } } });
  });

  it('trusts a copy only for a policy that cannot read the name', () => {
    const ignoresName = (expression) =>
      hooksOfPolicies(
        'MutatingPolicy',
        [{ metadata: { name: 'a' }, spec: { variables: [{ expression }] } }],
        [{ metadata: { name: 'a' }, spec: { policyName: 'a' } }],
        [],
      )[0].ignoresName;
    const blind = ['object.spec.containers[0].name', 'object.metadata.?labels', 'request.namespace'];
    const seeing = [
      'object.metadata.name',
      'object.?metadata.?name',
      "object['metadata']",
      'object.metadata',
      'request.name',
    ];
    expect([...blind, ...seeing].filter(ignoresName)).to.eql(blind);
  });

  it('counts only failures in the metrics of the API server', () => {
    const metrics = [
      'apiserver_admission_webhook_fail_open_count{name="a",type="admit"} 2',
      'apiserver_admission_match_condition_evaluation_errors_total{kind="webhook",name="a",operation="CREATE"} 1',
      'apiserver_admission_webhook_request_total{code="200",name="a"} 9',
      'apiserver_validating_admission_policy_check_total{enforcement_action="allow",policy="b",policy_binding="x"} 4',
      'apiserver_validating_admission_policy_check_total{enforcement_action="warn",policy="b",policy_binding="x"} 9',
      'apiserver_mutating_admission_policy_check_total{error_type="no_error",policy="c",policy_binding="x"} 9',
      'apiserver_mutating_admission_policy_check_total{error_type="invalid_error",policy="c",policy_binding="x"} 5',
    ];
    const totals = {};
    for (const { name, times } of countsBetween(undefined, countersIn(metrics.join('\n'))).filter(isFailure))
      totals[name] = (totals[name] ?? 0) + times;
    expect(totals).to.eql({ a: 3, b: 4, c: 5 });
  });

  describe('--exceptions', () => {
    const kindOf = (kind, group = '') => endpoint(`${kind.toLowerCase()}s`, { group, kind: { kind } });
    const place = (namespace, name, more) => ({ endpoint: kindOf('Pod'), namespace, name, ...more });
    const many = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat();
    const propose = (places, webhook = {}) => proposalFor({ id: 'set/a', webhook }, places, 0);
    const criteriaIn = ({ exceptions }) => exceptions.map(({ reason, ...criteria }) => criteria);
    const resources = (resource, apiGroup = '') => [{ apiGroup, resource }];

    it('names each workload once, and any other object with its resource', () => {
      const workload = { kind: 'Deployment', name: 'web' };
      const proposal = propose([
        place('few', 'one'),
        place('', 'few', { endpoint: kindOf('Namespace') }),
        ...['few', 'same'].flatMap((namespace) =>
          many(3, (at) => place(namespace, `web-${at}`, { workload })),
        ),
      ]);
      expect(criteriaIn(proposal)).to.eql([
        { namespaces: ['few', 'same'], workloads: [workload] },
        { resources: resources('namespaces'), names: ['few'] },
        { namespaces: ['few'], resources: resources('pods'), names: ['one'] },
      ]);
      expect(proposal.uncovered).to.eql([]);
    });

    it('never excepts a whole namespace, or a deletion', () => {
      const rules = [rule(['pods'], ['*'])];
      const { exceptions } = propose(
        many(101, (index) => place('full', `pod-${index}`)),
        { rules },
      );
      expect(exceptions.map(({ names }) => names.length)).to.eql([100, 1]);
      for (const { operations } of exceptions) expect(operations).to.eql(['CREATE', 'UPDATE']);
    });

    it('stays within the limits of a webhook, and names all that is left', () => {
      const places = many(102, (at) =>
        many(50, (index) => place(`ns-${at}`, `a-name-of-length-${at}-${index}`)),
      );
      const { exceptions, uncovered } = propose(places);
      expect(exceptionsSchema.safeParse(exceptions).error).to.equal(undefined);
      const left = uncovered.join().match(/a-name[-\w]+/g);
      expect([...exceptions.flatMap(({ names }) => names), ...left].sort()).to.eql(
        places.map(({ name }) => name).sort(),
      );
    });

    it('says that it cannot cover the next Pods of another kind of controller', () => {
      const printed = printProposals([propose([place('a', 'db-x2x2x', { replacedBy: 'CloneSet/db' })])], []);
      expect(printed).to.contain('# NOT covered: namespace a: the next Pods of CloneSet/db');
    });

    it('says beside the report only what is not covered', () => {
      const proposals = [{}, { replacedBy: 'CloneSet/db' }].map((more) => propose([place('a', 'db', more)]));
      expect(printUncovered(proposals.slice(0, 1))).to.equal('');
      expect(printUncovered(proposals)).to.match(
        /^NOT covered for set\/a: namespace a: the next Pods of CloneSet.*\n$/,
      );
    });

    it('repeats the exceptions that an earlier apply owns, and those of no other manager', () => {
      const owning = (manager, name) => ({
        manager,
        fieldsV1: { 'f:spec': { 'f:webhooks': { [`k:{"name":"${name}"}`]: { 'f:exceptions': {} } } } },
      });
      const set = { metadata: { managedFields: [owning('gitops', 'c'), owning('audit', 'b')] } };
      const exceptions = [{ names: ['old'], reason: 'earlier' }];
      const subjects = [...'abc'].map((name) => ({ id: `set/${name}`, set, webhook: { name, exceptions } }));
      const [fresh, ...repeated] = proposalsFor(
        subjects,
        ({ id }) => (id === 'set/a' ? [place('shop', 'one')] : []),
        0,
      );
      expect(fresh.exceptions).to.have.length(2);
      expect(repeated).to.eql([{ webhook: 'set/b', exceptions, breadth: [], uncovered: [] }]);
      expect(proposalsFor(subjects, () => [], 0)).to.eql([]);
    });

    it('prints a kind only where an apply would take over no fields of a client-side one', () => {
      const annotation = { 'f:metadata': { 'f:annotations': { [`f:${LAST_APPLIED}`]: {} } } };
      const entry = (manager, operation, fieldsV1 = {}) => ({ manager, operation, fieldsV1 });
      const kindFor = (...managedFields) => {
        const subject = { id: 'set/a', set: { metadata: { managedFields } }, webhook: { name: 'a' } };
        const proposals = proposalsFor([subject], () => [place('shop', 'one')], 0);
        return parse(printProposals(proposals, [])).kind;
      };
      const serverSide = entry('kubectl', 'Apply');
      expect(kindFor(serverSide, entry('argocd-controller', 'Update', annotation))).to.equal(undefined);
      expect(kindFor(entry('audit', 'Apply', annotation))).to.equal(undefined);
      expect(kindFor(entry('audit', 'Apply', annotation), serverSide)).to.equal('WebhookSet');
      expect(kindFor(entry('kubectl-last-applied', 'Apply', annotation))).to.equal('WebhookSet');
      expect(kindFor(entry('helm', 'Update'))).to.equal('WebhookSet');
    });

    it('says that it is incomplete if there are errors', () => {
      expect(printProposals([], [{ verdict: 'Error' }])).to.contain('incomplete');
      expect(printProposals([], [])).not.to.contain('incomplete');
    });

    it('keeps a name as text', () => {
      const names = ['a\nspec: {}', 'no'];
      const printed = printProposals([propose(names.map((name) => place('', name)))], []);
      expect(parse(printed, { version: '1.1' }).spec.webhooks[0].exceptions[0].names).to.eql(names);
    });
  });

  it('refuses a rate that is no number', async () => {
    for (const rate of ['0', 'fast']) {
      const { status, stderr } = await command(`audit --qps ${rate}`);
      expect(status).to.equal(2);
      expect(stderr).to.contain('from 1 to 10000');
    }
  });
});
