import * as z from 'zod';
import { defaults, plugin, service, url } from './backends.js';
import { conversion } from './conversion.js';
import { exceptions } from './exceptions/schema.js';
import { dnsLabel, dnsName, domainName, type Rule, withRules, namespacePattern } from './fields.js';
import { into } from './injection.js';
import { refusedLiterals } from './literals.js';
import { matchConditions, rule, selector } from './matching.js';
import { mutations } from './mutations/schema.js';
import { policy } from './policy.js';
import { enforceIn, mode } from './shadow.js';
import { tls } from './tls.js';

/** The timeoutSeconds that the API server gives a webhook which names none. */
export const DEFAULT_TIMEOUT_SECONDS = 10;

const lockoutGuard = z.strictObject({
  mode: z.enum(['Enabled', 'Disabled']).optional().describe('Default: Enabled.'),
  backendNamespace: z
    .boolean()
    .optional()
    .describe("Exempt what the backend needs to restart, in its Service's namespace. Default: true."),
  extraNamespaces: z
    .array(namespacePattern)
    .max(32)
    .optional()
    .describe('More namespaces whose objects the webhook never sees. A trailing * matches any ending.'),
});

const reviewVersions = z.array(dnsLabel).min(1).max(8);

const fields = z.strictObject({
  name: dnsLabel.describe('Unique within the set.'),
  type: z
    .enum(['Mutating', 'Validating', 'Conversion', 'Injection'])
    .describe(
      'What the webhook does. Injection keeps the certificate and caBundle of a webhook that someone else registers.',
    ),

  service: service.optional().describe('Backend: your own server, behind a Service.'),
  url: url.optional().describe('Backend: a server outside the cluster.'),
  defaults: defaults.optional().describe('Backend: the operator sets these values where they are absent.'),
  mutations: mutations.optional().describe('Backend: the operator changes objects by these steps.'),
  conversion: conversion
    .optional()
    .describe('Backend: the operator converts by these rules, in both directions.'),
  plugin: plugin.optional().describe('Backend: the operator runs this plugin.'),
  policy: policy
    .optional()
    .describe(
      'Backend: the API server runs this CEL as a ValidatingAdmissionPolicy or MutatingAdmissionPolicy.',
    ),

  crd: dnsName.optional().describe('For Conversion: the name of the CustomResourceDefinition.'),
  into: into
    .optional()
    .describe('For Injection: the objects whose entries call service, and get its caBundle.'),
  rules: z.array(rule).max(100).optional().describe('The requests that an admission webhook sees.'),
  failurePolicy: z.enum(['Fail', 'Ignore']).optional().describe('What a failed call does. Default: Fail.'),
  timeoutSeconds: z.int32().min(1).max(30).optional().describe('How long a call may take. Default: 10.'),
  sideEffects: z
    .enum(['None', 'NoneOnDryRun'])
    .optional()
    .describe('Default: None, or NoneOnDryRun for the plugin unique-ingress-host.'),
  matchPolicy: z
    .enum(['Exact', 'Equivalent'])
    .optional()
    .describe('Whether rules also match other versions of a resource. Default: Equivalent.'),
  reinvocationPolicy: z
    .enum(['Never', 'IfNeeded'])
    .optional()
    .describe('For Mutating: call again after a later webhook changed the object. Default: Never.'),
  namespaceSelector: selector.optional().describe('Only requests in namespaces with these labels.'),
  objectSelector: selector.optional().describe('Only objects with these labels.'),
  matchConditions: matchConditions.optional().describe('Only requests for which all of these are true.'),
  mode: mode
    .optional()
    .describe('Shadow sees live requests, and denies, changes and delays none. Default: Enforce.'),
  enforceIn: enforceIn
    .optional()
    .describe(
      'With mode Shadow: enforce in the namespaces with this label. Other namespaces and cluster-scoped objects stay in the shadow.',
    ),
  exceptions: exceptions
    .optional()
    .describe('Requests that an admission webhook lets past. Each field that an exception has must match.'),
  admissionReviewVersions: reviewVersions.optional().describe('What the backend speaks. Default: [v1].'),
  conversionReviewVersions: reviewVersions.optional().describe('What the backend speaks. Default: [v1].'),

  qualifiedName: domainName
    .optional()
    .describe('The name in denials and API server metrics. Default: WEBHOOK.SET.webhookset.dev.'),
  order: z
    .int32()
    .min(0)
    .max(999)
    .optional()
    .describe('Mutating webhooks run by order, then by set and name. Default: 500.'),
  configurationName: dnsName
    .optional()
    .describe("Replaces the derived name, to keep a place among other people's webhooks."),
  disabled: z
    .boolean()
    .optional()
    .describe('Unregisters an admission webhook, even in a suspended set or beside an invalid edit.'),
  tls: tls.optional().describe("The backend's certificate."),
  readiness: z
    .enum(['Probe', 'Endpoints', 'None'])
    .optional()
    .describe(
      'What registration waits for. Probe: a TLS handshake with every ready endpoint (default). Endpoints: one ready endpoint. None: nothing.',
    ),
  lockoutGuard: lockoutGuard.optional().describe('Exempts the requests that recovery from an outage needs.'),
});

export type Webhook = z.infer<typeof fields>;
export type WebhookType = Webhook['type'];
type TlsSource = NonNullable<NonNullable<Webhook['tls']>['source']>;

/**
 * Who answers: `native` is the API server itself, `hosted` is the operator, and `external` is someone else's server.
 * A new backend is a field above and a line here.
 */
export type BackendClass = 'native' | 'hosted' | 'external';

const BACKEND_CLASSES = {
  service: 'external',
  url: 'external',
  defaults: 'hosted',
  mutations: 'hosted',
  conversion: 'hosted',
  plugin: 'hosted',
  policy: 'native',
} as const satisfies Partial<Record<keyof Webhook, BackendClass>>;

export type Backend = keyof typeof BACKEND_CLASSES;
const BACKENDS = Object.keys(BACKEND_CLASSES) as Backend[];

export const backendOf = (self: Webhook): Backend | undefined =>
  BACKENDS.find((name) => self[name] !== undefined);
export const backendClass = (self: Webhook): BackendClass => BACKEND_CLASSES[backendOf(self) ?? 'service'];
export const isHosted = (self: Webhook): boolean => backendClass(self) === 'hosted';

export const isAdmission = ({ type }: Pick<Webhook, 'type'>): boolean =>
  type === 'Mutating' || type === 'Validating';

/** A native backend is never called, so it has no source. */
export const tlsSource = (self: Webhook): TlsSource | undefined =>
  backendClass(self) === 'native' ? undefined : (self.tls?.source ?? (self.url ? 'System' : 'Issued'));

/** A native backend has nothing to wait for but its params. */
export const hasBackendCondition = (self: Webhook): boolean =>
  backendClass(self) !== 'native' || self.policy?.paramKind !== undefined;

const onlyFor = (types: WebhookType[], names: (keyof Webhook)[]): Rule<Webhook>[] =>
  names.map((field) => ({
    cel: `!has(self.${field}) || self.type in ${JSON.stringify(types)}`,
    holds: (self) => self[field] === undefined || types.includes(self.type),
    message: `${field} needs type ${types.join(' or ')}`,
    field,
  }));

// The CRD cannot check these: CEL does not see into a value of any type.
const withValidLiterals = fields.superRefine((self, context) => {
  for (const { index, field, message } of refusedLiterals(self))
    context.addIssue({ code: 'custom', path: ['defaults', index, field], message });
});

export const webhook = withRules(withValidLiterals, [
  {
    cel: `${BACKENDS.map((name) => `(has(self.${name}) ? 1 : 0)`).join(' + ')} == 1`,
    holds: (self) => BACKENDS.filter((name) => self[name] !== undefined).length === 1,
    message: `set exactly one backend: ${BACKENDS.join(', ')}`,
  },
  ...onlyFor(['Mutating'], ['defaults', 'mutations', 'reinvocationPolicy']),
  {
    cel: "!has(self.policy) || has(self.policy.mutations) || self.type == 'Validating'",
    holds: ({ policy, type }) => !policy || Boolean(policy.mutations) || type === 'Validating',
    message: 'policy needs type Validating, or type Mutating and policy.mutations',
    field: 'policy',
  },
  {
    cel: "!has(self.policy) || !has(self.policy.mutations) || self.type == 'Mutating'",
    holds: ({ policy, type }) => !policy?.mutations || type === 'Mutating',
    message: 'policy.mutations needs type Mutating',
    field: 'policy.mutations',
  },
  {
    cel: 'has(self.policy) || !has(self.rules) || self.rules.all(rule, !has(rule.resourceNames))',
    holds: ({ policy, rules = [] }) => Boolean(policy) || rules.every((one) => !one.resourceNames),
    message: 'resourceNames needs a policy; for another backend, test request.name in matchConditions',
    field: 'rules',
  },
  ...onlyFor(['Conversion'], ['conversion', 'crd', 'conversionReviewVersions']),
  ...onlyFor(
    ['Mutating', 'Validating'],
    ['rules', 'namespaceSelector', 'objectSelector', 'matchConditions', 'configurationName'],
  ),
  ...onlyFor(['Mutating', 'Validating'], ['mode']),
  {
    cel: "!has(self.enforceIn) || has(self.mode) && self.mode == 'Shadow'",
    holds: (self) => !self.enforceIn || self.mode === 'Shadow',
    message: 'enforceIn needs mode Shadow; without it the webhook is enforced everywhere',
    field: 'enforceIn',
  },
  {
    cel: "self.type != 'Conversion' || has(self.crd)",
    holds: (self) => self.type !== 'Conversion' || self.crd !== undefined,
    message: 'type Conversion needs crd',
    field: 'crd',
  },
  {
    cel: "self.type != 'Conversion' || !has(self.disabled) || !self.disabled",
    holds: (self) => self.type !== 'Conversion' || !self.disabled,
    message: 'a conversion cannot be disabled: its CRD would lose data',
    field: 'disabled',
  },
  ...onlyFor(['Mutating', 'Validating'], ['exceptions']),
  ...onlyFor(['Injection'], ['into']),
  {
    cel: "self.type != 'Injection' || has(self.into) && has(self.service)",
    holds: (self) => self.type !== 'Injection' || Boolean(self.into && self.service),
    message: 'type Injection needs into and service',
    field: 'into',
  },
  {
    cel: "self.type != 'Injection' || !has(self.disabled) || !self.disabled",
    holds: (self) => self.type !== 'Injection' || !self.disabled,
    message:
      "an injection cannot be disabled: its targets are someone else's. Remove it, and its caBundle stays",
    field: 'disabled',
  },
  {
    cel: "self.type != 'Injection' || !has(self.tls) || !has(self.tls.source) || self.tls.source != 'System'",
    holds: (self) => self.type !== 'Injection' || self.tls?.source !== 'System',
    message: 'source System has no caBundle to inject',
    field: 'tls.source',
  },
  {
    cel: "!has(self.tls) || !(has(self.tls.keys) || has(self.tls.restart) || has(self.tls.adopt) && self.tls.adopt) || (has(self.tls.source) ? self.tls.source in ['Issued', 'Secret'] : !has(self.url))",
    holds: (self) =>
      !(self.tls?.keys ?? self.tls?.restart ?? self.tls?.adopt) ||
      ['Issued', 'Secret'].includes(tlsSource(self) ?? 'Issued'),
    message: 'keys, adopt and restart need a Secret: use source Issued or Secret',
    field: 'tls.source',
  },
  {
    cel: '!has(self.tls) || !has(self.tls.restart) || has(self.service)',
    holds: (self) => !self.tls?.restart || self.service !== undefined,
    message: 'restart needs service, whose namespace the workload is in',
    field: 'tls.restart',
  },
  {
    cel: '!has(self.policy) || !has(self.tls)',
    holds: (self) => !self.policy || !self.tls,
    message: 'a policy is run by the API server and has no tls',
    field: 'tls',
  },
  {
    cel: "has(self.service) || has(self.url) || !has(self.tls) || !has(self.tls.source) || self.tls.source in ['Issued', 'Secret']",
    holds: (self) => !isHosted(self) || ['Issued', 'Secret'].includes(self.tls?.source ?? 'Issued'),
    message: 'a hosted webhook needs a key to serve: use source Issued or Secret',
    field: 'tls.source',
  },
]);

/** unique-ingress-host writes a Lease for each new host. */
export const sideEffectsOf = ({ sideEffects, plugin }: Webhook): NonNullable<Webhook['sideEffects']> =>
  sideEffects ?? (plugin?.name === 'unique-ingress-host' ? 'NoneOnDryRun' : 'None');
