import type { Conversion } from '../../api/conversion.js';
import { type Finding, finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { hubChangeFault } from '../../conversion/hub.js';
import { type Crd, crds, single } from '../../kube/resources.js';
import type { TriedHandler } from '../../model/acceptance/handler.js';
import { revisionOf } from '../../model/address.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Context } from '../context.js';

const versionsAndStorage: Select<Crd> = ({ metadata, status }) => [
  metadata.generation,
  status?.storedVersions,
];

/** Why `rules` cannot yet replace those of the accepted version. */
export async function judgeHub(
  run: Run,
  { serving }: Pick<Context, 'serving'>,
  accepted: Webhook,
  rules: Conversion,
): Promise<Finding | undefined> {
  // Between two versions, either is as good a hub as the other.
  if (rules.versions.length < 2) return undefined;
  // Only a plugin that has loaded can say what its hub is.
  const earlier = accepted.plugin
    ? run.poll<TriedHandler>(`rules ${revisionOf(accepted)}`, {
        run: () => serving.check(accepted, true),
        delay: () => undefined,
      }).value
    : accepted;
  if (!earlier) return finding('Progressing', 'Checking this version.');
  const { crd: name = '' } = accepted;
  const crd = await run.get(single(crds, name), name, versionsAndStorage);
  const fault = crd && earlier.conversion && hubChangeFault(earlier.conversion, rules, crd);
  return fault ? finding('InvalidConversion', fault) : undefined;
}
