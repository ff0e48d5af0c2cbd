import { apiVersionOf } from '../../schema/catalog.js';
import { OBJECT_META } from '../../schema/object-meta.js';
import type { Schema } from '../../schema/schema.js';
import { NAMESPACE, REQUEST } from '../shapes.js';
import type { Subject } from '../subjects.js';
import { named, NULL, STRING, type Type, typeOf, UNCHECKED_TYPE } from './types.js';

/** A variable that is null in some requests, or a field of `request` that is not set in them. */
export interface Absence {
  name: string;
  ofRequest?: boolean;
  /** The operation that those requests have. */
  operation?: string;
  /** The webhook matches more than one kind, so any test of the object may keep those requests away. */
  severalKinds?: boolean;
  why: string;
  remedy: string;
}

/** A string that is fixed for one kind. */
const fact = (value: string | undefined): Type =>
  value === undefined
    ? { ...STRING, varies: true }
    : { ...STRING, varies: true, constant: value, oneOf: [value] };

const knowing = (schema: Schema | undefined, fields: Record<string, Type>): Type => ({
  ...named('object'),
  schema,
  fields: new Map(Object.entries(fields)),
});

/** What every admission expression can read, in a request for this subject. */
export function requestScope({ schema, endpoint }: Subject): Map<string, Type | string> {
  const { kind, resource, operation = {} } = REQUEST.properties ?? {};
  const object = knowing(schema, {
    kind: fact(endpoint?.kind.kind),
    apiVersion: fact(endpoint && apiVersionOf(endpoint.kind)),
  });
  const kindFacts = {
    group: fact(endpoint?.kind.group),
    version: fact(endpoint?.kind.version),
    kind: fact(endpoint?.kind.kind),
  };
  const resourceFacts = {
    group: fact(endpoint?.group),
    version: fact(endpoint?.version),
    resource: fact(endpoint?.plural),
  };
  const subResource = fact(endpoint && (endpoint.subresource ?? ''));
  // The client may have used an equivalent group or version.
  const original = { group: fact(undefined), version: fact(undefined) };
  const request = knowing(REQUEST, {
    kind: knowing(kind, kindFacts),
    resource: knowing(resource, resourceFacts),
    subResource,
    operation: { ...typeOf(operation), narrowed: endpoint?.operations },
    requestKind: knowing(kind, { ...kindFacts, ...original }),
    requestResource: knowing(resource, { ...resourceFacts, ...original }),
    requestSubResource: subResource,
  });
  return new Map<string, Type | string>(
    Object.entries({
      object,
      oldObject: object,
      request,
      namespaceObject: typeOf(NAMESPACE),
      authorizer: { ...named('Authorizer'), fields: new Map([['requestResource', named('ResourceCheck')]]) },
      params: 'params needs a policy with paramKind',
      variables: 'variables cannot be read in matchConditions',
    }),
  );
}

const withFields = (type: Type | string | undefined, fields: Record<string, Type>): Type | string =>
  typeof type === 'object'
    ? { ...type, fields: new Map([...(type.fields ?? []), ...Object.entries(fields)]) }
    : '';

/** Narrows a scope to the requests that lack a value. What tells such requests from others may be a guard. */
export function withAbsence(
  scope: Map<string, Type | string>,
  { name, ofRequest, operation, severalKinds, why, remedy }: Absence,
): void {
  const absent = { ...NULL, varies: true, absent: `${why}, so reading it fails those requests; ${remedy}` };
  const telling = Object.fromEntries(
    ['namespace', 'uid', 'resourceVersion', 'generation', 'creationTimestamp'].map((field) => [
      field,
      UNCHECKED_TYPE,
    ]),
  );
  scope.set(
    'object',
    severalKinds
      ? UNCHECKED_TYPE
      : withFields(scope.get('object'), { metadata: knowing(OBJECT_META, telling) }),
  );
  scope.set('namespaceObject', UNCHECKED_TYPE);
  const fields = {
    namespace: UNCHECKED_TYPE,
    operation: fact(operation),
    ...(ofRequest && { [name]: absent }),
  };
  scope.set('request', withFields(scope.get('request'), fields));
  if (!ofRequest) scope.set(name, absent);
}
