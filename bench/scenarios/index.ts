import { audit } from './audit.js';
import { calls } from './calls.js';
import { churn } from './churn.js';
import { conversion, keptData, lists } from './conversion.js';
import { counters } from './counters.js';
import { dev } from './dev.js';
import { doctor } from './doctor.js';
import { explain } from './explain.js';
import { fleet } from './fleet.js';
import { hung } from './hung.js';
import { idle } from './idle.js';
import { loaded } from './loaded.js';
import { migrate } from './migrate.js';
import { mutations } from './mutations.js';
import { outage } from './outage.js';
import { ready } from './ready.js';
import { rotation, rotation300 } from './rotation.js';
import { secrets } from './secrets.js';
import { shadow } from './shadow.js';
import { small } from './small.js';
import { tenants } from './tenants.js';
import { testCommand } from './test-command.js';
import { wide } from './wide.js';

/** In the order they run. The last six share 1,000 webhooks, which would disturb the others. */
export const scenarios = {
  calls,
  mutations,
  conversion,
  lists,
  keptData,
  shadow,
  ready,
  wide,
  small,
  hung,
  churn,
  secrets,
  doctor,
  explain,
  audit,
  migrate,
  test: testCommand,
  dev,
  tenants,
  rotation300,
  fleet,
  loaded,
  rotation,
  idle,
  counters,
  outage,
};
