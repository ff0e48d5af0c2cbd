// A conversion that keeps data also answers two admission webhooks, at paths that derive from its own.
import { memoize } from '../common/memo.js';
import type { Callee } from './direct.js';
import { METHODS, type ProtectionType, type RemoteRoute, type Route } from './route.js';

export const PROTECTION_TYPES: readonly ProtectionType[] = ['Mutating', 'Validating'];

/** A server that answers at those paths agrees to this in a TLS handshake, so nobody need send it a request to find out. */
export const PROTECTION_PROTOCOL = 'webhookset.dev/kept-data';

/** Servers of all releases must agree on it. A secret in the conversion's path is in this one too. */
export const protectionPath = (type: ProtectionType, path: string): string =>
  `/kept-data/${METHODS[type]}${path}`;

/** It allows everything for a conversion that keeps no data. */
export const asProtection = (route: Route, type: ProtectionType): Route => ({
  ...route,
  type,
  protects: true,
  handler: route.handler.protection ?? {},
});

/** A conversion's webhook of that type, on this thread or on another. */
export const protectionCallee = (callee: Callee, type: ProtectionType): Callee =>
  'answer' in callee
    ? { answer: (body, deadline) => callee.answer(body, deadline, type) }
    : asProtection(callee, type);

export const protectionRoutes = memoize((route: Route | RemoteRoute): (Route | RemoteRoute)[] =>
  (route.type === 'Conversion' ? PROTECTION_TYPES : []).map((type) => {
    if (!('remote' in route)) return asProtection(route, type);
    const { remote } = route;
    return {
      ...route,
      type,
      protects: true,
      remote: {
        answer: (body, deadline) => remote.answer(body, deadline, type),
        overdue: () => remote.overdue(),
        failing: () => remote.failing(),
      },
    };
  }),
);
