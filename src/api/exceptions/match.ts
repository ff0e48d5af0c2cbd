import { all, field, inNamespaces, isUser, literal } from '../cel.js';

// Which requests an exception is for: in CEL and in words.

/** The fields that say which requests an exception is for. */
export const CRITERIA = ['namespaces', 'names', 'users', 'groups'] as const;
export type Criterion = (typeof CRITERIA)[number];
type Criteria = Partial<Record<Criterion, string[]>>;

const given = (exception: Criteria): [Criterion, string[]][] =>
  CRITERIA.flatMap((criterion) => (exception[criterion] ? [[criterion, exception[criterion]]] : []));

// When a collection is deleted, as in a namespace that goes, each item is admitted with no request.name.
const NAME = `(request.operation == "DELETE" && oldObject != null ? oldObject.metadata.name : ${field('name')})`;

const TESTS: Record<Criterion, (values: string[]) => string> = {
  namespaces: inNamespaces,
  names: (names) => `${NAME} in ${literal(names)}`,
  users: (users) => isUser(...users),
  // The loop is over our list, because a user may be in thousands of groups.
  groups: (groups) =>
    all('has(request.userInfo.groups)', `${literal(groups)}.exists(g, g in request.userInfo.groups)`),
};

/** True for the requests that the exception is for. */
export const compileException = (exception: Criteria): string =>
  all(...given(exception).map(([criterion, values]) => TESTS[criterion](values)));

const SHOWN = 3;

/** Such as `namespaces a, b; user alice`. */
export const describeRequests = (exception: Criteria): string =>
  given(exception)
    .map(([criterion, values]) => {
      const more = values.length > SHOWN ? ` and ${values.length - SHOWN} more` : '';
      return `${values.length > 1 ? criterion : criterion.slice(0, -1)} ${values.slice(0, SHOWN).join(', ')}${more}`;
    })
    .join('; ');
