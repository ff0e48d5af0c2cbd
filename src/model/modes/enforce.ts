import { configurationName, enforcedPath, qualifiedName } from '../../api/names.js';
import { isHosted } from '../../api/webhook.js';
import type { Mode } from './mode.js';

export const enforce: Mode = {
  entries: (set, webhook) => [{ name: qualifiedName(set, webhook), role: 'enforced', webhook }],
  policies: (_, webhook) => [webhook],
  policyName: configurationName,
  mounts: (set, webhook) =>
    isHosted(webhook) ? [{ role: 'enforced', path: enforcedPath(set, webhook) }] : [],
  stage: () => [],
  enforces: () => true,
  eases: () => false,
  registeredMessage: () => 'The API server applies it to matching requests.',
};
