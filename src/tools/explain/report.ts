import type { Change } from '../../common/diff.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';

export type StepResult = 'Changed' | 'Unchanged' | 'Denied' | 'Failed' | 'Skipped' | 'Unknown';

/** What one webhook or policy did to an object. */
export interface ExplainedStep {
  name: string;
  /** The webhook's configuration, or the policy's binding. */
  configuration: string;
  result: StepResult;
  message: string;
  changes: Change[];
  /** How long the backend took. 0 if none was called. */
  ms: number;
  /** 2 for a reinvocation, otherwise 1. */
  round: number;
  /** It failed, and its failurePolicy lets the request pass. */
  ignored?: boolean;
  warnings?: string[];
}

export type StepOutcome = Pick<ExplainedStep, 'result'> & Partial<ExplainedStep>;

export interface ChainFinding {
  check: 'FieldDropped' | 'Overwritten' | 'NotIdempotent';
  message: string;
}

export interface ExplainedObject {
  kind: string;
  namespace?: string;
  name: string;
  /** For the Pod that a workload would make. */
  of?: { kind: string; name: string };
  operation: 'CREATE' | 'UPDATE';
  verdict: 'Allowed' | 'Denied' | 'Failed';
  /** The cause of a verdict that no step gives. */
  message?: string;
  steps: ExplainedStep[];
  /** What Kubernetes' defaults and its own admission changed. */
  builtIn: Change[];
  findings: ChainFinding[];
  /** Whether the cluster's own dry run vouches for the steps. */
  compared: boolean;
  unexplained: string[];
  notes: string[];
}

export interface ExplainReport {
  ok: boolean;
  objects: ExplainedObject[];
  diagnostics: Diagnostic[];
}

/** In `unexplained`: the cluster's verdict is another. */
export const WHOLE_OBJECT = '/';

/** The message of a step that is skipped although it may match. */
export const NOT_REACHED = 'the request is refused before it';

export const isBlocking = ({ result, ignored }: ExplainedStep): boolean =>
  result === 'Denied' || (result === 'Failed' && !ignored);

export const isClean = ({ verdict, steps, unexplained }: ExplainedObject): boolean =>
  verdict === 'Allowed' &&
  unexplained.length === 0 &&
  !steps.some(({ result }) => result === 'Failed' || result === 'Unknown');

type Named = Pick<ExplainedStep, 'name' | 'configuration'>;

/** Two configurations may have webhooks of one name, and a policy may have several bindings. */
export const titleOf = ({ name, configuration }: Named, others: Named[]): string =>
  others.some((other) => other.name === name && other.configuration !== configuration)
    ? `${name} (${configuration})`
    : name;
