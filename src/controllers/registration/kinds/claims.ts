import { recordName } from '../../../api/names.js';
import type { WebhookStatus } from '../../../api/status.js';
import { SET_LABEL, type WebhookSet } from '../../../api/webhookset.js';
import { groupBy } from '../../../common/group.js';
import { memoize } from '../../../common/memo.js';
import { type ConfigMap, configMaps } from '../../../kube/resources.js';
import { conversionClaim, overlaps, type Part, partsOf } from '../../../manifests/parts.js';
import { webhookStatusOf } from '../../../model/summary.js';
import type { Run, Select } from '../../../runtime/reconciler.js';
import type { Settings } from '../../context.js';
import { allSets, labelled } from '../../objects/ownership.js';
import { decodeRecord } from '../../state/record.js';

export interface Claim {
  set: string;
  webhook: string;
  /** Whether it has written its part. */
  registered: boolean;
}

/** By object. Only an accepted webhook has a claim: one that is invalid must not keep a valid one out. */
const claimsIn = memoize((object: ConfigMap) => {
  const { uid, entries = [] } = decodeRecord(object) ?? {};
  const claims = entries.flatMap(({ name, current }) =>
    (current ? partsOf(current) : []).map((part) => ({ ...part, uid, webhook: name })),
  );
  return groupBy(claims, (claim) => claim.object);
});

const writtenBy = ({ route, crd, injected = [] }: WebhookStatus): string[] => {
  if (route === undefined) return [];
  return crd ? [conversionClaim(crd).object] : injected;
};
const written: Select<WebhookSet> = ({ status }) => status?.webhooks?.map(writtenBy);

/** Of the webhooks that want a part, the one that has it: who got there first, else the oldest. */
export async function readWinningClaim(
  run: Run,
  part: Part,
  { namespace }: Settings,
): Promise<Claim | undefined> {
  const ranked: [rank: string, Claim][] = [];
  for (const object of await run.list(labelled(configMaps, namespace), { select: claimsIn })) {
    const rivals = claimsIn(object).get(part.object) ?? [];
    for (const { uid, webhook } of rivals.filter((rival) => overlaps(rival, part))) {
      const found = await run.get(allSets, object.metadata.labels?.[SET_LABEL] ?? '', written);
      if (!found || found.metadata.uid !== uid || object.metadata.name !== recordName(found.metadata.name))
        continue;
      const { name: set, creationTimestamp } = found.metadata;
      const entry = webhookStatusOf(found, webhook);
      const registered = entry !== undefined && writtenBy(entry).includes(part.object);
      ranked.push([
        [registered ? 0 : 1, creationTimestamp, set, webhook].join(' '),
        { set, webhook, registered },
      ]);
    }
  }
  return ranked.sort(([a], [b]) => (a < b ? -1 : 1))[0]?.[1];
}
