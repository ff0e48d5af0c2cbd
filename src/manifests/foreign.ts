// As much of Kubernetes' own kinds as the commands read from files. A cluster's objects need none of this: the API
// server has checked them.
import * as z from 'zod';
import { dnsName } from '../api/fields.js';
import { rule, selector } from '../api/matching.js';
import { apiServices, type ClientConfig, crds, mutatingConfigurations } from '../kube/resources.js';
import { PARSE_OPTIONS, type Remark, remarksOf } from './diagnostic.js';
import { LABELLED } from './metadata.js';
import { withoutNulls } from './nulls.js';
import type { Manifest } from './parse.js';

/** Parses a manifest as `shape`. `data` is absent if there is any remark. */
export function readAs<T>(shape: z.ZodType<T>, { object }: Manifest): { data?: T; remarks: Remark[] } {
  const { data, error } = shape.safeParse(withoutNulls(object), PARSE_OPTIONS);
  return { data, remarks: remarksOf(error) };
}

/** Not judged here. `import` copies such a field to a WebhookSet, whose schema validates it. */
const carried = z.unknown().optional();
const texts = z.record(z.string(), z.string());
const port = z.int().min(1).max(65_535);

const metadata = z.looseObject({ name: z.string(), namespace: z.string().optional(), ...LABELLED });
const dnsNamed = metadata.extend({ name: dnsName });

export const namedObject = z.object({ metadata });

/** A template, or an object that is yet to get its name. */
export const unnamedObject = z.object({ metadata: metadata.omit({ name: true }).prefault({}) });

export const workload = z.object({
  metadata,
  spec: z.object({ template: z.object({ metadata: z.object(LABELLED) }) }),
});
export const selectingWorkload = z.object({ spec: z.object({ selector, template: unnamedObject }) });

export const service = z.object({
  metadata,
  spec: z.looseObject({
    externalName: z.string().optional(),
    selector: texts.optional(),
    ports: z.array(z.looseObject({ port })).optional(),
  }),
});

const secretData = z.record(z.string(), z.string().nullable()).nullish();
export const secret = z.object({
  apiVersion: z.literal('v1'),
  kind: z.literal('Secret'),
  metadata: z.object({ name: z.string(), namespace: z.string().nullish() }),
  data: secretData,
  stringData: secretData,
});

const serviceReference = z.strictObject({
  namespace: z.string(),
  name: z.string(),
  port: port.optional(),
  path: z.string().optional(),
});
const clientConfig = z
  .strictObject({
    url: z.string().optional(),
    service: serviceReference.optional(),
    caBundle: z.string().optional(),
  })
  .refine(
    ({ url, service }) => !url !== !service,
    'set exactly one of url and service',
  ) satisfies z.ZodType<ClientConfig>;

/** Also checks the url, for commands that do not go on to parse it with the WebhookSet's schema. */
const httpsClientConfig = clientConfig.safeExtend({
  url: z.url({ protocol: /^https$/, error: 'must be an https:// URL' }).optional(),
});

export const apiService = z.object({
  apiVersion: z.literal(apiServices.apiVersion),
  kind: z.string(),
  // The core group's is named "v1.", which is no DNS name.
  metadata,
  spec: z.looseObject({
    service: serviceReference.optional(),
    caBundle: z.string().optional(),
    insecureSkipTLSVerify: z.boolean().optional(),
  }),
});

// Strict, since a misspelt selector or failurePolicy would change what the webhook does.
const webhook = z.strictObject({
  name: z.string(),
  clientConfig,
  rules: carried,
  namespaceSelector: carried,
  objectSelector: carried,
  matchConditions: carried,
  matchPolicy: carried,
  failurePolicy: carried,
  reinvocationPolicy: carried,
  timeoutSeconds: carried,
  sideEffects: carried,
  admissionReviewVersions: carried,
});
const selectors = { namespaceSelector: selector.optional(), objectSelector: selector.optional() };

export const configurationToCopy = z.looseObject({
  apiVersion: z.literal(mutatingConfigurations.apiVersion),
  metadata: dnsNamed,
  webhooks: z.array(webhook).default([]),
});

export const configuration = configurationToCopy.extend({
  metadata,
  webhooks: z
    .array(
      webhook.extend({
        clientConfig: httpsClientConfig,
        rules: z.array(rule).optional(),
        ...selectors,
        matchConditions: z
          .array(z.strictObject({ name: z.string(), expression: z.string() }))
          .max(64)
          .optional(),
        failurePolicy: z.enum(['Fail', 'Ignore']).optional(),
        timeoutSeconds: z.int().min(1).max(30).optional(),
        matchPolicy: z.string().optional(),
        sideEffects: z.string().optional(),
        admissionReviewVersions: z.array(z.string()).optional(),
      }),
    )
    .optional(),
});

const matchResources = z.strictObject({
  matchPolicy: z.enum(['Exact', 'Equivalent']).optional(),
  ...selectors,
  resourceRules: z.array(rule).max(100).optional(),
  excludeResourceRules: z.array(rule).max(100).optional(),
});
const required = z.array(z.unknown()).min(1);

const policySpec = z.strictObject({
  matchConstraints: matchResources.extend({ resourceRules: z.array(rule).min(1).max(100) }),
  matchConditions: carried,
  failurePolicy: carried,
  paramKind: carried,
  variables: carried,
});
export type PolicySpec = z.infer<typeof policySpec>;

const bindingSpec = z.strictObject({
  policyName: z.string(),
  matchResources: matchResources.optional(),
  paramRef: z.record(z.string(), z.unknown()).optional(),
});
export type BindingSpec = z.infer<typeof bindingSpec>;

export const POLICY_SPECS = {
  Mutating: {
    policy: policySpec.extend({ mutations: required, reinvocationPolicy: carried }),
    binding: bindingSpec,
  },
  Validating: {
    policy: policySpec.extend({ validations: carried, auditAnnotations: carried }),
    binding: bindingSpec.extend({ validationActions: required }),
  },
};

/** Its spec is one of POLICY_SPECS. */
export const policyOrBinding = z.object({
  apiVersion: z.enum(
    ['v1', 'v1beta1', 'v1alpha1'].map((version) => `admissionregistration.k8s.io/${version}`),
  ),
  metadata: dnsNamed,
  spec: z.looseObject({}),
});

/** A CRD's version. `keywords` gives the parts of a schema that are checked besides its structure. */
function versionWith(keywords: (schema: z.ZodType) => z.ZodRawShape): z.ZodObject {
  const schema: z.ZodType = z.lazy(() =>
    z.looseObject({
      properties: z.record(z.string(), schema).optional(),
      items: schema.optional(),
      additionalProperties: z.union([z.boolean(), schema]).optional(),
      ...keywords(schema),
    }),
  );
  return z.looseObject({
    name: z.string(),
    served: z.boolean(),
    schema: z.looseObject({ openAPIV3Schema: schema }),
  });
}

const bound = z.union([z.number(), z.bigint()], 'must be a number').optional();
const validatingVersion = versionWith((schema) => ({
  type: z.enum(['object', 'array', 'string', 'integer', 'number', 'boolean']).optional(),
  enum: z.array(z.unknown()).optional(),
  required: z.array(z.string()).optional(),
  description: z.string().optional(),
  format: z.string().optional(),
  pattern: z.string().optional(),
  minimum: bound,
  maximum: bound,
  multipleOf: bound,
  minLength: bound,
  maxLength: bound,
  minItems: bound,
  maxItems: bound,
  minProperties: bound,
  maxProperties: bound,
  allOf: z.array(schema).optional(),
  anyOf: z.array(schema).optional(),
  oneOf: z.array(schema).optional(),
  not: schema.optional(),
  'x-kubernetes-list-map-keys': z.array(z.string()).optional(),
  'x-kubernetes-validations': z.array(z.looseObject({ rule: z.string() })).optional(),
}));

const crd = z.looseObject({ apiVersion: z.literal(crds.apiVersion), metadata });

/** For what a CRD serves. */
export const servingCrd = crd.extend({
  metadata: metadata.pick({ name: true }),
  spec: z.looseObject({
    group: z.string(),
    scope: z.enum(['Namespaced', 'Cluster']),
    names: z.looseObject({ kind: z.string(), plural: z.string() }),
    versions: z.array(validatingVersion),
  }),
});

/** For how a CRD is stored and converted. */
export const storingCrd = crd.extend({
  spec: z.looseObject({
    versions: z.array(versionWith(() => ({})).extend({ storage: z.boolean() })),
    conversion: z
      .looseObject({
        strategy: z.enum(['None', 'Webhook']).optional(),
        webhook: z.looseObject({ clientConfig: httpsClientConfig.optional() }).optional(),
      })
      .optional(),
  }),
  status: z.looseObject({ storedVersions: z.array(z.string()).optional() }).optional(),
});

export const conversionToCopy = crd.extend({
  metadata: dnsNamed,
  spec: z.object({
    conversion: z.object({ webhook: z.strictObject({ clientConfig, conversionReviewVersions: carried }) }),
  }),
});
