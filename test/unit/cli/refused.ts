const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] };
const called = (more) => ({
  name: 'hook',
  type: 'Validating',
  url: 'https://hook.example.com',
  rules: [rule],
  ...more,
});
const ruled = (more) => called({ rules: [{ ...rule, ...more }] });
const term = (requirement) => called({ objectSelector: { matchExpressions: [requirement] } });
const policy = (more, rules = [rule]) => ({
  name: 'hook',
  type: 'Validating',
  rules,
  policy: { validations: [{ expression: 'true' }], ...more },
});
const paramKind = { apiVersion: 'v1', kind: 'ConfigMap' };
const audit = { key: 'a', valueExpression: '"a"' };

/** Webhooks that fit the WebhookSet schema, each with the field that the API server refuses later, if any. */
export const webhooks = [
  [undefined, called({ namespaceSelector: { matchLabels: { 'example.com/a_B': '' } } })],
  [undefined, ruled({ resources: ['pods', '*', 'pods/status', '*/scale'] })],
  [undefined, policy({ paramKind, paramRef: { selector: {} }, validationActions: ['Warn', 'Audit'] })],
  ['rules[0].apiGroups', ruled({ apiGroups: ['*', 'apps'] })],
  ['rules[0].apiVersions', ruled({ apiVersions: ['v1', '*'] })],
  ['rules[0].operations', ruled({ operations: ['*', 'CREATE'] })],
  ['rules[0].resources[1]', ruled({ resources: ['*', 'pods'] })],
  ['rules[0].resources[0]', ruled({ resources: ['pods', '*/*'] })],
  ['rules[0].resources[1]', ruled({ resources: ['pods/*', 'pods/status'] })],
  ['rules[0].resources[1]', ruled({ resources: ['*/status', 'pods/status'] })],
  ['namespaceSelector.matchLabels["a b"]', called({ namespaceSelector: { matchLabels: { 'a b': 'c' } } })],
  ['objectSelector.matchLabels.a', called({ objectSelector: { matchLabels: { a: '-c' } } })],
  ['objectSelector.matchExpressions[0].values', term({ key: 'a', operator: 'In' })],
  ['objectSelector.matchExpressions[0].values', term({ key: 'a', operator: 'Exists', values: ['b'] })],
  ['objectSelector.matchExpressions[0].key', term({ key: 'A.com/b', operator: 'Exists' })],
  ['admissionReviewVersions', called({ admissionReviewVersions: ['v2'] })],
  ['admissionReviewVersions[1]', called({ admissionReviewVersions: ['v1', 'v1'] })],
  ['matchConditions[0].name', called({ matchConditions: [{ name: 'no spaces', expression: 'true' }] })],
  [
    'matchConditions[0].name',
    called({ matchConditions: [{ name: 'webhookset.dev/lockout-guard', expression: 'true' }] }),
  ],
  ['rules', policy({}, [])],
  ['policy', policy({ validations: [] })],
  ['policy.validationActions', policy({ validationActions: ['Deny', 'Warn'] })],
  ['policy.variables[0].name', policy({ variables: [{ name: 'a-b', expression: '1' }] })],
  ['policy.validations[0].message', policy({ validations: [{ expression: 'true', message: 'a\nb' }] })],
  ['policy.auditAnnotations[1].key', policy({ auditAnnotations: [audit, audit] })],
];
