// Subresources that change a field which a policy judges, and which its rules leave out.
import { covers } from '../../admission/rules.js';
import { selects } from '../../admission/selectors.js';
import type { Webhook } from '../../api/webhook.js';
import { quote } from '../../common/words.js';
import type { Remark } from '../../manifests/diagnostic.js';
import type { Catalog, Endpoint } from '../../schema/catalog.js';
import { coverageOf } from '../../typecheck/rules.js';

interface Detour {
  /** A policy that has all of these judges what the subresource changes. */
  reads: RegExp[];
  how: string;
  advice?: string;
}

const selecting = (...fields: string[]): RegExp => new RegExp(`\\.\\??(${fields.join('|')})\\b`);
const CONTAINERS = selecting('containers', 'initContainers', 'ephemeralContainers');

const DETOURS: Partial<Record<string, Detour>> = {
  scale: {
    reads: [/\bobject\.\??spec\.\??replicas\b/],
    how: 'kubectl scale',
    advice: 'a Scale of 0 has no replicas, so read object.spec.?replicas.orValue(0)',
  },
  ephemeralcontainers: {
    // Such a container can have no resources, ports or probes.
    reads: [CONTAINERS, selecting('image', 'securityContext', 'command', 'env', 'envFrom', 'volumeMounts')],
    how: 'kubectl debug',
    advice: 'judge object.spec.?ephemeralContainers.orValue([]) too',
  },
  resize: { reads: [CONTAINERS, selecting('resources')], how: 'resizing a Pod in place' },
};

function judges({ policy }: Webhook, { reads }: Detour): boolean {
  const { validations = [], variables = [] } = policy ?? {};
  const text = [...validations, ...variables].map(({ expression }) => expression).join('\n');
  return validations.length > 0 && reads.every((pattern) => pattern.test(text));
}

const sees = ({ rules = [] }: Webhook, endpoint: Endpoint, operations = ['UPDATE']): boolean =>
  rules.some((rule) => operations.some((operation) => covers(rule, operation, endpoint)));

/** A Scale has no labels. */
const canSelect = ({ objectSelector }: Webhook, { subresource }: Endpoint): boolean =>
  subresource !== 'scale' || selects(objectSelector, {});

/** `siblings` are the set's webhooks, of which another may judge the subresource. */
export async function detourRemarks(
  webhook: Webhook,
  siblings: Webhook[],
  catalog: Catalog,
): Promise<Remark[]> {
  if (!Object.values(DETOURS).some((detour) => detour && judges(webhook, detour))) return [];
  const { endpoints } = await coverageOf(webhook, catalog);
  const written = endpoints.filter((one) => !one.subresource && sees(webhook, one, ['CREATE', 'UPDATE']));
  const messages = new Set<string>();
  for (const parent of written)
    for (const endpoint of await catalog.endpointsOf(parent)) {
      const detour = DETOURS[endpoint.subresource ?? ''];
      if (!detour || endpoint.version !== parent.version || !judges(webhook, detour)) continue;
      if (siblings.some((one) => sees(one, endpoint) && canSelect(one, endpoint) && judges(one, detour)))
        continue;
      const entry = quote(`${endpoint.plural}/${endpoint.subresource}`);
      const remedy = canSelect(webhook, endpoint)
        ? `add UPDATE of ${entry} to the rules`
        : `a Scale has no labels, so judge ${entry} in a webhook with no objectSelector`;
      messages.add([`${detour.how} gets round this policy`, remedy, detour.advice ?? []].flat().join('; '));
    }
  return [...messages].map((message) => ({ path: ['rules'], severity: 'warning', message }));
}
