// The shapes that admission works with and that no OpenAPI document gives us.
import {
  all,
  boolean,
  integer,
  list,
  map,
  object,
  OBJECT_META,
  OPEN,
  string,
  TYPE_META,
} from '../schema/object-meta.js';
import type { GroupVersionKind, Schema } from '../schema/schema.js';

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
