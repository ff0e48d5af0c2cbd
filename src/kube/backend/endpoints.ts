import { isIPv6 } from 'node:net';
import { type Finding, finding } from '../../api/reasons.js';
import type { EndpointSlice, Service } from '../resources.js';

export interface Endpoint {
  host: string;
  port: number;
  /** A load balancer may hide several servers behind this address. */
  balanced: boolean;
  ready: boolean;
  pod?: string;
  /** Milliseconds that a probe may take, where that is less than usual. */
  timeout?: number;
}

export const nameOf = ({ host, port, pod }: Endpoint): string =>
  `${isIPv6(host) ? `[${host}]` : host}:${port}${pod ? ` (pod ${pod})` : ''}`;

/** The servers that may get the API server's calls, now or once they are ready; or why none can. */
export function endpointsOf(
  reference: { namespace: string; name: string; port?: number },
  service: Service | undefined,
  slices: EndpointSlice[],
): Endpoint[] | Finding {
  const { port = 443 } = reference;
  const name = `Service ${reference.namespace}/${reference.name}`;
  if (!service?.spec)
    return finding('ServiceMissing', `${name} does not exist. Create it, or correct the reference.`);
  const { externalName, type, ports = [] } = service.spec;
  if (type === 'ExternalName' && externalName)
    return [{ host: externalName, port, balanced: true, ready: true }];

  const tcp = ports.filter(({ protocol }) => (protocol ?? 'TCP') === 'TCP');
  const servicePort = tcp.find((candidate) => candidate.port === port);
  if (!servicePort) {
    const offered = tcp.map((candidate) => candidate.port).join(', ') || 'none';
    return finding('PortMissing', `${name} has no TCP port ${port} (it has ${offered}). Correct the port.`);
  }
  // A dual-stack Service has slices of both families, and the API server dials its first.
  const family = service.spec.ipFamilies?.[0];
  const endpoints = slices
    .filter(({ addressType }) => !family || [family, 'FQDN'].includes(addressType))
    .flatMap((slice) => {
      const target = slice.ports?.find(
        (candidate) => (candidate.name ?? '') === (servicePort.name ?? ''),
      )?.port;
      return (slice.endpoints ?? []).flatMap(({ addresses: [host], conditions, targetRef }) =>
        host && target && !conditions?.terminating
          ? [
              {
                host,
                port: target,
                balanced: false,
                ready: conditions?.ready !== false,
                pod: targetRef?.name,
              },
            ]
          : [],
      );
    })
    .sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
  return endpoints.some(({ ready }) => ready)
    ? endpoints
    : finding(
        'NoEndpoints',
        `${name} has no ready endpoint on port ${port}. Check its selector and its pods.`,
      );
}
