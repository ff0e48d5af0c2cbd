import type { Policy } from '../../../api/policy.js';
import { groupBy } from '../../../common/group.js';
import { some } from '../../../common/words.js';
import type { Client } from '../../../kube/client.js';
import { KindFinder } from '../../../kube/kind-finder.js';
import { whyNoParams } from '../../../kube/params.js';
import type { AdmissionPolicy, KubeObject, PolicyBinding, Resource } from '../../../kube/resources.js';
import { hasCode } from '../../../kube/transport.js';
import { MUTATING_APIS, type PolicyApi, VALIDATING_API } from '../../../model/registration/policy-apis.js';
import type { Fault } from '../findings.js';

type StoredPolicy = AdmissionPolicy & { spec?: Pick<Policy, 'paramKind'> };
type StoredBinding = PolicyBinding & { spec?: Pick<Policy, 'paramRef'> };

/** Told of what could not be read. */
type Skip = (what: string, error: unknown) => void;

/** The API server takes this for an error of configuration, which no validationActions or match condition softens. */
function missing({ spec }: StoredPolicy, object: KubeObject, cause: string, fix: string): Fault {
  const resources = new Set(spec?.matchConstraints?.resourceRules?.flatMap((rule) => rule.resources));
  const ignored = spec?.failurePolicy === 'Ignore';
  const effect = ignored
    ? 'does nothing'
    : `denies the requests that it matches, for ${some([...resources])}`;
  return {
    check: 'PolicyParamsMissing',
    severity: ignored ? 'warning' : 'error',
    object,
    cause,
    why: `${cause}, so the policy ${effect}.`,
    fix,
  };
}

/** Of the first version that is served. A policy with no binding does nothing, and is left out. */
async function boundPolicies(client: Client, apis: PolicyApi[]): Promise<[StoredPolicy, StoredBinding[]][]> {
  const [api, ...older] = apis;
  if (!api) return [];
  const all = async (resource: Resource): Promise<KubeObject[]> =>
    (await client.list({ resource })).items.map((item) => ({ ...item, kind: resource.kind }));
  try {
    const [policies, bindings]: [StoredPolicy[], StoredBinding[]] = await Promise.all([
      all(api.policies),
      all(api.bindings),
    ]);
    const byPolicy = groupBy(bindings, ({ spec }) => spec?.policyName);
    return policies.flatMap((policy): [StoredPolicy, StoredBinding[]][] => {
      const own = byPolicy.get(policy.metadata.name);
      return own ? [[policy, own]] : [];
    });
  } catch (error) {
    if (hasCode(error, 404)) return boundPolicies(client, older);
    throw error;
  }
}

/** PolicyParamsMissing. Only a cluster can say whether params exist. */
export async function checkParams(client: Client, skip: Skip): Promise<Fault[]> {
  const finder = new KindFinder(client);
  const orSkip = <T>(what: string, reading: Promise<T[]>): Promise<T[]> =>
    reading.catch((error: unknown) => (skip(what, error), []));

  async function examine(policy: StoredPolicy, bindings: StoredBinding[]): Promise<Fault[]> {
    if (!policy.spec?.paramKind) return [];
    const { apiVersion, kind } = policy.spec.paramKind;
    const served = await finder.find(apiVersion, kind);
    if (!served) {
      const fix =
        'Install that kind. If its application was uninstalled, delete the policy and its bindings.';
      return [missing(policy, policy, `The cluster serves no ${kind} in ${apiVersion}`, fix)];
    }
    const faults = bindings.map(async (binding) => {
      const why = await whyNoParams(client, served, binding.spec?.paramRef);
      return why ? missing(policy, binding, why.cause, why.fix) : [];
    });
    return (await Promise.all(faults)).flat();
  }

  const bound = await Promise.all([
    orSkip('validating policies', boundPolicies(client, [VALIDATING_API])),
    orSkip('mutating policies', boundPolicies(client, MUTATING_APIS)),
  ]);
  const faults = bound.flat().map((pair) => orSkip('the params of policies', examine(...pair)));
  return (await Promise.all(faults)).flat();
}
