import type { KubeConfig } from '@kubernetes/client-node';
import type { Clock } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { groupBy } from '../../common/group.js';
import { Limiter } from '../../common/limiter.js';
import { type Endpoint, endpointsOf, nameOf } from '../../kube/backend/endpoints.js';
import { type Probe, probe, type ProbeResult } from '../../kube/backend/probe.js';
import { decodeCaBundle } from '../../pki/certificate.js';
import { shorten } from '../../common/words.js';
import { checkServed, injectorOf } from './checks/trust.js';
import type { Fault } from './findings.js';
import { backendOf, type Caller, type ClusterFacts } from './inventory.js';
import { portForward } from '../../kube/backend/port-forward.js';

export const ROUTES = ['auto', 'port-forward', 'direct'] as const;

export interface Prober {
  route: (typeof ROUTES)[number];
  /** Absent with no cluster. */
  config?: KubeConfig;
  clock: Clock;
  onProgress(done: number, total: number): void;
}

interface ProbeTarget {
  caller: Caller;
  endpoint: Endpoint;
  serverName: string;
}

const CONCURRENT_PROBES = 16;
const TIMEOUT = 5000;

/** The servers that get this caller's calls. If there is none, `checkBackend` reports why. */
function targetsOf(caller: Caller, surroundings: ClusterFacts): ProbeTarget[] {
  const { url, service: reference, caBundle } = caller.clientConfig;
  if (caller.skipsVerification) return [];
  // The caBundle that a manifest will get is not known.
  if (
    !surroundings.installed &&
    (injectorOf(caller) || ((reference ?? caBundle) && !decodeCaBundle(caBundle)[0]))
  )
    return [];
  if (!reference) {
    const { hostname, port } = new URL(url ?? '');
    const host = hostname.replace(/^\[|\]$/g, '');
    return [
      {
        caller,
        serverName: host,
        endpoint: { host, port: Number(port || 443), balanced: true, ready: true },
      },
    ];
  }
  const { service, slices = [] } = backendOf(caller, surroundings);
  const endpoints = endpointsOf(reference, service, slices);
  const serverName = `${reference.name}.${reference.namespace}.svc`;
  return Array.isArray(endpoints)
    ? endpoints.filter(({ ready }) => ready).map((endpoint) => ({ caller, endpoint, serverName }))
    : [];
}

async function handshake(request: Probe, clock: Clock): Promise<ProbeResult> {
  const result = await probe(request, clock);
  if (!result.served) throw new Error(`${result.reason} (${result.code ?? 'no certificate'})`);
  return result;
}

/** Resolves to the first handshake that shows a certificate, or to why each route failed. */
async function reach(
  { caller: { clientConfig }, endpoint: { host, port, pod }, serverName }: ProbeTarget,
  { route, config, clock }: Prober,
): Promise<ProbeResult | string> {
  const request = { host, port, serverName, trust: decodeCaBundle(clientConfig.caBundle), timeout: TIMEOUT };
  const namespace = clientConfig.service?.namespace;
  const failures: string[] = [];
  if (route !== 'direct' && config && namespace && pod) {
    let tunnel;
    try {
      tunnel = await portForward(config, { namespace, pod, port });
      return await handshake({ ...request, tunnel: tunnel.stream }, clock);
    } catch (error) {
      failures.push(`port-forward: ${shorten(tunnel?.complaint() || messageOf(error), 300)}`);
    } finally {
      tunnel?.stream.destroy();
    }
  }
  if (route === 'port-forward') return failures[0] ?? 'it is no pod, so only a direct probe reaches it';
  return handshake(request, clock).catch((error) =>
    [...failures, `directly: ${messageOf(error)}`].join('; '),
  );
}

/** Shakes hands with every ready endpoint, once for each name and caBundle. It sends no request. */
export async function probeBackends(
  callers: Caller[],
  surroundings: ClusterFacts,
  prober: Prober,
): Promise<{ faults: Fault[]; unreached: string[]; probed: number }> {
  const groups = groupBy(
    callers.flatMap((caller) => targetsOf(caller, surroundings)),
    ({ caller, endpoint, serverName }) =>
      [nameOf(endpoint), serverName, caller.clientConfig.caBundle].join(' '),
  );
  let done = 0;
  prober.onProgress(done, groups.size);
  const outcomes = await new Limiter(CONCURRENT_PROBES).map(groups.values(), async (targets) => {
    const result = await reach(targets[0], prober);
    prober.onProgress(++done, groups.size);
    return { targets, result };
  });

  const faults: Fault[] = [];
  const unreached: string[] = [];
  for (const { targets, result } of outcomes) {
    const [{ endpoint, serverName }] = targets;
    const server = nameOf(endpoint);
    if (typeof result === 'string') unreached.push(`cannot probe ${serverName} at ${server}: ${result}`);
    else
      faults.push(
        ...targets.flatMap(({ caller }) =>
          checkServed(caller, { server, serverName, result }, prober.clock.now()),
        ),
      );
  }
  return { faults, unreached: [...new Set(unreached)], probed: outcomes.length - unreached.length };
}
