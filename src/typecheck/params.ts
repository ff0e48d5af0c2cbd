// Ways of finding a policy's params that deny requests before any expression runs.
import { allows } from '../api/reach.js';
import type { Webhook } from '../api/webhook.js';
import { type Catalog, type Endpoint, kindName, parseApiVersion, resourceName } from '../schema/catalog.js';
import { type TypeFinding, warningAt } from './report.js';
import { clusterScopedIn, type Coverage } from './rules.js';
import { covers } from '../admission/rules.js';
import { some } from '../common/words.js';

const REMEDY =
  'set parameterNotFoundAction to Allow, or keep the params in one namespace and name it in paramRef.namespace';

export async function paramWarnings(
  webhook: Webhook,
  coverage: Coverage,
  catalog: Catalog,
): Promise<TypeFinding[]> {
  const { rules = [], policy: { paramKind, paramRef } = {}, failurePolicy = 'Fail' } = webhook;
  const params = paramKind && paramRef && (await endpointOf(paramKind, catalog));
  if (!params) return [];
  const outcome = failurePolicy === 'Fail' ? 'is denied' : 'passes unchecked';
  const at = (...path: string[]): string[] => ['policy', 'paramRef', ...path];
  if (paramRef.namespace !== undefined) {
    const message = `${params.kind.kind} is cluster-scoped, so every request ${outcome}; leave out namespace`;
    return params.namespaced ? [] : [warningAt(at('namespace'), message)];
  }
  if (!params.namespaced) return [];

  const warnings: TypeFinding[] = [];
  const clusterScoped = clusterScopedIn(webhook, coverage.endpoints);
  if (clusterScoped.length > 0) {
    const message = `a request for ${some(clusterScoped)} has no namespace to find params in, and ${outcome}; set paramRef.namespace, or scope Namespaced in the rules`;
    warnings.push(warningAt(at(), message));
  }
  if (failurePolicy !== 'Fail' || paramRef.parameterNotFoundAction === 'Allow') return warnings;

  if (webhook.exceptions?.length) {
    const message = `params are looked up first, so in a namespace without them, no exception lets a request past; ${REMEDY}`;
    warnings.push(warningAt(['exceptions'], message));
  }
  const onlyClusterScoped = coverage.complete && coverage.endpoints.every(({ namespaced }) => !namespaced);
  const seesCleanUp = rules.some(
    ({ operations, scope }) =>
      scope !== 'Cluster' && (allows(operations, 'UPDATE') || allows(operations, 'DELETE')),
  );
  if (seesCleanUp && !onlyClusterScoped) {
    const message = `deleting a namespace can delete its params first, and then updates and deletions in it are denied, so finalizers stay and the namespace never goes; ${REMEDY}`;
    warnings.push(warningAt(at(), message));
  }
  if (!webhook.objectSelector && rules.some((rule) => covers(rule, 'CREATE', params))) {
    const message = `the rules match ${resourceName(params)} too, so in a namespace without params, creating them is denied; ${REMEDY}`;
    warnings.push(warningAt(at(), message));
  }
  return warnings;
}

async function endpointOf(
  paramKind: { apiVersion: string; kind: string },
  catalog: Catalog,
): Promise<Endpoint | undefined> {
  const kind = { ...parseApiVersion(paramKind.apiVersion), kind: paramKind.kind };
  // Each custom resource costs a request, so the likeliest plurals come first.
  const stem = kind.kind.toLowerCase().slice(0, -1);
  const inGroup = (await catalog.contents()).resources
    .filter(({ group }) => group === kind.group)
    .sort((a, b) => Number(b.plural.startsWith(stem)) - Number(a.plural.startsWith(stem)));
  for (const resource of inGroup) {
    const endpoints = await catalog.endpointsOf(resource);
    const found = endpoints.find((one) => !one.subresource && kindName(one.kind) === kindName(kind));
    if (found) return found;
  }
  return undefined;
}
