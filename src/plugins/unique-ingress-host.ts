import * as z from 'zod';
import { type Clock, systemClock } from '../common/clock.js';
import { memoize } from '../common/memo.js';
import type { Cache } from '../kube/cache.js';
import { type KubeObject, type Lease, resource } from '../kube/resources.js';
import {
  type AdmissionCall,
  definePlugin,
  type Denial,
  type Handler,
  type ObjectCache,
  type Plugin,
} from '../server/plugin.js';
import { CLAIM_LAPSES, Claims, claimsIn, type Rival } from './claims.js';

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

const heldBy = memoize(hostsOf);

/** A clash from before this webhook must not block every later edit, or a finalizer's removal. */
function addedHosts(ingress: Ingress, { kind, request }: AdmissionCall<Ingress>): Set<string> {
  if (kind.group !== 'networking.k8s.io' || kind.kind !== 'Ingress' || request.operation === 'DELETE')
    return new Set();
  const kept = request.oldObject ? hostsOf(request.oldObject) : new Set();
  return new Set([...hostsOf(ingress)].filter((host) => !kept.has(host)));
}

function storedRival(cache: ObjectCache<Ingress>, hosts: Set<string>, own?: string): Rival | undefined {
  if (hosts.size === 0) return undefined;
  for (const other of cache.list()) {
    const { namespace = '' } = other.metadata;
    if (namespace === own) continue;
    for (const name of heldBy(other)) if (hosts.has(name)) return { name, namespace, stored: true };
  }
}

const denialOf = (rival: Rival | undefined): Denial | undefined =>
  rival && {
    deny: rival.stored
      ? `host ${rival.name} is held by an Ingress in namespace ${rival.namespace}`
      : `host ${rival.name} is being claimed by an Ingress in namespace ${rival.namespace}; if that is not stored, the host is free within ${CLAIM_LAPSES / 1000} s`,
  };

const common = { name: 'unique-ingress-host', config: z.strictObject({}) };

/** For previews, which write nothing. It judges by the stored Ingresses alone, so it must answer no real request. */
export const uniqueIngressHost = definePlugin({
  ...common,
  wants: { caches: { ingresses: { resource: ingresses } } },
  init: ({ caches }): Handler<Ingress> => ({
    validate: (ingress, call) =>
      denialOf(storedRival(caches.ingresses, addedHosts(ingress, call), call.request.namespace)),
  }),
});

/** Also claims each new host with a Lease in `namespace`, which decides between requests that come at once. */
export const uniqueIngressHostIn = (namespace: string, clock: Clock = systemClock): Plugin =>
  definePlugin({
    ...common,
    wants: { client: true, caches: { ingresses: { resource: ingresses }, leases: claimsIn(namespace) } },
    init({ client, caches }): Handler<Ingress> {
      const claims = new Claims({
        namespace,
        client,
        clock,
        leases: caches.leases as Cache<Lease>,
        objects: caches.ingresses as Cache,
        async holds(holder, host) {
          const { items } = await client.list({ resource: ingresses, namespace: holder });
          return items.some((one) => hostsOf(one).has(host));
        },
      });
      return {
        validate(ingress, call) {
          const { uid: request, namespace: own = '', dryRun } = call.request;
          const hosts = addedHosts(ingress, call);
          const rival = storedRival(caches.ingresses, hosts, own);
          if (rival || dryRun || hosts.size === 0) return denialOf(rival);
          const { uid, generation } = ingress.metadata;
          return claims
            .claim([...hosts], { namespace: own, request, uid, generation }, call.signal)
            .then(denialOf);
        },
        dispose: () => claims.stop(),
      };
    },
  });
