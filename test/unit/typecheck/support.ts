import { builtInCatalog, checkWebhook, withCrds } from '../../../src/typecheck/index.js';

const string = { type: 'string' };
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });

export const WIDGET_SPEC = object({
  size: { type: 'integer' },
  ratio: { type: 'number' },
  mode: { type: 'string', enum: ['Turbo', 'Economy'] },
  port: { 'x-kubernetes-int-or-string': true },
  since: { type: 'string', format: 'date-time' },
  'max-surge': { type: 'integer' },
  namespace: string,
  tags: { type: 'array', items: string },
  parts: { type: 'object', additionalProperties: object({ weight: { type: 'integer' } }) },
  config: object({ level: { type: 'integer' } }, { 'x-kubernetes-preserve-unknown-fields': true }),
  child: object({ spec: object({ size: { type: 'integer' } }) }, { 'x-kubernetes-embedded-resource': true }),
});

/** A CRD with one version for each entry of `specs`, the first of them stored. */
export const crd = (kind, group, specs, plural = `${kind.toLowerCase()}s`) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.${group}` },
  spec: {
    group,
    scope: 'Namespaced',
    names: { kind, plural },
    versions: Object.entries(specs).map(([name, spec], index) => ({
      name,
      served: true,
      storage: index === 0,
      schema: { openAPIV3Schema: object({ spec }) },
    })),
  },
});

export const integers = (...names) =>
  object(Object.fromEntries(names.map((name) => [name, { type: 'integer' }])));

export const known = builtInCatalog().then((builtIn) =>
  withCrds(builtIn, [
    crd('Widget', 'example.com', { v1: WIDGET_SPEC }),
    crd('Gadget', 'example.com', { v1: integers('size'), v2: integers('replicas') }),
  ]),
);

/** Rules from names such as `pods/status` and `deployments.apps`, for any version and operation. */
export const on = (...names) =>
  names.map((name) => {
    const [resource, ...group] = name.split('.');
    return { apiGroups: [group.join('.')], apiVersions: ['*'], operations: ['*'], resources: [resource] };
  });

export const policy = (rules, expression, more = {}) => ({
  name: 'test',
  type: 'Validating',
  rules,
  policy: { validations: [expression].flat().map((one) => ({ expression: one })), ...more },
});

export const check = async (webhook) => checkWebhook(webhook, await known);
export const texts = (items) => items.map(({ text }) => text);
