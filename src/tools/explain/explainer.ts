import { isDeepStrictEqual } from 'node:util';
import { Conditions } from '../../admission/conditions.js';
import { valueAt } from '../../common/json.js';
import { some } from '../../common/words.js';
import type { Impersonated } from '../../kube/impersonation.js';
import { type KubeObject, namespaces, pathOf, resource } from '../../kube/resources.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
import { apiVersionOf } from '../../schema/catalog.js';
import type { Backends } from './backends.js';
import { Calls } from './calls.js';
import { type ChainTrace, traceChain } from './chain.js';
import type { ExplainedCluster } from './cluster.js';
import { type ClusterRequest, compare, type Comparison } from './comparison.js';
import type { Link, Links, WebhookLink } from './links.js';
import { concerns, type Mirror } from './mirror.js';
import { type LocatedWrite, Passage } from './passage.js';
import { type ExplainedObject, NOT_REACHED } from './report.js';
import type { SecretValues } from './secrets.js';
import { type ExplainSubject, PODS, podOf, withoutClusterIp } from './subjects.js';
import { prepareUpdate } from './updates.js';
import { judge } from './verdict.js';
import { APPLY, operationOf } from './writes.js';

const AS_CREATION = "the steps are those of a creation; only the cluster's own dry run was an update";
/** No Pod follows a workload that is refused like this: it is malformed, or has no namespace. */
const HOPELESS = [400, 404, 422];
const STRICT_WARNING = /^(unknown|duplicate) field /;

export type LocatedSubject = ExplainSubject & Pick<LocatedWrite, 'endpoint'>;

export interface ExplainerParts {
  mirror: Mirror;
  links: Links;
  cluster?: ExplainedCluster;
  user: Impersonated;
  secrets: SecretValues;
  /** Whether Pods need their ServiceAccount. */
  serviceAccounts: boolean;
  backendsOf: (link: WebhookLink) => Backends;
}

/** Explains objects on a mirror that is complete. */
export class Explainer {
  readonly problems: Diagnostic[] = [];
  private readonly conditions = new Conditions();
  private readonly absent = new Map<string, Promise<boolean>>();

  constructor(private readonly parts: ExplainerParts) {}

  /** The object, and after a workload its Pod. */
  async explain(subject: LocatedSubject): Promise<ExplainedObject[]> {
    const { explained, admitted } = await this.explainOne(subject);
    // A workload that exists makes its Pods from the template that is stored.
    const workload = subject.stored ?? admitted;
    const pod = workload && podOf(workload);
    return pod ? [explained, (await this.explainOne({ ...pod, endpoint: PODS })).explained] : [explained];
  }

  private async explainOne(
    subject: LocatedSubject,
  ): Promise<{ explained: ExplainedObject; admitted?: KubeObject }> {
    const { mirror, links, cluster, user, secrets, backendsOf } = this.parts;
    const { endpoint, name, of, creator, old } = subject;
    const object = subject.object as KubeObject;
    const { namespace } = object.metadata;
    const collection = pathOf(
      resource(apiVersionOf(endpoint), endpoint.kind?.kind ?? '', endpoint.plural),
      namespace,
    );
    const calls = new Calls(backendsOf);
    const merged = old && (await prepareUpdate(mirror, { file: object, old, collection, as: user, calls }));
    const trace = ({ object: sent, as = user }: ClusterRequest, chain: Link[]): Promise<ChainTrace> => {
      const write = merged ? { object: sent, old } : { object: withoutClusterIp(sent) };
      return traceChain(
        new Passage(mirror, this.conditions, { ...write, endpoint, collection, namespace, as, calls }),
        chain,
      );
    };

    if (namespace && !(await mirror.labelsOf(namespace)))
      cluster?.gaps.add(
        `the cluster has no namespace ${namespace}; if it is yet to be made, add it to the files`,
      );
    else if (namespace && object.kind === 'Pod' && this.parts.serviceAccounts) {
      const named = valueAt(object, ['spec', 'serviceAccountName']);
      await mirror.addServiceAccount(namespace, (typeof named === 'string' && named) || 'default');
    }
    const request: ClusterRequest = {
      object: (merged?.object ?? object) as KubeObject,
      old,
      as: creator,
      patchType: old && !merged ? APPLY : undefined,
    };
    const operation = operationOf(request);
    const tracing = trace(request, links.wanted);
    const isEdited = ({ involved }: ChainTrace): boolean =>
      [...involved].some((link) => !links.applied.includes(link)) ||
      links.applied.some((link) => !links.wanted.includes(link) && concerns(link, { endpoint, operation }));
    let unedited: ChainTrace | undefined;
    const [traced, compared] = await Promise.all([
      tracing,
      this.compare(
        subject,
        collection,
        request,
        async (sent) =>
          (unedited = await (sent === request && !isEdited(await tracing)
            ? tracing
            : trace(sent, links.applied))),
      ),
    ]);

    const comparison = compared?.obstacle === undefined ? compared : undefined;
    const unasked = [...traced.involved].filter(
      (link) =>
        !link.failsOpen &&
        !(comparison && links.applied.includes(link)) &&
        traced.steps.some((step) => step.name === link.name && step.result === 'Unknown'),
    );
    const { verdict, message, steps } = judge({
      ...traced,
      comparison,
      edited: isEdited(traced),
      reshaped: !isDeepStrictEqual(unedited?.object.spec, traced.object.spec),
      unlisted: cluster?.hidesLinks ?? false,
      unasked: unasked.map((link) => link.name),
    });
    secrets.learn(traced.object);
    const unreached = steps.filter((step) => step.message === NOT_REACHED).map((step) => step.name);
    for (const warning of [...(merged?.warnings ?? []), ...traced.warnings].filter(
      (text) => STRICT_WARNING.test(text) && !subject.stored && !creator,
    ))
      this.problems.push({
        severity: 'warning',
        message: `${object.kind} ${name}: kubectl apply refuses it: ${warning}`,
      });
    const explained: ExplainedObject = {
      kind: subject.object.kind,
      namespace,
      name,
      of,
      operation,
      verdict,
      message,
      steps,
      builtIn: traced.builtIn,
      findings: await traced.findings(),
      compared: comparison !== undefined,
      unexplained: comparison?.unexplained ?? [],
      notes: [
        ...subject.notes,
        ...(request.patchType ? [AS_CREATION] : []),
        ...(unreached.length > 0 ? [`Kubernetes refuses it before it comes to ${some(unreached, 5)}`] : []),
        ...(compared?.notes ?? []),
        ...traced.warnings,
      ],
    };
    const metadata = { ...(traced.object.metadata as object), name: object.metadata.name, namespace };
    const isHopeless = HOPELESS.includes(traced.refusal?.code ?? 0);
    return { explained, admitted: isHopeless ? undefined : { ...traced.object, metadata } };
  }

  /** An `obstacle` that is empty is nobody's fault: the files bring what the cluster lacks. */
  private async compare(
    { object: { apiVersion, kind, metadata } }: LocatedSubject,
    collection: string,
    request: ClusterRequest,
    trace: (request: ClusterRequest) => Promise<ChainTrace>,
  ): Promise<Comparison | undefined> {
    const { cluster } = this.parts;
    if (!cluster) return undefined;
    const lacking = !(await cluster.kinds.find(apiVersion, kind))
      ? `kind ${kind}`
      : metadata.namespace &&
        (await this.isNew(cluster, metadata.namespace)) &&
        `namespace ${metadata.namespace}`;
    if (lacking)
      return { obstacle: '', unexplained: [], notes: [`not compared: the cluster has no ${lacking} yet`] };
    const comparison = await compare(request, { cluster, collection, trace });
    if (comparison.obstacle)
      cluster.gaps.add(`cannot compare with the cluster's own dry run: ${comparison.obstacle}`);
    return comparison;
  }

  /** Whether only the files have this namespace. */
  private isNew(cluster: ExplainedCluster, name: string): Promise<boolean> {
    const check = async (): Promise<boolean> =>
      (await cluster.get(namespaces, name)).length === 0 &&
      (await this.parts.mirror.labelsOf(name)) !== undefined;
    if (!this.absent.has(name)) this.absent.set(name, check());
    return this.absent.get(name) ?? check();
  }
}
