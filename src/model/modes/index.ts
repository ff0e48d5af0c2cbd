import type { Webhook } from '../../api/webhook.js';
import { enforce } from './enforce.js';
import type { Mode, Mount } from './mode.js';
import { shadow } from './shadow.js';

const MODES: Record<NonNullable<Webhook['mode']>, Mode> = { Enforce: enforce, Shadow: shadow };

// A spec may name a mode that only a newer release knows. The operator never accepts such a webhook.
export const modeOf = ({ mode = 'Enforce' }: Webhook): Mode => MODES[mode] ?? enforce;

export const mountsOf = (set: string, webhook: Webhook): Mount[] => modeOf(webhook).mounts(set, webhook);

/** Whether the operator answers for it. */
export const isServed = (webhook: Webhook): boolean => mountsOf('', webhook).length > 0;

/** The path that stands for a version's handler. Empty if the operator does not answer for it. */
export const hostedPath = (set: string, webhook: Webhook): string => mountsOf(set, webhook)[0]?.path ?? '';

export const stageOf = (webhook: Webhook): unknown[] => modeOf(webhook).stage(webhook);

/** The same backend, outside any rollout. */
export const withoutStage = (webhook: Webhook): Webhook => ({
  ...webhook,
  mode: undefined,
  enforceIn: undefined,
});
