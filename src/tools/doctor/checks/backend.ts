import { endpointsOf } from '../../../kube/backend/endpoints.js';
import type { ApiService, EndpointSlice } from '../../../kube/resources.js';
import { shorten } from '../../../common/words.js';
import { consequenceOf, type Fault, outage, warning } from '../findings.js';
import { type Caller, type ClusterFacts, serviceKey } from '../inventory.js';

/** A pod has an address in each family, and may be in two slices for a moment. */
const readyServers = (slices: EndpointSlice[]): number =>
  new Set(
    slices
      .flatMap(({ endpoints }) => endpoints ?? [])
      .filter(({ conditions }) => conditions?.ready !== false && !conditions?.terminating)
      .map(({ targetRef, addresses }) => targetRef?.name ?? addresses[0]),
  ).size;

/** ServiceMissing, PortMismatch, NoEndpoints and SingleEndpoint. */
export function checkBackend(caller: Caller, { backends, installed }: ClusterFacts): Fault[] {
  const { service: reference } = caller.clientConfig;
  const backend = reference && backends.get(serviceKey(reference));
  if (!backend) return [];
  const { service, slices } = backend;
  const { port = 443 } = reference;
  const name = `Service ${serviceKey(reference)}`;
  if (!service) {
    const fix = `Create the Service. If its application was uninstalled, remove the ${caller.webhook ? 'webhook' : caller.object.kind} too.`;
    return installed
      ? [outage(caller, 'ServiceMissing', `${name} does not exist`, fix)]
      : [
          warning(
            caller,
            'ServiceMissing',
            `${name} is in neither the files nor the cluster.`,
            'Install it first.',
          ),
        ];
  }
  if (service.spec?.type === 'ExternalName') return [];

  const faults: Fault[] = [];
  const ports = (service.spec?.ports ?? []).filter(({ protocol = 'TCP' }) => protocol === 'TCP');
  const servicePort = ports.find((one) => one.port === port);
  if (!servicePort) {
    const offered = ports.map((one) => one.port).join(', ') || 'none';
    const fix = "Call a port of the Service, not the pod's targetPort.";
    faults.push(outage(caller, 'PortMismatch', `${name} has no TCP port ${port} (it has ${offered})`, fix));
  }
  if (!slices) return faults;

  const endpoints = endpointsOf(reference, service, slices);
  const ready = Array.isArray(endpoints)
    ? new Set(endpoints.filter((one) => one.ready).map(({ pod, host }) => pod ?? host)).size
    : readyServers(slices);
  if (ready === 0) {
    const fix = "Start its pods, or correct the Service's selector.";
    faults.push(outage(caller, 'NoEndpoints', `${name} has no ready endpoint`, fix));
  } else if (servicePort && !Array.isArray(endpoints)) {
    const cause = `No ready endpoint of ${name} has the targetPort of port ${port} (${servicePort.targetPort})`;
    faults.push(outage(caller, 'PortMismatch', cause, 'Make targetPort name a port of the pods.'));
  }
  if (ready === 1 && caller.failsClosed) {
    const why = `${name} has one ready endpoint. Whenever that restarts, ${consequenceOf(caller)}.`;
    const fix = 'Run two replicas, with a PodDisruptionBudget.';
    faults.push({ ...warning(caller, 'SingleEndpoint', why, fix), cause: name });
  }
  return faults;
}

/** Reports the API server's own probe of an APIService, which also finds firewalls that no object shows. */
export function checkAvailability(object: ApiService): Fault[] {
  const available = object.status?.conditions?.find(({ type }) => type === 'Available');
  if (available?.reason !== 'FailedDiscoveryCheck') return [];
  return [
    {
      check: 'APIServiceUnavailable',
      severity: 'warning',
      object,
      why: `The API server gets no answer from it, which stalls the deletion of namespaces: ${shorten(available.message ?? '', 300)}`,
      fix: "Read the backend's log, and check that the control plane may reach its port.",
    },
  ];
}
