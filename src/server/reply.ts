import { errorFields } from '../common/errors.js';
import { parseJson, printJson } from '../common/json.js';
import { admit } from './admission.js';
import { convert } from './conversion.js';
import type { Deadline } from './deadlines.js';
import { nestsTo } from './limits.js';
import type { AdmissionRequest, Awaitable } from './plugin.js';
import { type Answer, BadRequest, type Reply, type Route } from './route.js';
import { isAboutSecret, withheldError } from './secrecy.js';

/** From a request's bytes to its response. It never throws, and makes no promise unless the handler does. */
export function replyTo(body: Buffer, route: Route, depth: number, deadline?: Deadline): Awaitable<Reply> {
  let review: unknown;
  try {
    review = parseBody(body, depth);
  } catch (error) {
    return failed(error);
  }
  const secret = isAboutSecret((review as { request?: AdmissionRequest } | null)?.request);
  const fail = secret && !route.direct ? failedOnSecret : failed;
  const reply = (): Awaitable<Reply> => {
    try {
      const answer = (route.type === 'Conversion' ? convert : admit)(review, route, deadline);
      return answer instanceof Promise ? answer.then(print).catch(fail) : print(answer);
    } catch (error) {
      return fail(error);
    }
  };
  return route.secrecy ? route.secrecy.during(secret, reply) : reply();
}

/** The response says no more than the log: the API server logs it too, and controllers put it into Events. */
const failedOnSecret = (error: unknown): Reply =>
  failed(error instanceof BadRequest ? error : withheldError(error));

/** An HTTP error and not a denial, so that the webhook's failurePolicy decides. */
export function failed(error: unknown): Reply {
  const { error: failure, cause, stack } = errorFields(error);
  if (error instanceof BadRequest) return { outcome: 'error', status: 400, body: failure };
  return { outcome: 'error', status: 500, body: `the handler failed: ${failure}`, failure, cause, stack };
}

const print = ({ outcome, review, failure, cause, stack }: Answer): Reply => ({
  outcome,
  status: 200,
  body: printJson(review),
  failure,
  cause,
  stack,
});

/** Throws a BadRequest. */
export function parseBody(body: Buffer, depth: number): unknown {
  if (nestsTo(depth, body)) throw new BadRequest(`the body is nested ${depth} levels deep or more`);
  try {
    return parseJson(body.toString());
  } catch (error) {
    // The parser's own message quotes the body, which can be a Secret.
    throw new BadRequest(
      error instanceof RangeError
        ? 'the body is nested too deep to read exactly'
        : 'the body is not valid JSON',
    );
  }
}
