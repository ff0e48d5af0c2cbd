import type { Finding } from '../../api/reasons.js';
import { backoff } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import { endpointSlices, services } from '../../kube/resources.js';
import type { Check } from '../../runtime/poll.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Environment } from '../context.js';
import { type Address, serverNameOf } from '../shared/address.js';
import { type Endpoint, endpointsOf } from './endpoints.js';
import { type Probe, probe, type ProbeResult } from './probe.js';

export async function readEndpoints(run: Run, address: Address): Promise<Endpoint[] | Finding> {
  if (!address.service) {
    const port = Number(new URL(address.url ?? '').port || 443);
    return [{ host: serverNameOf(address), port, balanced: true, ready: true }];
  }
  const { namespace, name } = address.service;
  const service = await run.get({ resource: services, namespace }, name);
  const labels = { 'kubernetes.io/service-name': name };
  const slices =
    service?.spec?.type === 'ExternalName'
      ? []
      : await run.list({ resource: endpointSlices, namespace }, { labels });
  return endpointsOf(address.service, service, slices);
}

const RECHECK = 10_000;
// Our own pods tell of trouble through their readiness, and there may be a thousand of these.
const RECHECK_HOSTED = 120_000;
const BALANCED_TRIES = 3;

/** The latest probe of an endpoint, or undefined before the first. Reconcilers never wait for one. */
export function observe(
  run: Run,
  { clock, crypto }: Environment,
  { host, port, balanced, timeout }: Endpoint,
  expectation: Omit<Probe, 'host' | 'port'>,
): ProbeResult | undefined {
  const target = { host, port, timeout, ...expectation };
  const check: Check<ProbeResult> = {
    async run(previous, signal) {
      const once = (): Promise<ProbeResult> =>
        crypto.run(() => (signal.aborted ? Promise.resolve({ reason: 'TimedOut' }) : probe(target, clock)));
      let result = await once();
      // One failure does not condemn a backend, and one success behind a balancer does not clear it.
      if (previous?.reason === 'Answering') return result.reason === 'Answering' ? result : once();
      for (let tries = 1; balanced && tries < BALANCED_TRIES && result.reason === 'Answering'; tries++) {
        result = await once();
      }
      return result;
    },
    delay: ({ reason }, repeats) =>
      reason === 'Answering'
        ? (target.handler ? RECHECK_HOSTED : RECHECK) * (0.5 + Math.random() / 2)
        : backoff(repeats, 20, 3000),
  };
  return run.poll(`probe ${host} ${port} ${target.serverName} ${digest(expectation)}`, check).value;
}
