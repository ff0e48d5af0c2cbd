import { Conditions } from '../../admission/conditions.js';
import { valueAt } from '../../common/json.js';
import type { Impersonated } from '../../kube/impersonation.js';
import { type KubeObject, namespaces, pathOf, resource } from '../../kube/resources.js';
import { apiVersionOf } from '../../schema/catalog.js';
import type { Backends } from './backends.js';
import { Calls } from './calls.js';
import { type ChainTrace, traceChain } from './chain.js';
import type { ExplainedCluster } from './cluster.js';
import { type ClusterRequest, compare, type Comparison } from './comparison.js';
import type { Link, Links, WebhookLink } from './links.js';
import { concerns, type Mirror } from './mirror.js';
import { type Creation, Passage } from './passage.js';
import type { ExplainedObject } from './report.js';
import type { SecretValues } from './secrets.js';
import { type ExplainSubject, PODS, podOf } from './subjects.js';
import { judge } from './verdict.js';

const EXISTS = 'it exists, so applying it would be an update; this is its creation';
/** No Pod follows a workload that is refused like this. */
const MALFORMED = [400, 422];

export type LocatedSubject = ExplainSubject & Pick<Creation, 'endpoint'>;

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
    const { mirror, links, user, secrets, backendsOf } = this.parts;
    const { endpoint, name, of, creator } = subject;
    const object = subject.object as KubeObject;
    const { namespace } = object.metadata;
    const collection = pathOf(
      resource(apiVersionOf(endpoint), endpoint.kind?.kind ?? '', endpoint.plural),
      namespace,
    );
    const calls = new Calls(backendsOf);
    const trace = ({ object: sent, as = user }: ClusterRequest, chain: Link[]): Promise<ChainTrace> =>
      traceChain(
        new Passage(mirror, this.conditions, { endpoint, collection, namespace, object: sent, as, calls }),
        chain,
      );

    if (namespace && object.kind === 'Pod' && this.parts.serviceAccounts) {
      const named = valueAt(object, ['spec', 'serviceAccountName']);
      await mirror.addServiceAccount(namespace, (typeof named === 'string' && named) || 'default');
    }
    const request = { object, as: creator };
    const tracing = trace(request, links.wanted);
    const isEdited = ({ involved }: ChainTrace): boolean =>
      [...involved].some((link) => !links.applied.includes(link)) ||
      links.applied.some((link) => !links.wanted.includes(link) && concerns(link, endpoint));
    const [traced, compared] = await Promise.all([
      tracing,
      this.compare(subject, collection, request, async (sent) =>
        sent === request && !isEdited(await tracing) ? tracing : trace(sent, links.applied),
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
      unasked: unasked.map((link) => link.name),
    });
    secrets.learn(traced.object);
    const isWritten = !subject.stored && !creator;
    const explained: ExplainedObject = {
      kind: subject.object.kind,
      namespace,
      name,
      of,
      verdict,
      message,
      steps,
      builtIn: traced.builtIn,
      findings: await traced.findings(),
      compared: comparison !== undefined,
      unexplained: comparison?.unexplained ?? [],
      notes: [
        ...subject.notes,
        ...(comparison?.exists && isWritten ? [EXISTS] : []),
        ...(compared?.notes ?? []),
        ...traced.warnings,
      ],
    };
    const metadata = { ...(traced.object.metadata as object), name: object.metadata.name, namespace };
    const isMalformed = MALFORMED.includes(traced.refusal?.code ?? 0);
    return { explained, admitted: isMalformed ? undefined : { ...traced.object, metadata } };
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
