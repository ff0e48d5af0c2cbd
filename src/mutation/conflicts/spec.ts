// What Kubernetes demands of a Pod's volumes, DNS and scheduling.
import type * as k8s from '@kubernetes/client-node';
import {
  countSet,
  forRepeated,
  isSet,
  itemsOf,
  nameOf,
  type PodView,
  type Tell,
  textsOf,
} from './pod-view.js';

const MOST_NAMESERVERS = 3;
const MOST_SEARCHES = 32;
const LONGEST_SEARCH_LIST = 2048;

export function specConflicts(pod: PodView, tell: Tell): void {
  const would: Tell = (what) => tell(`the Pod would ${what}`);
  const { spec } = pod;
  volumes(pod, would);
  dns(pod, would);
  for (const { key, operator, value, effect, tolerationSeconds } of itemsOf(spec.tolerations)) {
    if (operator === 'Exists' ? value : !key)
      would(`have a toleration of "${key ?? ''}" whose operator does not go with its key and value`);
    if (isSet(tolerationSeconds) && effect !== 'NoExecute')
      would(`have tolerationSeconds for "${key ?? ''}" without the effect NoExecute`);
  }
  const gates = itemsOf(spec.schedulingGates);
  if (spec.nodeName && gates.length > 0) would('have both a nodeName and a scheduling gate');
  forRepeated(gates, nameOf, (name) => would(`have the scheduling gate ${name} twice`));
  const claims = itemsOf(spec.resourceClaims);
  forRepeated(claims, nameOf, (name) => would(`have two resource claims named "${name}"`));
  for (const claim of claims)
    if (countSet(claim, ['resourceClaimName', 'resourceClaimTemplateName']) !== 1)
      would(`not have exactly one source for the resource claim "${claim.name}"`);
  spread(pod, would);
  if (spec.affinity) affinity(spec.affinity, pod, would);
}

function volumes({ volumes }: PodView, would: Tell): void {
  forRepeated(volumes, nameOf, (name) => would(`have two volumes named "${name}"`));
  for (const volume of volumes) {
    const { name, configMap, secret, projected } = volume;
    // One with no source becomes an emptyDir.
    if (Object.keys(volume).length > 2) would(`have two sources for the volume "${name}"`);
    if ((configMap && !configMap.name) || (secret && !secret.secretName))
      would(`have no name for the source of the volume "${name}"`);
    if (!projected) continue;
    const sources = itemsOf(projected.sources);
    if (sources.some((source) => Object.keys(source).length > 1))
      would(`have two kinds in one source of the volume "${name}"`);
    const files = sources.flatMap((one) =>
      itemsOf<{ path: string }>((one.configMap ?? one.secret ?? one.downwardAPI)?.items),
    );
    forRepeated(
      files,
      ({ path }) => path,
      (path) => would(`have the file ${path} twice in the volume "${name}"`),
    );
  }
}

function dns({ spec: { dnsPolicy, dnsConfig } }: PodView, would: Tell): void {
  const [nameservers, searches] = [textsOf(dnsConfig?.nameservers), textsOf(dnsConfig?.searches)];
  if (dnsPolicy === 'None' && nameservers.length === 0) would('have dnsPolicy: None and no nameserver');
  if (nameservers.length > MOST_NAMESERVERS) would(`have more than ${MOST_NAMESERVERS} nameservers`);
  if (searches.length > MOST_SEARCHES || searches.join(' ').length > LONGEST_SEARCH_LIST)
    would('have too long a DNS search list');
}

function spread(pod: PodView, would: Tell): void {
  const constraints = itemsOf(pod.spec.topologySpreadConstraints);
  const keyOf = (one: k8s.V1TopologySpreadConstraint): string =>
    `${one.topologyKey} and ${one.whenUnsatisfiable}`;
  forRepeated(constraints, keyOf, (key) => would(`have two spread constraints for ${key}`));
  for (const constraint of constraints) {
    if (isSet(constraint.minDomains) && constraint.whenUnsatisfiable !== 'DoNotSchedule')
      would(`have minDomains for ${keyOf(constraint)}`);
    labelKeys(constraint, pod, would);
  }
}

type Selecting = Pick<
  k8s.V1PodAffinityTerm,
  'topologyKey' | 'labelSelector' | 'matchLabelKeys' | 'mismatchLabelKeys'
>;

function labelKeys(term: Selecting, { metadata }: PodView, would: Tell): void {
  const { topologyKey, labelSelector } = term;
  const [matching, others] = [textsOf(term.matchLabelKeys), textsOf(term.mismatchLabelKeys)];
  if (matching.length + others.length > 0 && !labelSelector)
    would(`have label keys and no labelSelector for ${topologyKey}`);
  const expressions = itemsOf(labelSelector?.matchExpressions);
  requirements(expressions, would);
  const selected = new Set([
    ...Object.keys(labelSelector?.matchLabels ?? {}),
    ...expressions.map(({ key }) => key),
  ]);
  for (const key of matching)
    // The API server adds the Pod's own label to the selector, and then finds it twice.
    if (others.includes(key) || (selected.has(key) && isSet(metadata.labels?.[key])))
      would(`select twice by the label ${key} for ${topologyKey}`);
}

function requirements(all: k8s.V1NodeSelectorRequirement[], would: Tell): void {
  for (const { key, operator, values } of all) {
    const { length } = textsOf(values);
    const fits = /In$/.test(operator) ? length > 0 : length === (/^[GL]t$/.test(operator) ? 1 : 0);
    if (!fits) would(`select by ${key} with values that do not go with the operator`);
  }
}

function affinity(
  { nodeAffinity, podAffinity, podAntiAffinity }: k8s.V1Affinity,
  pod: PodView,
  would: Tell,
): void {
  const required = nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const terms = itemsOf(required?.nodeSelectorTerms);
  if (required && terms.length === 0) would('require a node with no term');
  const preferred = itemsOf(nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution);
  for (const term of [...terms, ...preferred.map(({ preference }) => preference)])
    requirements(itemsOf(term?.matchExpressions), would);
  for (const kind of [podAffinity, podAntiAffinity]) {
    const weighted = itemsOf(kind?.preferredDuringSchedulingIgnoredDuringExecution);
    const all = [
      ...itemsOf(kind?.requiredDuringSchedulingIgnoredDuringExecution),
      ...weighted.map(({ podAffinityTerm }) => podAffinityTerm),
    ];
    for (const term of itemsOf(all)) labelKeys(term, pod, would);
  }
}
