import { expect } from 'chai';
import fc from 'fast-check';
import { CORRECT, MISTAKES, typosOf } from './corpus.js';
import { check, on, policy, texts } from './support.js';

const onPods = (expression, more) => check(policy(on('pods'), expression, more));

describe('type checking of expressions', () => {
  for (const [resource, expressions] of Object.entries(CORRECT)) {
    it(`passes correct expressions on ${resource}`, async () => {
      const { findings, unchecked } = await check(policy(on(resource), expressions));
      expect(texts([...findings, ...unchecked])).to.eql([]);
    });

    it(`points at every misspelt field on ${resource}`, async () => {
      for (const { expression, offset, name } of expressions.flatMap(typosOf)) {
        const { findings } = await check(policy(on(resource), expression));
        expect(
          findings.map((one) => one.offset),
          expression,
        ).to.eql([offset]);
        expect(findings[0].message, expression).to.include(`did you mean '${name}'?`);
      }
    });
  }

  for (const [resource, expression, message] of [
    ...MISTAKES,
    ['pods', 'object.metadata.name', 'expected bool, found string'],
    ['pods', "objct.metadata.name != ''", "undeclared reference to 'objct'; did you mean 'object'?"],
    ['pods', "object.metadata.name.startWith('a')", "did you mean 'startsWith'?"],
    ['pods', "object.metadata.name.toLowerCase() == 'a'", "did you mean 'lowerAscii'?"],
    ['pods', "object.metadata.name == 'a' &&", 'syntax error'],
    ['pods', "has(object.metadata.labels['a'])", 'has() takes a field'],
    ['pods', 'object.spec.containers.all(true)', "all() takes a variable's name"],
    ['pods', "params.data.a == ''", 'params needs a policy with paramKind'],
    ['pods', "request.operation == 'Create'", "the value is never 'Create'; did you mean 'CREATE'?"],
    ['widgets.example.com', 'object.spec.max__dash__surge > 0', "write ['max-surge']"],
    ['pods', "object.kind == 'pod'", "did you mean 'Pod'?"],
    ['pods', "object.spec.containers.all(c, c.imagePullPolicy in ['Allways'])", "did you mean 'Always'?"],
    ['pods', 'object.spec.containers.all(c, c.resources.limits.cpu < 2)', 'applied to (string, int)'],
    ['pods', "object.spec.overhead.cpu.isLessThan(quantity('1'))", 'wrap it in quantity()'],
    ['pods', 'has(object.spec.constructor) || has(object.__proto__)', "undefined field '"],
    ['pods/*', "object.metadata.namespace != ''", "undefined field 'metadata'"],
    ['pods/exec', "object.metadata.name != ''", "undefined field 'metadata'"],
    ['widgets.example.com', "object.spec.config.level == 'high'", 'int and string are never equal'],
    ['widgets.example.com', 'object.spec.port == true', 'int or string and bool are never equal'],
  ]) {
    it(`finds the mistake in ${expression}`, async () => {
      const { findings } = await check(policy(on(resource), expression));
      expect(findings[0]?.message).to.include(message);
    });
  }

  it('shows the kind, the position, a caret and a suggestion', async () => {
    const { findings } = await check(
      policy(on('deployments.apps'), "'🙂' != '' &&\n\tobject.spec.replica <= 10"),
    );
    expect(findings).to.eql([
      {
        path: ['policy', 'validations', 0, 'expression'],
        kinds: ['apps/v1 Deployment'],
        offset: 27,
        message: "undefined field 'replica' in object.spec; did you mean 'replicas'?",
        text: [
          "apps/v1 Deployment: 2:14: undefined field 'replica' in object.spec; did you mean 'replicas'?",
          ' |  object.spec.replica <= 10',
          ' | .............^',
        ].join('\n'),
      },
    ]);
  });

  it('checks every place where a webhook holds CEL', async () => {
    const { findings } = await check({
      ...policy(on('pods'), [], {
        paramKind: { apiVersion: 'example.com/v1', kind: 'Widget' },
        paramRef: { name: 'limits', namespace: 'default' },
        variables: [
          { name: 'early', expression: 'variables.first' },
          { name: 'first', expression: 'object.spec.containers[0]' },
          { name: 'unused', expression: 'object.spec.nodeNam' },
        ],
        validations: [
          { expression: "variables.first.imag != ''", messageExpression: 'params.spec.size' },
          {
            expression: 'params.spec.sise > 0',
            messageExpression: "authorizer.path('/').check('get').reason()",
          },
        ],
        auditAnnotations: [
          { key: 'fine', valueExpression: 'object.spec.hostPID ? object.metadata.name : null' },
          { key: 'wrong', valueExpression: 'object.spec.hostPID' },
        ],
      }),
      matchConditions: [{ name: 'a', expression: "request.userInfo.usernme != '' && variables.early" }],
    });
    expect(findings.map(({ path, message }) => `${path.join('.')}: ${message}`)).to.eql([
      "matchConditions.0.expression: undefined field 'usernme' in request.userInfo; did you mean 'username'?",
      'matchConditions.0.expression: variables cannot be read in matchConditions',
      "policy.variables.0.expression: undefined variable 'first'; a variable can be read only after it is defined",
      "policy.variables.2.expression: undefined field 'nodeNam' in object.spec; did you mean 'nodeName'?",
      "policy.validations.0.expression: undefined field 'imag' in variables.first; did you mean 'image'?",
      'policy.validations.0.messageExpression: expected string, found int',
      "policy.validations.1.expression: undefined field 'sise' in params.spec; did you mean 'size'?",
      'policy.validations.1.messageExpression: authorizer cannot be used in a messageExpression',
      'policy.auditAnnotations.1.valueExpression: expected string or null, found bool',
    ]);
  });

  for (const [expression, text, inherent] of [
    ['object.spec.config.anything.goes > 1', 'object.spec.config.anything has no schema', true],
    ["object.kind == 'Pod' && object.spec.hostPID", 'no matched kind gets to a part of it', true],
    ['object.spec.tags.frobnicate(x, x > 1)', "the checker does not know the function 'frobnicate'"],
    ['math.greatest(1, 2) > 1', "the checker does not know the function 'math.greatest'"],
    ['object.spec.ratio > .5', 'the expression uses syntax that the checker cannot read'],
  ]) {
    it(`says what it could not check in ${expression}`, async () => {
      const { findings, unchecked } = await check(policy(on('widgets.example.com'), expression));
      expect(findings).to.eql([]);
      expect(unchecked.map((one) => [one.text, one.inherent])).to.eql([[text, inherent]]);
    });
  }

  for (const [shape, expression] of Object.entries({
    'unary operators': `${'!'.repeat(16_000)}true`,
    parentheses: `${'('.repeat(8000)}true${')'.repeat(8000)}`,
    sums: `${'1+'.repeat(2000)}1>0`,
    'optional entries': `[${'?object.?kind,'.repeat(1000)}].size() > 0`,
    'loops over kinds': `${"['a','b','c'].all(k, k == object.kind || ".repeat(40)}true${')'.repeat(40)}`,
  })) {
    it(`gives up on a huge run of ${shape}, and says so`, async () => {
      const { findings, unchecked } = await onPods(expression);
      expect(texts([...findings, ...unchecked])).to.eql(['the expression is too large to check']);
    });
  }

  it('follows a long chain of alternatives to its end', async () => {
    const { findings } = await onPods(`${'object.spec.hostPID || '.repeat(600)}object.spec.hostPDI`);
    expect(findings[0].message).to.include("did you mean 'hostPID'?");
    expect(findings[0].text.length).to.be.below(300);
  });

  it('says so when a policy is more than it can check for every kind', async () => {
    const long = `${'object.spec.absent || '.repeat(700)}false`;
    const { findings, unchecked } = await check(policy(on('*.*'), Array(100).fill(long)));
    expect(findings[0].message).to.match(/^undefined field/);
    expect(texts(unchecked)).to.include('the expression is too large to check');
  });

  it('bounds a type that doubles with every variable', async () => {
    const variables = Array.from({ length: 100 }, (_, i) => {
      const last = i ? `variables.v${i - 1}` : '1';
      return {
        name: `v${i}`,
        expression: `object.spec.hostPID ? {${last}: [${last}]} : {[${last}]: ${last}}`,
      };
    });
    const { findings } = await onPods('variables.v99 == variables.v98 && variables.v99 > 1', { variables });
    expect(findings).to.have.length(1);
    expect(findings[0].text.length).to.be.below(1024);
  });

  it('reports on any text without throwing', () => {
    const tokens =
      "object . .? spec kind containers [ ] [? ( ) { } , : ? ! && || == in + 1 'Pod' has all map c null orValue";
    const soup = fc
      .array(fc.constantFrom(...tokens.split(' ')), { minLength: 1 })
      .map((parts) => parts.join(' '));
    const { tree } = fc.letrec((tie) => ({
      tree: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(
          'object',
          'object.spec',
          'object.kind',
          'object.spec.containers',
          'c',
          "'Pod'",
          '1',
          'null',
          '[]',
        ),
        fc
          .tuple(
            fc.constantFrom(
              'A == B',
              'A in B',
              'A + B',
              'A ? B : A',
              'A[B]',
              'A[?B]',
              '[?A, B]',
              '{A: B}',
              'has(A.x) && B',
              'A.all(c, B)',
              'A.map(c, B, B)',
              'A.orValue(B)',
              'A.optMap(c, B)',
            ),
            tie('tree'),
            tie('tree'),
          )
          .map(([form, A, B]) => `(${form.replace(/[AB]/g, (name) => ({ A, B })[name])})`),
      ),
    }));
    const property = fc.asyncProperty(
      fc.oneof(soup, tree, fc.string({ unit: 'binary' })),
      async (expression) => {
        const { findings } = await check(policy(on('pods', 'services'), expression));
        for (const { offset } of findings) expect(offset).to.be.within(0, expression.length);
      },
    );
    return fc.assert(property, { seed: 1, numRuns: 600 });
  });
});
