import { gunzipSync, gzipSync } from 'node:zlib';
import { type Webhook, webhook as webhookSchema } from '../api/webhook.js';
import type { CertificateSettings } from '../api/webhookset.js';
import { getOwn, isObject, parseJson, printJson } from '../common/json.js';
import { memoize } from '../common/memo.js';
import type { ConfigMap } from '../kube/resources.js';

/** One webhook name, in every version that still matters. */
export interface Entry {
  name: string;
  /** The last version that passed every check. Absent once the webhook is removed. */
  current?: Webhook;
  /** The generation that added the webhook. */
  since: number;
  /** Earlier versions with another backend or trust, oldest first, kept while the API server may call them. */
  retiring: Webhook[];
  /** It was renamed to this, and stays until that is registered. */
  successor?: string;
}

/**
 * The part of a set that was accepted. Everything runs from this and not from the spec, which is
 * why an invalid edit, or one to a suspended set, changes nothing, also across a restart.
 */
export interface SetRecord {
  uid: string;
  generation: number;
  certificates: CertificateSettings;
  entries: Entry[];
  /** The specified webhooks that have no accepted version. */
  unaccepted: string[];
  /** Where Secrets of ours may be, until they are pruned. */
  secretNamespaces: string[];
  /** A version retired while its API was off or forbidden, so its objects may still exist. */
  prunePending?: true;
  /** Entries that a newer release wrote, with fields that this one does not know. They are stored back as they are. */
  unsupported?: Entry[];
  /** The last generation that the newer release saw, if that is not `generation`. */
  unsupportedSince?: number;
}

export const versionsOf = ({ current, retiring }: Entry): Webhook[] =>
  current ? [...retiring, current] : retiring;

// Compressed, because a set may be larger than a ConfigMap.
const V1 = 'accepted.v1.json.gz';
// The whole record, present only if V1 had to leave an entry out. Readers of this key check what they understand.
const V2 = 'accepted.v2.json.gz';

/** Keys with their shapes, an enum, a pattern, or `true` for anything. A list has the shape of its items. */
type Shape = true | RegExp | readonly string[] | { readonly [key: string]: Shape };
const any = (keys: string): Record<string, true> =>
  Object.fromEntries(keys.split(' ').map((key) => [key, true]));

// The first release would move a value into a label without checking that a label can hold it.
const OUTSIDE_METADATA = /^(?!\/metadata\/)/;

/** All that the first release knows. It would ignore any other field, and enforce the rest. Never add to this. */
const V1_WEBHOOK: Shape = {
  ...any(
    'name url crd failurePolicy timeoutSeconds sideEffects matchPolicy reinvocationPolicy matchConditions',
  ),
  ...any('namespaceSelector objectSelector admissionReviewVersions conversionReviewVersions qualifiedName'),
  ...any('order configurationName disabled'),
  type: ['Mutating', 'Validating', 'Conversion'],
  readiness: ['Probe', 'Endpoints', 'None'],
  service: any('namespace name port path'),
  defaults: any('path value valueFrom overwrite'),
  plugin: any('name config'),
  policy: any('validations variables auditAnnotations paramKind paramRef validationActions'),
  rules: any('apiGroups apiVersions operations resources scope'),
  tls: { ...any('secretName caBundle'), source: ['Issued', 'Secret', 'Bundle', 'System'] },
  lockoutGuard: { ...any('mode backendNamespace'), extraNamespaces: /^[^*]*$/ },
  conversion: {
    hub: true,
    versions: {
      name: true,
      fields: {
        ...any('values key'),
        from: OUTSIDE_METADATA,
        to: OUTSIDE_METADATA,
        as: ['List', 'Scalar', 'Number', 'String', 'Map', 'KeyedList'],
      },
    },
  },
};
const ENTRY_KEYS = ['name', 'current', 'since', 'retiring', 'successor'];

function fits(value: unknown, shape: Shape | undefined): boolean {
  if (shape === true || value === undefined) return true;
  if (!shape) return false;
  if (Array.isArray(value)) return value.every((item) => fits(item, shape));
  if (shape instanceof RegExp) return typeof value === 'string' && shape.test(value);
  if (Array.isArray(shape)) return shape.includes(value);
  return isObject(value) && Object.keys(value).every((key) => fits(value[key], getOwn(shape, key) as Shape));
}

export const fitsFirstRelease = memoize((webhook: Webhook): boolean => fits(webhook, V1_WEBHOOK));

/** Only an unknown field or value counts: a check that got stricter must not stop a version that was accepted. */
export const isSupported = (webhook: Webhook): boolean =>
  fitsFirstRelease(webhook) ||
  !webhookSchema
    .safeParse(webhook)
    .error?.issues.some(({ code }) => code === 'unrecognized_keys' || code === 'invalid_value');

const everyVersion =
  (holds: (version: Webhook) => boolean) =>
  (entry: Entry): boolean =>
    Object.keys(entry).every((key) => ENTRY_KEYS.includes(key)) && versionsOf(entry).every(holds);

const pack = (value: object): string => gzipSync(printJson(value)).toString('base64');

export function encodeRecord({ unsupported = [], ...record }: SetRecord): Record<string, string> {
  const entries = [...record.entries, ...unsupported];
  const compatible = entries.filter(everyVersion(fitsFirstRelease));
  return {
    [V1]: pack({ ...record, entries: compatible }),
    ...(compatible.length < entries.length && { [V2]: pack({ ...record, entries }) }),
  };
}

/** Undefined if it is damaged. */
export const decodeRecord = memoize(({ binaryData = {} }: ConfigMap): SetRecord | undefined => {
  try {
    const packed = Buffer.from(binaryData[V2] ?? binaryData[V1] ?? '', 'base64');
    const record = parseJson(gunzipSync(packed).toString()) as SetRecord;
    const unsupported = record.entries.filter((entry) => !everyVersion(isSupported)(entry));
    if (unsupported.length === 0) return record;
    return {
      ...record,
      entries: record.entries.filter((entry) => !unsupported.includes(entry)),
      unsupported,
    };
  } catch {
    return undefined;
  }
});
