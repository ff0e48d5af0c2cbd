import { expect } from 'chai';
import { revisionOf } from '../../../src/model/address.js';
import { summarize } from '../../../src/model/summary.js';
import { assertKstatus, conditionOf, entryOf } from '../../support/status.js';
import { labelling } from '../../support/webhooks.js';

const HEALTHY = {
  Accepted: 'Accepted',
  CertificateReady: 'Issued',
  BackendReady: 'Answering',
  Registered: 'Registered',
};
const [a, b] = [labelling('a'), labelling('b')];

const setOf = (webhooks, generation = 1, status = undefined) => ({
  metadata: { generation },
  spec: { webhooks },
  status,
});
const report = (webhook, reasons = {}, generation = 1, message = 'because') => ({
  generation,
  webhooks: {
    [webhook.name]: {
      fields: { revision: revisionOf(webhook) },
      conditions: Object.fromEntries(
        Object.entries({ ...HEALTHY, ...reasons }).map(([type, reason]) => [
          type,
          reason && { reason, message },
        ]),
      ),
    },
  },
});
const written = (set, reports, now = 'then') => {
  const after = { ...set, status: summarize(set, reports, now) };
  assertKstatus(after);
  return after;
};
const headline = ({ status }) =>
  `${status.conditions.map(({ type, reason }) => `${type}:${reason}`).at(-1)} ${status.webhooksReady}`;

describe('the summary of a set', () => {
  for (const [what, second, reasons, expected] of [
    ['is Ready when every webhook is', b, {}, 'Ready:Ready 2/2'],
    [
      'waits for a condition that nobody has reported',
      b,
      { CertificateReady: null },
      'Reconciling:Progressing 1/2',
    ],
    [
      'names the cause, not its consequence',
      b,
      { BackendReady: 'NoEndpoints', Registered: 'WaitingForBackend' },
      'Reconciling:NoEndpoints 1/2',
    ],
    [
      'stalls on what needs an edit',
      b,
      { Accepted: 'InvalidSpec', BackendReady: 'NoEndpoints' },
      'Stalled:InvalidSpec 1/2',
    ],
    [
      'does not count a disabled webhook',
      { ...b, disabled: true },
      { Accepted: 'InvalidSpec', Registered: 'Disabled' },
      'Ready:Ready 1/1',
    ],
    [
      'waits until a disabled webhook is unregistered',
      { ...b, disabled: true },
      {},
      'Reconciling:Progressing 1/1',
    ],
    ['stalls on a type mismatch', b, { TypeChecked: 'TypeMismatch' }, 'Stalled:TypeMismatch 1/2'],
    [
      'is not held back by a type check that could not run',
      b,
      { TypeChecked: 'NotChecked' },
      'Ready:Ready 2/2',
    ],
  ]) {
    it(what, () =>
      expect(headline(written(setOf([a, second]), [report(a), report(second, reasons)]))).to.equal(expected),
    );
  }

  it('is not Ready for a generation, or a version, that a webhook has not reached', () => {
    const { status } = written(setOf([a, b]), [report(a), report(b)]);
    const edited = labelling('b', 'edited');
    const lagging = written(setOf([a, edited], 2, status), [report(a), report(b, {}, 2)]);
    expect(headline(lagging)).to.equal('Reconciling:Progressing 0/2');
    expect(conditionOf(entryOf(lagging, 'a'), 'Ready')).to.include({ status: 'True', observedGeneration: 1 });
    expect(headline(written(lagging, [report(a, {}, 2), report(edited, {}, 2)]))).to.equal('Ready:Ready 2/2');
  });

  it('does not pass for Ready between two reports of a type mismatch', () => {
    const { status } = written(setOf([a]), [report(a, { TypeChecked: 'TypeMismatch' })]);
    expect(headline(written(setOf([a], 2, status), [report(a, {}, 2)]))).to.equal(
      'Reconciling:Progressing 0/1',
    );
  });

  it("keeps another replica's entries, and moves a transition time only with its status", () => {
    const first = written(setOf([a, b]), [report(a, { BackendReady: 'TimedOut' }), report(b)], 'first');
    expect(written(first, [report(b)], 'second').status).to.eql(first.status);
    const second = written(first, [report(a, { BackendReady: 'NoEndpoints' })], 'second');
    expect(conditionOf(second.status, 'Ready')).to.include({
      reason: 'NoEndpoints',
      lastTransitionTime: 'first',
    });
    expect(conditionOf(written(second, [report(a)], 'third').status, 'Ready').lastTransitionTime).to.equal(
      'third',
    );
  });

  it('caps a message', () => {
    const { status } = written(setOf([a]), [report(a, { Accepted: 'InvalidSpec' }, 1, '😀'.repeat(5000))]);
    expect([...conditionOf(status, 'Ready').message]).to.have.length(1024);
  });
});
