import type { JsonObject } from '../common/json.js';
import type { Endpoint } from '../schema/catalog.js';
import { type Labels, NAME_LABEL } from './selectors.js';

/** What a request is addressed to, as far as a rule looks at it. */
export type Addressee = Pick<Endpoint, 'group' | 'version' | 'plural' | 'subresource' | 'namespaced'>;

/** A request, as the API server's matching sees it. What is absent is not known, and may leave the answer unknown. */
export interface Attributes {
  operation: string;
  endpoint: Addressee & Partial<Pick<Endpoint, 'kind'>>;
  /** The other versions and groups that serve the same objects. */
  equivalents?: Pick<Endpoint, 'group' | 'version'>[];
  /** Empty while it is still to be generated. */
  name?: string;
  /** For a Namespace, its own name. Absent for any other cluster-scoped object. */
  namespace?: string;
  namespaceLabels?: Labels;
  /** The labels of the object, and of the old object if there is one. A CONNECT has neither. */
  labels?: Labels[];
  userInfo?: { username?: string; groups?: string[] };
  dryRun?: boolean;
  options?: JsonObject;
  /** `object` and `oldObject` are each complete, or null if the operation has none. */
  object?: JsonObject | null;
  oldObject?: JsonObject | null;
}

export const isNamespace = ({ group, plural }: Pick<Addressee, 'group' | 'plural'>): boolean =>
  group === '' && plural === 'namespaces';

/** What follows from an object's metadata. `namespaceLabels` are those of the namespace that it is in. */
export function attributesOf(
  endpoint: Attributes['endpoint'],
  { name = '', namespace, labels = {} }: { name?: string; namespace?: string; labels?: Labels },
  namespaceLabels?: Labels,
): Omit<Attributes, 'operation'> {
  if (isNamespace(endpoint)) {
    const own = { ...labels, [NAME_LABEL]: name };
    return { endpoint, name, namespace: name, namespaceLabels: own, labels: [own] };
  }
  if (!endpoint.namespaced) return { endpoint, name, labels: [labels] };
  return { endpoint, name, namespace, namespaceLabels, labels: [labels] };
}

/**
 * The variables of a match condition. A field that is null is known to be absent. `converted` says that the API
 * server may first convert the object to another version.
 */
export function variablesOf(request: Attributes, converted = false): JsonObject {
  const { operation, endpoint, name, namespace, userInfo, dryRun, options, object, oldObject } = request;
  const { group, version, plural, subresource, namespaced, kind } = endpoint;
  const known = {
    request: {
      operation,
      kind: converted ? undefined : kind && { ...kind },
      resource: { group, version, resource: plural },
      subResource: subresource || null,
      name: name === '' ? null : name,
      namespace: namespace ?? (namespaced || isNamespace(endpoint) ? undefined : null),
      userInfo,
      dryRun,
      options,
    },
    object: converted ? undefined : object,
    oldObject: converted ? undefined : oldObject,
  };
  return known as JsonObject;
}
