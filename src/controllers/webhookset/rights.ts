import { type Finding, finding, isDone } from '../../api/reasons.js';
import { backoff } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import { isAllowed, lackingRules, type PolicyRule } from '../../kube/rbac.js';
import { lacksRights } from '../../plugins/rights.js';
import type { Poll } from '../../runtime/poll.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context } from '../context.js';
import { explain } from '../objects/problem.js';

const GRANTED = finding('Accepted', 'The operator has the rights of the plugin.');
const RECHECK = 30_000;

/** Whether the operator has a plugin's rights. It may not watch roles, so it keeps asking. */
export const checkRights = (
  run: Run,
  { client }: Pick<Context, 'client'>,
  plugin: string,
  rbac: PolicyRule[],
): Poll<Finding> =>
  run.poll<Finding>(`rights ${plugin} ${digest(rbac)}`, {
    async run(previous) {
      try {
        const lacking = await lackingRules(rbac, (right) => isAllowed(client, right));
        if (lacking.length === 0) return GRANTED;
        return finding(
          'Forbidden',
          `The ${lacksRights(plugin, lacking)}. Apply a role that grants it, such as the one of webhookset build --rbac.`,
        );
      } catch (error) {
        // An outage of the API server says nothing of a right.
        return previous ?? explain(error);
      }
    },
    delay: (found, repeats) => (isDone(found) ? RECHECK : backoff(repeats, 250, 5000)),
  });
