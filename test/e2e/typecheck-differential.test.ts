import { expect } from 'chai';
import fc from 'fast-check';
import { startControlPlane } from '../../hack/control-plane/index.js';
import { systemClock } from '../../src/common/clock.js';
import { Caches } from '../../src/kube/caches.js';
import { Discovery } from '../../src/kube/discovery.js';
import { admissionPolicies, crds, policyBindings, resource } from '../../src/kube/resources.js';
import { checkWebhook, isWarning } from '../../src/typecheck/index.js';
import { Cluster } from '../support/cluster.js';
import { SPELLINGS, termsOver, WIDGET } from '../support/terms.js';
import { eventually, rejection } from '../support/wait.js';
import { CORRECT, MISTAKES, typosOf } from '../unit/typecheck/corpus.js';
import { asPolicy, FAILING, WORKING } from '../unit/typecheck/creations.js';
import { crd, on, policy, WIDGET_SPEC } from '../unit/typecheck/support.js';

// Kubernetes checks nothing under a wildcard version.
const rulesFor = (name) => on(name).map((rule) => ({ ...rule, apiVersions: ['v1'] }));

const SWAPS = [
  [/'[^']*'/g, ['7', 'true', "['x']"]],
  [/\b\d+(\.\d+)?\b(?![^']*'[^']*$)/g, ["'7'", 'false']],
  [/ (==|!=|<=?|>=?|&&|\|\||in) /g, [' == ', ' > ', ' && ', ' + ', ' in ']],
  [/(?<=\.)[a-zA-Z]+\b(?!\()/g, ['name', 'spec', 'labels', 'ports', 'replicas', 'size']],
  [/(?<=\.)[a-zA-Z]+(?=\()/g, ['startsWith', 'size', 'all', 'map', 'orValue']],
];

/** Seeded edits of one token. Nobody has said which of them are mistakes. */
function mutantsOf(expression) {
  const all = SWAPS.flatMap(([pattern, others]) =>
    [...expression.matchAll(pattern)].flatMap(({ 0: token, index }) =>
      others.map((other) => expression.slice(0, index) + other + expression.slice(index + token.length)),
    ),
  );
  return [...new Set(fc.sample(fc.constantFrom(...all), { seed: 1, numRuns: 16 }))];
}

describe("the type checker beside Kubernetes' own", () => {
  let cluster;
  let discovery;

  before('start a cluster that checks policies', async () => {
    cluster = new Cluster(
      await startControlPlane({ extraControllers: ['validatingadmissionpolicy-status-controller'] }),
    );
    // Its checker sees only the CRDs that were there when it started.
    await cluster.apply(crds, crd('Widget', 'example.com', { v1: WIDGET_SPEC }));
    await cluster.plane.install();
    const options = { client: cluster.client, clock: systemClock, logger: { debug() {}, warn() {} } };
    discovery = new Discovery({ ...options, caches: new Caches(options) });
  });
  after(async () => {
    discovery?.stop();
    await cluster?.stop();
  });

  const create = (rules, expressions) =>
    cluster.client.create(admissionPolicies, {
      metadata: { name: cluster.unique('policy') },
      spec: {
        matchConstraints: { resourceRules: rules },
        validations: policy(rules, expressions).policy.validations,
      },
    });

  /** What the API server refuses and the controller warns of, by expression. */
  async function complaintsOfKubernetes(name, expressions) {
    const complaints = new Map();
    let rest = expressions;
    const { metadata } = await create(rulesFor(name), rest).catch(({ message }) => {
      for (const part of message.split('spec.validations[').slice(1))
        complaints.set(rest[parseInt(part)], { refusal: part });
      rest = rest.filter((one) => !complaints.has(one));
      return create(rulesFor(name), rest);
    });
    const { typeChecking } = await eventually(async () => {
      const { status } = await cluster.client.get(admissionPolicies, metadata.name);
      expect(status.observedGeneration).to.equal(1);
      return status;
    });
    for (const { fieldRef, warning } of typeChecking.expressionWarnings ?? [])
      complaints.set(rest[/\d+/.exec(fieldRef)[0]], { warning });
    return complaints;
  }

  for (const [name, correct] of Object.entries(CORRECT)) {
    it(`finds the mistakes that Kubernetes finds on ${name}, and raises no other alarm`, async () => {
      const aboutCorrect = await complaintsOfKubernetes(name, correct);
      expect((await checkWebhook(policy(rulesFor(name), correct), discovery)).findings).to.eql([]);

      // Where it rejects the correct expression, its word on an edit says nothing.
      const trusted = correct.filter((one) => !aboutCorrect.has(one));
      const edits = [
        ...trusted.flatMap((one) => [...typosOf(one).map(({ expression }) => expression), ...mutantsOf(one)]),
        ...MISTAKES.flatMap(([on, expression]) => (on === name ? expression : [])),
      ];
      const complaints = await complaintsOfKubernetes(name, [...new Set(edits)]);
      expect(complaints.size).to.be.above(edits.length / 2);
      for (const expression of edits) {
        const { findings, unchecked } = await checkWebhook(policy(rulesFor(name), expression), discovery);
        const { refusal, warning } = complaints.get(expression) ?? {};
        const summary = [expression, refusal, warning, findings[0]?.text].join('\n');
        const newer = unchecked.filter(({ text }) => text.includes('a newer Kubernetes'));
        // The API server also refuses what is no matter of types, such as a list of mixed literals.
        if (!refusal) expect(findings.length + newer.length > 0, summary).to.equal(Boolean(warning));
        else if (/undeclared|undefined|overload/.test(refusal))
          expect([...findings, ...unchecked], summary).not.to.be.empty;
      }
    });
  }

  it('warns of just those expressions that fail on a real creation', async () => {
    const rules = [{ ...rulesFor('configmaps')[0], operations: ['CREATE'] }];
    const specs = [...WORKING, ...FAILING.map(([spec]) => spec)].map(asPolicy);
    const webhooks = specs.map(({ matchConditions, ...policy }) => ({
      name: 'a',
      type: 'Validating',
      rules,
      matchConditions,
      policy,
    }));
    await Promise.all(
      specs.map(async (spec, i) => {
        const name = `creation-${i}`;
        await cluster.client.create(admissionPolicies, {
          metadata: { name },
          spec: {
            ...spec,
            // A denial names the first that fails, so this one shows that all before it passed.
            validations: [...spec.validations, { expression: "!('last' in object.metadata.labels)" }],
            matchConstraints: { resourceRules: rules, objectSelector: { matchLabels: { policy: name } } },
          },
        });
        await cluster.client.create(policyBindings, {
          metadata: { name },
          spec: { policyName: name, validationActions: ['Deny'] },
        });
      }),
    );
    for (const [i, webhook] of webhooks.entries()) {
      const admit = (more = {}) =>
        cluster.admit(resource('v1', 'ConfigMap', 'configmaps'), {
          metadata: { name: 'c', namespace: 'default', labels: { policy: `creation-${i}`, ...more } },
        });
      await eventually(() => rejection(admit({ last: 'yes' })));
      const failure = await admit().then(
        () => undefined,
        ({ message }) => message,
      );
      const { findings } = await checkWebhook(webhook, discovery);
      const summary = [JSON.stringify(specs[i]), failure, findings[0]?.text].join('\n');
      expect([failure !== undefined, findings.length > 0], summary).to.eql(
        Array(2).fill(i >= WORKING.length),
      );
    }
  });

  /** The expressions that the API server compiles, and evaluates to false on the Widget. */
  async function falseAmong(expressions) {
    const name = cluster.unique('terms');
    const createWith = (compiling) =>
      cluster.client.create(admissionPolicies, {
        metadata: { name },
        spec: {
          // An expression that fails then gives no warning.
          failurePolicy: 'Ignore',
          matchConstraints: {
            resourceRules: rulesFor('widgets.example.com'),
            objectSelector: { matchLabels: { policy: name } },
          },
          validations: [
            { expression: 'false', message: 'active' },
            ...compiling.map((expression) => ({
              expression,
              message: `#${expressions.indexOf(expression)}`,
            })),
          ],
        },
      });
    await createWith(expressions).catch(({ message }) =>
      createWith(expressions.filter((_, i) => !message.includes(`spec.validations[${i + 1}]`))),
    );
    await cluster.client.create(policyBindings, {
      metadata: { name },
      spec: { policyName: name, validationActions: ['Warn'] },
    });
    const metadata = { ...WIDGET.metadata, labels: { ...WIDGET.metadata.labels, policy: name } };
    const input = JSON.stringify({ apiVersion: 'example.com/v1', kind: 'Widget', ...WIDGET, metadata });
    return eventually(async () => {
      const args = ['create', '--dry-run=server', '--warnings-as-errors', '-f', '-'];
      const { message } = await rejection(cluster.kubectl(args, { input }));
      expect(message).to.include(': active');
      return [...message.matchAll(/#(\d+)/g)].map(([, i]) => expressions[i]);
    });
  }

  async function falseInSlices(expressions, size) {
    const slices = Array.from({ length: Math.ceil(expressions.length / size) }, (_, i) =>
      expressions.slice(i * size, (i + 1) * size),
    );
    return (await Promise.all(slices.map(falseAmong))).flat();
  }

  it('calls a generated expression an error only if it fails, or can never find what it looks for', async () => {
    const evaluates = (term) => `[${term}].size() == 0`;
    const finds = (term) => `dyn(${term}) in [dyn(false), dyn(-1), dyn(optional.none())]`;
    const claims = [];
    const sift = async (terms) => {
      const passed = [];
      for (const term of terms) {
        const { findings } = await checkWebhook(
          policy(rulesFor('widgets.example.com'), evaluates(term)),
          discovery,
        );
        const error = findings.find((one) => !isWarning(one));
        if (!error) passed.push(term);
        else
          claims.push(
            (/never|undefined field|cannot be indexed|'(indexOf|lastIndexOf|sets\.\w+)'/.test(error.message)
              ? finds
              : evaluates)(term),
          );
      }
      return passed;
    };
    await sift(SPELLINGS);
    const passed = await sift(termsOver([], 1, 2000));
    // Nothing can fail on an empty list or optional, or be said of a term that fails.
    const isEmpty = (term) => `dyn(${term}) in [dyn([]), dyn({}), dyn(optional.none())]`;
    // The API server sends some forty warnings at most.
    const filled = await falseInSlices(passed.slice(0, 320).map(isEmpty), 40);
    expect(filled.length).to.be.above(100);
    await sift(
      termsOver(
        passed.filter((term) => filled.includes(isEmpty(term))),
        2,
        2000,
      ),
    );
    expect(claims.length).to.be.above(1500);

    const working = await falseInSlices(claims, 400);
    expect(working, working.join('\n')).to.be.empty;
  });

  it('is right about the values that admission hands to CEL', async () => {
    const facts = [
      'type(object.spec.since) == string && type(object.metadata.creationTimestamp) == string',
      "object.spec['max-surge'] == 1 && 'since' in object.spec && object.spec.all(key, key != '')",
      "object.spec.absent > 1 || object.kind == 'Widget'",
      '!has(object.spec.absent) && !has(object.spec.max__dash__surge)',
    ];
    const { metadata } = await create(rulesFor('widgets.example.com'), [...facts, '1 == 2']);
    await cluster.client.create(policyBindings, {
      metadata: { name: metadata.name },
      spec: { policyName: metadata.name, validationActions: ['Deny'] },
    });
    const widget = {
      metadata: { name: 'w', namespace: 'default' },
      spec: { 'max-surge': 1, since: '2020-01-01T00:00:00Z' },
    };
    const denial = await eventually(() =>
      rejection(cluster.admit(resource('example.com/v1', 'Widget', 'widgets'), widget)),
    );
    // A denial names the first validation that fails.
    expect(denial.message).to.include('failed expression: 1 == 2');
  });
});
