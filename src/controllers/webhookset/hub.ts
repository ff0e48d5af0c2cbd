import type { Conversion } from '../../api/conversion.js';
import { CHECKING, type Finding, finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { FORCE_HUB_ANNOTATION } from '../../api/webhookset.js';
import { hubChangeFault } from '../../conversion/hub.js';
import { type Crd, crds, single } from '../../kube/resources.js';
import type { TriedHandler } from '../../model/acceptance/handler.js';
import { revisionOf } from '../../model/address.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Context, SetTarget } from '../context.js';
import { readSet } from '../objects/ownership.js';

const versionsAndStorage: Select<Crd> = ({ metadata, status }) => [
  metadata.generation,
  status?.storedVersions,
];

/** Why `rules` cannot yet replace those of the accepted version. */
export async function judgeHub(
  run: Run,
  { serving }: Pick<Context, 'serving'>,
  target: SetTarget,
  accepted: Webhook,
  rules: Conversion,
): Promise<Finding | undefined> {
  // Between two versions, either is as good a hub as the other.
  if (rules.versions.length < 2) return undefined;
  if ((await readSet(run, target))?.metadata.annotations?.[FORCE_HUB_ANNOTATION] === rules.hub)
    return undefined;
  // Only a plugin that has loaded can say what its hub is.
  const earlier = accepted.plugin
    ? run.poll<TriedHandler>(`rules ${revisionOf(accepted)}`, {
        run: () => serving.check(accepted, true),
        delay: () => undefined,
      }).value
    : accepted;
  if (!earlier) return CHECKING;
  const { crd: name = '' } = accepted;
  const crd = await run.get(single(crds, name), name, versionsAndStorage);
  const fault = crd && earlier.conversion && hubChangeFault(earlier.conversion, rules, crd);
  const force = `To change it anyway, annotate the set with ${FORCE_HUB_ANNOTATION}=${rules.hub}.`;
  return fault ? finding('InvalidConversion', `${fault} ${force}`) : undefined;
}
