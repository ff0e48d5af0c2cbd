import { setImmediate as nextTurn } from 'node:timers/promises';
import { takesDefaults } from '../api/defaulting.js';
import type { Installation } from '../api/guard.js';
import { allows } from '../api/reach.js';
import { isAdmission, type Webhook } from '../api/webhook.js';
import { memoize } from '../common/memo.js';
import { type Catalog, kindName, parseApiVersion } from '../schema/catalog.js';
import { ANY_RESOURCE } from '../schema/object-meta.js';
import type { Schema } from '../schema/schema.js';
import { absencesFor } from './absences.js';
import { SIGNATURES } from './cel/library.js';
import { Overloads } from './cel/overloads.js';
import { Parser } from '../admission/cel.js';
import { checkDefaults } from './defaults.js';
import { discardedDefaults } from './discarded-defaults.js';
import { exceptionWarnings } from './exceptions.js';
import { applyExclusions, withoutExcluded } from './exclusions.js';
import { Expressions } from './expressions.js';
import { idleStepWarnings } from './idle-steps.js';
import { ignoredFields } from './ignored.js';
import { matchingWarnings } from './matching.js';
import { checkMutations } from './mutations.js';
import { markNewerFields } from './newer.js';
import { limit, type Observation } from './observation.js';
import { paramWarnings } from './params.js';
import { applyConfigurationWarnings } from './patches/warnings.js';
import { POSSIBLE } from './reach.js';
import { type Report, type TypeFinding, type Unchecked, Verdicts } from './report.js';
import { type Coverage, coverageOf } from './rules.js';
import { selectedLabelWarnings } from './selected-labels.js';
import { requirementsOf } from '../admission/selectors.js';
import { matchEndpoints, schemaFor, type Subject } from './subjects.js';
import { workloadFindings } from './workloads.js';

// Loaded on first use: an operator with no CEL to check never pays for the parser.
const languageOf = memoize(async (signatures: string[]) => ({
  parser: new Parser(await import('@marcbachmann/cel-js')),
  overloads: new Overloads(signatures),
}));

/** Whether it has anything to compare with a schema. */
export const hasChecks = ({ policy, defaults, mutations, matchConditions }: Webhook): boolean =>
  Boolean(policy ?? defaults ?? mutations ?? matchConditions?.length);

/**
 * Finds what in a webhook is wrong, never acts or blocks too much.
 * Rejects only if the catalog cannot say what it serves.
 */
export async function checkWebhook(
  webhook: Webhook,
  catalog: Catalog,
  installation?: Installation,
): Promise<Report> {
  const ignored = ignoredFields(webhook);
  if (!isAdmission(webhook)) return { findings: ignored, unchecked: [], kinds: [] };
  const coverage = await applyExclusions(webhook, await coverageOf(webhook, catalog), catalog);
  const report = await checkTypes(webhook, catalog, coverage);
  report.findings.push(
    ...(await paramWarnings(webhook, coverage, catalog)),
    ...matchingWarnings(webhook, coverage, installation),
    ...exceptionWarnings(webhook, coverage),
    ...selectedLabelWarnings(webhook),
    ...idleStepWarnings(webhook, coverage),
    ...applyConfigurationWarnings(webhook, coverage),
    ...(await workloadFindings(webhook)),
    ...coverage.warnings,
    ...ignored,
  );
  return report;
}

/** Checks a webhook's expressions, defaults and steps against each kind that its rules match. */
async function checkTypes(webhook: Webhook, catalog: Catalog, coverage: Coverage): Promise<Report> {
  if (!hasChecks(webhook)) return { findings: [], unchecked: [], kinds: [] };
  const { rules = [], defaults = [], mutations = [], policy, matchConditions } = webhook;
  const params = await paramsOf(webhook, catalog);
  const expressions =
    (policy ?? matchConditions) && new Expressions(webhook, params.schema, await languageOf(SIGNATURES));
  const look = (subject: Subject): Observation[] => {
    const cel = expressions?.check(subject);
    const applies = !subject.endpoint || takesDefaults(rules, subject.endpoint);
    const paths = applies
      ? [
          ...checkDefaults(defaults, subject),
          ...checkMutations(mutations, subject),
          ...discardedDefaults(webhook, subject),
        ]
      : [];
    if (cel) limit(paths, cel.reach);
    const observations = [...(cel?.observations ?? []), ...paths];
    markNewerFields(observations, subject.schema, catalog);
    return observations;
  };

  // Many webhooks read only the request and metadata, and need no schema at all.
  const general = look({ schema: ANY_RESOURCE });
  const needsKinds =
    general.some(({ problem, inherent, needsKind }) => problem ?? inherent ?? needsKind) ||
    readsConnectOptions(webhook);
  const { endpoints, unchecked } = await matchEndpoints(rules, catalog, needsKinds);

  const verdicts = new Verdicts();
  const kinds = new Set<string>();
  for (const endpoint of needsKinds ? withoutExcluded(webhook, endpoints) : []) {
    const schema = await schemaFor(endpoint.kind, catalog, ['rules']);
    if ('text' in schema) {
      unchecked.push(schema);
      continue;
    }
    if (kinds.size > 0) await nextTurn();
    kinds.add(kindName(endpoint.kind));
    verdicts.add(look({ schema, endpoint }), kindName(endpoint.kind));
  }
  // What is wrong for every kind is wrong behind any guard. And a kind that we miss may have any field.
  const complete = kinds.size > 0 && unchecked.length === 0;
  const standIn = complete ? general.filter(({ problem }) => problem) : general;
  verdicts.add(standIn.map((seen) => (seen.inherent ? { ...seen, unchecked: undefined } : seen)));

  const concluded = verdicts.conclude(requirementsOf(webhook.objectSelector).length > 0);
  if (needsKinds && rules.length === 0)
    unchecked.push({ path: ['rules'], text: 'there are no rules, so no kind to check against' });
  const distinct = new Map([...params.unchecked, ...unchecked].map((one) => [one.text, one]));
  return {
    findings: [...concluded.findings, ...(expressions ? readsOfAbsent(expressions, webhook, coverage) : [])],
    unchecked: [...distinct.values(), ...concluded.unchecked],
    kinds: [...kinds],
  };
}

function readsOfAbsent(expressions: Expressions, webhook: Webhook, coverage: Coverage): TypeFinding[] {
  const verdicts = new Verdicts();
  for (const absence of absencesFor(webhook, coverage)) {
    const { observations } = expressions.check({ schema: ANY_RESOURCE }, absence);
    verdicts.add(observations.filter(({ absent, reach }) => absent && reach === POSSIBLE));
  }
  return verdicts.conclude().findings;
}

/** The object of a CONNECT lacks even the metadata that all other kinds share. */
const readsConnectOptions = ({ rules = [], policy, matchConditions }: Webhook): boolean =>
  rules.some(
    ({ operations, resources }) =>
      allows(operations, 'CONNECT') &&
      resources.some((name) => /\/(exec|attach|portforward|proxy|\*)$/.test(name)),
  ) && /object\b/i.test(JSON.stringify([policy, matchConditions]));

async function paramsOf(
  { policy }: Webhook,
  catalog: Catalog,
): Promise<{ schema?: Schema; unchecked: Unchecked[] }> {
  if (!policy?.paramKind) return { unchecked: [] };
  const { apiVersion, kind } = policy.paramKind;
  const schema = await schemaFor({ ...parseApiVersion(apiVersion), kind }, catalog, ['policy', 'paramKind']);
  return 'text' in schema ? { schema: ANY_RESOURCE, unchecked: [schema] } : { schema, unchecked: [] };
}
