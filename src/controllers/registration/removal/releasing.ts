import { type Finding, finding } from '../../../api/reasons.js';
import { FORCE_DELETE_ANNOTATION } from '../../../api/webhookset.js';
import { type Crd, crds } from '../../../kube/resources.js';
import { sameHostObject } from '../../../model/registration/forms.js';
import type { Registration, Scope } from '../kinds/kind.js';
import { liveVersion } from '../versions.js';
import type { Removal } from './removal.js';

/** Takes a conversion out of its CRD once that loses no data, which may be long after its set was deleted. */
export const releasing: Removal = {
  attends: () => true,

  async release(pass, current, maintain) {
    const removed = pass.versions.filter((one) => !(current && sameHostObject(one, current)));
    let held: Finding | null = null;
    for (const registration of pass.observed.filter(({ selfSufficient }) => !selfSufficient)) {
      const versions = removed.filter((version) => pass.registrations.of(version).includes(registration));
      const live = liveVersion(versions, pass.registrations, pass.status?.route);
      const reason = live && (await releaseCrd(pass, registration));
      if (!reason) continue;
      held = reason;
      // It goes on serving, so its caBundle has to go on following the CA.
      await maintain(live);
    }
    return { Released: held };
  },
};

/** Resolves to the reason why the conversion has to stay, if it has to. */
async function releaseCrd(
  { context, set, confirmRecord }: Scope,
  { object }: Registration,
): Promise<Finding | undefined> {
  const { name } = object.metadata;
  const inUse = versionsInUse(object as Crd);
  if (inUse.length > 1 && set.metadata.annotations?.[FORCE_DELETE_ANNOTATION] !== 'true') {
    return finding(
      'ConversionStillNeeded',
      `CRD ${name} still serves or stores ${inUse.join(', ')}, so its conversion keeps running. Retire all but one version with webhookset migrate, give the CRD another conversion, or annotate the set with ${FORCE_DELETE_ANNOTATION}=true to switch it to None, which can lose data.`,
    );
  }
  await confirmRecord();
  await context.client.patch(crds, object, [
    { op: 'add', path: '/spec/conversion', value: { strategy: 'None' } },
  ]);
  context.recordEvent('Released', `Set the conversion strategy of CRD ${name} to None.`);
  return undefined;
}

/** The versions that a client or etcd may hold. With more than one, None would silently prune fields. */
const versionsInUse = ({ spec, status }: Crd): string[] => [
  ...new Set([
    ...spec.versions.filter(({ served, storage }) => served || storage).map(({ name }) => name),
    ...(status?.storedVersions ?? []),
  ]),
];
