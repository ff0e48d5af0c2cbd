import { type Criteria, criteriaOfEntry, criteriaOfPolicy } from '../../admission/match.js';
import type { Policy } from '../../api/policy.js';
import { groupBy } from '../../common/group.js';
import type { JsonObject } from '../../common/json.js';
import type { Registration } from '../../control-plane/registrations.js';
import type { AdmissionWebhook } from '../../kube/resources.js';

export type ParamSource = Pick<Policy, 'paramKind' | 'paramRef'>;

interface CommonLink {
  /** Its name on the throwaway control plane. Names sort in the order of the chain. */
  id: string;
  name: string;
  configuration: string;
  mutating: boolean;
  failsOpen: boolean;
  criteria: Criteria;
  registration: Registration;
}

export interface WebhookLink extends CommonLink {
  entry: AdmissionWebhook;
}

export interface PolicyLink extends CommonLink, ParamSource {
  spec: JsonObject;
  binding?: Registration;
}

/** A link of the admission chain: an entry of a webhook configuration, or a policy through one binding. */
export type Link = WebhookLink | PolicyLink;

export const isWebhook = (link: Link): link is WebhookLink => 'entry' in link;
export const isPolicy = (link: Link): link is PolicyLink => !isWebhook(link);

export interface Links {
  all: Link[];
  /** As the cluster has them. */
  applied: Link[];
  /** With those of --with. */
  wanted: Link[];
}

const isBinding = ({ kind }: Registration): boolean => kind.endsWith('Binding');
export const registrationKey = ({ kind, metadata }: Registration): string => `${kind}/${metadata.name}`;

function linksIn(registrations: Registration[]): Link[] {
  const bindings = groupBy(registrations.filter(isBinding), ({ kind, spec }) =>
    JSON.stringify([kind, spec?.policyName]),
  );
  return registrations.flatMap((registration): Link[] => {
    const { kind, metadata, webhooks = [], spec } = registration;
    const common = { id: '', registration, mutating: kind.startsWith('Mutating') };
    if (isBinding(registration)) return [];
    if (!spec)
      return (webhooks as AdmissionWebhook[]).map((entry) => ({
        ...common,
        name: entry.name,
        configuration: metadata.name,
        failsOpen: entry.failurePolicy === 'Ignore',
        criteria: criteriaOfEntry(entry),
        entry,
      }));
    return (bindings.get(JSON.stringify([`${kind}Binding`, metadata.name])) ?? [undefined]).map(
      (binding) => ({
        ...common,
        name: metadata.name,
        configuration: binding?.metadata.name ?? '',
        failsOpen: spec.failurePolicy === 'Ignore',
        criteria: criteriaOfPolicy({ spec }, { spec: binding?.spec }),
        ...({ paramKind: spec.paramKind, paramRef: binding?.spec?.paramRef } as ParamSource),
        spec,
        binding,
      }),
    );
  });
}

const phaseOf = (link: Link): number => (link.mutating ? 0 : 2) + (isWebhook(link) ? 1 : 0);

/** The API server compares names by their bytes. The sort is stable, so a configuration's entries keep their order. */
function inOrder(a: Link, b: Link): number {
  const [first, second] = [a.registration.metadata.name, b.registration.metadata.name];
  return phaseOf(a) - phaseOf(b) || Number(first > second) - Number(first < second);
}

/** The chain before and after an edit. A link that the edit leaves alone is the same object in both. */
export function linksOf(applied: Registration[], wanted: Registration[]): Links {
  const partOf = (link: Link): object => (isWebhook(link) ? link.entry : (link.binding ?? link.spec));
  const before = linksIn(applied);
  const byPart = new Map(before.map((link) => [partOf(link), link]));
  const after = linksIn(wanted).map((link) => {
    const same = byPart.get(partOf(link));
    return same?.registration === link.registration ? same : link;
  });
  const all = [...new Set([...before, ...after])].sort(inOrder);
  for (const [index, link] of all.entries()) link.id = `l${String(index).padStart(6, '0')}`;
  return { all, applied: before.sort(inOrder), wanted: after.sort(inOrder) };
}
