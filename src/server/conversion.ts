import { errorFields } from '../common/errors.js';
import { isObject, type Json, type JsonObject } from '../common/json.js';
import { Deadline } from './deadlines.js';
import type { ConversionCall } from './plugin.js';
import { type Answer, BadRequest, callOn, isPending, type Route } from './route.js';

const VERSIONS: unknown[] = ['apiextensions.k8s.io/v1', 'apiextensions.k8s.io/v1beta1'];

interface Typed extends JsonObject {
  apiVersion: string;
  kind: string;
}

/** A call about some of a long list's objects. */
export interface BatchCall extends ConversionCall {
  /** The same for each batch of the list. */
  list?: string;
}

const isTyped = (value: Json): value is Typed =>
  isObject(value) && typeof value.apiVersion === 'string' && typeof value.kind === 'string';

/** Answers a ConversionReview with the same objects in the same order. */
export async function convert(
  review: unknown,
  { handler, schemas }: Route,
  deadline = new Deadline(),
): Promise<Answer> {
  if (!isObject(review) || review.kind !== 'ConversionReview' || !VERSIONS.includes(review.apiVersion))
    throw new BadRequest(`expected a ConversionReview of ${VERSIONS.join(' or ')}`);
  const { uid, desiredAPIVersion, objects, list } = isObject(review.request)
    ? review.request
    : ({} as JsonObject);
  if (typeof uid !== 'string' || typeof desiredAPIVersion !== 'string')
    throw new BadRequest('the ConversionReview needs request.uid and request.desiredAPIVersion');
  if (!Array.isArray(objects) || !objects.every(isTyped))
    throw new BadRequest('request.objects must be a list of objects, each with apiVersion and kind');

  const reply = (response: object): object => ({
    apiVersion: review.apiVersion,
    kind: 'ConversionReview',
    response: { uid, ...response },
  });
  const toVersion = split(desiredAPIVersion).version;
  // The objects of a list are nearly always of one version, and then share a call.
  let last: { apiVersion: string; kind: string; call: ConversionCall } | undefined;
  for (const [index, object] of objects.entries()) {
    const { apiVersion, kind, metadata = {} } = object;
    if (last?.apiVersion !== apiVersion || last.kind !== kind) {
      const call = callOn({ ...split(apiVersion), kind }, schemas, deadline);
      last = {
        apiVersion,
        kind,
        call: Object.assign(call, { toVersion }, typeof list === 'string' && { list }),
      };
    }
    try {
      const result = apiVersion === desiredAPIVersion ? object : handler.convert?.(object, last.call);
      const converted: unknown = isPending(result) ? await result : result;
      // Nobody waits for the rest of the list, and the handler may have been disposed of.
      if (deadline.passed) throw deadline.signal.reason;
      if (!isObject(converted)) throw new Error('convert must return the object');
      // In place, so that the original can be collected. Leaving metadata out would delete the labels and annotations.
      objects[index] = {
        ...converted,
        apiVersion: desiredAPIVersion,
        kind,
        metadata: converted.metadata ?? metadata,
      };
    } catch (error) {
      const { error: text, cause, stack } = errorFields(error);
      const message = `cannot convert ${kind} ${nameOf(metadata)} to ${toVersion}: ${text}`;
      return {
        outcome: 'error',
        failure: message,
        cause,
        stack,
        review: reply({ result: { status: 'Failure', message } }),
      };
    }
  }
  return {
    outcome: 'converted',
    review: reply({ result: { status: 'Success' }, convertedObjects: objects }),
  };
}

function split(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

const nameOf = (metadata: Json): string =>
  isObject(metadata)
    ? [metadata.namespace, metadata.name].filter((part) => typeof part === 'string').join('/')
    : '';
