import { memoize } from '../common/memo.js';
import { accountUsername } from './accounts.js';
import { compileExceptions } from './exceptions/match.js';
import { backendExemptions, backendWorkloads, volumeExemption } from './exemptions/backend.js';
import { clusterExemptions, CSI_NODES, NODE_LEASES, VITAL } from './exemptions/cluster.js';
import { compileRequests } from './exemptions/compile.js';
import {
  type Exemption,
  exemption,
  exemptionIf,
  type Installation,
  isAmong,
  isPrefix,
  LEASES,
  objectsIn,
  QUOTAS,
} from './exemptions/exemption.js';
import { installExemptions } from './exemptions/install.js';
import { platformExemptions } from './exemptions/platform.js';
import type { MatchRule } from './matching.js';
import { reaches, type Target } from './reach.js';
import { GRANT_CRD_NAME } from './tenants/grant.js';
import { TENANT_SET_CRD_NAME } from './tenants/set.js';
import { isAdmission, type Webhook } from './webhook.js';
import { CRD_NAME, GROUP, PLURAL } from './webhookset.js';

export type { Installation };

/** What a cluster needs in order to recover while a webhook is down. A request that is in both tiers is skipped. */
export interface Tiers {
  /** The webhook is never called. */
  skipped: Exemption[];
  /**
   * The webhook is obeyed while it answers, and passed while it does not. These never look at the object, so no
   * mutation can move a request from one entry to the other.
   */
  failsOpen: Exemption[];
}

export interface Guard {
  /** What is let past, for people. Each line starts with its tier. */
  exemptions: string[];
  /** A match condition that is false for the requests of both tiers, and for those of the webhook's exceptions. */
  expression?: string;
  /** The match condition of the entry that fails open, if the webhook needs one. */
  failOpenExpression?: string;
  /** For a policy, whose params are resolved before its match conditions run. */
  excludedNamespaces: string[];
  excludedRules: MatchRule[];
}

const SETS: Target = [GROUP, PLURAL];
const CRDS: Target = ['apiextensions.k8s.io', 'customresourcedefinitions'];
const OUR_CRDS = [CRD_NAME, TENANT_SET_CRD_NAME, GRANT_CRD_NAME];

/** Missing params deny whoever asks, so a policy with params leaves out what only the cluster writes. */
const BOOKKEEPING: [target: Target, entry: string][] = [
  [CSI_NODES, 'csinodes'],
  [['networking.k8s.io', 'ipaddresses'], 'ipaddresses'],
  [QUOTAS, 'resourcequotas/status'],
];

const everythingOn = ([name, resource]: Target): MatchRule => ({
  apiGroups: [name],
  apiVersions: ['*'],
  operations: ['*'],
  resources: [`${resource}/*`],
});

const anyOf = (terms: string[]): string => `(\n  ${terms.join(' ||\n  ')}\n)`;
const isIn = (exemptions: Exemption[]): string =>
  anyOf(exemptions.map(({ requests }) => compileRequests(requests)));

// No quoted value holds a line break, so this occurs once.
const BEFORE_EXCEPTIONS = ' &&\n// exceptions\n';

/** A guard's expression as the conditions that must all hold: the lockout guard's own, then that of any exceptions. */
export const partsOfGuard = (expression: string): string[] => expression.split(BEFORE_EXCEPTIONS);

const isGuarded = (webhook: Webhook): boolean =>
  webhook.lockoutGuard?.mode !== 'Disabled' && isAdmission(webhook);

const onlyByWildcard = ({ rules = [] }: Webhook, target: Target): boolean =>
  reaches(rules, target, ['*']) && !reaches(rules, target, [target[1]]);

const skippedNamespaces = ({ lockoutGuard }: Webhook, { namespace }: Installation): string[] => [
  ...new Set(['kube-system', namespace, ...(lockoutGuard?.extraNamespaces ?? [])]),
];

/** Whether the guard skips every object in a namespace, whatever the rules. */
export const skipsNamespace = (webhook: Webhook, installation: Installation, name: string): boolean =>
  isGuarded(webhook) && isAmong(skippedNamespaces(webhook, installation), name);

/** The lockout guard, with every exception that `webhook` has: take the expired ones out first. */
export const guardFor = (webhook: Webhook, installation: Installation): Guard =>
  guards(installation)(webhook);

// Every run of a webhook's reconciler asks for it.
const guards = memoize((installation: Installation) =>
  memoize((webhook: Webhook) => compileGuard(webhook, installation)),
);

function compileGuard(webhook: Webhook, installation: Installation): Guard {
  const { skipped, failsOpen } = tiersOf(webhook, installation);
  const { rows, ...exclusions } = exclusionsOf(webhook, installation);
  const excepted = compileExceptions(webhook.exceptions ?? []);
  const unlessExcepted = (own: string | undefined): string | undefined =>
    excepted.length > 0 ? `${own ?? 'true'}${BEFORE_EXCEPTIONS}!${anyOf(excepted)}` : own;
  const describe = (exemptions: Exemption[]): string[] =>
    exemptions.flatMap(({ descriptions }) => descriptions);
  return {
    exemptions: [
      ...[...describe(skipped), ...rows].map((row) => `skipped: ${row}`),
      ...describe(failsOpen).map((row) => `fails open: ${row}`),
    ],
    expression: unlessExcepted(skipped.length > 0 ? `!${isIn([...skipped, ...failsOpen])}` : undefined),
    failOpenExpression:
      failsOpen.length > 0 ? unlessExcepted(`${isIn(failsOpen)} && !${isIn(skipped)}`) : undefined,
    ...exclusions,
  };
}

export function tiersOf(webhook: Webhook, installation: Installation): Tiers {
  if (!isGuarded(webhook)) return { skipped: [], failsOpen: [] };
  const {
    rules = [],
    policy,
    lockoutGuard: { backendNamespace = true, extraNamespaces = [] } = {},
  } = webhook;
  const namespaces = skippedNamespaces(webhook, installation);
  const whole = policy && onlyByWildcard(webhook, LEASES) ? [...namespaces, NODE_LEASES] : namespaces;
  const operator = accountUsername(installation.namespace, installation.serviceAccount);
  const backend = backendNamespace ? webhook.service?.namespace : undefined;
  const shared = backend && !isAmong(namespaces, backend);
  const skipped = [
    {
      descriptions: whole.map((name) =>
        policy && !isPrefix(name)
          ? `namespace ${name}, and the objects in it`
          : `objects in namespace ${name}`,
      ),
      requests: objectsIn(whole),
    },
    exemption(`requests by ${operator}`, { by: { users: [operator] } }),
    ...exemptionIf(reaches(rules, SETS), 'WebhookSets', { resources: [SETS] }),
    ...exemptionIf(reaches(rules, CRDS), `the CRDs of ${GROUP}`, { resources: [CRDS], names: OUR_CRDS }),
    ...clusterExemptions(rules),
    ...installExemptions(rules, installation),
    ...(shared ? backendExemptions(rules, backend) : []),
    ...(backend ? volumeExemption(rules, backend) : []),
  ];
  // A policy has no backend that could be down.
  if (policy || webhook.failurePolicy === 'Ignore') return { skipped, failsOpen: [] };
  const failsOpen = [
    ...(shared ? backendWorkloads(rules, backend) : []),
    ...platformExemptions(rules, ['kube-system', ...extraNamespaces]),
  ];
  return { skipped, failsOpen };
}

/** What a policy leaves out of its constraints. `rows` describes what no exemption does. */
export function exclusionsOf(
  webhook: Webhook,
  installation: Installation,
): Pick<Guard, 'excludedNamespaces' | 'excludedRules'> & { rows: string[] } {
  if (!isGuarded(webhook)) return { excludedNamespaces: [], excludedRules: [], rows: [] };
  const { rules = [], policy } = webhook;
  const bookkeeping = policy?.paramKind
    ? BOOKKEEPING.filter(([target]) => onlyByWildcard(webhook, target))
    : [];
  return {
    // A selector cannot hold a prefix, so only the match condition has those.
    excludedNamespaces: [
      ...skippedNamespaces(webhook, installation).filter((name) => !isPrefix(name)),
      ...(onlyByWildcard(webhook, LEASES) ? [NODE_LEASES] : []),
    ],
    excludedRules: [
      ...(reaches(rules, SETS) ? [everythingOn(SETS)] : []),
      ...(reaches(rules, CRDS) ? [{ ...everythingOn(CRDS), resourceNames: OUR_CRDS }] : []),
      ...VITAL.filter((target) => onlyByWildcard(webhook, target)).map(everythingOn),
      ...bookkeeping.map(([target, entry]) => ({ ...everythingOn(target), resources: [entry] })),
    ],
    rows: bookkeeping.map(([, entry]) => entry),
  };
}
