// What `defaults` and `mutations` do around their steps.
import { takesDefaults } from '../api/defaulting.js';
import type { MatchRule } from '../api/matching.js';
import { podPathOf, podPathsFor } from '../api/mutations/pod.js';
import { messageOf } from '../common/errors.js';
import { getOwn, isContainer, type Json, type JsonObject, setOwn, valueAt } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import { memoize } from '../common/memo.js';
import { printPointer } from '../common/pointer.js';
import { shorten } from '../common/words.js';
import { type KubeObject, namespaces } from '../kube/resources.js';
import { kindName } from '../schema/catalog.js';
import { mayBeCustom } from '../schema/immutability/index.js';
import type { Schema } from '../schema/schema.js';
import { contentOf, draftOf } from '../server/draft.js';
import type { AdmissionCall, AdmissionRequest, Awaitable, Handler } from '../server/plugin.js';
import { Application } from './apply.js';
import { revertImmutable } from './immutable.js';
import { Meter } from './meter.js';
import type { Program } from './program.js';
import { type ClusterAccess, UNKNOWN_SURROUNDINGS, watchSurroundings } from './surroundings.js';
import type { Skip } from './yielding.js';

/** What the place that runs the steps can offer them. */
export interface StepsHost {
  cluster?: ClusterAccess;
  /** The webhook, as warnings name it. */
  name?: string;
  countSkips?: (count: number) => void;
  /** The namespace of the tenant who wrote the steps. */
  tenant?: string;
}

export type FindNamespace = (name: string) => Awaitable<KubeObject | undefined>;

interface Backend {
  field: 'defaults' | 'mutations';
  /** The webhook's own, which say what the paths were written for. */
  rules: MatchRule[];
  compile(podPath?: string[]): Program;
  findNamespace?: FindNamespace;
  logger: Logger;
}

// Whoever reaches the port chooses the kinds.
const MOST_REPORTED = 100;
// The API server cuts a request's warnings short at 4,096 characters in all, and each to 256 from then on.
const MOST_WARNINGS = 10;
const LONGEST_WARNING = 256;

const MIRROR = ['metadata', 'annotations', 'kubernetes.io/config.mirror'];

/** A request about a Namespace carries that Namespace's name, and yet is in none. */
const namespaceOf = ({ namespace, resource }: AdmissionRequest): string | undefined =>
  resource.group === '' && resource.resource === namespaces.plural ? undefined : namespace;

/** Makes no promise where there is nothing to wait for. */
const after = <T, U>(value: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> =>
  value instanceof Promise ? value.then(next) : next(value);

export async function handlerOf(
  backend: Backend,
  { cluster, name, countSkips, tenant }: StepsHost,
): Promise<Handler> {
  const { field, rules, findNamespace, logger } = backend;
  const programFor = (podPath?: string[]): Program => (podPath ? withPodAt(podPath) : withoutPod);
  const withoutPod = backend.compile();
  const withPodAt = memoize((podPath: string[]) => backend.compile(podPath));
  const written = podPathsFor(rules).map((podPath) => ({ podPath, steps: withPodAt(podPath).steps }));
  const surroundings = cluster ? await watchSurroundings(written, cluster) : UNKNOWN_SURROUNDINGS;

  const reported = new Set<string>();
  function reportOnce({ kind }: AdmissionCall, error: unknown): undefined {
    if (reported.has(kindName(kind)) || reported.size === MOST_REPORTED) return;
    reported.add(kindName(kind));
    logger.warn('Could not read a schema, so defaults may change what it holds immutable', {
      kind: kindName(kind),
      error: messageOf(error),
    });
  }

  // What steps need of these never changes, so their calls wait for nothing.
  const podSchemas = new Map<string, Schema>();
  function schemaFor(program: Program, call: AdmissionCall): Awaitable<Schema | undefined> {
    const known = podSchemas.get(call.kind.kind);
    if (known && podPathOf(call.kind)) return known;
    const remember = (schema?: Schema): Schema | undefined => {
      if (schema && podPathOf(call.kind)) podSchemas.set(call.kind.kind, schema);
      return schema;
    };
    if (program.needsSchema) return call.schema().then(remember);
    return program.wantsSchema
      ? call.schema().then(remember, (error: unknown) => reportOnce(call, error))
      : undefined;
  }

  function report(skips: Skip[], call: AdmissionCall): void {
    countSkips?.(skips.length);
    const messages = skips.map(({ step, part, cause }) => {
      const what = part ? `left out ${printPointer(part)}` : 'was skipped';
      return `${name ? `${name}: ` : ''}${field}[${step.index}] ${what}: ${cause}`;
    });
    for (const message of [...new Set(messages)].slice(0, MOST_WARNINGS))
      call.warn(shorten(message, LONGEST_WARNING));
  }

  return {
    mutate(draft, call) {
      const { request, kind } = call;
      const { subResource: subresource, resource } = request;
      if (subresource && !takesDefaults(rules, { plural: resource.resource, subresource, kind })) return;
      // A failed call shows the tenant its secret path, and an invented review must not read another namespace.
      if (tenant !== undefined && namespaceOf(request) !== tenant) return;
      const [sent, podPath] = [contentOf(draft), podPathOf(kind)];
      // It only shows a Pod that the kubelet runs from a file, and must equal that.
      if (podPath?.length === 0 && valueAt(sent, MIRROR) !== undefined) return;
      const program = programFor(podPath);
      const inNamespace = findNamespace && namespaceOf(request);
      return after(inNamespace ? findNamespace(inNamespace) : undefined, (found) =>
        after(schemaFor(program, call), (schema) => {
          const lists = program.listsOf(schema, !mayBeCustom(kind));
          const namespace = found as JsonObject | undefined;
          const meter = tenant === undefined ? undefined : new Meter(sent);
          const context = { request, namespace, lists, schema, surroundings, podPath, meter };
          return after(new Application(program, sent, context).run(), ({ object, skips }) => {
            if (skips.length > 0) report(skips, call);
            assign(sent, object);
            return revertImmutable(draft, call, (error) => reportOnce(call, error));
          });
        }),
      );
    },
    dispose: () => surroundings.close(),
  };
}

/** Writes to a draft's content, which is quicker than through the draft. */
function assign(content: JsonObject, changed: JsonObject): void {
  if (changed === content) return;
  for (const key in content) if (!Object.hasOwn(changed, key)) delete content[key];
  for (const key in changed) {
    const value = changed[key] as Json;
    // As a draft, because it shares parts with the request and with the steps' own values.
    if (value !== getOwn(content, key)) setOwn(content, key, isContainer(value) ? draftOf(value) : value);
  }
}
