// What Kubernetes and a namespace's LimitRanges demand of requests and limits, once both have added their defaults.
import type * as k8s from '@kubernetes/client-node';
import { quantityToNumber } from '../../schema/quantity.js';
import type { LimitRangeItem } from '../surroundings.js';
import { type Container, isSidecar, itemsOf, named, type PodView, type Tell } from './pod-view.js';

/** In thousandths, so that sums of CPU are exact. NaN for what is no quantity. */
type Amounts = Map<string, number>;

interface Resources {
  requests: Amounts;
  limits: Amounts;
}

function amountOf(quantity: string): number {
  // Rounded first, or a double's error would add a thousandth.
  return Math.ceil(Math.round(Number(quantityToNumber(quantity)) * 1e6) / 1e3);
}

function amountsOf(quantities: Record<string, string> | undefined, amounts: Amounts = new Map()): Amounts {
  for (const name in quantities) if (!amounts.has(name)) amounts.set(name, amountOf(quantities[name] ?? ''));
  return amounts;
}

function resourcesOf({ resources }: Container, ranges: LimitRangeItem[]): Resources {
  const limits = amountsOf(resources?.limits);
  const requests = amountsOf(resources?.limits, amountsOf(resources?.requests));
  for (const range of ranges) {
    if (range.type !== 'Container') continue;
    amountsOf(range.default, limits);
    amountsOf(range.defaultRequest, requests);
  }
  return { requests, limits };
}

const isHugePages = (name: string): boolean => name.startsWith('hugepages-');
const isExtended = (name: string): boolean => name.includes('/') && !name.includes('kubernetes.io/');

export function resourceConflicts(pod: PodView, ranges: LimitRangeItem[], tell: Tell): void {
  const { spec, regular, init } = pod;
  const all = new Map(regular.concat(init).map((container) => [container, resourcesOf(container, ranges)]));
  for (const [container, resources] of all) {
    const would: Tell = (what) => tell(`${named(container)} would ${what}`);
    consistency(resources, would);
    hugePages(container.resources, would);
    for (const range of ranges) if (range.type === 'Container') withinRange(resources, range, would);
    for (const { name } of itemsOf(container.resources?.claims))
      if (!itemsOf(spec.resourceClaims).some((claim) => claim.name === name))
        would(`use the resource claim "${name}", which the Pod lacks`);
  }
  const ofPod = ranges.filter(({ type }) => type === 'Pod');
  if (!spec.resources && ofPod.length === 0) return;
  const total = {
    requests: totalOf(pod, (one) => all.get(one)?.requests),
    limits: totalOf(pod, (one) => all.get(one)?.limits),
  };
  const written = (list: keyof Resources): Amounts => totalOf(pod, (one) => resourcesOf(one, [])[list]);
  const own = podLevel(spec.resources ?? {}, { requests: written('requests'), limits: written('limits') });
  const would: Tell = (what) => tell(`the Pod would ${what}`);
  consistency(own, would);
  hugePages(spec.resources, would);
  for (const [name, amount] of own.requests)
    if ((total.requests.get(name) ?? 0) > amount)
      tell(`the containers would request more ${name} than the Pod`);
  for (const [name, amount] of own.limits) {
    if (isHugePages(name) && (total.limits.get(name) ?? 0) > amount)
      tell(`the containers would have more ${name} than the Pod`);
    for (const container of regular)
      if ((all.get(container)?.limits.get(name) ?? 0) > amount)
        tell(`${named(container)} would have a ${name} limit above the Pod's`);
  }
  const effective = {
    requests: new Map([...total.requests, ...own.requests]),
    limits: new Map([...total.limits, ...own.limits]),
  };
  for (const range of ofPod) withinRange(effective, range, would);
}

function consistency({ requests, limits }: Resources, would: Tell): void {
  for (const [name, request] of requests) {
    const limit = limits.get(name);
    if (!(request >= 0 && (limit ?? 0) >= 0)) would(`have an amount of ${name} that is no quantity`);
    else if (isHugePages(name) || isExtended(name)) {
      if (request !== limit) would(`have a request of ${name} other than its limit`);
    } else if (request > (limit ?? Infinity)) would(`request more ${name} than its limit`);
  }
}

/** As written, because a template gets no defaults. */
function hugePages(resources: k8s.V1ResourceRequirements | undefined, would: Tell): void {
  for (const name in resources?.limits)
    if (isHugePages(name) && ![resources?.limits, resources?.requests].some((one) => one?.cpu ?? one?.memory))
      would(`have ${name} without cpu or memory`);
}

/** The most that the containers need at one time. An init container runs beside the sidecars before it. */
function totalOf(
  { regular, init }: PodView,
  amountsIn: (container: Container) => Amounts | undefined,
): Amounts {
  const running: Amounts = new Map();
  const peak: Amounts = new Map();
  for (const [index, container] of init.concat(regular).entries())
    for (const [name, amount] of amountsIn(container) ?? []) {
      const sum = (running.get(name) ?? 0) + amount;
      if (index >= init.length || isSidecar(container)) running.set(name, sum);
      peak.set(name, Math.max(peak.get(name) ?? 0, sum));
    }
  return peak;
}

/** A Pod with any limit of its own requests what its containers do before a LimitRange acts, or else that limit. */
function podLevel(resources: k8s.V1ResourceRequirements, ofContainers: Resources): Resources {
  const [requests, limits] = [amountsOf(resources.requests), amountsOf(resources.limits)];
  // A Pod with any amount of its own also takes its containers' huge pages as a limit.
  for (const [name, amount] of requests.size + limits.size > 0 ? ofContainers.limits : [])
    if (isHugePages(name) && !limits.has(name) && !requests.has(name)) limits.set(name, amount);
  for (const name of limits.size > 0 ? ['cpu', 'memory', ...limits.keys()] : []) {
    const amount =
      requests.get(name) ??
      (isHugePages(name) ? undefined : ofContainers.requests.get(name)) ??
      limits.get(name);
    if (amount !== undefined) requests.set(name, amount);
  }
  return { requests, limits };
}

function withinRange({ requests, limits }: Resources, range: LimitRangeItem, would: Tell): void {
  for (const [name, min] of amountsOf(range.min))
    if (Math.min(requests.get(name) ?? -1, limits.get(name) ?? Infinity) < min)
      would(`be below the least ${name} that a LimitRange allows`);
  for (const [name, max] of amountsOf(range.max))
    if (Math.max(limits.get(name) ?? Infinity, requests.get(name) ?? 0) > max)
      would(`be above the most ${name} that a LimitRange allows`);
  for (const [name, ratio] of amountsOf(range.maxLimitRequestRatio)) {
    const [request, limit] = [requests.get(name), limits.get(name)];
    if (!request || !limit || (limit / request) * 1000 > ratio)
      would(`exceed a LimitRange's ratio of limit to request for ${name}`);
  }
}
