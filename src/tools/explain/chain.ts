import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { denialsInWarnings } from '../../admission/denials.js';
import type { Change } from '../../common/diff.js';
import { type JsonObject, valueAt } from '../../common/json.js';
import { applyPatch } from '../../common/patch.js';
import type { ApiAnswer } from '../../kube/answer.js';
import { idIn } from './copies.js';
import { changeOf, type Edit, editsBetween, valueByKeys } from './edits.js';
import { conflictsIn, notIdempotent } from './findings.js';
import { withoutGenerated } from './generated.js';
import { isPolicy, isWebhook, type Link, type PolicyLink } from './links.js';
import { type Passage, seenAt } from './passage.js';
import { type ChainFinding, type ExplainedStep, NOT_REACHED, type StepOutcome, titleOf } from './report.js';
import type { Sighting, TrialResult } from './trials.js';

/** What a chain does to one write. */
export interface ChainTrace {
  steps: ExplainedStep[];
  builtIn: Change[];
  /** The links that took part, or may have. */
  involved: Set<Link>;
  /** The object as the last link saw it. */
  object: JsonObject;
  /** Set if the API server itself refuses. */
  refusal?: ApiAnswer['refusal'];
  /** Those of the API server itself, such as of a field that it does not know. */
  warnings: string[];
  findings(): Promise<ChainFinding[]>;
}

/** The API server drops the warnings of a request after 4,096 characters. */
const TRACED_AT_ONCE = 32;

export async function traceChain(passage: Passage, chain: Link[]): Promise<ChainTrace> {
  const result = await passage.complete(chain);
  const tracer = new Tracer(passage, chain, result);
  await tracer.mutation();
  await tracer.validation();
  const { refusal, object, warnings } = result;
  return {
    steps: tracer.steps,
    builtIn: tracer.builtIn,
    involved: tracer.involved,
    object: object ? withoutGenerated(object) : tracer.current,
    // What admission reads has been stored here, and a dry run meets its namesake only after admission.
    refusal: refusal?.reason === 'AlreadyExists' ? undefined : refusal,
    warnings: warnings.filter((text) => denialsInWarnings([text]).length === 0),
    findings: () => tracer.findings(),
  };
}

/** Turns what the relay saw into steps. Policies call nothing, so it runs the write again with fewer of them. */
class Tracer {
  readonly steps: ExplainedStep[] = [];
  readonly builtIn: Change[] = [];
  readonly involved = new Set<Link>();
  /** The object after the steps so far. */
  current: JsonObject;
  private readonly request: JsonObject;
  private readonly mutations: { by: Link; edits: Edit[]; after: JsonObject; call?: Sighting }[] = [];

  constructor(
    private readonly passage: Passage,
    private readonly chain: Link[],
    private readonly result: TrialResult,
  ) {
    this.current = this.request = withoutGenerated(passage.write.object);
  }

  async mutation(): Promise<void> {
    const { sightings, refusal } = this.result;
    const [first, again] = seenAt(this.result, 'first');
    const policies = this.chain.filter(isPolicy).filter(({ mutating }) => mutating);
    const ran = first ? await this.policies(this.acting(policies), this.passage.write.object, first, 1) : [];
    for (const link of policies) if (!ran.includes(link)) this.passOver(link, Boolean(first) || !refusal);

    const mutating = sightings.filter(({ at }) => (typeof at === 'string' ? at !== 'admitted' : at.mutating));
    const second = mutating.findIndex(({ at }, index) => at === 'first' && index > 0);
    const [once, twice] = second < 0 ? [mutating, []] : [mutating.slice(0, second), mutating.slice(second)];
    const reached = once.some(({ at }) => at === 'last') || !refusal;
    for (const link of this.chain.filter((one) => isWebhook(one) && one.mutating)) {
      const index = once.findIndex(({ at }) => at === link);
      if (index < 0) this.passOver(link, reached);
      else this.call(once, index, 1);
    }

    if (!again || isDeepStrictEqual(again, this.current)) this.current = again ?? this.current;
    else
      await this.policies(
        ran.filter(({ spec }) => spec.reinvocationPolicy === 'IfNeeded'),
        this.current,
        again,
        2,
      );
    for (const index of twice.keys()) this.call(twice, index, 2);
  }

  async validation(): Promise<void> {
    const { sightings, refusal } = this.result;
    const [admitted] = seenAt(this.result, 'admitted');
    const reached = Boolean(admitted) || !refusal || refusal.reason === 'AlreadyExists';
    this.current = admitted ?? this.current;
    const links = this.chain.filter(({ mutating }) => !mutating);
    const ran = reached ? await this.evaluated(this.acting(links.filter(isPolicy))) : [];
    for (const link of links) {
      const outcome = sightings.find(({ at }) => at === link)?.outcome;
      if (outcome ?? ran.includes(link)) this.add(link, outcome ?? { result: 'Unchanged' });
      else this.passOver(link, reached);
    }
  }

  async findings(): Promise<ChainFinding[]> {
    const title = (link: Link): string => titleOf(link, [...this.involved]);
    const findings = conflictsIn(
      this.request,
      this.mutations.map((one) => ({ ...one, by: title(one.by) })),
    );
    const firsts = this.mutations.filter(({ by }, at, all) => all.findIndex((one) => one.by === by) === at);
    for (const { by, after, call } of firsts) {
      // Asking the backend is cheaper. But only the API server knows whether it would call it, and what a patch does.
      if (call && isWebhook(by) && !(await this.patchesAgain(call, after))) continue;
      const stopAt = 'last';
      const [before] = isPolicy(by)
        ? seenAt(await this.passage.run({ object: after, links: [], stopAt }), stopAt)
        : [];
      const second = await this.passage.run({ object: after, links: [by], stopAt });
      const [[from = before], [to]] = [before ? [] : seenAt(second, 'first'), seenAt(second, stopAt)];
      // Kubernetes' own admission has run in between. To undo that only leads back to the first result.
      const edits = (from && to ? editsBetween(from, to) : []).filter(
        (edit) => edit.after !== undefined || valueByKeys(after, edit.was) !== undefined,
      );
      if (edits.length > 0) findings.push(notIdempotent(title(by), edits));
    }
    // A reinvocation may repeat a conflict.
    return [...new Map(findings.map((one) => [one.message, one])).values()];
  }

  private async patchesAgain({ at, review }: Sighting, object: JsonObject): Promise<boolean> {
    if (typeof at === 'string' || this.passage.match(at, object).answer === 'no') return false;
    if (object.apiVersion !== review.request.object.apiVersion) return true;
    const request = { ...review.request, uid: randomUUID(), object };
    const { patch } = await this.passage.write.calls.ask(at, { ...review, request });
    return patch !== undefined && !isDeepStrictEqual(patched(object, patch), object);
  }

  private acting(policies: PolicyLink[]): PolicyLink[] {
    return policies.filter((link) => this.passage.links.includes(link));
  }

  /** Adds the steps that lead from `object` to `output`, and returns the policies that ran. Their order is not fixed. */
  private async policies(
    candidates: PolicyLink[],
    object: object,
    output: JsonObject,
    round: number,
  ): Promise<PolicyLink[]> {
    const run = (links: Link[], trace = false): Promise<TrialResult> =>
      this.passage.run({ object, links, trace, stopAt: 'first' });
    const traced = candidates.length > 0 ? (await run(candidates, true)).sightings[0] : undefined;
    const signatures = valueAt(traced?.review.request.object, ['metadata', 'selfLink']);
    const ids = new Set(typeof signatures === 'string' ? signatures.split(' ') : []);
    const ran = [...ids].flatMap((id) => candidates.filter((link) => link.id === id));

    // The object with none of them, with the first, with the first two, and so on.
    const stages: (JsonObject | undefined)[] = [];
    for (const count of ran.keys()) stages.push(seenAt(await run(ran.slice(0, count)), 'first')[0]);
    // A reinvocation is not a new request, so what a new one shows counts only if it ends the same.
    stages.push(round === 1 || ran.length === 0 ? output : seenAt(await run(ran), 'first')[0]);
    const [start] = stages;
    if (!start || stages.includes(undefined) || !isDeepStrictEqual(stages.at(-1), output)) {
      const message = 'its changes cannot be told from those of other policies and of Kubernetes';
      for (const link of ran) this.add(link, { result: 'Unknown', message, round });
    } else {
      this.builtIn.push(...editsBetween(this.current, start).map(changeOf));
      for (const [at, link] of ran.entries())
        this.mutate(link, stages[at] ?? start, stages[at + 1] ?? output, { round });
    }
    this.current = output;
    return ran;
  }

  /** A patch's result is what the next call sees, since the API server decodes it and fills in defaults. */
  private call(sightings: Sighting[], index: number, round: number): void {
    const call = sightings[index];
    if (!call?.outcome || typeof call.at === 'string') return;
    const { patch, ...outcome } = call.outcome;
    if (!patch) return this.add(call.at, { ...outcome, round });
    const given = call.review.request.object;
    const next = sightings[index + 1]?.review.request.object;
    const [before, after] = [given, next?.apiVersion === given.apiVersion ? next : patched(given, patch)];
    this.current = withoutGenerated(after ?? given);
    this.mutate(call.at, withoutGenerated(before), this.current, { ...outcome, round }, call);
  }

  private mutate(
    by: Link,
    before: JsonObject,
    after: JsonObject,
    more: Partial<ExplainedStep>,
    call?: Sighting,
  ): void {
    const edits = editsBetween(before, after);
    if (edits.length > 0) this.mutations.push({ by, edits, after, call });
    this.add(by, {
      ...more,
      result: edits.length > 0 ? 'Changed' : 'Unchanged',
      changes: edits.map(changeOf),
    });
  }

  /** A policy that allows leaves no sign. The API server is asked about those that the matcher cannot decide. */
  private async evaluated(policies: PolicyLink[]): Promise<Link[]> {
    const answers = policies.map((link) => this.passage.match(link, this.current).answer);
    const ran = policies.filter((_, at) => answers[at] === 'yes');
    const undecided = policies.filter((_, at) => answers[at] === 'unknown');
    const mutating = this.passage.links.filter((link) => link.mutating);
    for (let start = 0; start < undecided.length; start += TRACED_AT_ONCE) {
      const part = undecided.slice(start, start + TRACED_AT_ONCE);
      const { warnings } = await this.passage.run({ links: [...mutating, ...part], trace: true });
      const ids = denialsInWarnings(warnings).map(({ name }) => idIn(name));
      ran.push(...part.filter(({ id }) => ids.includes(id)));
    }
    return ran;
  }

  /** For a link that left no sign. `reached`: the request came as far as it. */
  private passOver(link: Link, reached: boolean): void {
    const stopped = this.passage.stopped.get(link);
    const { answer, causes } = this.passage.match(link, this.current, { conditions: !stopped });
    const texts = causes.map(({ text }) => text);
    if (stopped?.result === 'Denied' || (stopped && answer !== 'no')) this.add(link, stopped);
    else if (answer === 'no') this.add(link, { result: 'Skipped', message: texts[0] });
    else if (!reached) this.add(link, { result: 'Skipped', message: NOT_REACHED });
    else if (answer === 'unknown') this.add(link, { result: 'Skipped', message: texts.join(', or ') });
    else this.add(link, { result: 'Unknown', message: 'it matches the request, and yet it did not run' });
  }

  private add(link: Link, outcome: StepOutcome): void {
    const { name, configuration } = link;
    const { result, message = '', changes = [], ms = 0, round = 1, ignored, warnings } = outcome;
    this.steps.push({ name, configuration, result, message, changes, ms, round, ignored, warnings });
    if (result !== 'Skipped') this.involved.add(link);
  }
}

/** Undefined if the patch does not apply. */
function patched(object: JsonObject, patch: JsonObject[]): JsonObject | undefined {
  try {
    return applyPatch(object, patch) as JsonObject;
  } catch {
    return undefined;
  }
}
