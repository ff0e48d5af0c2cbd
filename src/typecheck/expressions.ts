import type { Policy } from '../api/policy.js';
import { NO_NAMESPACE_OBJECT, useOfNamespaceObject } from '../api/conditions.js';
import type { Webhook } from '../api/webhook.js';
import type { Schema } from '../schema/schema.js';
import type { Overloads } from './cel/overloads.js';
import { type Parsed, type Parser, TOO_LARGE } from '../admission/cel.js';
import { type Absence, requestScope, withAbsence } from './cel/scope.js';
import { named, truthOf, type Type, typeOf, UNCHECKED_TYPE } from './cel/types.js';
import { visit } from './cel/visit.js';
import { type Scope, type Surroundings, TooLarge, Walk } from './cel/walk.js';
import { limit, type Observation, observe, type Path, type Remark, type Source } from './observation.js';
import { type Constructions, findConstructions } from './patches/constructions.js';
import { Empties } from './patches/empties.js';
import { PatchVisitor } from './patches/visitor.js';
import { PatchWarnings } from './patches/warnings.js';
import { allOf, DOUBTFUL, guardedByOthers, type Reach } from './reach.js';
import type { Subject } from './subjects.js';

export interface Language {
  parser: Parser;
  overloads: Overloads;
}

interface Checked {
  type: Type;
  observations: Observation[];
}

interface Expression {
  source: Source;
  parsed: Parsed;
  /** Only in a mutating policy. */
  constructions?: Constructions;
}

/** For an expression of a mutating policy. `merged` if it gives an apply configuration. */
interface Patching {
  subject: Subject;
  merged?: boolean;
  empties?: Empties;
}

// Admission calls are answered between kinds, and wait for one kind at most.
const STEPS_PER_KIND = 20_000;
const STEPS_PER_WEBHOOK = 400_000;

/** The CEL of one webhook: parsed once, and walked once for each kind. */
export class Expressions {
  private readonly parsed = new Map<string, Expression>();
  private patchWarnings?: PatchWarnings;
  private readonly budget = { steps: 0 };
  private stepsLeft = STEPS_PER_WEBHOOK;

  constructor(
    private readonly webhook: Webhook,
    private readonly params: Schema | undefined,
    private readonly language: Language,
  ) {}

  /** `reach` is that of whatever stands behind the match conditions. */
  check(subject: Subject, absence?: Absence): { observations: Observation[]; reach: Reach } {
    const granted = (this.budget.steps = Math.min(STEPS_PER_KIND, this.stepsLeft));
    const scope = requestScope(subject);
    if (this.params) scope.set('params', typeOf(this.params));
    if (absence) withAbsence(scope, absence);

    const conditions = (this.webhook.matchConditions ?? []).map(({ expression }, i) =>
      this.checkCondition(['matchConditions', i, 'expression'], expression, scope),
    );
    const truths = conditions.map(({ type }) => truthOf(type));
    guardedByOthers(truths).forEach((reach, i) => limit(conditions[i]?.observations ?? [], reach));
    const reach = allOf(truths).yes;
    const policy = this.webhook.policy ? this.checkPolicy(this.webhook.policy, subject, scope, reach) : [];

    this.stepsLeft -= granted - Math.max(this.budget.steps, 0);
    return { observations: [...conditions.flatMap(({ observations }) => observations), ...policy], reach };
  }

  private checkCondition(path: Path, text: string, scope: Scope): Checked {
    const use = useOfNamespaceObject(text);
    if (!use) return this.walk(path, text, scope, ['bool']);
    const { type, observations } = this.walk(
      path,
      text,
      new Map(scope).set('namespaceObject', UNCHECKED_TYPE),
      ['bool'],
    );
    const remark: Remark = {
      problem: () => NO_NAMESPACE_OBJECT,
      severity: use === 'test' ? 'warning' : undefined,
    };
    return {
      type,
      observations: [observe({ path, text }, use, text.indexOf('namespaceObject'), remark), ...observations],
    };
  }

  private checkPolicy(policy: Policy, subject: Subject, outer: Scope, reach: Reach): Observation[] {
    let fields = new Map<string, Type>();
    const scope = new Map(outer).set('variables', { ...named('variables'), fields });
    const variables = (policy.variables ?? []).map(({ name, expression }, i) => {
      const path = ['policy', 'variables', i, 'expression'];
      const { type, observations } = this.walk(
        path,
        expression,
        scope,
        undefined,
        policy.mutations && { subject },
      );
      // A copy, as messages are written later and must not suggest a later variable.
      fields = new Map(fields).set(name, type);
      scope.set('variables', { ...named('variables'), fields });
      return { name, observations };
    });

    const messageScope = new Map(scope).set('authorizer', 'authorizer cannot be used in a messageExpression');
    const validations = (policy.validations ?? []).flatMap(({ expression, messageExpression }, i) => {
      const at = ['policy', 'validations', i];
      const { type, observations } = this.walk([...at, 'expression'], expression, scope, ['bool']);
      if (messageExpression === undefined) return observations;
      const message = this.walk([...at, 'messageExpression'], messageExpression, messageScope, ['string']);
      limit(message.observations, truthOf(type).no);
      return [...observations, ...message.observations];
    });
    // The API server compiles it there, but evaluates without it.
    const auditScope = new Map(scope).set('authorizer', 'authorizer cannot be used in an audit annotation');
    const annotations = (policy.auditAnnotations ?? []).flatMap(({ valueExpression }, i) => {
      const path = ['policy', 'auditAnnotations', i, 'valueExpression'];
      return this.walk(path, valueExpression, auditScope, ['string', 'null']).observations;
    });
    const authorizing = new Set<string | undefined>();
    for (const { name, observations } of variables)
      if (observations.some(({ variable, authorizes }) => authorizes ?? authorizing.has(variable)))
        authorizing.add(name);
    for (const seen of annotations.filter(({ variable }) => authorizing.has(variable)))
      seen.problem = () =>
        `variables.${seen.variable} uses authorizer, which cannot be used in an audit annotation`;
    const empties = new Empties(subject);
    const mutations = (policy.mutations ?? []).flatMap(({ jsonPatch, applyConfiguration }, i) => {
      const path = ['policy', 'mutations', i, jsonPatch ? 'jsonPatch' : 'applyConfiguration', 'expression'];
      const { expression = '' } = jsonPatch ?? applyConfiguration ?? {};
      empties.startMutation(expression);
      return this.walk(path, expression, scope, jsonPatch && ['list'], {
        subject,
        merged: !jsonPatch,
        empties,
      }).observations;
    });
    const uses = [...validations, ...annotations, ...mutations];
    limit(uses, reach);

    // A variable is computed only when it is read, so it stands behind the guards of its readers.
    const read = new Map<string | undefined, Reach>();
    const noteReads = (observations: Observation[]): void => {
      for (const { variable, reach } of observations)
        read.set(variable, Math.max(read.get(variable) ?? 0, reach));
    };
    noteReads(uses);
    for (const { name, observations } of variables.toReversed()) {
      limit(observations, read.get(name) ?? DOUBTFUL);
      noteReads(observations);
    }
    return [...variables.flatMap(({ observations }) => observations), ...uses];
  }

  private walk(path: Path, text: string, scope: Scope, expected?: string[], patching?: Patching): Checked {
    const { source, parsed, constructions } = this.parse(path, text, patching !== undefined);
    if (!parsed.root)
      return { type: UNCHECKED_TYPE, observations: [observe(source, source, parsed.offset, parsed.remark)] };
    const surroundings: Surroundings = { visit, overloads: this.language.overloads, budget: this.budget };
    if (patching && constructions) {
      this.patchWarnings ??= new PatchWarnings(this.webhook);
      const visitor = new PatchVisitor(constructions, patching.subject, this.patchWarnings, patching.empties);
      if (patching.merged) visitor.expectApplyConfiguration(parsed.root);
      surroundings.visit = visitor.visit;
    }
    const walk = new Walk(source, parsed.optionals, surroundings);
    try {
      const type = expected ? walk.expect(parsed.root, scope, ...expected) : walk.typeOf(parsed.root, scope);
      return { type, observations: walk.observations };
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
      return { type: UNCHECKED_TYPE, observations: [observe(source, source, undefined, TOO_LARGE)] };
    }
  }

  private parse(path: Path, text: string, constructs: boolean): Expression {
    const known = this.parsed.get(path.join());
    if (known) return known;
    const constructions = constructs ? findConstructions(text) : undefined;
    const parsed = this.language.parser.parse(constructions?.masked ?? text, this.budget);
    const entry = { source: { path, text }, parsed, constructions };
    this.parsed.set(path.join(), entry);
    return entry;
  }
}
