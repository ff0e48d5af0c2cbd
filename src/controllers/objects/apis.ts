import type { Webhook } from '../../api/webhook.js';
import { digest } from '../../common/digest.js';
import type { Discovery } from '../../kube/discovery.js';
import type { Run } from '../../runtime/reconciler.js';
import { parseApiVersion } from '../../schema/catalog.js';
import { mentions } from '../../typecheck/index.js';

/** Starts another run when an API changes that the webhook's rules or paramKind name. */
export function followApis(
  run: Run,
  discovery: Discovery,
  { rules = [], policy }: Webhook,
  onChange?: () => void,
): void {
  // A change names a plural and paramKind a kind, so any change to the group of params counts.
  const ofParams = policy?.paramKind && parseApiVersion(policy.paramKind.apiVersion).group;
  run.follow(`apis ${digest({ rules, ofParams })}`, (wake) =>
    discovery.subscribe('*', (change) => {
      if (change.group !== ofParams && !rules.some((rule) => mentions(rule, change))) return;
      onChange?.();
      wake();
    }),
  );
}
