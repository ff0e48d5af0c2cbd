import type { MatchRule } from '../../api/matching.js';
import { allows } from '../../api/reach.js';
import { isShadow } from '../../api/shadow.js';
import type { JsonObject } from '../../common/json.js';
import type { KubeObject } from '../../kube/resources.js';
import type { Endpoint } from '../../schema/catalog.js';
import { type Labels, NAME_LABEL, requirementsOf, selects } from '../../admission/selectors.js';
import { allOf, Conditions, type Verdict } from '../../admission/conditions.js';
import { covers } from '../doctor/writes.js';
import type { Identity, Operation } from './api.js';
import type { Constraints, Hook } from './hooks.js';

/** A dry run, as far as rules, selectors and match conditions look at it. */
export interface Attributes {
  operation: Operation;
  endpoint: Endpoint;
  fieldManager: string;
  /** Its name is empty while it is still to be generated. */
  object: KubeObject;
  /** For a Namespace, its own name. */
  namespace?: string;
  /** Absent if they could not be read. */
  namespaceLabels?: Labels;
}

/**
 * Whether the API server shows a request to a hook.
 * - `maybe`: it depends on a match condition that only the API server can evaluate, or on what could not be read.
 * - `unlikely`: a match condition is false for the object as it is sent, but sees it as earlier steps leave it.
 * - `ifRelabelled`: only if a mutation first gives the object other labels.
 * - `notForYou`: no, though it may if someone else asked.
 */
export type Reach = 'yes' | 'maybe' | 'unlikely' | 'ifRelabelled' | 'notForYou' | 'no';

export const mayReach = (reach: Reach): boolean => reach === 'yes' || reach === 'maybe';

export const coversEndpoint = (rule: MatchRule, operation: string, endpoint: Endpoint): boolean =>
  covers(rule, {
    operation,
    group: endpoint.group,
    resource: endpoint.plural,
    namespace: endpoint.namespaced ? '' : undefined,
  });

function meetsRules(constraints: Constraints, { operation, endpoint, object }: Attributes): boolean {
  const matches = (rule: MatchRule): boolean =>
    coversEndpoint(rule, operation, endpoint) &&
    (constraints.matchPolicy !== 'Exact' || allows(rule.apiVersions, endpoint.version)) &&
    (!rule.resourceNames?.length || rule.resourceNames.includes(object.metadata.name));
  // Only a binding can have no list of rules, and then takes all that its policy does.
  return (
    (constraints.resourceRules?.some(matches) ?? true) && !constraints.excludeResourceRules?.some(matches)
  );
}

function meetsNamespace({ namespaceSelector }: Constraints, request: Attributes): Verdict {
  const { namespace, namespaceLabels } = request;
  if (namespace === undefined) return true;
  if (namespaceLabels) return selects(namespaceSelector, namespaceLabels);
  return allOf(
    requirementsOf(namespaceSelector).map((term) =>
      term.key === NAME_LABEL
        ? selects({ matchExpressions: [term] }, { [NAME_LABEL]: namespace })
        : undefined,
    ),
  );
}

/** Whether a set's webhook only watches this request. Undefined for a canary in a namespace that could not be read. */
export function inShadow({ owner }: Hook, request: Attributes): Verdict {
  if (!owner || !isShadow(owner.webhook)) return false;
  const { enforceIn } = owner.webhook;
  if (!enforceIn || !request.endpoint.namespaced) return true;
  const namespaceSelector = { matchExpressions: [{ ...enforceIn, operator: 'NotIn' as const }] };
  return meetsNamespace({ namespaceSelector }, request);
}

export class Matcher {
  private readonly conditions = new Conditions();

  constructor(private readonly identity: Identity | undefined) {}

  reach(hook: Hook, request: Attributes): Reach {
    if (!hook.constraints.every((one) => meetsRules(one, request))) return 'no';
    const inNamespace = allOf(hook.constraints.map((one) => meetsNamespace(one, request)));
    if (inNamespace === false) return 'no';
    const { object } = request;
    const labelled = hook.constraints.every((one) =>
      selects(one.objectSelector, object.metadata.labels ?? {}),
    );
    const holds = this.holds(hook, request, this.identity);
    if (holds === false) return labelled && this.holds(hook, request) !== false ? 'notForYou' : 'no';
    if (!labelled) return 'ifRelabelled';
    if (!holds && this.holds(hook, request, this.identity, object) === false) return 'unlikely';
    return inNamespace && holds ? 'yes' : 'maybe';
  }

  /** Going by the request alone, unless more is given. */
  private holds(
    { conditions }: Hook,
    request: Attributes,
    identity?: Identity,
    object?: KubeObject,
  ): Verdict {
    const { operation, endpoint, fieldManager, namespace = null } = request;
    const { group, version, plural, kind } = endpoint;
    const known: JsonObject = {
      operation,
      kind: { ...kind },
      resource: { group, version, resource: plural },
      subResource: null,
      name: request.object.metadata.name || null,
      namespace,
      dryRun: true,
      options: { fieldManager },
      ...(identity && { userInfo: { ...identity } }),
    };
    const variables = { request: known, ...(object && { object: object as unknown as JsonObject }) };
    return allOf(conditions.map((expression) => this.conditions.holdsOnce(expression, variables)));
  }
}
