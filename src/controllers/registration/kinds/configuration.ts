import { mutatingConfigurations, validatingConfigurations } from '../../../kube/resources.js';
import { configurationManifest } from '../../../model/registration/configuration.js';
import { shadowAddress } from '../../backend/shadow.js';
import type { Kind } from './kind.js';
import { desireOwned, observeOwned } from './owned.js';

/** A MutatingWebhookConfiguration or ValidatingWebhookConfiguration for one webhook. */
export const configuration: Kind = {
  dryRunManifests({ settings }, target, candidate) {
    const shadowConfig = shadowAddress(target.set, candidate.webhook, settings);
    return Promise.resolve([configurationManifest(target, candidate, settings, shadowConfig)]);
  },

  observe: (run, _, target) =>
    observeOwned(run, target, configuration, [
      [mutatingConfigurations, 'Mutating'],
      [validatingConfigurations, 'Validating'],
    ]),

  async desired(scope, candidate) {
    const { context, target } = scope;
    const manifest = configurationManifest(target, candidate, context.settings, candidate.shadowConfig);
    return [await desireOwned(scope, manifest)];
  },
};
