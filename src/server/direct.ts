// Calls a handler as the API server would, with no connection: the same bytes in, and its patch applied.
import { fromBase64 } from '../common/base64.js';
import { cloneJson, type JsonObject, parseJson, printJson } from '../common/json.js';
import { applyPatch } from '../common/patch.js';
import type { PatchOperation } from '../kube/client.js';
import type { Deadline } from './deadlines.js';
import type { DenialStatus } from './denial.js';
import { DEFAULT_LIMITS } from './limits.js';
import type { AdmissionRequest, Cause } from './plugin.js';
import { replyTo } from './reply.js';
import type { Remote, Route } from './route.js';

/** A handler on this thread, or on another. */
export type Callee = Route | Pick<Remote, 'answer'>;

export interface AdmissionResult<T = JsonObject> {
  verdict: 'allowed' | 'denied';
  denial?: { message: string; code: number; causes: Required<Cause>[] };
  warnings: string[];
  auditAnnotations: Record<string, string>;
  patch: PatchOperation[];
  /** With the patch applied. On DELETE, the object that is being deleted. */
  object: T;
}

interface AdmissionResponse {
  status?: DenialStatus;
  warnings?: string[];
  auditAnnotations?: Record<string, string>;
  patch?: string;
}

/** Rejects if the handler fails. */
export async function admitDirectly(
  request: AdmissionRequest,
  callee: Callee,
  deadline: Deadline,
): Promise<AdmissionResult> {
  const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
  const response = await send<AdmissionResponse>(review, callee, deadline);
  const { status, warnings = [], auditAnnotations = {} } = response;
  const patch = response.patch ? (parseJson(fromBase64(response.patch)) as PatchOperation[]) : [];
  return {
    verdict: status ? 'denied' : 'allowed',
    ...(status && {
      denial: { message: status.message, code: status.code, causes: status.details?.causes ?? [] },
    }),
    warnings,
    auditAnnotations,
    patch,
    object: patched(request.object ?? request.oldObject ?? {}, patch),
  };
}

/** Rejects if the handler fails. */
export async function convertDirectly(
  object: JsonObject,
  desiredAPIVersion: string,
  callee: Callee,
  deadline: Deadline,
): Promise<JsonObject> {
  const request = { uid: 'direct', desiredAPIVersion, objects: [object] };
  const review = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'ConversionReview', request };
  return (await send<{ convertedObjects: [JsonObject] }>(review, callee, deadline)).convertedObjects[0];
}

async function send<Response>(review: object, callee: Callee, deadline: Deadline): Promise<Response> {
  const bytes = Buffer.from(printJson(review));
  const { status, body, failure, stack } = await ('answer' in callee
    ? callee.answer(bytes, deadline)
    : replyTo(bytes, { ...callee, direct: true }, DEFAULT_LIMITS.depth, deadline));
  if (status === 200 && failure === undefined) return (parseJson(body) as { response: Response }).response;
  throw Object.assign(new Error(failure ?? body), stack && { stack });
}

function patched(original: JsonObject, patch: PatchOperation[]): JsonObject {
  const lost = patch.find(({ op, value }) => op !== 'remove' && value === undefined);
  if (lost) throw new Error(`the value at ${lost.path} is not JSON`);
  return applyPatch(original, cloneJson(patch as unknown as JsonObject[])) as JsonObject;
}
