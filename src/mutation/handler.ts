// What `defaults` and `mutations` do around their steps.
import { takesDefaults } from '../api/defaulting.js';
import type { MatchRule } from '../api/matching.js';
import { member } from '../api/mutations/where.js';
import { messageOf } from '../common/errors.js';
import { isContainer, type JsonObject, setOwn } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import { kindName } from '../schema/catalog.js';
import { contentOf, draftOf } from '../server/draft.js';
import type { AdmissionCall, Awaitable, Handler } from '../server/plugin.js';
import { revertImmutable } from './immutable.js';

/** Returns the changed object, and leaves the given one as it is. */
type Change = (object: JsonObject, call: AdmissionCall) => Awaitable<JsonObject>;

// Whoever reaches the port chooses the kinds.
const MOST_REPORTED = 100;

/** `rules` are the webhook's own, which say what the paths were written for. */
export function handlerOf(rules: MatchRule[], logger: Logger, change: Change): Handler {
  const reported = new Set<string>();
  const reportOnce = (kind: string, error: unknown): void => {
    if (reported.has(kind) || reported.size === MOST_REPORTED) return;
    reported.add(kind);
    logger.warn('Could not read a schema, so defaults may change what it holds immutable', {
      kind,
      error: messageOf(error),
    });
  };
  const finish = (draft: JsonObject, changed: JsonObject, call: AdmissionCall): Awaitable<void> => {
    assign(draft, changed);
    return revertImmutable(draft, call, (error) => reportOnce(kindName(call.kind), error));
  };
  return {
    mutate(draft, call) {
      const { subResource: subresource, resource, kind } = call.request;
      if (subresource && !takesDefaults(rules, { plural: resource.resource, subresource, kind })) return;
      const changed = change(contentOf(draft), call);
      return changed instanceof Promise
        ? changed.then((object) => finish(draft, object, call))
        : finish(draft, changed, call);
    },
  };
}

function assign(draft: JsonObject, changed: JsonObject): void {
  const before = contentOf(draft);
  if (changed === before) return;
  for (const key of Object.keys(before)) if (!Object.hasOwn(changed, key)) delete draft[key];
  for (const [key, value] of Object.entries(changed))
    // As a draft, because it shares parts with the request and with the steps' own values.
    if (value !== member(before, key)) setOwn(draft, key, isContainer(value) ? draftOf(value) : value);
}
