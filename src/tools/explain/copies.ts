import { GROUP } from '../../api/webhookset.js';
import type { Json } from '../../common/json.js';
import type { LooseObject } from '../../control-plane/store.js';
import {
  type ClientConfig,
  type MatchCondition,
  mutatingConfigurations,
  validatingConfigurations,
} from '../../kube/resources.js';
import type { PolicyLink, WebhookLink } from './links.js';

// The links as they are registered on the throwaway control plane. Each request says there which of them are to act.

/** The key in a request's `userInfo.extra`. Its values are the trial's id, the ids of its links, and its switches. */
export const TRIAL_KEY = `${GROUP}/explain`;
/** The switch that makes each policy show that it ran. */
export const TRACE = 'trace';
const TRACE_MESSAGE = 'it ran';

/** Webhooks that only look: before the first mutating webhook, after the last, and among the validating ones. */
export type Tap = 'first' | 'last' | 'admitted';

const LONGEST_TIMEOUT = 30;
const ADMISSION = mutatingConfigurations.apiVersion;

const isOn = (word: string): string =>
  `has(request.userInfo.extra) && "${TRIAL_KEY}" in request.userInfo.extra && "${word}" in request.userInfo.extra["${TRIAL_KEY}"]`;

/** A condition that is false outweighs one that fails. */
const gated = (id: string, conditions: MatchCondition[]): MatchCondition[] => [
  { name: TRIAL_KEY, expression: isOn(id) },
  ...conditions,
];

const configuration = (name: string, mutating: boolean, entry: object): LooseObject => ({
  apiVersion: ADMISSION,
  kind: (mutating ? mutatingConfigurations : validatingConfigurations).kind,
  metadata: { name },
  webhooks: [{ ...entry, name: `${name}.${GROUP}`, sideEffects: 'None', timeoutSeconds: LONGEST_TIMEOUT }],
});

/** The id of the link that a message of the throwaway API server names. */
export const idIn = (name: string): string => name.split('.')[0] ?? '';

export function tapCopies(addressOf: (tap: Tap) => ClientConfig): LooseObject[] {
  const rules = [
    { apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['CREATE', 'UPDATE'] },
  ];
  const entry = (tap: Tap): object => ({
    rules,
    clientConfig: addressOf(tap),
    admissionReviewVersions: ['v1'],
    // So they are called again exactly when there is something new to see.
    ...(tap !== 'admitted' && { reinvocationPolicy: 'IfNeeded' }),
  });
  return [
    configuration('a-first', true, entry('first')),
    configuration('z-last', true, entry('last')),
    configuration('admitted', false, entry('admitted')),
  ];
}

/** The relay passes over a webhook that is not to act, so only match conditions need a gate. */
export const webhookCopy = (
  { id, mutating, entry, criteria: { conditions } }: WebhookLink,
  clientConfig: ClientConfig,
): LooseObject =>
  configuration(id, mutating, {
    ...entry,
    clientConfig,
    failurePolicy: 'Fail',
    matchConditions: conditions.length > 0 ? gated(id, conditions) : undefined,
  });

/** A policy fails closed here, so that its errors show. Whether its params exist is looked up apart. */
export function policyCopies(link: PolicyLink, apiVersion: string): LooseObject[] {
  const { id, spec, mutating, paramRef, registration, criteria } = link;
  const listed = (value?: Json): Json[] => (Array.isArray(value) ? value : []);
  // Nothing reads selfLink any more, and every kind has it.
  const signature = `JSONPatch{op: "add", path: "/metadata/selfLink", value: object.metadata.?selfLink.orValue("") + " ${id}"}`;
  const trace = mutating
    ? {
        mutations: [
          { patchType: 'JSONPatch', jsonPatch: { expression: `${isOn(TRACE)} ? [${signature}] : []` } },
          ...listed(spec.mutations),
        ],
      }
    : {
        validations: [
          { expression: `!(${isOn(TRACE)})`, message: TRACE_MESSAGE },
          ...listed(spec.validations),
        ],
      };
  const binding = (name: string, validationActions?: string[]): LooseObject => ({
    apiVersion,
    kind: `${registration.kind}Binding`,
    metadata: { name },
    spec: {
      ...link.binding?.spec,
      policyName: id,
      paramRef: paramRef && { ...paramRef, parameterNotFoundAction: 'Allow' },
      validationActions,
    },
  });
  return [
    {
      apiVersion,
      kind: registration.kind,
      metadata: { name: id },
      spec: { ...spec, ...trace, failurePolicy: 'Fail', matchConditions: gated(id, criteria.conditions) },
    },
    // Warnings tell of many denials at once, but the API server drops some. A refusal tells of one, for certain.
    ...(mutating ? [binding(id)] : [binding(id, ['Deny']), binding(`${id}.warn`, ['Warn'])]),
  ];
}
