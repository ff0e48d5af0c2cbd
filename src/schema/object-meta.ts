// What every object has, and the shorthand for writing such schemas.
import type { Schema } from './schema.js';

export const string: Schema = { type: 'string' };
export const integer: Schema = { type: 'integer' };
export const boolean: Schema = { type: 'boolean' };
export const list = (items: Schema): Schema => ({ type: 'array', items });
export const map = (values: Schema): Schema => ({ type: 'object', additionalProperties: values });
export const object = (properties: Record<string, Schema>): Schema => ({ type: 'object', properties });
export const all = (schema: Schema, names: string): Record<string, Schema> =>
  Object.fromEntries(names.split(' ').map((name) => [name, schema]));

export const OPEN: Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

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

export const TYPE_META = all(string, 'apiVersion kind');

/** A CRD leaves out what every object has, or declares a part of it. */
export const withObjectMeta = (schema: Schema): Schema =>
  schema.properties?.metadata?.properties?.managedFields
    ? schema
    : { ...schema, properties: { ...schema.properties, ...TYPE_META, metadata: OBJECT_META } };

/** An object of which we know only what all kinds share. */
export const ANY_RESOURCE = withObjectMeta(OPEN);
