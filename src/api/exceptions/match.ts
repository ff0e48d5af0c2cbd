import { some } from '../../common/words.js';
import { all, any, field, inNamespaces, isUser, literal } from '../cel.js';
import { keyOfWorkload, NAME, RESOURCE, type WorkloadName, WORKLOADS_OF_REQUEST } from './workloads.js';

// Which requests an exception is for: in CEL and in words.

/** The fields that say which requests an exception is for. */
export const CRITERIA = [
  'namespaces',
  'workloads',
  'resources',
  'names',
  'operations',
  'users',
  'groups',
] as const;
type Criterion = (typeof CRITERIA)[number];

interface Criteria extends Partial<Record<Exclude<Criterion, 'workloads' | 'resources'>, string[]>> {
  workloads?: WorkloadName[];
  resources?: { apiGroup: string; resource: string }[];
}

/** Each field that is given, with its values as text. */
function criteriaOf(exception: Criteria): [Criterion, string[]][] {
  const texts = {
    ...exception,
    workloads: exception.workloads?.map(keyOfWorkload),
    resources: exception.resources?.map(({ apiGroup, resource }) => `${apiGroup}/${resource}`),
  };
  return CRITERIA.flatMap((criterion) => (texts[criterion] ? [[criterion, texts[criterion]]] : []));
}

const TESTS: Record<Criterion, (values: string[]) => string> = {
  namespaces: inNamespaces,
  workloads: (keys) => `w in ${literal(keys)}`,
  resources: (keys) =>
    keys.some((key) => key.split('/').length > 2)
      ? `["", "/" + ${field('subResource')}].exists(s, ${RESOURCE} + s in ${literal(keys)})`
      : `${RESOURCE} in ${literal(keys)}`,
  names: (names) => `${NAME} in ${literal(names)}`,
  operations: (operations) =>
    operations.includes('*') ? 'true' : `request.operation in ${literal(operations)}`,
  users: (users) => isUser(...users),
  // The loop is over our list, because a user may be in thousands of groups.
  groups: (groups) =>
    all('has(request.userInfo.groups)', `${literal(groups)}.exists(g, g in request.userInfo.groups)`),
};

const testOf = (exception: Criteria): string =>
  all(...criteriaOf(exception).map(([criterion, values]) => TESTS[criterion](values)));

/** Terms, of which one is true if any of the exceptions is for a request. Those with `workloads` share a long one. */
export function compileExceptions(exceptions: Criteria[]): string[] {
  const plain = exceptions.filter(({ workloads }) => !workloads).map(testOf);
  const shared = exceptions.filter(({ workloads }) => workloads);
  if (shared.length === 0) return plain;
  // Elsewhere, the API server then need not look at the object.
  const where = shared.every(({ namespaces }) => namespaces)
    ? [inNamespaces([...new Set(shared.flatMap(({ namespaces = [] }) => namespaces))])]
    : [];
  return [...plain, all(...where, `${WORKLOADS_OF_REQUEST}.exists(w, ${any(...shared.map(testOf))})`)];
}

/** True for the requests that the exception is for. */
export const compileException = (exception: Criteria): string => compileExceptions([exception]).join('');

/** Such as `namespaces a, b; user alice`. */
export const describeRequests = (exception: Criteria): string =>
  criteriaOf(exception)
    .map(([criterion, values]) => {
      const shown = values.map((one) => (criterion === 'resources' ? one.replace(/^\//, '') : one));
      return `${values.length > 1 ? criterion : criterion.slice(0, -1)} ${some(shown)}`;
    })
    .join('; ');
