import { type Count, countsBetween } from '../../admission/counters.js';
import { isAdmission } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import type { Store } from '../../control-plane/store.js';
import { type Calls, callsBetween, ownersOf, readCounters } from './calls.js';
import type { CaseRunner } from './cases.js';
import type { Registration } from '../../control-plane/registrations.js';
import { problem, type TestReport } from './report.js';
import { ignoredFailure, isLenient, matchesOf, whySkipped } from './skips.js';
import type { Case } from './suite.js';
import { failed } from './verdict.js';

interface Stage {
  store: Store;
  runner: CaseRunner;
  sets: WebhookSet[];
  registrations: Registration[];
}

/** Runs the cases, and adds what their answers do not show: whom they reached, and which calls failed unseen. */
export async function runCases(
  cases: Case[],
  { store, runner, sets, registrations }: Stage,
): Promise<TestReport> {
  const webhooks = sets.flatMap(({ metadata, spec }) =>
    spec.webhooks.map((webhook) => ({
      id: `${metadata.name}/${webhook.name}`,
      admits: isAdmission(webhook),
      crd: webhook.crd,
    })),
  );
  const conversions = new Map(webhooks.flatMap(({ crd, id }) => (crd ? [[crd, id] as const] : [])));
  let counters = await readCounters(store.api);
  const newCalls = async (): Promise<Calls & { counts: Count[] }> => {
    const before = counters;
    counters = await readCounters(store.api);
    return {
      ...callsBetween(before, counters, registrations, conversions),
      counts: countsBetween(before, counters),
    };
  };

  const outcomes = await runner.run(cases);
  const calls = await newCalls();
  if (calls.ignored.size > 0 || calls.counts.some(({ event }) => event === 'conditionFailed')) {
    // The counters do not say whose request it was, so the allowed cases go again, one at a time.
    const allowed = cases.filter((one) => outcomes.get(one)?.verdict.outcome === 'allowed');
    const again = await runner.run(allowed, async (verdict, one) => {
      const { ignored, counts } = await newCalls();
      // Storing and removing the old object are requests too.
      const failures = counts.filter(
        ({ event, operation }) => event === 'conditionFailed' && operation === one.operation,
      );
      const admitted = verdict.outcome === 'allowed' ? verdict.object : undefined;
      if (ignored.size === 0 && (failures.length === 0 || !admitted)) return verdict;
      const matches = await matchesOf(one, admitted, { sets, store });
      if (ignored.size > 0) return failed(ignoredFailure(ignored, matches));
      const lenient = matches.filter(isLenient).map(({ id }) => id);
      const unmatched = ownersOf(failures, registrations).filter((id) => lenient.includes(id));
      for (const id of unmatched) calls.reached.add(id);
      return unmatched.length > 0
        ? failed(`a match condition of ${ignoredFailure(new Set(unmatched), matches)}`)
        : verdict;
    });
    for (const [one, outcome] of again) if (outcome.diff.length > 0) outcomes.set(one, outcome);
  }
  for (const [one, { verdict, diff }] of outcomes)
    if (diff.length > 0 && verdict.outcome === 'allowed')
      diff.push(...(await whySkipped(one, verdict.object, { sets, store })));
  const results = cases.flatMap((one) => outcomes.get(one) ?? []);
  const unexplained = calls.ignored.size > 0 && results.every(({ verdict }) => verdict.outcome !== 'error');
  // An injection has no calls of its own.
  const callable = webhooks.filter(({ admits, crd }) => admits || crd);
  return {
    results,
    problems: unexplained
      ? [problem(`in one of the cases, the API server ignored a failure of ${[...calls.ignored].join(', ')}`)]
      : [],
    unreached: callable.map(({ id }) => id).filter((id) => !calls.reached.has(id)),
  };
}
