import { targetName } from '../../api/injection.js';
import type { Webhook } from '../../api/webhook.js';
import { bundleConflict, TARGET_SHAPES } from '../../manifests/applied.js';
import type { Remark } from '../../manifests/diagnostic.js';
import { refusalOf, TARGETS } from '../../manifests/injection-targets.js';
import { injectionClaim, overlaps, partsOf } from '../../manifests/parts.js';
import type { TargetApi } from './surroundings.js';

interface Named {
  set: string;
  webhook: Webhook;
}

/**
 * Warns of targets that the operator would leave alone or compete for. A missing target is fine: the operator waits for
 * it.
 */
export async function injectionRemarks(
  { set, webhook }: Named,
  earlier: Named[],
  { find }: Pick<TargetApi, 'find'>,
): Promise<Remark[]> {
  const others = earlier.filter((other) => other.set !== set || other.webhook.name !== webhook.name);
  const remarks: Remark[] = [];
  for (const [index, target] of (webhook.into ?? []).entries()) {
    const path = ['into', index];
    const claim = injectionClaim(webhook, target);
    const rival = others.find((other) => partsOf(other.webhook).some((part) => overlaps(part, claim)));
    if (rival) {
      const message = `webhook ${rival.webhook.name} of set ${rival.set} already keeps this caBundle of ${targetName(target)}`;
      remarks.push({ path, message });
      continue;
    }
    const object = await find(TARGETS[target.kind].resource, target.name);
    if (!object) continue;
    const message = TARGET_SHAPES[target.kind].safeParse(object).success
      ? (refusalOf(webhook, target, object)?.message ?? bundleConflict(webhook, target, object))
      : `${targetName(target)} is not a well-formed object of its kind`;
    if (message) remarks.push({ path, severity: 'warning', message });
  }
  return remarks;
}
