// A tenant's Service must lead to its own pods, or the API server and the operator would connect wherever it says.
import { NAME_LABEL } from '../../admission/selectors.js';
import { any, literal } from '../../api/cel.js';
import { compileRequests } from '../../api/exemptions/compile.js';
import { CONTROL_PLANE } from '../../api/exemptions/exemption.js';
import { ENDPOINT_SLICES, ENDPOINTS, isInAnyOf } from '../../api/tenants/fence.js';
import { servicePolicyName } from '../../api/tenants/names.js';
import {
  type AdmissionPolicy,
  type EndpointSlice,
  type PolicyBinding,
  type Service,
  type ServiceEndpoints,
  SERVICE_NAME_LABEL,
} from '../../kube/resources.js';
import type { Tenancy } from './grants.js';

const MANAGED_BY_LABEL = 'endpointslice.kubernetes.io/managed-by';
const SLICE_CONTROLLER = 'endpointslice-controller.k8s.io';

/** Anyone can write the label, but the controller then rewrites or deletes the slice, unless a finalizer holds it. */
const isFromSelector = ({ metadata }: EndpointSlice): boolean =>
  metadata.labels?.[MANAGED_BY_LABEL] === SLICE_CONTROLLER && !metadata.finalizers?.length;

/** Why a Service may lead elsewhere than to pods of its namespace, now or once it exists. */
export function whyNotOwnPods(service: Service | undefined, slices: EndpointSlice[]): string | undefined {
  const what = `Service ${service?.metadata.name}`;
  if (service?.spec?.type === 'ExternalName') return `${what} is an ExternalName, and must select pods`;
  if (service && Object.keys(service.spec?.selector ?? {}).length === 0)
    return `${what} has no selector, and must select pods`;
  const foreign = slices.find((slice) => !isFromSelector(slice));
  return foreign && `EndpointSlice ${foreign.metadata.name} is not from its Service's selector; delete it`;
}

/** Some API servers route by Endpoints, whose controller does not notice an edit. */
export function whyNotOwnEndpoints(
  { metadata, subsets = [] }: ServiceEndpoints,
  slices: EndpointSlice[],
): string | undefined {
  const own = new Set(
    slices.flatMap(({ endpoints }) => endpoints ?? []).flatMap(({ addresses }) => addresses),
  );
  const stray = subsets.flatMap(({ addresses = [] }) => addresses).find(({ ip }) => !own.has(ip));
  return (
    stray &&
    `Endpoints ${metadata.name} has ${stray.ip}, which its Service does not select; delete it, and Kubernetes writes it again`
  );
}

/** Has the API server refuse such a change, which it does at once and also while the operator is down. */
export function servicePolicy(
  { namespace, exemptGroups }: Tenancy,
  services: string[],
): { policy: AdmissionPolicy['spec']; binding: PolicyBinding['spec'] } {
  const used = `a webhook of a NamespacedWebhookSet calls this Service`;
  const exempt = any(...isInAnyOf(exemptGroups), compileRequests({ by: CONTROL_PLANE }));
  const labelOf = (object: string): string =>
    `${object}.metadata.?labels[?"${SERVICE_NAME_LABEL}"].orValue("")`;
  const isUsed = (name: string): string => `${name} in ${literal(services)}`;
  return {
    policy: {
      failurePolicy: 'Fail',
      matchConstraints: {
        matchPolicy: 'Equivalent',
        namespaceSelector: { matchLabels: { [NAME_LABEL]: namespace } },
        objectSelector: {},
        resourceRules: [['', 'services'], ENDPOINTS, ENDPOINT_SLICES].map(([group = '', resource = '']) => ({
          apiGroups: [group],
          apiVersions: ['v1'],
          operations: ['CREATE', 'UPDATE'],
          resources: [resource],
          scope: 'Namespaced',
        })),
      },
      matchConditions: [
        { name: 'not-exempt', expression: `!${exempt}` },
        {
          name: 'called',
          expression: `request.resource.resource == "endpointslices" ? ${isUsed(labelOf('dyn(object)'))} : ${isUsed('object.metadata.name')}`,
        },
      ],
      validations: [
        {
          expression: 'request.resource.resource == "services"',
          message: `${used}, so only the control plane may write its endpoints`,
          reason: 'Forbidden',
        },
        {
          expression:
            'request.resource.resource != "services" || dyn(object).spec.type != "ExternalName" && has(dyn(object).spec.selector) && size(dyn(object).spec.selector) > 0',
          message: `${used}, so it must select pods, and cannot be an ExternalName`,
          reason: 'Forbidden',
        },
      ],
    },
    binding: { policyName: servicePolicyName(namespace), validationActions: ['Deny'] },
  };
}
