import type * as z from 'zod';
import type { MatchRule } from '../../api/matching.js';
import { reaches } from '../../api/reach.js';
import { GROUP, PLURAL, SET_LABEL } from '../../api/webhookset.js';
import { type Diagnostic, PARSE_OPTIONS, type Remark, remarksOf, under } from '../../manifests/diagnostic.js';
import {
  type BindingSpec,
  POLICY_SPECS,
  policyOrBinding,
  type PolicySpec,
  readAs,
} from '../../manifests/foreign.js';
import { PIN_LABEL } from '../../manifests/ownership.js';
import type { Manifest } from '../../manifests/parse.js';
import { intersect } from './intersect.js';
import { duplicateOf, lostMetadata, withoutBlanks } from './objects.js';

type PolicyType = 'Mutating' | 'Validating';

/** A policy under one of its bindings, which together become one webhook. */
export interface BoundPolicy {
  type: PolicyType;
  /** The binding's name. */
  name: string;
  policy: Manifest;
  binding: Manifest;
  fields: { rules?: MatchRule[]; policy: { excludeRules?: MatchRule[] } };
}

interface Parsed<Spec> {
  manifest: Manifest;
  spec: Spec;
}

function parseAll<Spec>(
  manifests: Manifest[],
  schema: z.ZodType<Spec>,
  diagnostics: Diagnostic[],
): Parsed<Spec>[] {
  return manifests.flatMap((manifest) => {
    const say = (remarks: Remark[]): [] => {
      diagnostics.push(...remarks.map((remark) => manifest.diagnose(remark)));
      return [];
    };
    const { data, remarks } = readAs(policyOrBinding, manifest);
    if (!data) return say(remarks);
    const { labels } = data.metadata;
    const owner = labels[SET_LABEL] ? `the set ${labels[SET_LABEL]}` : labels[PIN_LABEL] && 'the operator';
    if (owner)
      return say([{ path: [], severity: 'note', message: `skipped: ${manifest.name} belongs to ${owner}` }]);
    const spec = schema.safeParse(data.spec, PARSE_OPTIONS);
    if (!spec.success) return say(under(['spec'], remarksOf(spec.error)));
    say([...duplicateOf(manifest, manifests), ...lostMetadata(data.metadata)]);
    return { manifest, spec: spec.data };
  });
}

export function policiesIn(manifests: Manifest[]): { policies: BoundPolicy[]; diagnostics: Diagnostic[] } {
  const diagnostics: Diagnostic[] = [];
  const policies = (['Mutating', 'Validating'] as const).flatMap((type) => {
    const kind = `${type}AdmissionPolicy`;
    const ofKind = (wanted: string): Manifest[] => manifests.filter((manifest) => manifest.kind === wanted);
    const unbound = parseAll<PolicySpec>(ofKind(kind), POLICY_SPECS[type].policy, diagnostics);
    const bindings = parseAll<BindingSpec>(ofKind(`${kind}Binding`), POLICY_SPECS[type].binding, diagnostics);

    for (const { manifest } of unbound) {
      if (bindings.some(({ spec }) => spec.policyName === manifest.name)) continue;
      const message = `skipped: ${manifest.name} has no binding among the files, and does nothing without one`;
      diagnostics.push(manifest.diagnose({ path: [], severity: 'note', message }));
    }
    return bindings.flatMap((binding) => {
      const { policyName } = binding.spec;
      const policy = unbound.find(({ manifest }) => manifest.name === policyName);
      if (policy) return bind(type, policy, binding, diagnostics);
      const message = `there is no ${kind} ${policyName} to import with this binding`;
      diagnostics.push(binding.manifest.diagnose({ path: ['spec', 'policyName'], message }));
      return [];
    });
  });
  return { policies, diagnostics };
}

function bind(
  type: PolicyType,
  policy: Parsed<PolicySpec & { reinvocationPolicy?: unknown }>,
  binding: Parsed<BindingSpec & { validationActions?: unknown }>,
  diagnostics: Diagnostic[],
): BoundPolicy | [] {
  const { matchConstraints, matchConditions, failurePolicy, reinvocationPolicy, ...own } = policy.spec;
  const { matchResources: narrowing = {}, paramRef, validationActions } = binding.spec;
  const { match, refusals } = intersect(matchConstraints, narrowing);
  diagnostics.push(
    ...under(['spec', 'matchResources'], refusals).map((remark) => binding.manifest.diagnose(remark)),
  );
  if (refusals.length > 0) return [];

  const { resourceRules: rules, excludeResourceRules: excludeRules, ...selecting } = match;
  // Kubernetes ignores a paramRef without a paramKind. An empty selector stays: it takes every object.
  const params =
    own.paramKind && paramRef ? { ...withoutBlanks(paramRef), selector: paramRef.selector } : undefined;
  const fields = {
    rules,
    ...selecting,
    matchConditions,
    failurePolicy,
    reinvocationPolicy,
    policy: withoutBlanks({ ...own, excludeRules, paramRef: params, validationActions }),
  };
  return { type, name: binding.manifest.name, policy: policy.manifest, binding: binding.manifest, fields };
}

/**
 * Excludes the new set from the policy's rules. No policy could block an edit of the original policy, so the copy must
 * not block edits of its own set.
 */
export function sparingSet({ fields }: BoundPolicy, set: string): BoundPolicy['fields'] {
  if (!reaches(fields.rules ?? [], [GROUP, PLURAL])) return fields;
  const itself: MatchRule = {
    apiGroups: [GROUP],
    apiVersions: ['*'],
    operations: ['*'],
    resources: [PLURAL, `${PLURAL}/status`],
    resourceNames: [set],
  };
  const { excludeRules = [] } = fields.policy;
  return { ...fields, policy: { ...fields.policy, excludeRules: [...excludeRules, itself] } };
}

/** A remark about the new webhook, at the field that it came from. */
export function diagnoseOrigin({ policy, binding }: BoundPolicy, remark: Remark): Diagnostic {
  const path = remark.path[0] === 'policy' ? remark.path.slice(1) : remark.path;
  const [field] = path;
  if (field === 'paramRef' || field === 'validationActions')
    return binding.diagnose({ ...remark, path: ['spec', ...path] });
  if (['rules', 'excludeRules', 'namespaceSelector', 'objectSelector'].includes(String(field))) {
    const message = `together with those of the policy, ${field} is past a limit: ${remark.message}`;
    return binding.diagnose({ path: ['spec', 'matchResources'], message });
  }
  return policy.diagnose({ ...remark, path: ['spec', ...path] });
}
