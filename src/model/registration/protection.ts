import { protectionName } from '../../api/names.js';
import type { Webhook } from '../../api/webhook.js';
import { GROUP } from '../../api/webhookset.js';
import { asStored } from '../../common/json.js';
import { KEPT_ANNOTATION } from '../../conversion/kept.js';
import { KEPT_FIELD } from '../../conversion/managers.js';
import {
  type ClientConfig,
  type Crd,
  crds,
  mutatingConfigurations,
  validatingConfigurations,
} from '../../kube/resources.js';
import { PROTECTION_LABEL } from '../../manifests/ownership.js';
import { protectionPath } from '../../server/protection.js';
import type { ProtectionType } from '../../server/route.js';
import { metadataFor } from '../metadata.js';
import type { SetTarget } from '../settings.js';
import type { Manifest } from './stored.js';

/** What a write in the storage version waits for a backend that hangs. */
const TIMEOUT = 5;

const keptIn = (object: string): string => {
  const map = `${object}.metadata.annotations`;
  return `(${object} != null && has(${object}.metadata) && has(${map}) && ${map} != null && '${KEPT_ANNOTATION}' in ${map} ? ${map}['${KEPT_ANNOTATION}'] : '')`;
};

const managersOf = (object: string): string =>
  `(${object} != null && has(${object}.metadata) && has(${object}.metadata.managedFields) ? ${object}.metadata.managedFields : [])`;

/** Whether the entry `last` of managedFields has annotations, and which. */
const HAS_ANNOTATIONS = `has(last.fieldsV1) && 'f:metadata' in last.fieldsV1 && 'f:annotations' in last.fieldsV1['f:metadata']`;
const ANNOTATIONS = `last.fieldsV1['f:metadata']['f:annotations']`;

const isApply = (entry: string): string =>
  `has(${entry}.manager) && ${entry}.operation == 'Apply' && !has(${entry}.subresource)`;

// conversion/managers.ts says why the last two count.
const CHANGED = `${keptIn('object')} != ${keptIn('oldObject')}`;
const OWNED = `${managersOf('object')}.exists(last, ${HAS_ANNOTATIONS} && '${KEPT_FIELD}' in ${ANNOTATIONS})`;
const MOVED = `${managersOf('oldObject')}.exists(last, last.apiVersion != object.apiVersion && ${isApply('last')} && ${HAS_ANNOTATIONS} && ${managersOf('object')}.exists(now, now.apiVersion == object.apiVersion && ${isApply('now')} && now.manager == last.manager))`;

const TOUCHES_KEPT_DATA = {
  name: 'changes-kept-data',
  expression: [CHANGED, OWNED, MOVED].join(' || '),
};

function addressOf(type: ProtectionType, { service, url, caBundle }: ClientConfig): ClientConfig {
  if (service) return { caBundle, service: { ...service, path: protectionPath(type, service.path ?? '/') } };
  const { origin, pathname } = new URL(url ?? '');
  return { caBundle, url: origin + protectionPath(type, pathname) };
}

/**
 * The configurations that protect a conversion's kept data. The mutating one is called only for a write that touches the
 * annotation. It alone fails closed, and only in versions whose writes fail anyway while the conversion is down.
 */
export function protectionManifests(
  target: SetTarget,
  webhook: Webhook,
  conversion: ClientConfig,
  crd: Crd,
): Manifest[] {
  const { group, names, versions } = crd.spec;
  const named = (storage: boolean): string[] =>
    versions.filter((one) => Boolean(one.storage) === storage).map(({ name }) => name);
  const entry = (type: ProtectionType, role: string, apiVersions: string[], resources: string[]): object => ({
    name: `${role}.${webhook.name}.${target.set}.${GROUP}`,
    clientConfig: addressOf(type, conversion),
    rules: [{ apiGroups: [group], apiVersions, operations: ['CREATE', 'UPDATE'], resources, scope: '*' }],
    failurePolicy: 'Ignore',
    // The annotation is another one in each version.
    matchPolicy: 'Exact',
    namespaceSelector: {},
    objectSelector: {},
    sideEffects: 'None',
    timeoutSeconds: TIMEOUT,
    admissionReviewVersions: ['v1'],
  });
  const restoring = (role: string, apiVersions: string[]): object => ({
    ...entry('Mutating', role, apiVersions, [names.plural]),
    // A later webhook that works in another version changes the annotation with good reason.
    reinvocationPolicy: 'Never',
    matchConditions: [TOUCHES_KEPT_DATA],
  });
  const mutating = [
    restoring('kept-data-stored', named(true)),
    ...(versions.length > 1 ? [{ ...restoring('kept-data', named(false)), failurePolicy: 'Fail' }] : []),
  ];
  const validating = [entry('Validating', 'readable', ['*'], [names.plural, `${names.plural}/status`])];

  const ours = metadataFor(target, { name: protectionName(target.set, webhook), webhook: webhook.name });
  const { name, uid = '' } = crd.metadata;
  const metadata = {
    ...ours,
    labels: { ...ours.labels, [PROTECTION_LABEL]: 'true' },
    // Like the conversion, it outlives the set.
    ownerReferences: [{ apiVersion: crds.apiVersion, kind: crds.kind, name, uid }],
  };
  return [
    { resource: mutatingConfigurations, object: asStored({ metadata, webhooks: mutating }) },
    { resource: validatingConfigurations, object: asStored({ metadata, webhooks: validating }) },
  ];
}
