import * as z from 'zod';
import { memoize } from '../common/memo.js';
import { type KubeObject, resource } from '../kube/resources.js';
import { definePlugin, type Handler } from '../server/plugin.js';

interface Ingress extends KubeObject {
  spec?: { rules?: { host?: string }[]; tls?: { hosts?: string[] }[] };
}

const ingresses = resource<Ingress>('networking.k8s.io/v1', 'Ingress', 'ingresses');

/** TLS hosts count too: many controllers serve the first certificate that they find for a name. */
function hostsOf({ spec }: Ingress): Set<string> {
  const routed = (spec?.rules ?? []).map(({ host }) => host);
  const secured = (spec?.tls ?? []).flatMap(({ hosts }) => hosts ?? []);
  return new Set([...routed, ...secured].flatMap((host) => (host ? host.toLowerCase() : [])));
}

export const uniqueIngressHost = definePlugin({
  name: 'unique-ingress-host',
  config: z.strictObject({}),
  wants: { caches: { ingresses: { resource: ingresses } } },
  init({ caches }): Handler<Ingress> {
    const heldBy = memoize(hostsOf);
    return {
      validate(ingress, { kind, request }) {
        if (kind.group !== 'networking.k8s.io' || kind.kind !== 'Ingress' || request.operation === 'DELETE')
          return;
        // A clash from before this webhook must not block every later edit, or a finalizer's removal.
        const kept = request.oldObject ? hostsOf(request.oldObject) : new Set();
        const claimed = [...hostsOf(ingress)].filter((host) => !kept.has(host));
        if (claimed.length === 0) return;

        const wanted = new Set(claimed);
        for (const other of caches.ingresses.list()) {
          const { namespace } = other.metadata;
          if (namespace === request.namespace) continue;
          for (const host of heldBy(other))
            if (wanted.has(host))
              return { deny: `host ${host} is held by an Ingress in namespace ${namespace}` };
        }
      },
    };
  },
});
