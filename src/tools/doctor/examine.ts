import { checkAvailability, checkBackend } from './checks/backend.js';
import { checkLockout } from './checks/lockout.js';
import { checkMutualLockout } from './checks/mutual-lockout.js';
import { checkPruning } from './checks/pruning.js';
import { checkTimeouts } from './checks/timeouts.js';
import { checkBundle } from './checks/trust.js';
import { Conditions } from '../../admission/conditions.js';
import type { Fault } from './findings.js';
import { callersIn, type Inventory, isAdmission, type ClusterFacts } from './inventory.js';

/** Every check that needs no request of its own. None depends on the result of another. */
export function examine(inventory: Inventory, surroundings: ClusterFacts, now: number): Fault[] {
  const callers = callersIn(inventory);
  const admission = callers.filter(isAdmission);
  const conditions = new Conditions();
  return [
    ...callers.flatMap((caller) => checkBackend(caller, surroundings)),
    ...callers.flatMap((caller) => checkBundle(caller, surroundings.installed, now)),
    ...admission.flatMap((caller) => checkLockout(caller, surroundings, conditions)),
    ...checkMutualLockout(admission, surroundings, conditions),
    ...checkTimeouts(admission, surroundings, conditions),
    ...inventory.crds.flatMap(checkPruning),
    ...inventory.apiServices.flatMap(checkAvailability),
  ];
}
