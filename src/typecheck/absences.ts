// Values that every expression may name, and that some requests do not have. Reading one fails the request.
import type { Webhook } from '../api/webhook.js';
import type { Absence } from './cel/scope.js';
import { clusterScopedIn, type Coverage } from './rules.js';
import { isNamespace } from '../admission/attributes.js';
import { some } from '../common/words.js';

/** What is missing from some request that the webhook asks for. */
export function absencesFor(webhook: Webhook, { endpoints, complete }: Coverage): Absence[] {
  const { rules = [], policy, matchConditions } = webhook;
  const text = JSON.stringify([policy, matchConditions]);
  // Only operations that are named: what `*` takes in depends on the resource.
  const asksFor = (operation: string): boolean =>
    rules.some(({ operations }) => operations.some((one) => one === operation));
  const clusterScoped = clusterScopedIn(webhook, endpoints);
  const withoutNamespace = clusterScopedIn(
    webhook,
    endpoints.filter((one) => !isNamespace(one)),
  );
  const withoutSubresource = rules.some(({ resources }) => resources.some((one) => !one.includes('/')));

  const candidates: [applies: unknown, absence: Absence][] = [
    [
      asksFor('CREATE'),
      {
        name: 'oldObject',
        operation: 'CREATE',
        why: 'oldObject is null on CREATE',
        remedy: 'test oldObject == null first',
      },
    ],
    [
      asksFor('DELETE'),
      {
        name: 'object',
        operation: 'DELETE',
        why: 'object is null on DELETE',
        remedy: 'read oldObject, or test object == null first',
      },
    ],
    [
      policy?.paramKind && !policy.paramRef,
      { name: 'params', why: 'params is null without a paramRef', remedy: 'set policy.paramRef' },
    ],
    [
      clusterScoped.length > 0,
      {
        name: 'namespaceObject',
        why: `namespaceObject is null for ${some(clusterScoped)}`,
        remedy: 'test namespaceObject == null first',
      },
    ],
    [
      withoutNamespace.length > 0,
      {
        name: 'namespace',
        ofRequest: true,
        why: `request.namespace is not set for ${some(withoutNamespace)}`,
        remedy: "use request.?namespace.orValue('')",
      },
    ],
    ...['subResource', 'requestSubResource'].map((name): [boolean, Absence] => [
      withoutSubresource,
      {
        name,
        ofRequest: true,
        why: `request.${name} is not set for the resource itself`,
        remedy: `use request.?${name}.orValue('')`,
      },
    ]),
  ];
  const severalKinds = !complete || new Set(endpoints.map(({ kind }) => kind.kind)).size > 1;
  return candidates.flatMap(([applies, absence]) =>
    applies && text.includes(absence.name) ? { ...absence, severalKinds } : [],
  );
}
