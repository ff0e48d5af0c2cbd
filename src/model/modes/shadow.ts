import { printRequirement } from '../../api/matching.js';
import { configurationName, enforcedPath, qualifiedName } from '../../api/names.js';
import { partsOf, shadowTimeout, stepsBack } from '../../api/shadow-parts.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import { GROUP } from '../../api/webhookset.js';
import { digest } from '../../common/digest.js';
import type { Mode, Mount } from './mode.js';
import { policiesOf, shadowPolicyName } from './shadow-policy.js';

// The names and paths here are stored in users' clusters: none may ever change.

/**
 * Each stage of a rollout is served at paths of its own. An API server that has yet to see an edit then still reaches
 * the version that its configuration was written for, and the path alone says whether a call is enforced.
 */
function stageDigest(webhook: Webhook): string {
  const { type, url, service, tls, enforceIn } = webhook;
  const backend = isHosted(webhook)
    ? [tls?.secretName]
    : [url, service?.namespace, service?.name, service?.port, service?.path];
  return digest([type, backend, enforceIn?.key, enforceIn?.values]);
}

export const SHADOW_PATHS = '/shadow/';
export const shadowPath = (set: string, webhook: Webhook): string =>
  `${SHADOW_PATHS}${set}/${webhook.name}/${stageDigest(webhook)}`;

const asCalled = (webhook: Webhook): Webhook => ({
  ...webhook,
  failurePolicy: 'Ignore',
  timeoutSeconds: shadowTimeout(webhook),
  sideEffects: 'None',
  admissionReviewVersions: ['v1'],
  // A second call would count the request twice.
  reinvocationPolicy: 'Never',
});

/** Sees requests, and denies, changes and delays none. With `enforceIn` it is a canary, enforced in those namespaces. */
export const shadow: Mode = {
  entries: (set, whole) =>
    partsOf(whole).map(({ role, webhook }) => {
      const name = qualifiedName(set, webhook);
      if (role === 'enforced') return { name, role, webhook };
      return {
        name: webhook.enforceIn ? `${role}.${webhook.name}.${set}.${GROUP}` : name,
        role: 'shadow',
        webhook: asCalled(webhook),
      };
    }),

  policies: policiesOf,
  policyName: (set, webhook) => (webhook.enforceIn ? configurationName : shadowPolicyName)(set, webhook),

  mounts(set, webhook) {
    if (webhook.policy) return [];
    const counting: Mount = { role: 'shadow', path: shadowPath(set, webhook) };
    if (!webhook.enforceIn || !isHosted(webhook)) return [counting];
    return [{ role: 'enforced', path: `${enforcedPath(set, webhook)}/${stageDigest(webhook)}` }, counting];
  },

  stage: ({ enforceIn }) => [enforceIn?.key, enforceIn?.values],
  enforces: ({ enforceIn }) => enforceIn !== undefined,

  // An edit that only takes enforcement away must not wait for the backend, whose failure may be the reason for it.
  // A hosted canary does wait, because it is enforced at a new path.
  eases: (live, next, sameBackend) =>
    stepsBack(live, next) && (!next.enforceIn || (!isHosted(next) && sameBackend)),

  registeredMessage: ({ enforceIn }) =>
    enforceIn
      ? `It is enforced in namespaces with ${printRequirement({ ...enforceIn, operator: 'In' })}, and a shadow elsewhere.`
      : 'It is a shadow, so it denies and changes nothing.',
};
