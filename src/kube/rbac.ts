// RBAC's rules: what they grant, and what a request needs.
import type { Client } from './client.js';
import type { KubeObject } from './resources.js';
import type { Request } from './transport.js';

/** As in a ClusterRole. */
export interface PolicyRule {
  verbs: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  nonResourceURLs?: string[];
  /** Limits it to one namespace, as a RoleBinding does. */
  namespace?: string;
}

/** One thing that an authorizer is asked. `resource` includes a subresource, as in a rule. */
export type Right =
  | { verb: string; group: string; resource: string; name?: string; namespace?: string }
  | { verb: string; path: string };

export interface Role extends KubeObject {
  rules?: PolicyRule[];
}

export interface RoleBinding extends KubeObject {
  roleRef?: { apiGroup?: string; kind: string; name: string };
  subjects?: { kind: string; name: string; namespace?: string }[];
}

export interface RbacUser {
  user: string;
  groups: string[];
}

export const RBAC_GROUP = 'rbac.authorization.k8s.io';

function rightsIn(rule: PolicyRule): Right[] {
  const { verbs, apiGroups = [], resources = [], resourceNames, nonResourceURLs = [], namespace } = rule;
  const names = resourceNames?.length ? resourceNames : [undefined];
  return verbs.flatMap((verb): Right[] => [
    ...nonResourceURLs.map((path) => ({ verb, path })),
    ...apiGroups.flatMap((group) =>
      resources.flatMap((resource) => names.map((name) => ({ verb, group, resource, name, namespace }))),
    ),
  ]);
}

/** The rule that grants this right and no other. */
export function ruleFor(right: Right): PolicyRule {
  if ('path' in right) return { nonResourceURLs: [right.path], verbs: [right.verb] };
  const { verb, group, resource, name, namespace } = right;
  return {
    apiGroups: [group],
    resources: [resource],
    resourceNames: name ? [name] : undefined,
    verbs: [verb],
    namespace,
  };
}

/** On one line, as YAML that can be pasted into a role. */
export function printRule(rule: PolicyRule): string {
  const fields = (['apiGroups', 'resources', 'resourceNames', 'nonResourceURLs', 'verbs'] as const).flatMap(
    (field) => {
      const words = rule[field]?.map((word) => (/^[a-z][\w./-]*$/.test(word) ? word : JSON.stringify(word)));
      return words ? `${field}: [${words.join(', ')}]` : [];
    },
  );
  return `{${fields.join(', ')}}${rule.namespace ? ` in namespace ${rule.namespace}` : ''}`;
}

const has = (list: string[] | undefined, word: string): boolean =>
  list?.some((one) => one === word || one === '*') ?? false;

export function grants(rule: PolicyRule, right: Right): boolean {
  if (!has(rule.verbs, right.verb)) return false;
  if ('path' in right) {
    const covers = (url: string): boolean =>
      url.endsWith('*') ? right.path.startsWith(url.replace(/\*+$/, '')) : url === right.path;
    return !rule.namespace && (rule.nonResourceURLs?.some(covers) ?? false);
  }
  const [, subresource] = right.resource.split('/');
  return (
    (!rule.namespace || rule.namespace === right.namespace) &&
    has(rule.apiGroups, right.group) &&
    (has(rule.resources, right.resource) || (!!subresource && has(rule.resources, `*/${subresource}`))) &&
    (!rule.resourceNames?.length || rule.resourceNames.includes(right.name ?? ''))
  );
}

/** The one name that a field selector asks for. RBAC takes it as the name of a list or a watch. */
export const selectedName = (fieldSelector = ''): string | undefined =>
  /(?:^|,)metadata\.name==?([^,]+)/.exec(fieldSelector)?.[1];

const RESOURCE_PATH = /^\/(?:api|apis\/([^/]+))\/[^/]+\/(.+?)\/?$/;
const VERBS = { GET: 'get', POST: 'create', PUT: 'update', PATCH: 'patch', DELETE: 'delete' };

/** What the API server asks its authorizer about a request. */
export function rightFor({ method = 'GET', path: url, query }: Request): Right {
  const [path = '', search] = url.split('?');
  const [, group = '', rest] = RESOURCE_PATH.exec(path) ?? [];
  if (!rest) return { verb: method.toLowerCase(), path };
  const parts = rest.split('/').map(decodeURIComponent);
  const namespace = parts[0] === 'namespaces' ? parts[1] : undefined;
  const isInside = namespace && parts[2] && !['status', 'finalize'].includes(parts[2]);
  const [plural = '', name, subresource] = isInside ? parts.slice(2) : parts;
  const target = { group, resource: subresource ? `${plural}/${subresource}` : plural, namespace };
  if (name || (method !== 'GET' && method !== 'DELETE')) return { verb: VERBS[method], ...target, name };
  if (method === 'DELETE') return { verb: 'deletecollection', ...target };
  const { watch, fieldSelector } = { ...Object.fromEntries(new URLSearchParams(search)), ...query };
  const watches = watch !== undefined && !['0', 'false'].includes(watch);
  return { verb: watches ? 'watch' : 'list', ...target, name: selectedName(fieldSelector) };
}

/** Asks the API server whether `who` has a right, or else the client's own user. */
export async function isAllowed(client: Client, right: Right, who?: RbacUser): Promise<boolean> {
  const [resource, subresource] = 'path' in right ? [] : right.resource.split('/');
  const attributes = resource
    ? { resourceAttributes: { ...right, resource, subresource } }
    : { nonResourceAttributes: right };
  const { status } = await client.send<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: `/apis/authorization.k8s.io/v1/${who ? '' : 'self'}subjectaccessreviews`,
    body: { spec: { ...who, ...attributes } },
  });
  return status.allowed;
}

/** The rules that are not wholly granted, each with only the verbs that are missing. */
export async function lackingRules(
  rules: PolicyRule[],
  isGranted: (right: Right) => boolean | Promise<boolean>,
): Promise<PolicyRule[]> {
  const lacking = rules.map(async (rule) => {
    const rights = rightsIn(rule);
    const granted = await Promise.all(rights.map(async (right) => isGranted(right)));
    const verbs = new Set(rights.filter((_, index) => !granted[index]).map(({ verb }) => verb));
    return verbs.size > 0 ? [{ ...rule, verbs: [...verbs] }] : [];
  });
  return (await Promise.all(lacking)).flat();
}
