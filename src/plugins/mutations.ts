import * as z from 'zod';
import { rule } from '../api/matching.js';
import { podPathOf } from '../api/mutations/pod.js';
import { type Mutation, mutations } from '../api/mutations/schema.js';
import { readsNamespace } from '../api/mutations/step.js';
import type { JsonObject } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import { memoize } from '../common/memo.js';
import { type KubeObject, namespaces } from '../kube/resources.js';
import { mayBeCustom } from '../schema/immutability/index.js';
import {
  type AdmissionRequest,
  type Awaitable,
  definePlugin,
  type Handler,
  type Plugin,
} from '../server/plugin.js';
import { handlerOf } from '../mutation/handler.js';
import { compile } from '../mutation/program.js';

/** `rules` are the webhook's own, which say what the paths were written for. */
const config = z.strictObject({ mutations, rules: z.array(rule).default([]) });

type FindNamespace = (name: string) => Awaitable<KubeObject | undefined>;

/** The `mutations` backend, with namespaces from somewhere other than a watch. */
export const mutationsPluginWith = (findNamespace?: FindNamespace): Plugin =>
  definePlugin({
    name: 'mutations',
    config,
    wants: { logger: true },
    init: ({ config, logger }) => start(config, logger, findNamespace),
  });

const watchingNamespaces = definePlugin({
  name: 'mutations',
  config,
  wants: { logger: true, client: true, caches: { namespaces: { resource: namespaces } } },
  init({ config, logger, client, caches }) {
    // A call waits for this read, so it must not queue behind reconcilers.
    const urgent = client.with({ urgent: true });
    // The watch may not have told of a namespace that was created a moment ago.
    return start(config, logger, (name) => caches.namespaces.get(name) ?? urgent.get(namespaces, name));
  },
});

/** The `mutations` backend for these steps. It watches namespaces only if one of them reads `/namespaceObject`. */
export const mutationsPluginFor = (steps: Mutation[]): Plugin =>
  steps.some(readsNamespace) ? watchingNamespaces : mutationsPluginWith();

/** A request about a Namespace carries that Namespace's name, and yet is in none. */
const namespaceOf = ({ namespace, resource }: AdmissionRequest): string | undefined =>
  resource.group === '' && resource.resource === namespaces.plural ? undefined : namespace;

function start(
  { mutations, rules }: z.infer<typeof config>,
  logger: Logger,
  findNamespace?: FindNamespace,
): Handler {
  const withoutPod = compile(mutations);
  const withPodAt = memoize((podPath: string[]) => compile(mutations, podPath));
  return handlerOf(rules, logger, async (object, call) => {
    const { request, kind } = call;
    const podPath = podPathOf(kind);
    const program = podPath ? withPodAt(podPath) : withoutPod;
    const name = findNamespace && namespaceOf(request);
    const namespace = (name ? await findNamespace(name) : undefined) as JsonObject | undefined;
    const lists = program.listsOf(program.needsSchema ? await call.schema() : undefined, !mayBeCustom(kind));
    return program.run(program.steps, object, { request, namespace, lists });
  });
}
