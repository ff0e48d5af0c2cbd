import { isAdmission } from '../../api/webhook.js';
import type { WebhookSet } from '../../api/webhookset.js';
import type { Api } from '../../control-plane/api.js';
import { type Calls, callsBetween, readCounters } from './calls.js';
import type { CaseRunner } from './cases.js';
import type { Registration } from '../../control-plane/registrations.js';
import { problem, type TestReport } from './report.js';
import type { Case } from './suite.js';
import { failed } from './verdict.js';

interface Stage {
  api: Api;
  runner: CaseRunner;
  sets: WebhookSet[];
  registrations: Registration[];
}

const ignoredFailure = ({ ignored }: Calls): string =>
  `${[...ignored].join(', ')} failed, and failurePolicy Ignore let the request pass`;

/** Runs the cases, and adds what their answers do not show: whom they reached, and which calls failed unseen. */
export async function runCases(
  cases: Case[],
  { api, runner, sets, registrations }: Stage,
): Promise<TestReport> {
  const webhooks = sets.flatMap(({ metadata, spec }) =>
    spec.webhooks.map((webhook) => ({
      id: `${metadata.name}/${webhook.name}`,
      admits: isAdmission(webhook),
      crd: webhook.crd,
    })),
  );
  const conversions = new Map(webhooks.flatMap(({ crd, id }) => (crd ? [[crd, id] as const] : [])));
  let counters = await readCounters(api);
  const newCalls = async (): Promise<Calls> => {
    const before = counters;
    counters = await readCounters(api);
    return callsBetween(before, counters, registrations, conversions);
  };

  const outcomes = await runner.run(cases);
  const calls = await newCalls();
  if (calls.ignored.size > 0) {
    // The counters do not say whose request it was, so the allowed cases go again, one at a time.
    const allowed = cases.filter((one) => outcomes.get(one)?.verdict.outcome === 'allowed');
    const again = await runner.run(allowed, async (verdict) => {
      const own = await newCalls();
      return own.ignored.size > 0 ? failed(ignoredFailure(own)) : verdict;
    });
    for (const [one, outcome] of again) if (outcome.diff.length > 0) outcomes.set(one, outcome);
  }
  const results = cases.flatMap((one) => outcomes.get(one) ?? []);
  const unexplained = calls.ignored.size > 0 && results.every(({ verdict }) => verdict.outcome !== 'error');
  // An injection has no calls of its own.
  const callable = webhooks.filter(({ admits, crd }) => admits || crd);
  return {
    results,
    problems: unexplained ? [problem(`in one of the cases, ${ignoredFailure(calls)}`)] : [],
    unreached: callable.map(({ id }) => id).filter((id) => !calls.reached.has(id)),
  };
}
