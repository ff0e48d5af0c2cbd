import type { Discovery } from '../../kube/discovery.js';
import { hasCode } from '../../kube/transport.js';
import { POLICY_GROUP } from '../../model/registration/policy-apis.js';
import { undoablePolicies, type UndoablePolicy } from '../../model/tenants/precedence.js';
import type { Run } from '../../runtime/reconciler.js';
import { servedApis } from '../registration/kinds/mutating-policy.js';

const RECHECK = 30_000;

/** Of all mutating policies, also those that no set made. */
export async function readUndoablePolicies(run: Run, discovery: Discovery): Promise<UndoablePolicy[]> {
  run.follow(`api ${POLICY_GROUP}`, (wake) => discovery.subscribe(POLICY_GROUP, wake));
  for (const { policies, bindings } of await servedApis(discovery)) {
    try {
      return undoablePolicies(await run.list({ resource: policies }), await run.list({ resource: bindings }));
    } catch (error) {
      // Discovery may be behind. A role without this right must not keep grants from being revoked.
      if (!hasCode(error, 403, 404)) throw error;
      run.retry(error, RECHECK);
    }
  }
  return [];
}
