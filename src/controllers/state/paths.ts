import type { Webhook } from '../../api/webhook.js';
import { secretPath } from '../../common/secret-path.js';
import { leases, type Secret } from '../../kube/resources.js';
import { mountsOf } from '../../model/modes/index.js';
import { HEARTBEAT, PROTOCOL } from '../../runtime/leases/membership.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Settings } from '../context.js';
import { decodeTrust } from './trust.js';

// The operator is called at a plain path with a secret added, which derives from a private key. Every replica serves
// the paths that are registered and those that are due, and a path that is due is registered once they all answer on it.

/** The paths that are due for a plain one. The first is to be registered now, and the others later. */
export type DuePaths = (plain: string) => string[];

/** The plain paths at which the API server calls the operator for a webhook. A canary may have two. */
export const plainPathsOf = (set: string, webhook: Webhook): string[] =>
  mountsOf(set, webhook).map(({ path }) => path);

/** The next CA's paths are served while it is published, so they are in place when it takes over. */
export function pathKeysOf(caSecret: Secret | undefined): string[] {
  const { current, next } = caSecret ? decodeTrust(caSecret).authority : {};
  return [current, next].flatMap((pair) => pair?.key ?? []);
}

/** A replica of release 18c42de serves and registers only plain paths, so they come first while one runs. */
export async function readDuePaths(run: Run, settings: Settings, keys: string[]): Promise<DuePaths> {
  const older = await hasOlderReplica(run, settings);
  return (plain) => [...(older ? [plain] : []), ...keys.map((key) => secretPath(plain, key))];
}

export async function hasOlderReplica(run: Run, { namespace }: Settings): Promise<boolean> {
  const labelSelector = `${HEARTBEAT.join('=')},!${PROTOCOL[0]}`;
  const older = await run.list({ resource: leases, namespace, labelSelector }, { select: presence });
  return older.length > 0;
}

const presence = (): true => true;
