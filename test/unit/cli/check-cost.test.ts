import { expect } from 'chai';
import { createLogger } from '../../../src/cli/logging.js';
import { check } from '../../../src/tools/check/index.js';
import { parseManifests } from '../../../src/manifests/parse.js';
import { setOf } from '../../support/code.js';
import { labelling } from '../../support/webhooks.js';
import { yamlOf } from './command.js';

describe('check --object', () => {
  async function guardsBuiltFor(count) {
    let reads = 0;
    // Only the guard names the operator's account.
    const installation = {
      namespace: 'webhookset-system',
      get serviceAccount() {
        reads++;
        return 'webhookset';
      },
    };
    const files = (...objects) => ({ origin: 'f', ...parseManifests('f', yamlOf(...objects)) });
    const maps = Array.from({ length: count }, (_, at) => ({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: `m-${at}` },
    }));
    const { objects, findings } = await check(files(setOf('shop', labelling('team'))), files(...maps), {
      installation,
      logger: createLogger('error', process.stderr),
      cluster: { offline: true, env: {} },
      modules: { pluginsOf: async () => [], stop: () => [] },
      pluginModules: [],
    });
    expect(findings).to.eql([]);
    expect(objects.filter(({ effects }) => effects[0].changes.length > 0)).to.have.length(count);
    return reads;
  }

  it("builds a webhook's guard once, however many objects there are", async () => {
    expect(await guardsBuiltFor(5))
      .to.equal(await guardsBuiltFor(1))
      .and.be.above(0);
  });
});
