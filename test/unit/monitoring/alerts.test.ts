import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { run } from '../../../hack/control-plane/index.js';
import { promtool } from '../../../hack/promtool.js';
import { alerts, panelQueries, ruleFile } from '../../support/monitoring.js';

const DAY = 86_400;
const SET = 'set="shop"';
const HOOK = `${SET},webhook="team"`;
const steady = (value) => `${value}+0x90`;
const perMinute = (count) => `0+${count}x90`;

const UP = 'up{job="webhookset"}';
const LEASES = 'webhookset_leases_held{job="webhookset"}';
const READY = `webhookset_set_ready{${SET}}`;
const ROTATING = `webhookset_ca_rotating{${SET}}`;
const CA = `webhookset_ca_expiry_timestamp_seconds{${SET}}`;
const LEAF = `webhookset_certificate_expiry_timestamp_seconds{${HOOK}}`;
const SERVED = `webhookset_served_certificate_expiry_timestamp_seconds{${HOOK}}`;
const BUNDLE = `webhookset_ca_bundle_expiry_timestamp_seconds{${HOOK}}`;
const PENDING = `webhookset_certificate_reload_pending{${HOOK}}`;
const STALE = `webhookset_certificate_stale{${HOOK}}`;
const BACKEND = `webhookset_backend_ready{${HOOK}}`;
const FAILING = `webhookset_calls_failing{${HOOK}}`;
const DISABLED = `webhookset_webhook_disabled{${HOOK}}`;
const EXCEPTION = `webhookset_exception_expiry_timestamp_seconds{${HOOK}}`;
const RETRIES = `webhookset_reconcile_retries_total{controller="mutating-webhook-controller",${HOOK}}`;
const CRASHES = 'webhookset_plugin_crashes_total{cause="exit"}';
const calls = (outcome) => `webhookset_calls_total{${HOOK},outcome="${outcome}"}`;
const within = (le) => `webhookset_call_duration_seconds_bucket{${HOOK},le="${le}"}`;

const HEALTHY = {
  [UP]: steady(1),
  [LEASES]: steady(1),
  [READY]: steady(1),
  [ROTATING]: steady(0),
  [CA]: steady(122 * DAY),
  [LEAF]: steady(30 * DAY),
  [SERVED]: steady(30 * DAY),
  [BUNDLE]: steady(31 * DAY),
  [PENDING]: steady(0),
  [STALE]: steady(0),
  [BACKEND]: steady(1),
  [FAILING]: steady(0),
  [DISABLED]: steady(0),
  [EXCEPTION]: steady(8 * DAY),
  [RETRIES]: perMinute(0.2),
  [CRASHES]: steady(1),
  [calls('patched')]: perMinute(99),
  [calls('error')]: perMinute(1),
  [within('0.5')]: perMinute(100),
  [within('2.5')]: perMinute(100),
  [within('+Inf')]: perMinute(100),
};

// What differs from health on two replicas (a list gives each its own), and the one alert that then fires.
const CASES = [
  ['all is well', {}],
  ['one replica is down', { [UP]: [steady(0), steady(1)] }],
  ['one replica holds every Lease', { [LEASES]: [steady(0), steady(2)] }],
  ['there is no set to hold a Lease for', { [LEASES]: steady(0), [READY]: [] }],
  [
    'one replica has a stale view',
    { [LEAF]: [steady(0), steady(30 * DAY)], [READY]: [steady(0), steady(1)] },
  ],
  ['a webhook denies most calls', { [calls('denied')]: perMinute(900) }],
  ['a backend has just gone down', { [BACKEND]: '1+0x85 0+0x4' }],
  ['every replica is down', { [UP]: steady(0) }, 'OperatorDown'],
  ['there is no replica to scrape', { [UP]: [] }, 'OperatorDown'],
  ['nobody holds a Lease', { [LEASES]: steady(0) }, 'NoLeasesHeld'],
  ['calls fail', { [calls('error')]: perMinute(10) }, 'CallsFailing'],
  ['calls time out', { [calls('timeout')]: perMinute(10) }, 'CallsFailing'],
  ['a plugin has crashed once', { [CRASHES]: '0+0x85 1+0x4' }, 'PluginCrashing'],
  ['calls are slow', { [within('0.5')]: perMinute(95) }, 'CallsSlow'],
  ['a backend shakes hands and fails its calls', { [FAILING]: steady(1) }, 'NotAnswering'],
  ['a backend stays down', { [BACKEND]: steady(0) }, 'BackendDown'],
  [
    'a certificate was not renewed',
    { [LEAF]: steady(6 * DAY), [SERVED]: steady(6 * DAY) },
    'CertificateExpiring',
  ],
  ['a served certificate ends before its Secret', { [SERVED]: steady(6 * DAY) }, 'ServedCertificateExpiring'],
  [
    'a served certificate has no Secret',
    { [SERVED]: steady(6 * DAY), [LEAF]: [] },
    'ServedCertificateExpiring',
  ],
  ['a reload has taken nine minutes', { [PENDING]: '0+0x80 1+0x9' }],
  ['a reload has taken ten minutes', { [PENDING]: '0+0x79 1+0x10' }, 'ReloadPending'],
  ['a served certificate is stale', { [STALE]: steady(1) }, 'CertificateStale'],
  ['a provided CA nears its end', { [BUNDLE]: steady(29 * DAY) }, 'CABundleExpiring'],
  ['a CA was not rotated', { [CA]: steady(29 * DAY) }, 'CAExpiring'],
  ['a rotation does not end', { [ROTATING]: steady(1) }, 'RotationStuck'],
  ['a webhook was disabled 59 minutes ago', { [DISABLED]: '0+0x30 1+0x59' }],
  ['a webhook was disabled an hour ago', { [DISABLED]: '0+0x29 1+0x60' }, 'WebhookDisabled'],
  ['an exception nears its end', { [EXCEPTION]: steady(6 * DAY) }, 'ExceptionExpiring'],
  ['a set stays unready', { [READY]: steady(0) }, 'NotReady'],
  ['a reconciler retries at its longest backoff', { [RETRIES]: [perMinute(4)] }, 'ReconcileFailing'],
];

describe('monitoring, under promtool', () => {
  let dir, program;
  before('fetch promtool', async function () {
    this.timeout(600_000);
    program = await promtool();
    dir = await mkdtemp(join(tmpdir(), 'promtool-'));
    await writeFile(join(dir, 'rules.yaml'), stringify(ruleFile));
  });
  after(() => dir && rm(dir, { recursive: true }));

  async function judge(verb, content) {
    const path = join(dir, 'input.yaml');
    await writeFile(path, stringify(content));
    return run(program, [verb, 'rules', path]);
  }

  it('has valid alert rules', async () => {
    expect(await judge('check', ruleFile)).to.include(`SUCCESS: ${alerts.length} rules found`);
  });

  it('has a valid query in every panel', async () => {
    const rules = panelQueries.map(({ expr }, index) => ({ record: `panel:${index}`, expr }));
    const verdict = await judge('check', { groups: [{ name: 'panels', rules }] });
    expect(verdict).to.include(`SUCCESS: ${rules.length} rules found`);
  });

  it('has a case for every alert', () => {
    const fired = new Set(CASES.flatMap(([, , name]) => (name ? `WebhookSet${name}` : [])));
    expect([...fired]).to.have.members(alerts.map(({ alert }) => alert));
  });

  for (const [situation, changes, name] of CASES) {
    it(`fires ${name ? `${name} once` : 'nothing'} when ${situation}`, async () => {
      const input_series = Object.entries({ ...HEALTHY, ...changes }).flatMap(([series, given]) =>
        (Array.isArray(given) ? given : [given, given]).map((values, pod) => ({
          series: series.replace('}', `,pod="${pod}"}`),
          values,
        })),
      );
      const firing = {
        expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
        eval_time: '90m',
        exp_samples: name ? [{ labels: `{alertname="WebhookSet${name}"}`, value: 1 }] : [],
      };
      const tests = [{ interval: '1m', input_series, promql_expr_test: [firing] }];
      expect(await judge('test', { rule_files: ['rules.yaml'], tests })).to.include('SUCCESS');
    });
  }
});
