import { all, any, field, isUser, literal } from '../cel.js';
import type { MatchRule } from '../matching.js';
import { DOTTED_BUILT_IN_GROUPS } from '../reach.js';
import { isPrefix, type Requesters, type Requests } from './exemption.js';

// The matcher reads these expressions, so they keep to what admission/conditions.ts can decide.

const GROUP = 'request.resource.group';

const isIn = (value: string, list: string[]): string => `${value} in ${literal(list)}`;
const given = <T>(value: T | undefined, test: (value: T) => string): string[] =>
  value === undefined ? [] : [test(value)];

function inNamespaces(namespaces: string[]): string {
  const names = namespaces.filter((one) => !isPrefix(one));
  const prefixes = namespaces.filter(isPrefix).map((one) => one.slice(0, -1));
  const named = isIn(field('namespace'), names);
  return prefixes.length > 0
    ? any(named, `${literal(prefixes)}.exists(p, ${field('namespace')}.startsWith(p))`)
    : named;
}

const isRequester = ({ users, groups, serviceAccountsOf }: Requesters): string =>
  any(
    ...given(users, (names) => isUser(...names)),
    ...given(groups, (names) =>
      all('has(request.userInfo.groups)', `request.userInfo.groups.exists(g, ${isIn('g', names)})`),
    ),
    ...given(serviceAccountsOf, (namespaces) => {
      const starts = namespaces.map((one) => (isPrefix(one) ? one.slice(0, -1) : `${one}:`));
      return `${literal(starts)}.exists(p, ${field('userInfo.username')}.startsWith("system:serviceaccount:" + p))`;
    }),
  );

function isNamedBy({ apiGroups, operations, resources, resourceNames = [] }: MatchRule): string {
  const entries = resources.map((entry) => (entry.includes('/') ? entry : `${entry}/`));
  return all(
    ...(apiGroups.includes('*') ? [] : [isIn(GROUP, apiGroups)]),
    ...(operations.includes('*') ? [] : [isIn('request.operation', operations)]),
    `["*", ${field('subResource')}].exists(s, ${isIn('request.resource.resource + "/" + s', entries)})`,
    ...(resourceNames.length > 0 ? [isIn(field('name'), resourceNames)] : []),
  );
}

/** True for exactly these requests. The API server stops at the first false term, so the cheap ones lead. */
export const compileRequests = (requests: Requests): string =>
  all(
    ...given(requests.namespaces, inNamespaces),
    ...given(requests.resources, (targets) =>
      isIn(
        `${GROUP} + "/" + request.resource.resource`,
        targets.map((target) => target.join('/')),
      ),
    ),
    ...given(requests.custom, () => `${GROUP}.contains(".") && !(${isIn(GROUP, DOTTED_BUILT_IN_GROUPS)})`),
    ...given(requests.subresources, (names) => isIn(field('subResource'), names)),
    ...given(requests.operations, (operations) => isIn('request.operation', operations)),
    ...given(requests.names, (names) => isIn(field('name'), names)),
    ...given(requests.by, isRequester),
    ...given(requests.claimedIn, (namespace) =>
      all(
        'object != null',
        'has(object.spec.claimRef)',
        'has(object.spec.claimRef.namespace)',
        `object.spec.claimRef.namespace == ${literal(namespace)}`,
      ),
    ),
    ...given(requests.bindsOnly, ({ namespace, serviceAccount }) => {
      const isAccount = all(
        's.kind == "ServiceAccount"',
        `s.namespace == ${literal(namespace)}`,
        `s.name == ${literal(serviceAccount)}`,
      );
      return any('!has(object.subjects)', `object.subjects.all(s, ${isAccount})`);
    }),
    ...given(requests.anyOf, (options) => any(...options.map(compileRequests))),
    ...given(requests.except, (others) => `!${compileRequests(others)}`),
    ...given(requests.exceptNamedBy, (rules) => `!${any(...rules.map(isNamedBy))}`),
  );
