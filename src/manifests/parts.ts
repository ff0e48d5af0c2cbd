import { type InjectionTarget, targetName } from '../api/injection.js';
import type { Webhook } from '../api/webhook.js';
import { backendName } from './injection-targets.js';

/** A part of someone else's object that only one webhook can write. */
export interface Part {
  object: string;
  /** The entries that call this backend. Absent where the object has only one. */
  backend?: string;
}

export const conversionClaim = (crd: string): Part => ({
  object: targetName({ kind: 'CustomResourceDefinition', name: crd }),
});

export const injectionClaim = (webhook: Webhook, target: InjectionTarget): Part => ({
  object: targetName(target),
  backend: backendName(webhook),
});

export const partsOf = (webhook: Webhook): Part[] =>
  webhook.crd
    ? [conversionClaim(webhook.crd)]
    : (webhook.into ?? []).map((target) => injectionClaim(webhook, target));

export const overlaps = (a: Part, b: Part): boolean =>
  a.object === b.object && (!a.backend || !b.backend || a.backend === b.backend);
