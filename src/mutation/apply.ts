// One call's steps on one object, such that they never cost a valid object.
import { overlap } from '../api/defaulting.js';
import type { Step } from '../api/mutations/step.js';
import { member } from '../api/mutations/where.js';
import { checkedFields } from '../api/syntax.js';
import { type JsonObject, valueAt, withValueAt } from '../common/json.js';
import type { Schema } from '../schema/schema.js';
import type { Awaitable } from '../server/plugin.js';
import { fieldConflicts } from './conflicts/fields.js';
import { podConflicts } from './conflicts/index.js';
import { annotationConflicts, kindConflicts } from './conflicts/kinds.js';
import { type PodView, viewOf } from './conflicts/pod-view.js';
import { withConsequences } from './consequences.js';
import { type Context, valueOf } from './engine.js';
import { withoutImmutable } from './immutable.js';
import { addsMount, newMountsOf, standIns } from './own-volumes.js';
import type { Program } from './program.js';
import {
  changedLabels,
  controllerOf,
  heldByOwner,
  heldBySelector,
  type LabelHold,
  labelsPath,
} from './selected-labels.js';
import type { Surroundings } from './surroundings.js';
import { runYielding, type Skip } from './yielding.js';

export interface Applied {
  object: JsonObject;
  skips: Skip[];
}

export interface Circumstances extends Context {
  schema?: Schema;
  surroundings: Surroundings;
  /** Absent for a kind that holds no pod. */
  podPath?: string[];
}

const NO_HOLD: LabelHold = () => undefined;

export class Application {
  /** The Pod's controller, and what it selects by if a step changes a label. */
  private ownerHold = NO_HOLD;

  constructor(
    private readonly program: Program,
    private readonly sent: JsonObject,
    private readonly context: Circumstances,
  ) {}

  run(): Awaitable<Applied> {
    const { program, sent, context } = this;
    const changed = program.run(program.steps, sent, context);
    if (changed === sent) return { object: sent, skips: [] };
    const owner = context.podPath?.length === 0 ? controllerOf(sent) : undefined;
    if (!owner) return this.conclude(changed);
    const conclude = (selected?: string[]): Applied => {
      this.ownerHold = heldByOwner(owner, selected);
      return this.conclude(changed);
    };
    if (changedLabels(sent, changed, labelsPath([])).length === 0) return conclude();
    const selected = context.surroundings.labelsSelectedBy(owner, context.request.namespace ?? '');
    return selected instanceof Promise ? selected.then(conclude) : conclude(selected);
  }

  private conclude(changed: JsonObject): Applied {
    const { program, sent, context } = this;
    const held: Skip[] = [];
    const completed = this.completed(changed, held);
    if (completed === changed && this.conflictsIn(changed, this.touchesPod(changed)).size === 0)
      return { object: changed, skips: held };

    const taken = this.standInsIn(this.podOf(changed));
    const { object, skips } = runYielding(sent, {
      run: (start, gate) =>
        withoutImmutable(
          this.completed(program.run(program.steps, start, { ...context, gate })),
          context.request,
        ),
      conflictsIn: (one) => this.conflictsIn(one),
      yields: (step) =>
        !step.enforces || (addsMount(step) && taken.some((name) => this.literalName(step) === name)),
    });
    return { object, skips: [...held, ...skips] };
  }

  /** With the consequences of the changes, and with the labels that stay. */
  private completed(changed: JsonObject, held?: Skip[]): JsonObject {
    const { sent, program } = this;
    const { podPath, request } = this.context;
    if (!podPath) return changed;
    const isPod = podPath.length === 0;
    let object = withConsequences(sent, changed, podPath, isPod && request.operation === 'CREATE');
    const labels = labelsPath(podPath);
    const keys = changedLabels(sent, changed, labels);
    const hold = isPod || keys.length === 0 ? this.ownerHold : heldBySelector(changed);
    for (const key of keys) {
      const [cause, path] = [hold(key), [...labels, key]];
      if (cause === undefined) continue;
      object = withValueAt(object, path, valueAt(sent, path)) as JsonObject;
      const step = program.steps.findLast(
        (one) => (one.overwrite || one.action.type === 'remove') && overlap(one.path, path),
      );
      if (step) held?.push({ step, cause });
    }
    return object;
  }

  /** Few of a Pod's rules read its metadata. */
  private touchesPod(changed: JsonObject): boolean {
    if (changed.spec !== this.sent.spec || this.program.writesProfiles) return true;
    return Boolean(member(changed.spec, 'affinity') ?? member(changed.spec, 'topologySpreadConstraints'));
  }

  private conflictsIn(object: JsonObject, ofPodToo = true): Set<string> {
    const { program, sent } = this;
    const { request, schema, surroundings, podPath, meter } = this.context;
    meter?.spend(meter.fields);
    const found = new Set<string>();
    const tell = (cause: string): void => void found.add(cause);
    kindConflicts(object, request.kind, tell);
    const fields = checkedFields({ group: request.resource.group, plural: request.resource.resource });
    fieldConflicts(object, program.syntaxRules(fields), tell);
    if (schema) fieldConflicts(object, program.requiredRules(schema), tell);
    if (!podPath || !ofPodToo) return found;
    const pod = this.podOf(object);
    if (pod.isTemplate) annotationConflicts(pod, tell);
    podConflicts(
      pod,
      { namespace: request.namespace ?? '', surroundings, writesResources: program.writesResources },
      tell,
    );
    if (program.volumeSteps.length > 0) newMountsOf(this.standInsIn(pod), this.podOf(sent), pod, tell);
    return found;
  }

  private podOf(object: JsonObject): PodView {
    return viewOf(object, this.context.podPath ?? []);
  }

  private standInsIn(pod: PodView): string[] {
    const { program, sent, context } = this;
    const added = program.volumeSteps.map((step) => valueOf(step, step.path, sent, context));
    return standIns(added, this.podOf(sent), pod);
  }

  private literalName(step: Step): unknown {
    return member(valueOf(step, step.path, this.sent, this.context), 'name');
  }
}
