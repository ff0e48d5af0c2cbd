import * as z from 'zod';
import { DEFAULT_TIMEOUT_SECONDS } from '../../api/webhook.js';
import { digest } from '../../common/digest.js';
import { isObject, type JsonObject, parseJson, printJson } from '../../common/json.js';
import type { BackendAnswer, Backends } from './backends.js';
import { withoutGenerated, withTokenOf } from './generated.js';
import type { WebhookLink } from './links.js';
import type { StepOutcome } from './report.js';

export interface Review {
  apiVersion: string;
  kind: string;
  request: {
    uid: string;
    object: JsonObject;
    dryRun?: boolean;
    userInfo: { username?: string; extra?: Record<string, string[]> };
  };
}

/** What came of a call. Whether a patch changes anything shows only once the API server has applied it. */
export type CallOutcome = StepOutcome & { patch?: JsonObject[] };

const answer = z.object({
  apiVersion: z.string().nullish(),
  kind: z.string().nullish(),
  response: z.object({
    uid: z.string().nullish(),
    allowed: z.boolean().nullish(),
    status: z.object({ message: z.string().nullish(), reason: z.string().nullish() }).nullish(),
    patch: z.base64().nullish(),
    patchType: z.string().nullish(),
    warnings: z.array(z.string()).nullish(),
  }),
});

/** The parser's own message would quote the text, which can hold a Secret. */
function parsed(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** Reads a backend's answer as strictly as the API server does. */
export function outcomeOf(given: BackendAnswer, review: Review, mutating: boolean): CallOutcome {
  const { ms } = given;
  const failure = (message: string): CallOutcome => ({ result: 'Failed', message, ms });
  if ('unseen' in given) return { result: 'Unknown', message: given.unseen, ms };
  if ('failed' in given) return failure(given.failed);
  const { data } = answer.safeParse(parsed(given.body));
  if (!data) return failure('its answer is no AdmissionReview with a response');

  const { uid, allowed, status, patch, patchType } = data.response;
  if (review.apiVersion.endsWith('/v1')) {
    if (uid !== review.request.uid) return failure("its answer does not have the request's uid");
    if (data.apiVersion !== review.apiVersion || data.kind !== review.kind)
      return failure(`its answer is no ${review.kind} of ${review.apiVersion}`);
    if (!mutating && (patch || patchType)) return failure('it is validating, and answers with a patch');
    if (!patch !== !patchType) return failure('its answer has only one of patch and patchType');
    if (patch && allowed && patchType !== 'JSONPatch') return failure('its patchType is not JSONPatch');
  }
  const warnings = data.response.warnings?.length ? data.response.warnings : undefined;
  if (!allowed)
    return { result: 'Denied', message: status?.message || status?.reason || 'no explanation', ms, warnings };
  const operations = mutating && patch ? parsed(Buffer.from(patch, 'base64').toString()) : [];
  // Go reads `null` as an empty list.
  if (operations !== null && !(Array.isArray(operations) && operations.every(isObject)))
    return failure('its patch is no JSON Patch');
  return { result: 'Unchanged', ms, warnings, patch: operations?.length ? operations : undefined };
}

/** The calls for one object. It goes through the chain several times, and a backend is asked each question once. */
export class Calls {
  private readonly made = new Map<string, Promise<CallOutcome>>();

  constructor(private readonly backendsOf: (link: WebhookLink) => Backends) {}

  get count(): number {
    return this.made.size;
  }

  async ask(link: WebhookLink, review: Review): Promise<CallOutcome> {
    const { object, userInfo } = review.request;
    const key = link.id + digest([userInfo.username, withoutGenerated(object)]);
    const earlier = this.made.get(key);
    if (!earlier) {
      const call = this.call(link, review);
      this.made.set(key, call);
      return call;
    }
    const outcome = await earlier;
    return { ...outcome, patch: outcome.patch && withTokenOf(object, outcome.patch) };
  }

  private async call(link: WebhookLink, review: Review): Promise<CallOutcome> {
    const { clientConfig, timeoutSeconds = DEFAULT_TIMEOUT_SECONDS } = link.entry;
    if (!review.request.dryRun) throw new Error('a review is no dry run');
    const given = await this.backendsOf(link).post(clientConfig, printJson(review), timeoutSeconds);
    const outcome = outcomeOf(given, review, link.mutating);
    return outcome.result === 'Failed' && link.failsOpen ? { ...outcome, ignored: true } : outcome;
  }
}
