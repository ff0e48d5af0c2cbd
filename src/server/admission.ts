import { isObject, type JsonObject, printJson } from '../common/json.js';
import { auditAnnotationFault } from './audit.js';
import { Deadline } from './deadlines.js';
import { denialIn, statusOf, type Subject } from './denial.js';
import { draftOf, patchOf } from './draft.js';
import type { AdmissionCall, AdmissionRequest, Awaitable } from './plugin.js';
import { type Answer, BadRequest, callOn, isPending, type Route } from './route.js';
import { isAboutSecret, WITHHELD } from './secrecy.js';

const VERSIONS: unknown[] = ['admission.k8s.io/v1', 'admission.k8s.io/v1beta1'];

/** Answers an AdmissionReview; without a promise, unless the handler returns one. */
export function admit(review: unknown, route: Route, deadline = new Deadline()): Awaitable<Answer> {
  const { type, handler, schemas } = route;
  if (!isObject(review) || review.kind !== 'AdmissionReview' || !VERSIONS.includes(review.apiVersion))
    throw new BadRequest(`expected an AdmissionReview of ${VERSIONS.join(' or ')}`);
  const request = requestOf(review);
  const { uid, object, oldObject } = request;

  let warnings: string[] | undefined;
  // The API server drops a warning that holds a control character.
  const warn = (message: string): void => void (warnings ??= []).push(message.replace(/\p{Cc}+/gu, ' '));
  // Told to the client and the log. A slip in what comes with a verdict must not change the verdict.
  const report = (mistake: string): void => {
    warn(`the webhook's handler made a mistake: ${mistake}`);
    route.logger?.warn('The handler made a mistake', { error: isAboutSecret(request) ? WITHHELD : mistake });
  };
  let auditAnnotations: Record<string, string> | undefined;
  const audit = (key: string, value: string): void => {
    const fault = auditAnnotationFault(key, value, auditAnnotations);
    if (fault) report(`the audit annotation "${String(key).slice(0, 100)}" was left out: ${fault}`);
    else (auditAnnotations ??= {})[key] = value;
  };
  // Never `call.warn = () => ...`: V8 takes that function for long-lived, and keeps the whole review with it.
  const call: AdmissionCall = Object.assign(callOn(request.kind, schemas, deadline), {
    request,
    warn,
    audit,
  });

  // DELETE has no object to edit, and a patch would fail it even under failurePolicy: Ignore.
  const draft = type === 'Mutating' && object && request.operation !== 'DELETE' ? draftOf(object) : undefined;
  let result: unknown;
  if (draft) result = handler.mutate?.(draft, call);
  else if (type === 'Validating') result = handler.validate?.(object ?? oldObject ?? {}, call);

  const answer = (outcome: Answer['outcome'], response: object): Answer => ({
    outcome,
    review: { apiVersion: review.apiVersion, kind: 'AdmissionReview', response },
  });
  const conclude = (verdict: unknown): Answer => {
    const denial = denialIn(verdict, type);
    if (denial) {
      const status = statusOf(denial, subjectOf(request), report);
      return answer('denied', { uid, allowed: false, status, warnings, auditAnnotations });
    }
    const operations = object && draft ? patchOf(object, draft) : [];
    if (operations.length === 0) return answer('allowed', { uid, allowed: true, warnings, auditAnnotations });
    const patch = Buffer.from(printJson(operations)).toString('base64');
    return answer('patched', {
      uid,
      allowed: true,
      patchType: 'JSONPatch',
      patch,
      warnings,
      auditAnnotations,
    });
  };
  return isPending(result) ? Promise.resolve(result).then(conclude) : conclude(result);
}

/** An object that is yet to be given a name goes by its `generateName`. */
function subjectOf({ kind, name, object }: AdmissionRequest): Subject {
  const { generateName } = isObject(object?.metadata) ? object.metadata : ({} as JsonObject);
  // Only the API server is sure to send a kind.
  return { group: kind?.group, kind: kind?.kind, name: name || (generateName as string | undefined) };
}

function requestOf({ request }: JsonObject): AdmissionRequest {
  if (!isObject(request) || typeof request.uid !== 'string')
    throw new BadRequest('the AdmissionReview has no request.uid');
  for (const field of ['object', 'oldObject']) {
    if ((request[field] ??= null) !== null && !isObject(request[field]))
      throw new BadRequest(`request.${field} must be an object or null`);
  }
  return request as unknown as AdmissionRequest;
}
