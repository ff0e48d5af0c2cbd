import * as z from 'zod';
import { type SharedModule, sharedModule } from '../../api/modules.js';
import type { Webhook } from '../../api/webhook.js';
import { type Json, valueAt } from '../../common/json.js';
import type { Remark } from '../../manifests/diagnostic.js';

function listIn(set: Json, field: string): Json[] {
  const list = valueAt(set, ['spec', field]);
  return Array.isArray(list) ? list : [];
}

// A module that is too large still exists.
const anyModule = sharedModule.loose().extend({ code: z.string() });

/** The modules of a set as it is written. */
export const modulesIn = (set: Json): SharedModule[] =>
  listIn(set, 'modules').flatMap((raw) => anyModule.safeParse(raw).data ?? []);

export function unusedModules(set: Json): Remark[] {
  const used = listIn(set, 'webhooks').map((webhook) => valueAt(webhook, ['plugin', 'module']));
  const message = 'no webhook names this module in plugin.module, so it never runs';
  return listIn(set, 'modules').flatMap((raw, index): Remark[] =>
    used.includes(valueAt(raw, ['name']))
      ? []
      : [{ path: ['spec', 'modules', index], severity: 'warning', message }],
  );
}

/** A remark on the code of a webhook that names a module belongs at that name. */
export function atModule(remark: Remark, parsed: (Webhook | undefined)[]): Remark {
  const { path } = remark;
  const [, list, index, backend, field] = path;
  const isOfCode = list === 'webhooks' && backend === 'plugin' && field === 'code';
  return isOfCode && parsed[Number(index)]?.plugin?.module
    ? { ...remark, path: path.with(4, 'module') }
    : remark;
}
