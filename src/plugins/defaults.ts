import * as z from 'zod';
import { defaults } from '../api/backends.js';
import { rule } from '../api/matching.js';
import { stepOf } from '../api/mutations/step.js';
import { definePlugin } from '../server/plugin.js';
import { runPass } from '../mutation/engine.js';
import { handlerOf } from '../mutation/handler.js';
import { inOrder } from '../mutation/order.js';

/** The `defaults` backend. `rules` are the webhook's own, which say what the paths were written for. */
export const defaultsPlugin = definePlugin({
  name: 'defaults',
  config: z.strictObject({ defaults, rules: z.array(rule).default([]) }),
  wants: { logger: true },
  init({ config, logger }) {
    const steps = inOrder(config.defaults.map((one, index) => stepOf(one, index)));
    return handlerOf(config.rules, logger, (object, { request }) => runPass(steps, object, { request }));
  },
});
