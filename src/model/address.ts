import { codeDigest } from '../api/modules.js';
import { hostedServiceName, secretName } from '../api/names.js';
import { isHosted, tlsSource, type Webhook } from '../api/webhook.js';
import { digest } from '../common/digest.js';
import { memoize } from '../common/memo.js';
import { withoutPathSecrets } from '../common/secret-path.js';
import type { ClientConfig } from '../kube/resources.js';
import { hostedPath, stageOf } from './modes/index.js';
import type { Settings } from './settings.js';

export type Address = Omit<ClientConfig, 'caBundle'>;

export const hostedPort = ({ external }: Settings): number => external?.port ?? 443;

// Each name takes a SHA-256, and every run of a set's reconcilers asks for all of them.
const namesBySet = memoize<Webhook, Map<string, { service: string; secret: string }>>(() => new Map());

function derivedNames(set: string, webhook: Webhook): { service: string; secret: string } {
  const names = namesBySet(webhook).get(set) ?? {
    service: hostedServiceName(set, webhook),
    secret: secretName(set, webhook),
  };
  namesBySet(webhook).set(set, names);
  return names;
}

/** Empty for a policy, which is never called. A hosted path is plain: `Paths` adds its secret. */
export function addressOf(set: string, webhook: Webhook, settings: Settings): Address {
  if (webhook.service) return { service: { port: 443, ...webhook.service } };
  if (!isHosted(webhook)) return { url: webhook.url };
  const name = derivedNames(set, webhook).service;
  return {
    service: {
      namespace: settings.namespace,
      name,
      path: hostedPath(set, webhook),
      port: hostedPort(settings),
    },
  };
}

/** The name that the API server expects in the certificate. */
export const serverNameOf = ({ service, url }: Address): string =>
  service ? `${service.name}.${service.namespace}.svc` : new URL(url ?? '').hostname.replace(/^\[|\]$/g, '');

/**
 * Where calls go, in a form that is equal for a webhook and its registration. It leaves out a hosted port and a path's
 * secret, which change with no edit.
 */
export const destinationOf = (
  { type, crd }: Pick<Webhook, 'type' | 'crd'>,
  { service, url }: Address,
): string =>
  [type, crd, url, service?.namespace, service?.name, withoutPathSecrets(service?.path ?? '')].join(' ');

export interface SecretRef {
  namespace: string;
  name: string;
}

export const secretOf = (set: string, webhook: Webhook, settings: Settings): SecretRef => ({
  namespace: webhook.service?.namespace ?? settings.namespace,
  name: derivedNames(set, webhook).secret,
});

export const secretKey = ({ namespace, name }: SecretRef): string => `${namespace}/${name}`;

/** A hash of the backend and its trust. */
export const backendRouteOf = memoize((webhook: Webhook): string => {
  const { type, crd, service, url, policy, tls } = webhook;
  const backend = [url, service?.namespace, service?.name, service && (service.port ?? 443), service?.path];
  const trust = [tlsSource(webhook), tls?.secretName, tls?.caBundle];
  if (tls?.source === 'Secret' && tls.keys?.ca) trust.push(tls.keys.ca);
  return digest([type, crd, backend, trust, policy?.paramKind, policy?.paramRef]);
});

/** A hash of the backend, its trust and where it is enforced. A new route is registered only once it answers. */
export const routeOf = memoize((webhook: Webhook): string => {
  const stage = stageOf(webhook);
  return stage.length > 0 ? digest([backendRouteOf(webhook), ...stage]) : backendRouteOf(webhook);
});

/** A hash of the whole webhook except `disabled`. */
export const revisionOf = memoize((webhook: Webhook): string => {
  const { plugin } = webhook;
  const shared = plugin?.module && plugin.code && { plugin: { ...plugin, code: codeDigest(plugin.code) } };
  return digest({ ...webhook, ...shared, disabled: undefined });
});
