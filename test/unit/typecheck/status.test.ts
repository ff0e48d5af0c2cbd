import { expect } from 'chai';
import { statusOf } from '../../../src/controllers/typecheck/status.js';
import { observe } from '../../../src/typecheck/observation.js';
import { Verdicts, warningAt } from '../../../src/typecheck/report.js';
import { check, on, policy } from './support.js';

const statusFor = async (resource, expressions) =>
  statusOf(await check(policy(on(resource), expressions)), 3);

const TYPO =
  "policy.validations[0].expression (v1 Pod): undefined field 'hostPDI' in object.spec; did you mean 'hostPID'?";

describe('the status of a type check', () => {
  for (const [resource, expression, reason, message] of [
    ['pods', 'object.spec.hostPID', 'TypeChecked', 'No mistake was found for v1 Pod.'],
    ['pods', 'object.spec.hostPDI', 'TypeMismatch', `Found 1 mistake; see typeWarnings. ${TYPO}`],
    [
      'widgets.example.com',
      'object.spec.config.on == true',
      'TypeChecked',
      'No mistake was found for example.com/v1 Widget. Not checked: policy.validations[0].expression (object.spec.config.on has no schema).',
    ],
    [
      'things.example.org',
      'object.spec.size > 0',
      'NotChecked',
      "No mistake was found in what could be checked. Not checked: rules[0] (no resource 'things' is known in group 'example.org').",
    ],
  ]) {
    it(`is ${reason} for ${expression} on ${resource}`, async () => {
      expect((await statusFor(resource, expression)).conditions.TypeChecked).to.eql({ reason, message });
    });
  }

  it('stays True with only warnings, and lists errors before them', async () => {
    const warning = warningAt(['rules'], 'it never acts');
    expect(statusOf({ findings: [warning], unchecked: [], kinds: [] }, 0)).to.eql({
      fields: { typeWarnings: [{ fieldRef: 'spec.webhooks[0].rules', warning: 'it never acts' }] },
      conditions: { TypeChecked: { reason: 'TypeChecked', message: 'Found 1 warning; see typeWarnings.' } },
    });
    const report = await check(policy(on('pods'), 'object.spec.hostPDI'));
    const { fields, conditions } = statusOf({ ...report, findings: [warning, ...report.findings] }, 0);
    expect(fields.typeWarnings[1].warning).to.equal('it never acts');
    expect(conditions.TypeChecked).to.eql({
      reason: 'TypeMismatch',
      message: `Found 1 mistake and 1 warning; see typeWarnings. ${TYPO}`,
    });
  });

  it('lists ten warnings, and counts the rest', async () => {
    const { fields, conditions } = await statusFor('pods', Array(12).fill('object.spec.hostPDI'));
    expect(fields.typeWarnings).to.have.length(10);
    expect(fields.typeWarnings[9].fieldRef).to.equal('spec.webhooks[3].policy.validations[9].expression');
    expect(conditions.TypeChecked.message).to.match(/^Found 12 mistakes; see typeWarnings for the first 10/);
  });

  it('lists fewer when they are large', async () => {
    const wide = `'${'語'.repeat(500)}'`;
    const { fields } = await statusFor('pods', Array(12).fill(`${wide} + object.x + ${wide} == ''`));
    expect(fields.typeWarnings.length).to.be.within(1, 9);
  });
});

describe('what two kinds make of one place', () => {
  const remarks = {
    fine: {},
    error: { problem: () => 'wrong' },
    'harmless error': { problem: () => 'wrong', harmless: true },
    warning: { problem: () => 'idle', severity: 'warning' },
    'harmless warning': { problem: () => 'idle', severity: 'warning', harmless: true },
  };
  for (const [a, b, expected] of [
    ['warning', 'fine', ['warning A: idle']],
    ['warning', 'error', ['error B: wrong']],
    ['warning', 'harmless error', ['warning A: idle']],
    ['harmless warning', 'harmless error', ['warning A: idle']],
    ['harmless warning', 'fine', []],
  ]) {
    it(`weighs ${a} against ${b}`, () => {
      const verdicts = new Verdicts();
      const source = { path: ['defaults', 0], text: '' };
      verdicts.add([observe(source, 0, undefined, remarks[a])], 'A');
      verdicts.add([observe(source, 0, undefined, remarks[b])], 'B');
      const { findings } = verdicts.conclude();
      expect(findings.map(({ severity = 'error', text }) => `${severity} ${text}`)).to.eql(expected);
    });
  }
});
