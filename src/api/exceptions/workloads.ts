import { all, any, field, literal } from '../cel.js';
import { compileRequests } from '../exemptions/compile.js';
import { CONTROL_PLANE } from '../exemptions/exemption.js';
import { WORKLOAD_KINDS } from '../workloads.js';

// Which workloads a request belongs to, in CEL. A Pod names only its own controller, so a Deployment or a CronJob is
// told from the name that it gave that controller.

export interface WorkloadName {
  kind: string;
  name: string;
}

export const keyOfWorkload = ({ kind, name }: WorkloadName): string => `${kind}/${name}`;

/** What the controllers of workloads create. */
export const OWNED_RESOURCES = ['/pods', 'apps/replicasets', 'apps/controllerrevisions', 'batch/jobs'];

/** A Deployment names a ReplicaSet with its own name, a dash and this label. */
export const TEMPLATE_HASH = 'pod-template-hash';
/** A CronJob ends a Job's name with the minutes since 1970. A date, such as 20300131, is a smaller number. */
export const SCHEDULED_TIME = /-(2[5-9]|[3-9][0-9])[0-9]{6}$/;
const SCHEDULED_TIME_LENGTH = 9;

// When a collection is deleted, as in a namespace that goes, each item is admitted with no request.name.
export const NAME = `(request.operation == "DELETE" && oldObject != null ? oldObject.metadata.name : ${field('name')})`;
export const RESOURCE = 'request.resource.group + "/" + request.resource.resource';

const KIND = WORKLOAD_KINDS.reduceRight(
  (otherwise, { group, plural, kind }) =>
    `${RESOURCE} == ${literal(`${group}/${plural}`)} ? ${literal(kind)} : ${otherwise}`,
  '""',
);

const isOwned = (object: string): string =>
  all(`${object} != null`, `has(${object}.metadata.ownerReferences)`);
const METADATA = `(${isOwned('oldObject')} ? oldObject : object).metadata`;
const CONTROLLERS = `${METADATA}.ownerReferences.filter(o, has(o.controller) && o.controller && o.apiVersion in ["apps/v1", "batch/v1"])`;

// Anyone can write an owner into a Pod. So only the control plane may create one, or change what it runs.
const HAS_CREDIBLE_OWNER = all(
  `${RESOURCE} in ${literal(OWNED_RESOURCES)}`,
  `${field('subResource')} in ["", "status"]`,
  any(
    all(
      isOwned('oldObject'),
      any('object == null', all('has(object.spec)', 'object.spec == oldObject.spec')),
    ),
    all(compileRequests({ by: CONTROL_PLANE }), any(isOwned('oldObject'), isOwned('object'))),
  ),
);

const HASH = `${METADATA}.?labels[?${literal(TEMPLATE_HASH)}].orValue("")`;
const OWNER_OF_CONTROLLER = [
  `o.kind == "ReplicaSet" && o.name.endsWith("-" + ${HASH})`,
  `? "Deployment/" + o.name.substring(0, size(o.name) - size(${HASH}) - 1)`,
  `: o.kind == "Job" && o.name.matches(${literal(SCHEDULED_TIME.source)})`,
  `? "CronJob/" + o.name.substring(0, size(o.name) - ${SCHEDULED_TIME_LENGTH}) : ""`,
].join(' ');

const OWNERS = `${CONTROLLERS}.map(o, o.kind + "/" + o.name) + ${CONTROLLERS}.map(o, ${OWNER_OF_CONTROLLER})`;

/** A list of keys: that of the object itself, of its controller, and of the controller's. */
export const WORKLOADS_OF_REQUEST = `([(${KIND}) + "/" + ${NAME}] + (${HAS_CREDIBLE_OWNER} ? ${OWNERS} : []))`;
