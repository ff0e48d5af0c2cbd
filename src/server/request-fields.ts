import { type Json, valueAt } from '../common/json.js';
import type { LogFields } from '../common/logger.js';
import { shorten } from '../common/words.js';

/** Of a larger body, only what precedes its objects is parsed, so that failing calls do not hold up the others. */
const PARSED_WHOLE = 64 * 1024;
const LONGEST_FIELD = 256;

function reviewIn(body: Buffer): Json | undefined {
  const head = body.toString('utf8', 0, PARSED_WHOLE);
  // The API server writes the request's attributes first.
  const text = body.length <= PARSED_WHOLE ? head : `${head.split(',"object":', 1)[0]}}}`;
  try {
    return JSON.parse(text) as Json;
  } catch {
    return undefined;
  }
}

/** Which request a review is about, for the log. It has names only, and nothing that a Secret keeps secret. */
export function requestFields(body: Buffer): LogFields | undefined {
  const request = valueAt(reviewIn(body), ['request']);
  const text = (...path: string[]): string | undefined => {
    const value = valueAt(request, path);
    return typeof value === 'string' && value ? shorten(value, LONGEST_FIELD) : undefined;
  };
  if (!text('uid')) return undefined;
  return {
    uid: text('uid'),
    operation: text('operation'),
    kind: text('kind', 'kind'),
    subResource: text('subResource'),
    namespace: text('namespace'),
    name: text('name') ?? text('object', 'metadata', 'generateName'),
    user: text('userInfo', 'username'),
  };
}
