import * as z from 'zod';
import { defaults } from '../api/backends.js';
import { rule } from '../api/matching.js';
import { definePlugin, type Plugin } from '../server/plugin.js';
import { handlerOf, type StepsHost } from '../mutation/handler.js';
import { compileDefaults } from '../mutation/program.js';

/** The `defaults` backend. `rules` are the webhook's own, which say what the paths were written for. */
export const defaultsPluginIn = (host: StepsHost): Plugin =>
  definePlugin({
    name: 'defaults',
    config: z.strictObject({ defaults, rules: z.array(rule).default([]) }),
    wants: { logger: true },
    init: ({ config: { defaults, rules }, logger }) =>
      handlerOf(
        { field: 'defaults', rules, logger, compile: (podPath) => compileDefaults(defaults, podPath) },
        host,
      ),
  });

/** It reads nothing from the cluster but schemas. */
export const defaultsPlugin = defaultsPluginIn({});
