import { isDeepStrictEqual } from 'node:util';
import { some } from '../../common/words.js';
import type { Verdict } from '../../api/shadow.js';
import type { WebhookType } from '../../api/webhook.js';
import { fromBase64 } from '../../common/base64.js';
import { messageOf } from '../../common/errors.js';
import { isObject, type Json, type JsonObject, parseJson } from '../../common/json.js';
import { applyPatch } from '../../common/patch.js';
import type { AdmissionRequest } from '../../server/plugin.js';
import type { Reply } from '../../server/route.js';

/** What the API server would have made of a backend's answer. */
export interface Judgement {
  verdict: Verdict;
  message: string;
  /** The backend's own. */
  warnings?: string[];
}

export interface Question {
  type: WebhookType;
  /** Of the AdmissionReview. */
  apiVersion: string;
  request: AdmissionRequest;
}

export const REVIEW_V1 = 'admission.k8s.io/v1';
const MAX_WARNINGS = 4;
const MAX_PATHS = 20;

/** Checks an answer as the API server does. */
export function judge(question: Question, { status, body }: Pick<Reply, 'status' | 'body'>): Judgement {
  if (status < 200 || status > 206) return { verdict: 'Error', message: `HTTP ${status}: ${body}` };
  try {
    const response = responseOf(question, body);
    const warnings = (Array.isArray(response.warnings) ? response.warnings : [])
      .filter((warning) => typeof warning === 'string')
      .slice(0, MAX_WARNINGS);
    if (response.allowed !== true) return { verdict: 'Deny', message: denialOf(response.status), warnings };
    const paths = question.type === 'Mutating' ? changedPaths(question.request, response) : [];
    if (paths.length === 0) return { verdict: 'Allow', message: '', warnings };
    return { verdict: 'Mutate', message: `changes ${some(paths, MAX_PATHS)}`, warnings };
  } catch (error) {
    return { verdict: 'Error', message: messageOf(error) };
  }
}

function parsed(text: string, what: string): unknown {
  try {
    return parseJson(text);
  } catch {
    // The parser's own message quotes the text, which can hold a Secret.
    throw new Error(`${what} is not JSON`);
  }
}

function responseOf({ type, apiVersion, request }: Question, body: string): JsonObject {
  const review = parsed(body, 'the answer');
  if (!isObject(review) || !isObject(review.response)) throw new Error('the answer has no response');
  const { response } = review;
  if (typeof (response.allowed ?? false) !== 'boolean') throw new Error('response.allowed is not a boolean');
  // Kubernetes checks no more of a v1beta1 review.
  if (apiVersion !== REVIEW_V1) return response;
  if (review.apiVersion !== apiVersion || review.kind !== 'AdmissionReview')
    throw new Error(`the answer is not an AdmissionReview of ${apiVersion}`);
  if (response.uid !== request.uid) throw new Error("response.uid is not the request's");
  if (type !== 'Mutating' && (response.patch || response.patchType))
    throw new Error('a Validating webhook may not return a patch');
  if (!response.patch !== !response.patchType) throw new Error('patch and patchType need each other');
  return response;
}

function denialOf(status: Json | undefined): string {
  const { message, reason } = isObject(status) ? status : ({} as JsonObject);
  return (
    [message, reason].find((text): text is string => typeof text === 'string' && text !== '') ??
    'denied without explanation'
  );
}

/** Empty if the patch leaves the object as it is, as many do on a second pass. */
function changedPaths({ object }: AdmissionRequest, { patch, patchType }: JsonObject): string[] {
  if (!patch) return [];
  if ((patchType ?? 'JSONPatch') !== 'JSONPatch') throw new Error('patchType is not JSONPatch');
  const operations = parsed(typeof patch === 'string' ? fromBase64(patch) : '', 'the patch') ?? [];
  if (!Array.isArray(operations) || !operations.every(isObject))
    throw new Error('the patch is not a list of operations');
  if (operations.length === 0) return [];
  if (!object) throw new Error('it patches a request that has no object');
  try {
    if (isDeepStrictEqual(applyPatch(object, operations), object)) return [];
  } catch (cause) {
    throw new Error(`the patch does not apply: ${messageOf(cause)}`, { cause });
  }
  return [...new Set(operations.filter(({ op }) => op !== 'test').map(({ path }) => path as string))];
}
