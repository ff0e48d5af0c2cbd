import { expect } from 'chai';
import { revisionOf } from '../../../src/model/address.js';
import { StatusWriter } from '../../../src/controllers/status/writer.js';
import { summarize } from '../../../src/model/summary.js';
import { manualClock } from '../../support/clock.js';
import { memoryCollection, silent } from '../../support/memory.js';
import { assertKstatus, conditionOf } from '../../support/status.js';

describe('the status writer', () => {
  const webhook = { name: 'w', type: 'Validating', url: 'https://a' };
  const [SET, REGISTRATION] = [{ controller: 'set' }, { controller: 'registration' }];
  const reportOf = (reasons) => ({
    generation: 1,
    webhooks: {
      w: {
        fields: { revision: revisionOf(webhook) },
        conditions: Object.fromEntries(
          Object.entries(reasons).map(([type, reason]) => [type, { reason, message: reason }]),
        ),
      },
    },
  });
  const LIVE = reportOf({ BackendReady: 'Answering', Registered: 'Registered' });

  function writing() {
    const [clock, sets, events] = [manualClock(), memoryCollection(), []];
    const client = sets.newClient();
    sets.put({ metadata: { name: 's', uid: 'u', generation: 1 }, spec: { webhooks: [webhook] } });
    const options = {
      clock,
      logger: silent,
      client,
      sets: sets.cache,
      caches: sets.caches(client),
      events: { record: (_, event) => events.push(event) },
    };
    const writer = new StatusWriter({ set: 's', uid: 'u' }, options);
    writer.report(SET, reportOf({ Accepted: 'Accepted' }));
    const ready = () => {
      const set = sets.cache.get('s');
      if (set.status) assertKstatus(set);
      return conditionOf(set.status, 'Ready')?.reason;
    };
    return { clock, sets, client, events, writer, ready };
  }

  it('writes reports that come together once, and nothing for a repeat', async () => {
    const { clock, client, writer, ready } = writing();
    writer.report(REGISTRATION, LIVE);
    await clock.advance(0);
    expect(ready()).to.equal('Ready');
    writer.report(REGISTRATION, structuredClone(LIVE));
    await clock.advance(60_000);
    expect(client.writes).to.have.length(1);
  });

  it('batches progress for 5 s', async () => {
    const { clock, client, writer, ready } = writing();
    writer.report(REGISTRATION, reportOf({ BackendReady: 'Progressing' }));
    await clock.advance(4999);
    expect(client.writes).to.be.empty;
    await clock.advance(1);
    expect(ready()).to.equal('Progressing');
  });

  it('batches it for 2 s for each set that is in progress', async () => {
    const { clock, sets, client, writer } = writing();
    for (let index = 0; index < 9; index++) sets.put({ metadata: { name: `new-${index}`, generation: 1 } });
    writer.report(REGISTRATION, reportOf({ BackendReady: 'Progressing' }));
    await clock.advance(19_999);
    expect(client.writes).to.be.empty;
    await clock.advance(1);
    expect(client.writes).to.have.length(1);
  });

  for (const [what, report, reason] of [
    ['the end of a change', LIVE, 'Ready'],
    [
      'a failure',
      reportOf({ BackendReady: 'ConnectionRefused', Registered: 'Progressing' }),
      'ConnectionRefused',
    ],
  ]) {
    it(`writes ${what} at once, without the progress before it`, async () => {
      const { clock, client, writer, ready } = writing();
      writer.report(REGISTRATION, reportOf({ BackendReady: 'Progressing' }));
      await clock.advance(1000);
      writer.report(REGISTRATION, report);
      await clock.advance(0);
      expect([ready(), client.writes.length]).to.eql([reason, 1]);
    });
  }

  describe("when another replica holds the webhook's Lease", () => {
    const ACCEPTED = { ...reportOf({ Accepted: 'Accepted' }), complete: true };

    it("writes right after that replica's write", async () => {
      const { clock, sets, client, writer, ready } = writing();
      writer.report(SET, ACCEPTED);
      await clock.advance(1000);
      expect(client.writes).to.be.empty;
      const set = sets.cache.get('s');
      sets.put({ ...set, status: summarize(set, [LIVE], '2025-01-01T00:00:00Z') });
      await clock.advance(0);
      expect([ready(), client.writes.length]).to.eql(['Ready', 1]);
    });

    it('waits for it no longer than for any progress', async () => {
      const { clock, writer, ready } = writing();
      writer.report(SET, ACCEPTED);
      await clock.advance(5000);
      expect(ready()).to.equal('Progressing');
    });
  });

  it('records one Warning for a failure, once it is written', async () => {
    const { clock, client, events, writer } = writing();
    client.down = true;
    writer.report(REGISTRATION, reportOf({ BackendReady: 'TimedOut' }));
    await clock.advance(1000);
    expect(events).to.be.empty;
    client.down = false;
    await clock.advance(60_000);
    expect(events.map(({ type, reason }) => [type, reason])).to.eql([['Warning', 'TimedOut']]);
  });

  it('restores a status that someone erased, but not for a reconciler that has withdrawn', async () => {
    const { clock, sets, writer, ready } = writing();
    const erase = () => (sets.put({ ...sets.cache.get('s'), status: undefined }), clock.advance(100));
    writer.report(REGISTRATION, LIVE);
    await clock.advance(100);
    await erase();
    expect(ready()).to.equal('Ready');
    writer.withdraw(REGISTRATION);
    await clock.advance(100);
    expect(ready()).to.equal('Ready');
    await erase();
    expect(ready()).to.equal('Progressing');
  });

  it('writes nothing to a later set of the same name', async () => {
    const { clock, sets, client } = writing();
    sets.remove('s');
    sets.put({ metadata: { name: 's', uid: 'other', generation: 1 }, spec: { webhooks: [webhook] } });
    await clock.advance(60_000);
    expect(client.writes).to.be.empty;
  });
});
