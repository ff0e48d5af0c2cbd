import { expect } from 'chai';
import { BANNER } from '../../../src/plugins/code/load.js';
import { setOf } from '../../support/code.js';
import { crdOf, object, string } from '../conversion/widgets.js';
import { command, yamlOf } from './command.js';

const PLUGIN = `${BANNER}
import { defineConversion, resource } from 'webhookset';
export default defineConversion({
  name: 'mine',
  wants: { caches: {
    tiers: { resource: resource('example.com/v1', 'Tier', 'tiers') },
    nodes: { resource: resource('v1', 'Node', 'nodes') },
  } },
  hub: 'v2',
  versions: [{ name: 'v1', toHub({ metadata }, to, { caches: { tiers, nodes } }) {
    to.spec = { found: tiers.get('a', metadata.namespace)?.spec.speed + ' ' + nodes.get('a')?.kind };
  } }],
});`;

describe('the caches of a conversion under check, with no cluster', () => {
  it("hold the files' objects as the API server would store them", async () => {
    const widgets = crdOf({
      v1: object({ spec: object({}) }),
      v2: object({ spec: object({ found: string }) }),
    });
    const tiers = crdOf({ v1: object({ spec: object({ speed: { ...string, default: 'slow' } }) }) });
    tiers.metadata.name = 'tiers.example.com';
    tiers.spec.names = { kind: 'Tier', plural: 'tiers' };
    for (const crd of [widgets, tiers]) crd.spec.scope = 'Namespaced';
    const one = (kind, apiVersion = 'example.com/v1') => ({
      apiVersion,
      kind,
      metadata: { name: 'a' },
      spec: {},
    });
    const webhook = { name: 'a', type: 'Conversion', crd: widgets.metadata.name, plugin: { name: 'mine' } };
    const { stdout } = await command('check -f f --object widget --samples 1 --plugin ./mine.mjs', {
      f: yamlOf(setOf('shop', webhook), widgets, tiers, one('Tier'), one('Node', 'v1')),
      widget: yamlOf(one('Widget')),
      'mine.mjs': PLUGIN,
    });
    expect(stdout).to.include('+ /spec/found: "slow Node"');
  });
});
