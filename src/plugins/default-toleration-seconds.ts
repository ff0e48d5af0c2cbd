import * as z from 'zod';
import { definePlugin, type Flag, type Handler } from '../server/plugin.js';

interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
  tolerationSeconds?: number;
}
interface Pod {
  spec?: { tolerations?: Toleration[] };
}

/** What the API server's own DefaultTolerationSeconds has added before any webhook sees a Pod. */
const BUILT_IN_SECONDS = 300;

const seconds = z.int().min(0);
const flag = (taint: string): Flag<number> => ({
  description: `seconds that a pod tolerates a node that is ${taint}, where a default-toleration-seconds webhook does not say (default: ${BUILT_IN_SECONDS})`,
  schema: z
    .string()
    .regex(/^\d+$/, 'must be whole seconds')
    .transform(Number)
    .pipe(seconds)
    .default(BUILT_IN_SECONDS),
});

export const defaultTolerationSeconds = definePlugin({
  name: 'default-toleration-seconds',
  config: z.strictObject({ notReadySeconds: seconds.optional(), unreachableSeconds: seconds.optional() }),
  flags: {
    'default-not-ready-toleration-seconds': flag('not ready'),
    'default-unreachable-toleration-seconds': flag('unreachable'),
  },
  init({ config, flags }): Handler<Pod> {
    const notReady = config.notReadySeconds ?? flags['default-not-ready-toleration-seconds'];
    const unreachable = config.unreachableSeconds ?? flags['default-unreachable-toleration-seconds'];
    return {
      mutate({ spec }, { kind, request }) {
        // A running Pod keeps what it was given, and an update may be refused for changing it.
        if (!spec || kind.group !== '' || kind.kind !== 'Pod' || request.operation !== 'CREATE') return;
        const tolerations = (spec.tolerations ??= []);
        tolerate(tolerations, 'node.kubernetes.io/not-ready', notReady);
        tolerate(tolerations, 'node.kubernetes.io/unreachable', unreachable);
      },
    };
  },
});

function tolerate(tolerations: Toleration[], taint: string, tolerationSeconds: number): void {
  const [first, ...others] = tolerations.filter(
    ({ key, effect }) => (!key || key === taint) && (!effect || effect === 'NoExecute'),
  );
  if (!first) tolerations.push({ key: taint, operator: 'Exists', effect: 'NoExecute', tolerationSeconds });
  // The API server adds its toleration only to a Pod that has no other for this taint.
  else if (others.length === 0 && isBuiltIn(first, taint)) first.tolerationSeconds = tolerationSeconds;
}

const isBuiltIn = ({ key, operator, effect, tolerationSeconds }: Toleration, taint: string): boolean =>
  key === taint && operator === 'Exists' && effect === 'NoExecute' && tolerationSeconds === BUILT_IN_SECONDS;
