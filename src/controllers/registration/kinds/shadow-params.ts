import { isShadow } from '../../../api/shadow.js';
import type { Webhook } from '../../../api/webhook.js';
import type { ParamLookup } from '../../../model/modes/mode.js';
import type { Run } from '../../../runtime/reconciler.js';
import type { Context } from '../../context.js';
import { isBuiltIn } from './param-informer.js';

/** Only a shadow has to know, so that its params never deny a request. */
export async function readParamLookup(run: Run, context: Context, webhook: Webhook): Promise<ParamLookup> {
  const { paramKind, paramRef } = webhook.policy ?? {};
  if (!paramKind || !isShadow(webhook)) return 'sure';
  if (!(await isBuiltIn(run, context, paramKind))) return 'unsure';
  const served = await context.discovery.resourceOf(paramKind.apiVersion, paramKind.kind);
  if (!served || (paramRef?.namespace && !served.namespaced)) return 'unsure';
  return served.namespaced && paramRef && !paramRef.namespace ? 'perNamespace' : 'sure';
}
