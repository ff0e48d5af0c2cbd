import { mutatingConfigurations, validatingConfigurations } from '../../../kube/resources.js';
import { configurationManifest } from '../../../model/registration/configuration.js';
import { shadowAddress } from '../../backend/shadow.js';
import type { Kind } from './kind.js';
import { desireOwned, observeOwned } from './owned.js';

/** A MutatingWebhookConfiguration or ValidatingWebhookConfiguration for one webhook. */
export const configuration: Kind = {
  dryRunManifests: ({ settings }, target, candidate) =>
    Promise.resolve([
      configurationManifest(
        target,
        candidate,
        settings,
        shadowAddress(target.set, candidate.webhook, settings),
      ),
    ]),

  observe: (run, _, target) =>
    observeOwned(run, target, configuration, [
      [mutatingConfigurations, 'Mutating'],
      [validatingConfigurations, 'Validating'],
    ]),

  async desired(scope, candidate) {
    const { context, target } = scope;
    return [
      await desireOwned(
        scope,
        configurationManifest(target, candidate, context.settings, candidate.shadowConfig),
      ),
    ];
  },
};
