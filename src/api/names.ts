import { digest } from '../common/digest.js';
import type { Webhook, WebhookType } from './webhook.js';
import { GROUP } from './webhookset.js';

// These names are stored in users' clusters and manifests: none may ever change.

/** A DNS-1035 label with room for a suffix. The digest keeps apart what the readable part runs together. */
function label(role: string, ...parts: string[]): string {
  const readable = ['whs', ...parts].join('-').replaceAll('.', '-').slice(0, 48).replace(/-+$/, '');
  return `${readable}-${digest([role, ...parts])}`;
}

export const setLeaseName = (set: string): string => label('set', set);
export const caSecretName = (set: string): string => `${label('set', set)}-ca`;
export const recordName = (set: string): string => label('set', set);
export const webhookLeaseName = (set: string, webhook: string): string => label('webhook', set, webhook);

export const secretName = (set: string, webhook: Webhook): string =>
  webhook.tls?.secretName ?? `${label('webhook', set, webhook.name)}-tls`;

/** Hosted webhooks that share a Secret share its certificate, and so the name in it. */
export const hostedServiceName = (set: string, webhook: Webhook): string =>
  webhook.tls?.secretName
    ? label('secret', set, webhook.tls.secretName)
    : label('webhook', set, webhook.name);

const VERBS: Partial<Record<WebhookType, string>> = {
  Mutating: 'mutate',
  Validating: 'validate',
  Conversion: 'convert',
};

/** Where the operator enforces a hosted webhook. */
export const enforcedPath = (set: string, { type, name, crd }: Webhook): string =>
  `/${VERBS[type]}/${set}/${name}${crd ? `/${crd}` : ''}`;

/** The API server sorts by this name. "--" sorts before any continuation, so `a` comes before `a-b`. */
export function configurationName(set: string, webhook: Webhook): string {
  if (webhook.configurationName) return webhook.configurationName;
  const order = webhook.type === 'Mutating' ? `-${String(webhook.order ?? 500).padStart(3, '0')}` : '';
  return `whs${order}-${set}--${webhook.name}--${digest(['webhook', set, webhook.name])}`;
}

/** Of the configurations that protect a conversion's kept data. It sorts first, to see the annotation as the client sent it. */
export const protectionName = (set: string, { name, crd }: Webhook): string =>
  `0-whs-${set}--${name}--${digest(['protection', set, name, crd])}`;

/** The name of the policy that judges workloads beside the one of this name. */
export const workloadPolicyName = (name: string): string =>
  `${name.slice(0, 243).replace(/[-.]+$/, '')}-workloads`;

export const qualifiedName = (set: string, webhook: Webhook): string =>
  webhook.qualifiedName ?? `${webhook.name}.${set}.${GROUP}`;

const FAIL_OPEN = 'fail-open.';

/** The name of the entry for the guard's second tier. It ends in the webhook's own name, if that leaves room. */
export function failOpenName(set: string, webhook: Webhook): string {
  const name = FAIL_OPEN + qualifiedName(set, webhook);
  return name.length <= 253 ? name : `${FAIL_OPEN}${webhook.name}.${set}.${GROUP}`;
}

/** It is never the first entry, which belongs to a webhook that may itself be named `fail-open`. */
export const isFailOpenEntry = ({ name }: { name?: string }, index: number): boolean =>
  index > 0 && Boolean(name?.startsWith(FAIL_OPEN));

/** Where the shipped manifests run the operator, and as whom. */
export const DEFAULT_INSTALLATION = { namespace: 'webhookset-system', serviceAccount: 'webhookset' };
