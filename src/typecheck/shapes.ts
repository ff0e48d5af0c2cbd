// The shapes that admission works with and that no OpenAPI document gives us.
import type { GroupVersionKind, Schema } from '../schema/schema.js';

const string: Schema = { type: 'string' };
const integer: Schema = { type: 'integer' };
const boolean: Schema = { type: 'boolean' };
const list = (items: Schema): Schema => ({ type: 'array', items });
const map = (values: Schema): Schema => ({ type: 'object', additionalProperties: values });
const object = (properties: Record<string, Schema>): Schema => ({ type: 'object', properties });
const all = (schema: Schema, names: string): Record<string, Schema> =>
  Object.fromEntries(names.split(' ').map((name) => [name, schema]));

const OPEN: Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

export const OBJECT_META = object({
  ...all(
    string,
    'name generateName namespace uid resourceVersion selfLink creationTimestamp deletionTimestamp',
  ),
  ...all(integer, 'generation deletionGracePeriodSeconds'),
  ...all(map(string), 'labels annotations'),
  finalizers: list(string),
  ownerReferences: list(
    object({ ...all(string, 'apiVersion kind name uid'), ...all(boolean, 'controller blockOwnerDeletion') }),
  ),
  managedFields: list(
    object({ ...all(string, 'manager operation apiVersion time fieldsType subresource'), fieldsV1: OPEN }),
  ),
});

const TYPE_META = all(string, 'apiVersion kind');

/** A CRD leaves out what every object has, or declares a part of it. */
export const asResource = (schema: Schema): Schema =>
  schema.properties?.metadata?.properties?.managedFields
    ? schema
    : { ...schema, properties: { ...schema.properties, ...TYPE_META, metadata: OBJECT_META } };

/** An object of which we know only what all kinds share. */
export const ANY_RESOURCE = asResource(OPEN);

const kind = object(all(string, 'group version kind'));
const resource = object(all(string, 'group version resource'));

/** `request`, as CEL declares it. */
export const REQUEST = object({
  ...all(kind, 'kind requestKind'),
  ...all(resource, 'resource requestResource'),
  ...all(string, 'subResource requestSubResource name namespace'),
  operation: { type: 'string', enum: ['CREATE', 'UPDATE', 'DELETE', 'CONNECT'] },
  userInfo: object({ ...all(string, 'username uid'), groups: list(string), extra: map(list(string)) }),
  dryRun: boolean,
  options: OPEN,
});

/** The request that a webhook is sent, which `valueFrom` points into. */
export const reviewRequest = (subject: Schema): Schema =>
  object({ ...REQUEST.properties, uid: string, ...all(subject, 'object oldObject') });

/** `namespaceObject`. CEL declares its uid as `UID`. */
export const NAMESPACE = object({
  metadata: object({ ...OBJECT_META.properties, UID: string }),
  spec: object({ finalizers: list(string) }),
  status: object({
    phase: string,
    conditions: list(object(all(string, 'type status reason message lastTransitionTime'))),
  }),
});

const streams = { ...TYPE_META, ...all(boolean, 'stdin stdout stderr tty'), container: string };
const CONNECT_OPTIONS = new Map(
  Object.entries({
    PodExecOptions: object({ ...streams, command: list(string) }),
    PodAttachOptions: object(streams),
    PodPortForwardOptions: object({ ...TYPE_META, ports: list(integer) }),
    ...all(object({ ...TYPE_META, path: string }), 'PodProxyOptions NodeProxyOptions ServiceProxyOptions'),
  }),
);

/** The object of a CONNECT request. OpenAPI shows these only as query parameters. */
export const connectOptions = ({ group, kind }: GroupVersionKind): Schema | undefined =>
  group === '' ? CONNECT_OPTIONS.get(kind) : undefined;
