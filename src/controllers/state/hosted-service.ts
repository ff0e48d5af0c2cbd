import { isDeepStrictEqual } from 'node:util';
import type { Service } from '../../kube/resources.js';
import type { Settings } from '../context.js';
import { hostedPort } from '../../model/address.js';

/** The spec of every Service that leads to the operator. */
export function hostedSpec(settings: Settings): NonNullable<Service['spec']> {
  const { external, webhookPort } = settings;
  const port = hostedPort(settings);
  return {
    type: external ? 'ExternalName' : 'ClusterIP',
    externalName: external?.host,
    selector: external ? undefined : { 'app.kubernetes.io/name': 'webhookset' },
    ports: [{ name: 'https', protocol: 'TCP', port, targetPort: external ? port : webhookPort }],
    publishNotReadyAddresses: undefined,
  };
}

export const hasHostedSpec = ({ spec }: Service, settings: Settings): boolean =>
  Object.entries(hostedSpec(settings)).every(([field, value]) =>
    isDeepStrictEqual(value, (spec as Record<string, unknown> | undefined)?.[field]),
  );

export function withHostedSpec({ metadata, spec }: Service, settings: Settings): Service {
  const desired = hostedSpec(settings);
  // What the API server allocated for one type is refused for another.
  return { metadata, spec: spec?.type === desired.type ? { ...spec, ...desired } : desired };
}
