import * as z from 'zod';
import { rule } from '../api/matching.js';
import { type Mutation, mutations } from '../api/mutations/schema.js';
import { readsNamespace } from '../api/mutations/step.js';
import type { Logger } from '../common/logger.js';
import { namespaces } from '../kube/resources.js';
import { definePlugin, type Handler, type Plugin } from '../server/plugin.js';
import { type FindNamespace, handlerOf, type StepsHost } from '../mutation/handler.js';
import { compileMutations } from '../mutation/program.js';

/** `rules` are the webhook's own, which say what the paths were written for. */
const config = z.strictObject({ mutations, rules: z.array(rule).default([]) });

/** The `mutations` backend, with namespaces from somewhere other than a watch. */
export const mutationsPluginWith = (host: StepsHost, findNamespace?: FindNamespace): Plugin =>
  definePlugin({
    name: 'mutations',
    config,
    wants: { logger: true },
    init: ({ config, logger }) => start(config, logger, host, findNamespace),
  });

const watchingNamespaces = (host: StepsHost): Plugin =>
  definePlugin({
    name: 'mutations',
    config,
    wants: { logger: true, client: true, caches: { namespaces: { resource: namespaces } } },
    init({ config, logger, client, caches }) {
      // A call waits for this read, so it must not queue behind reconcilers.
      const urgent = client.with({ urgent: true });
      // The watch may not have told of a namespace that was created a moment ago.
      return start(
        config,
        logger,
        host,
        (name) => caches.namespaces.get(name) ?? urgent.get(namespaces, name),
      );
    },
  });

/** The `mutations` backend for these steps. It watches namespaces only if one of them reads `/namespaceObject`. */
export const mutationsPluginFor = (steps: Mutation[], host: StepsHost): Plugin =>
  steps.some(readsNamespace) ? watchingNamespaces(host) : mutationsPluginWith(host);

const start = (
  { mutations, rules }: z.infer<typeof config>,
  logger: Logger,
  host: StepsHost,
  findNamespace?: FindNamespace,
): Promise<Handler> =>
  handlerOf(
    {
      field: 'mutations',
      rules,
      logger,
      findNamespace,
      compile: (podPath) => compileMutations(mutations, podPath),
    },
    host,
  );
