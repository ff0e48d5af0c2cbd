import { hasGeneratedName } from '../../admission/recreate.js';
import { type JsonObject, parseJson, printJson } from '../../common/json.js';
import type { KubeObject } from '../../kube/resources.js';

const TOKEN_VOLUME = /kube-api-access-[a-z0-9]{5}/g;
const RANDOM = 'xxxxx';
export const SOME_UID = '00000000-0000-0000-0000-000000000000';

/** An object without what the API server makes up anew for each request, so that two requests compare. */
export function withoutGenerated(object: object): JsonObject {
  const given = { metadata: {}, ...object } as KubeObject & { metadata: { selfLink?: string } };
  const { uid, resourceVersion, creationTimestamp, managedFields, selfLink, ...metadata } = given.metadata;
  let text = printJson({ ...given, metadata }).replace(TOKEN_VOLUME, `kube-api-access-${RANDOM}`);
  if (uid?.length === SOME_UID.length) text = text.replaceAll(uid, SOME_UID);
  if (metadata.name && hasGeneratedName(given))
    text = text.replaceAll(metadata.name, () => metadata.name.slice(0, -RANDOM.length) + RANDOM);
  return parseJson(text) as JsonObject;
}

/** Makes a patch that was written for one request fit another, whose token volume has another name. */
export function withTokenOf(object: JsonObject, patch: JsonObject[]): JsonObject[] {
  const text = printJson(patch);
  const [name] = (text.match(TOKEN_VOLUME) && printJson(object).match(TOKEN_VOLUME)) ?? [];
  return name ? (parseJson(text.replace(TOKEN_VOLUME, name)) as JsonObject[]) : patch;
}

/** What each cluster allocates to a Service from ranges of its own. */
export const isAllocated = (kind: string, path: string): boolean =>
  kind === 'Service' &&
  /^\/spec\/(clusterIPs?|ipFamilies|healthCheckNodePort|ports\/\d+\/nodePort)(\/|$)/.test(path);
