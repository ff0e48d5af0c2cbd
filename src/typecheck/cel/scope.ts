import { apiVersionOf } from '../../schema/catalog.js';
import type { Schema } from '../../schema/schema.js';
import { NAMESPACE, REQUEST } from '../shapes.js';
import type { Subject } from '../subjects.js';
import { named, STRING, type Type, typeOf } from './types.js';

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
