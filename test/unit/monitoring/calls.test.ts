import { expect } from 'chai';
import { Registry } from 'prom-client';
import { CallMetrics } from '../../../src/operator/call-metrics.js';
import { samplesOf } from '../../support/metrics.js';

describe('call metrics', () => {
  it('show every call at each scrape, however they fall into batches', async () => {
    const registry = new Registry();
    const { value: meter, release } = new CallMetrics(registry).meter('shop', 'team');
    const scrape = async () =>
      samplesOf(await registry.metrics())
        .filter(({ name }) => !name.endsWith('_bucket'))
        .map(({ value }) => value);
    let total = 0;
    for (const calls of [1, 0, 128, 300]) {
      for (let call = 0; call < calls; call++) meter.observe('patched', 0.5);
      total += calls;
      expect(await scrape()).to.eql([total, total / 2, total]);
    }
    meter.observe('denied', 1);
    release();
    expect(await scrape()).to.eql([]);
  });
});
