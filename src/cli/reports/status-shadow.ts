import { printRequirement } from '../../api/matching.js';
import { isShadow, type Recent } from '../../api/shadow.js';
import type { WebhookStatus } from '../../api/status.js';
import type { Webhook } from '../../api/webhook.js';
import { routeOf } from '../../model/address.js';

function modeOf({ enforceIn }: Webhook): string {
  return enforceIn
    ? `Shadow, enforced in namespaces with ${printRequirement({ ...enforceIn, operator: 'In' })}`
    : 'Shadow';
}

/** The spec's mode is not in effect while its edit is refused, suspended or waiting. */
const modeLine = (webhook: Webhook, route: string | undefined): string =>
  route && route !== routeOf(webhook)
    ? `! mode: ${modeOf(webhook)}, but an earlier version is still registered`
    : `mode: ${modeOf(webhook)}`;

function recentLine({ verdict, kind, namespace, name, message }: Recent): string {
  const object = [namespace, name].filter(Boolean).join('/');
  return `${verdict} ${kind}${object && ` ${object}`}${message ? `: ${message}` : ''}`;
}

/** A webhook's mode, and what it would have done. Nothing for one that is enforced. */
export function shadowNodes(
  { shadow: counts, route }: WebhookStatus,
  webhook: Webhook | undefined,
): { text: string; children?: { text: string }[] }[] {
  const mode = webhook && isShadow(webhook) ? [{ text: modeLine(webhook, route) }] : [];
  if (!counts) return mode;
  const { since, calls, denied, mutated, failed, dropped, recent = [] } = counts;
  const text = `shadow: ${calls} call${calls === 1 ? '' : 's'}, ${denied} denied, ${mutated} mutated, ${failed} failed, ${dropped} dropped since ${since}`;
  return [...mode, { text, children: recent.map((one) => ({ text: recentLine(one) })) }];
}
