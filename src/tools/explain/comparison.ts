import { cannotImpersonate, denialIn, isOverQuota } from '../../admission/denials.js';
import { copyOf, omissionFor, renamed, withoutOmitted } from '../../admission/recreate.js';
import type { JsonObject } from '../../common/json.js';
import type { ApiAnswer } from '../../kube/answer.js';
import type { KubeObject } from '../../kube/resources.js';
import type { ChainTrace } from './chain.js';
import type { ExplainedCluster } from './cluster.js';
import { editsBetween } from './edits.js';
import { isAllocated, withoutGenerated } from './generated.js';
import { isBlocking, WHOLE_OBJECT } from './report.js';
import type { Write } from './writes.js';

export type ClusterRequest = Write & { object: KubeObject };

export interface Comparison {
  /** Why the cluster gave no verdict. */
  obstacle?: string;
  /** Absent if it allows the request. */
  refusal?: ApiAnswer['refusal'];
  unexplained: string[];
  notes: string[];
}

export interface Comparand {
  cluster: ExplainedCluster;
  collection: string;
  /** What the cluster's own links do to a request, on the throwaway control plane. */
  trace(request: ClusterRequest): Promise<ChainTrace>;
}

const CANNOT_WRITE = /^\S+( "[^"]*")? is forbidden: User ".*" cannot (create|patch) /;
const NO_DRY_RUN = /^admission webhook "[^"]+" does not support dry run$/;

const exists = ({ refusal }: ApiAnswer): boolean => refusal?.reason === 'AlreadyExists';

/** Sets the cluster's own dry run beside the steps. */
export async function compare(request: ClusterRequest, comparand: Comparand): Promise<Comparison> {
  const { cluster, collection } = comparand;
  const answer = await cluster.dryRun(collection, request);
  const { code, message = '' } = answer.refusal ?? {};
  const instead = async (other: ClusterRequest, note: string): Promise<Comparison> => {
    const comparison = await compare(other, comparand);
    return { ...comparison, notes: [note, ...comparison.notes] };
  };
  if (request.as && cannotImpersonate(message))
    return instead(
      { object: request.object },
      `compared as you, since you may not impersonate ${request.as.user}`,
    );
  if (code === 0 || code === 401 || CANNOT_WRITE.test(message) || NO_DRY_RUN.test(message))
    return { obstacle: message, unexplained: [], notes: [] };

  const trace = await comparand.trace(request);
  // The files bring a ServiceAccount or a class that the cluster has yet to get.
  const omission = trace.refusal ? undefined : omissionFor(message);
  const object = omission?.caveat && withoutOmitted(request.object, [omission]);
  if (object && JSON.stringify(object) !== JSON.stringify(request.object))
    return instead({ ...request, object }, `compared ${omission.caveat} yet`);

  // A patch that could not be merged on the throwaway control plane has only a verdict to compare.
  const paths = differences(trace, request.patchType ? { ...answer, object: undefined } : answer);
  // A controller may have written the status since it was read.
  const unexplained = paths.filter((path) => !request.old || !path.startsWith('/status/'));
  if (!exists(answer)) return { refusal: answer.refusal, unexplained, notes: [] };
  return unexplained.length > 0 ? { unexplained, notes: [] } : compareCopy(request, trace, comparand);
}

/** The dry run of a name that is taken shows no object, so this asks again under another. */
async function compareCopy(
  request: ClusterRequest,
  trace: ChainTrace,
  comparand: Comparand,
): Promise<Comparison> {
  const copy = { ...request, object: copyOf(request.object) };
  const answer = await comparand.cluster.dryRun(comparand.collection, copy);
  if (!answer.object)
    return {
      unexplained: [],
      notes: ['only the verdict is compared: it exists, and cannot have another name'],
    };
  const asOriginal = { ...answer, object: renamed(answer.object, request.object.metadata.name) };
  // A webhook may make more of a name than a copy of it.
  const same = differences(trace, asOriginal).length === 0;
  return { unexplained: same ? [] : differences(await comparand.trace(copy), answer), notes: [] };
}

/** The paths in which the cluster's answer is not what the trace foretells. */
export function differences(
  trace: Pick<ChainTrace, 'steps' | 'object' | 'refusal'>,
  answer: ApiAnswer,
): string[] {
  const { steps, object, refusal } = trace;
  const blocking = steps.filter(isBlocking);
  if (answer.refusal && !exists(answer)) {
    const { code, message } = answer.refusal;
    const denial = denialIn(message);
    const named = steps.filter(({ name }) => name === denial?.name);
    const agreed =
      named.length > 0
        ? named.some(
            ({ result }) => result === 'Unknown' || result === (denial?.failed ? 'Failed' : 'Denied'),
          )
        : refusal?.code === code ||
          isOverQuota(message) ||
          (!denial && blocking.some(({ result }) => result === 'Failed'));
    return agreed ? [] : [WHOLE_OBJECT];
  }
  if (refusal ?? blocking.length > 0) return [WHOLE_OBJECT];
  if (!answer.object) return [];
  const theirs: JsonObject = withoutGenerated(answer.object);
  const paths = editsBetween(object, theirs).map(({ path }) => path);
  return [...new Set(paths)].filter((path) => !isAllocated(answer.object?.kind ?? '', path));
}
