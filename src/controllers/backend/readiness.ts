import { type Finding, finding, isDone } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import type { Certificate } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context } from '../context.js';
import { type Address, revisionOf, serverNameOf } from '../../model/address.js';
import { type Endpoint, nameOf } from '../../kube/backend/endpoints.js';
import { observeHealth } from './observe.js';
import { PROBE_TIMEOUT, type ProbeReason, type ProbeResult } from '../../kube/backend/probe.js';
import { readEndpoints, readService } from './service.js';

function describeFailure(
  endpoint: Endpoint,
  serverName: string,
  { reason, code, expiry, caExpired }: ProbeResult,
): Finding {
  const messages: Record<ProbeReason, string> = {
    Answering: 'answers.',
    ConnectionRefused: 'refuses connections. Check that the server runs and listens on that port.',
    TimedOut: `did not finish a TLS handshake within ${(endpoint.timeout ?? PROBE_TIMEOUT) / 1000}s. Check the server; if a NetworkPolicy keeps the operator out, set readiness: Endpoints.`,
    Unreachable: `cannot be reached (${code}). Check the host name and the network.`,
    HandshakeFailed: `broke off the TLS handshake for ${serverName} (${code}). Check that it serves TLS on that port.`,
    CertificateUntrusted: `serves a certificate that the caBundle does not verify (${code}; it expires ${expiry}). Make it load the webhook's Secret, or correct tls.`,
    CertificateWrongName: `serves a certificate that is not for ${serverName}. Make it load one with that name.`,
    CertificateExpired: caExpired
      ? `serves a certificate whose CA is past its time (it ends ${expiry}). Renew that CA, in the caBundle or in the chain that is served.`
      : `serves a certificate that is past its time (it ends ${expiry}). Make it load the renewed one, or restart it.`,
    HandlerNotLoaded: "has not loaded this version of the webhook. If that lasts, read that replica's log.",
  };
  return finding(reason, `Endpoint ${nameOf(endpoint)} ${messages[reason]}`);
}

export interface Candidate {
  webhook: Webhook;
  address: Address;
  trust: Certificate[];
  /** Whether the API server calls this backend already. */
  registered: boolean;
  /** Whether the address leads to the operator. */
  hosted: boolean;
}

/** Whether the API server would get an answer. Undefined while a first probe is under way. */
export async function backendReadiness(
  run: Run,
  context: Context,
  candidate: Candidate,
): Promise<Finding | undefined> {
  const { webhook, registered, hosted } = candidate;
  if (webhook.readiness === 'None')
    return finding('NotProbed', 'readiness is None, so the backend is not checked.');
  const found = await endpointReadiness(run, context, candidate);
  if (!hosted || found?.reason === 'NoEndpoints') return found;

  const { reachability } = context;
  // Asked while the probes are under way, so that it adds no wait.
  const reach = await reachability.observe(run, webhook, registered);
  if (!found || !isDone(found)) return found;
  return reach === 'passed' ? finding(found.reason, found.message + reachability.caveat) : reach;
}

async function endpointReadiness(
  run: Run,
  context: Context,
  { webhook, address, trust, registered, hosted }: Candidate,
): Promise<Finding | undefined> {
  const endpoints = await readEndpoints(run, address, { set: context.set, webhook });
  if (!Array.isArray(endpoints)) return hosted ? hostedAdvice(endpoints) : endpoints;
  if (webhook.readiness === 'Endpoints')
    return finding('NotProbed', 'The backend has a ready endpoint, which is not probed.');

  const service = hosted ? address.service : undefined;
  const ready = endpoints.filter((endpoint) => endpoint.ready);
  if (service && !registered) {
    // A new ClusterIP is routed a moment after its endpoints are ready. A connection from before then never gets through.
    const { clusterIP } = (await readService(run, service))?.spec ?? {};
    if (clusterIP)
      ready.push({ host: clusterIP, port: service.port ?? 443, balanced: false, ready: true, timeout: 750 });
  }
  const serverName = serverNameOf(address);
  const handler = service && { path: service.path ?? '', revision: revisionOf(webhook) };
  const expectation = { serverName, trust, handler };
  const results = ready.map((endpoint) => ({
    endpoint,
    result: observeHealth(run, context, endpoint, expectation, webhook),
  }));

  for (const { endpoint, result } of results) {
    if (!result || result.reason === 'Answering') continue;
    // Our own replicas need a moment to load a new handler, so that is not reported as a failure. New code takes
    // longer, because it starts a thread.
    const grace = registered && !webhook.plugin?.code ? 2000 : 10_000;
    const loading = hosted && !run.elapsed(`loading ${handler?.revision}`, grace);
    return loading ? undefined : describeFailure(endpoint, serverName, result);
  }
  return results.every(({ result }) => result)
    ? finding('Answering', `Every ready endpoint answers as ${serverName}.`)
    : undefined;
}

const hostedAdvice = ({ reason }: Finding): Finding =>
  reason === 'NoEndpoints'
    ? finding(
        reason,
        'No operator pod is ready to serve it. If that lasts, check the pods, or give an operator outside the cluster --external-address.',
      )
    : finding('Progressing', 'Waiting for webhookset-controller to create its Service.');
