import { specifiedWebhooks } from '../../api/modules.js';
import type { ExceptionStatus } from '../../api/exceptions/schema.js';
import { workloadPolicyName } from '../../api/names.js';
import type { Condition, WebhookStatus } from '../../api/status.js';
import { sourceOf, tenantSetTitle } from '../../api/tenants/names.js';
import type { Metadata } from '../../kube/resources.js';
import { DEFAULT_RESTART_AFTER, KEY_ROLES } from '../../api/tls.js';
import { backendOf, tlsSource, type Webhook } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import { nounOf } from '../../model/registration/forms.js';
import { conditionOf } from '../../model/summary.js';
import { codeSource } from '../../plugins/module.js';
import { printable } from '../../common/terminal.js';
import { shadowNodes } from './status-shadow.js';

interface Node {
  text: string;
  children?: Node[];
}

/** Ready, and for the set as it is now. */
export const isReady = ({ metadata, status }: WebhookSet): boolean =>
  status?.observedGeneration === metadata.generation && conditionOf(status, 'Ready')?.status === 'True';

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

function expiry(time: string, now: number): string {
  const left = Date.parse(time) - now;
  const [unit, size] = UNITS.find(([, ms]) => Math.abs(left) >= 2 * ms) ?? UNITS[3];
  const span = `${Math.floor(Math.abs(left) / size)}${unit}`;
  return left > 0 ? `expires in ${span} (${time})` : `EXPIRED ${span} ago (${time})`;
}

/** One node, unless there is nothing to say. */
function line(label: string, ...parts: (string | undefined)[]): Node[] {
  const text = parts.filter(Boolean).join(', ');
  return text ? [{ text: `${label}: ${text}` }] : [];
}

function backend(webhook: Webhook): string | undefined {
  const { service, url, plugin } = webhook;
  if (service)
    return `service ${service.namespace}/${service.name}:${service.port ?? 443}${service.path ?? ''}`;
  const places = [
    plugin?.module && `module ${plugin.module}`,
    plugin?.code && codeSource(plugin.code).name,
  ].filter(Boolean);
  if (plugin && places.length > 0) return `plugin ${plugin.name} in ${places.join(', ')}`;
  return url ? `url ${url}` : plugin ? `plugin ${plugin.name}` : backendOf(webhook);
}

function exceptionLine({ requests, reason, expires, expired }: ExceptionStatus, now: number): Node[] {
  const overdue = expires && !expired && Date.parse(expires) <= now;
  return line(
    `${expired || overdue ? '! ' : ''}exception for ${requests}`,
    JSON.stringify(reason),
    expires ? expiry(expires, now) : 'never expires',
    overdue ? 'but acts until an operator takes it out' : undefined,
  );
}

/** A stale certificate on one endpoint, or a wrong clock, leaves its condition true, and still needs a person. */
const needsAttention = ({ type, status, reason }: Condition): boolean =>
  type !== 'Ready' && (status !== 'True' || reason === 'ReloadPending' || reason === 'ClockSkew');

function webhookNode(entry: WebhookStatus, webhook: Webhook | undefined, now: number): Node {
  const ready = conditionOf(entry, 'Ready');
  const problems = entry.conditions?.filter(needsAttention) ?? [];
  if (ready && ready.status !== 'True' && !problems.some(({ message }) => message === ready.message))
    problems.unshift(ready);
  const source = webhook && tlsSource(webhook);
  const { keys, adopt, restart } = webhook?.tls ?? {};
  const served = entry.servedCertificateExpiry;
  const what = webhook ? `${webhook.type}, ${backend(webhook)}` : 'removed from the set';
  return {
    text: `${entry.name} (${what}): ${ready?.reason ?? 'no status yet'}`,
    children: [
      ...problems.flatMap(({ type, reason, message }) => line(`! ${type} (${reason})`, message)),
      ...(entry.typeWarnings ?? []).flatMap(({ fieldRef, warning }) => line(`! ${fieldRef}`, warning)),
      ...line(entry.crd ? 'kept data protected by' : nounOf(webhook), entry.configurationName),
      ...line(
        'policy on workloads',
        webhook?.policy?.workloads && entry.configurationName
          ? workloadPolicyName(entry.configurationName)
          : undefined,
      ),
      ...shadowNodes(entry, webhook),
      ...(entry.exceptions ?? []).flatMap((exception) => exceptionLine(exception, now)),
      ...line('CRD', entry.crd),
      ...(entry.injected ?? []).flatMap((target) => line('injected into', target)),
      ...line(
        'certificate',
        source,
        entry.secretName && `Secret ${entry.secretNamespace}/${entry.secretName}`,
        keys && `keys ${KEY_ROLES.flatMap((role) => keys[role] ?? []).join(', ')}`,
        adopt ? 'adopt' : undefined,
        entry.certificateExpiry && expiry(entry.certificateExpiry, now),
      ),
      ...line(
        'restarts',
        restart && `${restart.kind} ${restart.name} after ${restart.after ?? DEFAULT_RESTART_AFTER}`,
      ),
      ...line(
        'served certificate',
        served !== entry.certificateExpiry ? served && expiry(served, now) : undefined,
      ),
      ...line('caBundle', entry.caBundleExpiry && expiry(entry.caBundleExpiry, now)),
      ...line('holder', entry.holder),
      ...line('added to namespaceSelector by the platform', ...(entry.selectorAdditions ?? [])),
    ],
  };
}

function titleOf(set: WebhookSet): string {
  const { name, namespace } = set.metadata as Metadata;
  const source = sourceOf(set);
  if (source) return `${tenantSetTitle(source)} (a tenant's, run as ${name})`;
  return namespace ? tenantSetTitle({ namespace, name }) : name;
}

function setNode(set: WebhookSet, now: number, stale: boolean): Node {
  const { metadata, spec, status } = set;
  const current = status?.observedGeneration === metadata.generation;
  const state = isReady(set) ? 'Ready' : current && conditionOf(status, 'Stalled') ? 'Stalled' : 'Not ready';
  const facts = [
    status?.webhooksReady && `${status.webhooksReady} webhooks ready`,
    spec.suspend && 'suspended',
    metadata.deletionTimestamp && 'being deleted',
  ].filter(Boolean);
  const summary = [state, ...facts].join(', ');
  const entries = new Map<string, WebhookStatus>(
    [...spec.webhooks.map(({ name }) => ({ name })), ...(status?.webhooks ?? [])].map((entry) => [
      entry.name,
      entry,
    ]),
  );
  return {
    text: `${titleOf(set)}: ${stale ? `Unknown (last reported: ${summary})` : summary}`,
    children: [
      ...(current
        ? []
        : [
            {
              text: `! No operator has seen generation ${metadata.generation} yet. Check that one is running.`,
            },
          ]),
      ...line(
        'CA',
        status?.caSecretName && `Secret ${status.caSecretName}`,
        status?.caExpiry && expiry(status.caExpiry, now),
      ),
      ...line(`rotation (${status?.rotation?.step})`, status?.rotation?.message),
      ...[...entries.values()].map((entry) =>
        webhookNode(
          entry,
          specifiedWebhooks(spec).find(({ name }) => name === entry.name),
          now,
        ),
      ),
    ],
  };
}

const draw = ({ text, children = [] }: Node): string[] => [
  ...printable(text).split('\n'),
  ...children.flatMap((child, index) => {
    const [first, others] = index === children.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return draw(child).map((row, at) => (at === 0 ? first : others) + row);
  }),
];

/** A status is `stale` while no operator runs to correct it. */
export const printSet = (set: WebhookSet, now: number, { stale = false } = {}): string =>
  `${draw(setNode(set, now, stale)).join('\n')}\n`;
