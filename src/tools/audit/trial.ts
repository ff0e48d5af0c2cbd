import { AUDIT_FIELD_MANAGER, auditFieldManagerFor } from '../../api/shadow.js';
import type { ApiAnswer } from '../../kube/answer.js';
import { type KubeObject, type Resource, resource } from '../../kube/resources.js';
import { apiVersionOf, type Endpoint } from '../../schema/catalog.js';
import { type Attributes, attributesOf } from '../../admission/attributes.js';
import type { JsonObject } from '../../common/json.js';
import type { AuditApi, Operation } from './api.js';
import type { CreationAnswer, Creations } from './creations.js';
import { type Hook, mutates } from './hooks.js';
import type { Params } from './params.js';
import { OPERATIONS, type AuditedWebhook } from './plan.js';
import { inShadow, type Matcher, mayReach } from './reach.js';
import {
  asNew,
  changedPaths,
  copyOf,
  hasGeneratedName,
  isOmitted,
  mayBeBuiltIn,
  renamed,
  unscheduled,
  withoutSystemFields,
} from '../../admission/recreate.js';
import {
  acknowledgementOf,
  acknowledges,
  allowed,
  attribute,
  hiddenBy,
  isBuiltInRefusal,
  judge,
  type Judgement,
  type Sighting,
  type Stop,
  stopIn,
  unknown,
  worstOf,
} from './verdicts.js';
import { creatorOf, type Identity } from '../../admission/workloads/lineage.js';

/** What the objects of one resource are tried against. */
export interface TrialSetting {
  api: AuditApi;
  creations: Creations;
  matcher: Matcher;
  params: Params;
  hooks: Hook[];
  endpoint: Endpoint;
  /** The status is a subresource. */
  ownStatus: boolean;
  trustCopies: boolean;
  /** The objects are made from templates, and do not exist. */
  planned?: boolean;
}

/** A judgement, or why the webhook has none: it does not see the object, or not from this identity. */
export type TrialOutcome = Judgement | 'unseen' | 'notForYou';

/** The object was edited or deleted since it was listed. */
export class Stale extends Error {}

/** A `COPY` is a creation under a free name. */
type Probe = Operation | 'COPY';

export const resourceOf = (endpoint: Endpoint): Resource =>
  resource(apiVersionOf(endpoint), endpoint.kind.kind, endpoint.plural);

/** The dry runs of one object. Each is sent once, and only if a webhook's verdict needs it. */
export class Trial {
  private readonly answers = new Map<string, Promise<CreationAnswer>>();
  private readonly sent: Record<Probe, KubeObject>;
  /** The controller that creates it, if a workload controls it. */
  private readonly creator?: Identity;

  constructor(
    private readonly setting: TrialSetting,
    private readonly object: KubeObject,
    private readonly namespaceLabels: Attributes['namespaceLabels'],
  ) {
    this.creator = creatorOf(object, setting.endpoint);
    const fresh = asNew(object, setting.ownStatus);
    const created = this.creator && !setting.planned ? unscheduled(fresh) : fresh;
    this.sent = { CREATE: created, COPY: copyOf(created), UPDATE: object };
  }

  async outcomeFor({ webhook, hooks }: AuditedWebhook): Promise<TrialOutcome> {
    const { endpoint, params, planned } = this.setting;
    const { namespace } = this.object.metadata;
    let skipped: TrialOutcome = 'unseen';
    let uncreatable: Judgement | undefined;
    const operations = OPERATIONS.filter((one) => endpoint.operations.includes(one));
    for (const operation of planned ? operations.slice(0, 1) : operations) {
      const sightings = hooks.map((hook) => this.sighting(hook, operation));
      // What the guard's second entry would take from someone else, its first takes from us.
      const possible = sightings.filter(({ reach }) => reach !== 'no');
      if (possible.length > 0 && possible.every(({ reach }) => reach === 'notForYou')) skipped = 'notForYou';
      const judgements: Judgement[] = [];
      for (const sighting of sightings.filter((one) => this.isWorthAsking(one, operation))) {
        const lacksParams =
          sighting.shadow && mayReach(sighting.reach) && (await params.missing(webhook, namespace));
        const judgement = lacksParams || (await this.judge(sighting, operation));
        if (judgement) judgements.push(judgement);
      }
      const worst = worstOf(judgements);
      if (!worst) continue;
      if (operation === 'UPDATE') return worst;
      const answer = await this.answers.get(`CREATE ${AUDIT_FIELD_MANAGER}`);
      const caveat = answer?.omitted?.flatMap((one) => one.caveat ?? []).join(', and ');
      if (!answer || hooks.some(mutates) || !isBuiltInRefusal(answer))
        return caveat ? { ...worst, caveat } : worst;
      // Nobody can create it again, whatever the webhook says. That leaves its updates to judge.
      uncreatable = worst;
    }
    return uncreatable ?? skipped;
  }

  private isWorthAsking({ reach }: Sighting, operation: Operation): boolean {
    return reach === 'ifRelabelled'
      ? this.mutators(operation).length > 0
      : mayReach(reach) || reach === 'unlikely';
  }

  private async judge(sighting: Sighting, operation: Operation): Promise<Judgement | undefined> {
    const answer = await this.send(operation);
    const judgement = judge(sighting, answer, this.stopIn(answer, operation));
    const { hook } = sighting;
    // An enforced webhook's changes are not in the template, and are in the Pods that exist.
    if (this.setting.planned && mutates(hook) && sighting.shadow === false)
      return judgement === 'compare' || judgement?.verdict === 'Mutate' ? allowed(hook) : judgement;
    if (!judgement && mutates(hook) && !acknowledges(sighting))
      return this.followsAnother(hook, operation === 'CREATE' ? 'COPY' : operation);
    if (judgement !== 'compare') return judgement;
    if (operation === 'UPDATE') return this.compare(hook, 'UPDATE');

    // The creation of a name that is taken ends in a 409, which carries no object.
    const copy = await this.compare(hook, 'COPY');
    const faithful = this.setting.trustCopies || hasGeneratedName(this.object);
    const byName = hook.conditions.some(({ expression }) => /\bmetadata\.\??name\b/.test(expression));
    if (copy.verdict !== 'Allow' || faithful || (hook.ignoresName && !byName)) return copy;
    if (mayReach(this.sighting(hook, 'UPDATE').reach)) return this.compare(hook, 'UPDATE');
    return unknown(
      'it left a copy under another name unchanged, but may go by the name. Use mode Shadow, or --trust-copies',
    );
  }

  /** An `Error` if other webhooks change the object so that it comes to match a hook that it does not as it is. */
  private async followsAnother(hook: Hook, probe: Probe): Promise<Judgement | undefined> {
    const { object } = this.mutators(probe).length > 0 ? await this.send(probe) : {};
    if (!object) return undefined;
    const [before, after] = [this.sighting(hook, probe), this.sighting(hook, probe, object)];
    if (mayReach(before.reach) || !mayReach(after.reach)) return undefined;
    return unknown('cannot tell its changes from those of the webhook that makes the object match it');
  }

  /** What a mutating hook changed, going by the object that came back. */
  private async compare(hook: Hook, probe: Exclude<Probe, 'CREATE'>): Promise<Judgement> {
    if (!mayReach(this.sighting(hook, probe).reach))
      return unknown('not judged: it matches by name, and only a copy under another name shows its changes');
    // A shadow policy acts only on its own dry runs, so whatever the plain one changed is not its doing.
    const manager = this.fieldManagerOf(hook, probe);
    const [plain, own] = [await this.send(probe), await this.send(probe, manager)];
    const [baseline, after] = [plain, own].map(({ object }) => object && this.comparable(probe, object));
    if (!after) {
      const stop = this.stopIn(own, probe);
      if (stop && !stop.by.includes(hook) && stop.by.length > 0) return hiddenBy(stop);
      return unknown('not judged: the dry run that would show its changes was refused', own.refusal?.message);
    }
    const before = this.comparable(probe, probe === 'COPY' ? this.sent.CREATE : this.object);
    if (baseline && plain !== own) {
      const othersMutate = changedPaths(before, baseline).length > 0;
      const further = await this.furtherChanges(probe, baseline, after, othersMutate);
      return attribute(hook, { paths: further, builtIn: [] }, []);
    }
    const others = this.mutators(probe).filter(
      (other) => other.owner?.id !== hook.owner?.id && acknowledgementOf(other, plain)?.verdict !== 'Allow',
    );
    const paths = changedPaths(before, after).filter((path) => !isOmitted(path, own.omitted ?? []));
    const builtIn = probe === 'COPY' ? paths.filter((path) => mayBeBuiltIn(path, before, after)) : [];
    return attribute(hook, { paths, builtIn }, others);
  }

  /** Leaves out what differs between any two dry runs, such as a time that another webhook writes. */
  private async furtherChanges(
    probe: Probe,
    baseline: KubeObject,
    after: KubeObject,
    othersMutate: boolean,
  ): Promise<string[]> {
    const paths = changedPaths(baseline, after);
    if (paths.length === 0 || !othersMutate) return paths;
    const { object } = await this.dryRun(probe, AUDIT_FIELD_MANAGER);
    const unsteady = object ? changedPaths(baseline, this.comparable(probe, object)) : [];
    return paths.filter((path) => !unsteady.includes(path));
  }

  private comparable(probe: Probe, object: KubeObject): KubeObject {
    const { name, resourceVersion } = this.object.metadata;
    if (probe !== 'UPDATE') return asNew(renamed(object, name), this.setting.ownStatus);
    if (object.metadata.resourceVersion !== resourceVersion) throw new Stale();
    return withoutSystemFields(object);
  }

  private stopIn(answer: ApiAnswer, probe: Probe): Stop | undefined {
    const { hooks, matcher } = this.setting;
    const stop = stopIn(answer, hooks);
    // Two webhooks may have one name.
    return (
      stop && { ...stop, by: stop.by.filter((hook) => matcher.reach(hook, this.attributes(probe)) !== 'no') }
    );
  }

  /** The hooks that may change the object of a plain dry run. */
  private mutators(probe: Probe): Hook[] {
    const request = this.attributes(probe);
    const { hooks, matcher } = this.setting;
    return hooks.filter(
      (hook) => mutates(hook) && !inShadow(hook, request) && mayReach(matcher.reach(hook, request)),
    );
  }

  private sighting(hook: Hook, probe: Probe, object = this.sent[probe]): Sighting {
    const request = this.attributes(probe, object, this.fieldManagerOf(hook, probe));
    const { matcher } = this.setting;
    const reach = matcher.reach(hook, request);
    const excepted =
      reach !== 'no' && matcher.excepts(hook, request, probe === 'UPDATE' ? undefined : this.creator);
    return { hook, reach: excepted ? 'no' : reach, shadow: inShadow(hook, request) };
  }

  private fieldManagerOf(hook: Hook, probe: Probe): string {
    const dormant = hook.step === 'MutatingPolicy' && inShadow(hook, this.attributes(probe));
    return dormant && hook.owner ? auditFieldManagerFor(hook.owner.id) : AUDIT_FIELD_MANAGER;
  }

  private attributes(
    probe: Probe,
    object = this.sent[probe],
    fieldManager = AUDIT_FIELD_MANAGER,
  ): Attributes {
    return {
      ...attributesOf(this.setting.endpoint, object.metadata, this.namespaceLabels),
      operation: probe === 'COPY' ? 'CREATE' : probe,
      dryRun: true,
      options: { fieldManager },
      object: object as unknown as JsonObject,
      oldObject: probe === 'UPDATE' ? (this.object as unknown as JsonObject) : null,
    };
  }

  private send(probe: Probe, fieldManager = AUDIT_FIELD_MANAGER): Promise<CreationAnswer> {
    const key = `${probe} ${fieldManager}`;
    const answer = this.answers.get(key) ?? this.dryRun(probe, fieldManager);
    this.answers.set(key, answer);
    return answer;
  }

  private async dryRun(probe: Probe, fieldManager: string): Promise<CreationAnswer> {
    const { api, endpoint } = this.setting;
    const answer = await (probe === 'UPDATE'
      ? api.dryRun(probe, resourceOf(endpoint), this.sent[probe], fieldManager)
      : this.create(probe, fieldManager));
    // A webhook can deny with any code, but not in these words.
    if (answer.refusal?.code === 404 && /^\S+ ".*" not found$/.test(answer.refusal.message))
      throw new Stale();
    return answer;
  }

  private create(probe: Exclude<Probe, 'UPDATE'>, fieldManager: string): Promise<CreationAnswer> {
    const { creations, endpoint, hooks, matcher, planned } = this.setting;
    const request = this.attributes(probe);
    const reaches = hooks.map((hook) => matcher.reach(hook, request));
    // An exception for a workload does not let us create its Pods, and that denial would hide other verdicts.
    const needsCreator = hooks.some(
      (hook, at) =>
        mayReach(reaches[at] ?? 'no') &&
        matcher.excepts(hook, request, this.creator) &&
        !inShadow(hook, request),
    );
    const as = needsCreator ? this.creator : undefined;
    const creation = { resource: resourceOf(endpoint), object: this.sent[probe], fieldManager, as };
    const isReplica = probe === 'CREATE' && !planned && this.creator && hasGeneratedName(this.object);
    return isReplica ? creations.sendOnce(creation, reaches.join()) : creations.send(creation);
  }
}
