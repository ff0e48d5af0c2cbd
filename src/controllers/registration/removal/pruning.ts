import { finding } from '../../../api/reasons.js';
import { formOf } from '../../../model/registration/forms.js';
import type { Client } from '../../../kube/client.js';
import type { Registration } from '../kinds/kind.js';
import type { Pass, Removal } from './removal.js';

// The API server follows each resource with a watch of its own, so it may see the old object go before the new one comes.
const RESOURCE_OVERLAP = 2000;

const DISABLED = finding(
  'Disabled',
  'It is disabled, so the API server does not call it. Remove disabled to register it.',
);

async function remove({ onDeleted }: Pass, client: Client, registrations: Registration[]): Promise<void> {
  for (const registration of registrations) {
    await client.delete(registration.resource, registration.object);
    onDeleted(registration);
  }
}

/** Deletes objects of our own. Those of a removed webhook are left to `Pruner`, and of a deleted set to the garbage collector. */
export const pruning: Removal = {
  attends: ({ metadata }) => !metadata.deletionTimestamp,

  async disable(pass, current) {
    // Read from the spec itself, so that the emergency switch depends on no other controller.
    if (!(pass.specified ?? current)?.disabled) return undefined;
    await remove(pass, pass.context.client.with({ urgent: true }), pass.observed);
    return {
      fields: {
        route: undefined,
        exemptions: undefined,
        exceptions: undefined,
        selectorAdditions: undefined,
      },
      conditions: { Registered: DISABLED, BackendReady: null },
    };
  },

  // Also in a suspended set, or an edit that was under way would leave its earlier registration in force.
  async replace(pass, webhook, written, confirm) {
    const replaced = pass.observed.filter((one) => !written.some(({ existing }) => existing === one.object));
    if (replaced.length === 0) return undefined;
    // The new one is there before the old one goes, so no request slips between them.
    const seamless =
      formOf(webhook).pickupTime === 0 && replaced.every(({ resource }) => resource === written[0]?.resource);
    if (!seamless && !pass.run.elapsed(`overlap ${written.map(({ name }) => name).join()}`, RESOURCE_OVERLAP))
      return finding('Progressing', 'Its earlier registration overlaps with the new one for a moment.');
    await confirm();
    await remove(pass, pass.context.client, replaced);
    return undefined;
  },
};
