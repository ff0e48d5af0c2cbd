import { type Finding, finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { backoff } from '../../common/clock.js';
import type { Discovery } from '../../kube/discovery.js';
import type { Poll } from '../../runtime/poll.js';
import type { Run } from '../../runtime/reconciler.js';
import { addedMistakes, describeMistakes } from '../../typecheck/index.js';
import { followApis } from '../objects/apis.js';
import { explain } from '../objects/problem.js';
import { revisionOf } from '../../model/address.js';

const FITS = finding('Accepted', 'This version adds no type error.');

/** How long an edit waits for a schema that cannot be read. */
const PATIENCE = 10_000;

/** Refuses a version that adds a type error to the accepted one. It is judged again whenever its schemas change. */
export function checkTypes(
  run: Run,
  discovery: Discovery,
  webhook: Webhook,
  accepted: Webhook | undefined,
): Poll<Finding> {
  followApis(run, discovery, webhook);
  const key = `types ${revisionOf(webhook)} ${accepted && revisionOf(accepted)}`;
  // A new webhook has no working version to lose. A patch that does not fit fails requests even under `Ignore`.
  const waits = webhook.policy?.mutations ?? (accepted && !run.elapsed(key, PATIENCE));
  return run.poll<Finding>(`${key} ${discovery.changes}`, {
    async run() {
      try {
        const mistakes = await addedMistakes(webhook, discovery, accepted);
        if (mistakes.length === 0) return FITS;
        return finding(
          'InvalidSpec',
          `Correct the webhook, which does not fit the schemas. ${describeMistakes(mistakes)}`,
        );
      } catch (error) {
        return waits ? explain(error) : FITS;
      }
    },
    delay: (found, repeats) => (found === FITS ? undefined : backoff(repeats, 1000, 30_000)),
  });
}
