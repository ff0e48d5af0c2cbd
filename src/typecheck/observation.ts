import type { Schema } from '../schema/schema.js';
import { POSSIBLE, type Reach } from './reach.js';

/** Where a field stands inside a webhook, such as `['policy', 'validations', 0, 'expression']`. */
export type Path = (string | number)[];

/** A text under check: an expression, or a path. */
export interface Source {
  path: Path;
  text: string;
}

export interface Remark {
  /** A mistake. Lazy, because most are in kinds that a guard keeps away, and suggestions cost time. */
  problem?: () => string;
  /** The problem is no error: the text is valid, but will not do what it says, or will block too much. */
  severity?: 'warning';
  /** The problem harms no request of this kind, so it counts only if no other kind is fine here. */
  harmless?: boolean;
  /** The problem is a field that the schema lacks. */
  missing?: { parent: Schema; name: string; inExpression?: boolean };
  /** A newer Kubernetes may have that field, so it is a mistake only where another matched kind has it. */
  newer?: boolean;
  /** Why this place could not be checked. */
  unchecked?: string;
  /** No schema and no retry would let us check it. */
  inherent?: boolean;
  /** It can be checked only if the request's kind is known. */
  needsKind?: boolean;
  /** The problem is that a value is read which the request does not have. */
  absent?: boolean;
  /** The authorizer is used here. */
  authorizes?: true;
  /** The policy variable that is read here. */
  variable?: string;
}

export const mistake = (message?: string): Remark | undefined =>
  message ? { problem: () => message } : undefined;

/** What one kind makes of one place. With no remark, the place is fine. */
export interface Observation extends Remark {
  source: Source;
  /** The same for this place under every kind. */
  site: unknown;
  offset?: number;
  reach: Reach;
}

export const observe = (source: Source, site: unknown, offset?: number, remark?: Remark): Observation => ({
  source,
  site,
  offset,
  reach: POSSIBLE,
  ...remark,
});

/** Puts observations behind a guard. */
export function limit(observations: Observation[], reach: Reach): void {
  for (const observation of observations) observation.reach = Math.min(observation.reach, reach);
}
