import { accountUsername } from '../accounts.js';
import type { MatchRule } from '../matching.js';
import { pluralOf, reaches, rulesOn, type Target } from '../reach.js';

/** Where the operator runs, and as whom. */
export interface Installation {
  namespace: string;
  serviceAccount: string;
}

/** Whoever is in any of these lists. */
export interface Requesters {
  users?: string[];
  groups?: string[];
  /** Namespaces, each of which may end in `*`. */
  serviceAccountsOf?: string[];
}

/** The requests that meet every field that is given. */
export interface Requests {
  /** Each may end in `*`. A Namespace counts as being in itself. */
  namespaces?: string[];
  resources?: Target[];
  /** Only resources that Kubernetes does not define. */
  custom?: true;
  /** `''` is the resource itself. */
  subresources?: string[];
  operations?: MatchRule['operations'];
  names?: string[];
  by?: Requesters;
  /** The object is a PersistentVolume whose claim is in this namespace. */
  claimedIn?: string;
  /** The object has no subject but this service account. */
  bindsOnly?: Installation;
  anyOf?: Requests[];
  except?: Requests;
  /** Leaves out what these rules match. None of their resources is a wildcard. */
  exceptNamedBy?: MatchRule[];
}

export interface Exemption {
  /** For people: a line of the status each. */
  descriptions: string[];
  requests: Requests;
}

export const LEASES: Target = ['coordination.k8s.io', 'leases'];
export const NAMESPACES: Target = ['', 'namespaces'];
export const CONFIG_MAPS: Target = ['', 'configmaps'];
export const QUOTAS: Target = ['', 'resourcequotas'];

export const isPrefix = (namespace: string): boolean => namespace.endsWith('*');

export const isAmong = (namespaces: string[], name: string): boolean =>
  namespaces.some((one) => (isPrefix(one) ? name.startsWith(one.slice(0, -1)) : name === one));

export const objectsIn = (namespaces: string[]): Requests => ({
  namespaces,
  except: { resources: [NAMESPACES] },
});

const CONTROLLER_MANAGER = 'system:kube-controller-manager';

/** A controller has its own account only under --use-service-account-credentials. */
export const controller = (name: string): Requesters => ({
  users: [CONTROLLER_MANAGER, accountUsername('kube-system', name)],
});

export const CONTROL_PLANE: Requesters = {
  users: [CONTROLLER_MANAGER, 'system:kube-scheduler'],
  groups: ['system:serviceaccounts:kube-system', 'system:nodes'],
};

export const exemption = (description: string, requests: Requests): Exemption => ({
  descriptions: [description],
  requests,
});

export const exemptionIf = (applies: boolean, description: string, requests: Requests): Exemption[] =>
  applies ? [exemption(description, requests)] : [];

/** The rules, cut down to the resources that pass `test`. */
const narrowed = (rules: MatchRule[], test: (plural: string, rule: MatchRule) => boolean): MatchRule[] =>
  rules
    .map((rule) => ({ ...rule, resources: rule.resources.filter((entry) => test(pluralOf(entry), rule)) }))
    .filter(({ resources }) => resources.length > 0);

const unlessNamed = (named: MatchRule[], description: string, requests: Requests): Exemption =>
  named.length > 0
    ? exemption(`${description}, except as a rule names them`, { ...requests, exceptNamedBy: named })
    : exemption(description, requests);

/** Applies where a wildcard catches one of the resources. A rule that names one still sees it. */
export function wildcardExemption(
  rules: MatchRule[],
  description: string,
  requests: Requests & { resources: Target[] },
): Exemption[] {
  const caught = requests.resources.filter((target) => reaches(rules, target, ['*']));
  if (caught.length === 0) return [];
  const named = narrowed(rules, (plural, rule) =>
    caught.some((target) => plural === target[1] && rulesOn([rule], target).length > 0),
  );
  return [unlessNamed(named, description, { ...requests, resources: caught })];
}

/** The same for whatever resource a wildcard of these rules catches. */
export const anyResourceExemption = (
  rules: MatchRule[],
  description: string,
  requests: Requests,
): Exemption[] =>
  narrowed(rules, (plural) => plural === '*').length > 0
    ? [
        unlessNamed(
          narrowed(rules, (plural) => plural !== '*'),
          description,
          requests,
        ),
      ]
    : [];
