import { type Finding, finding } from '../../api/reasons.js';
import { isAdmission, type Webhook } from '../../api/webhook.js';
import { backoff, type Clock } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import type { Client } from '../../kube/client.js';
import {
  configMaps,
  mutatingConfigurations,
  secrets,
  single,
  validatingConfigurations,
} from '../../kube/resources.js';
import { stageOf } from '../../model/modes/index.js';
import { verifyChain } from '../../pki/verify.js';
import type { Check } from '../../runtime/poll.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Settings } from '../../model/settings.js';
import { decodeCaBundle } from '../../pki/certificate.js';
import { servingPair } from '../state/trust.js';
import {
  type Caller,
  reachCheckObject,
  SYSTEM_NAME,
  systemAddress,
  systemConfigurationName,
} from '../system/manifests.js';
import { readEndpoints } from './service.js';
import { type Outcome, type ReachResult, reachResultOf } from './reach-outcome.js';

/** How long an outcome must repeat to count. A new Service or configuration takes a moment to work. */
const STABLE_AFTER: Record<Outcome, number> = {
  reached: 0,
  refused: 0,
  forbidden: 0,
  blocked: 2000,
  misdirected: 2000,
  untrusted: 10_000,
  inconclusive: 10_000,
};
// While our own certificate and caBundle do not match. It is long enough for another replica to take over their repair.
const STABLE_WHILE_ISSUING = 60_000;

const FAILURES: Outcome[] = ['blocked', 'misdirected', 'untrusted'];

// A client certificate expires, and either side's file may change.
const RECHECK_CERTIFICATE = 10_000;

const WHY_UNCHECKED: Partial<Record<Outcome, string>> = {
  forbidden: 'its dry run of a ConfigMap in its own namespace was refused',
  inconclusive: `the API server did not call its webhook ${SYSTEM_NAME}`,
};

const unchecked = (why: string): string =>
  ` Whether the API server can reach the operator was not checked: ${why}.`;

const refused = (caller: Caller, cause = 'no cause given'): Finding =>
  finding(
    'ClientCertificateRefused',
    `The operator refuses the API server's client certificate (${cause}), so every call fails. Give ${caller}AdmissionWebhook a kubeconfig with a certificate of --client-ca, or drop that flag.`,
  );

function blocked({ external, webhookPort }: Settings, answer: string | undefined): Finding {
  if (answer) {
    const route = external
      ? `--external-address ${external.host}:${external.port}`
      : `Service ${SYSTEM_NAME}`;
    return finding(
      'APIServerBlocked',
      `The API server's call to the operator is answered with ${answer}. Check where ${route} leads from the control plane, and take any proxy or service mesh off port ${external?.port ?? webhookPort}.`,
    );
  }
  const remedy = external
    ? `Check --external-address, and let the control plane through the firewall to ${external.host} on port ${external.port}.`
    : `Let the control plane through the firewall and any NetworkPolicy to the operator's pods on port ${webhookPort}. A private GKE cluster allows only 443 and 10250: see the component port-10250.`;
  return finding('APIServerBlocked', `The API server cannot reach the operator. ${remedy}`);
}

interface Observation extends ReachResult {
  since: number;
  settled: boolean;
}

/** Whether the API server can call the operator. The operator's own probes do not cross the same firewalls. */
export class Reachability {
  /** A sentence for BackendReady if the latest check showed nothing, else empty. */
  caveat = '';
  private everPassed = false;

  constructor(private readonly options: { client: Client; clock: Clock; settings: Settings }) {}

  /** One check serves all webhooks that wait for it. Undefined while it is under way. */
  async observe(run: Run, webhook: Webhook, registered: boolean): Promise<Finding | 'passed' | undefined> {
    const verified = Boolean(this.options.settings.verifiesCallers) && isAdmission(webhook);
    // A step back in a rollout is registered without a check, and behind a firewall it would delay every request.
    const checked = registered && (this.everPassed || stageOf(webhook).length === 0);
    if (checked && !verified) return 'passed';
    const caller = verified && webhook.type === 'Mutating' ? 'Mutating' : 'Validating';
    // A call to a Service without endpoints fails as one through a firewall does.
    if (!Array.isArray(await readEndpoints(run, systemAddress(this.options.settings)))) {
      if (!run.elapsed('system endpoints', STABLE_AFTER.inconclusive)) return undefined;
      this.caveat = unchecked(`Service ${SYSTEM_NAME} is missing or has no ready endpoint`);
      return 'passed';
    }
    // What a check showed under another certificate or caBundle does not count.
    const { id, issuing } = await this.readCertificate(run, caller);
    const observed = run.poll(`reachability ${caller} ${id}`, this.check(caller, issuing)).value;
    if (!observed?.settled) return undefined;
    const { outcome, cause } = observed;
    if (outcome === 'refused' && isAdmission(webhook)) return refused(caller, cause);
    const failed = FAILURES.includes(outcome);
    this.everPassed ||= !failed;
    return failed && !checked ? blocked(this.options.settings, cause) : 'passed';
  }

  /** The system webhook's certificate is `issuing` until the caBundle of its configuration verifies it. */
  private async readCertificate(run: Run, caller: Caller): Promise<{ id: string; issuing: boolean }> {
    const { clock, settings } = this.options;
    const name = systemConfigurationName(settings);
    const resource = caller === 'Mutating' ? mutatingConfigurations : validatingConfigurations;
    const caBundle = (await run.get(single(resource, name), name))?.webhooks?.[0]?.clientConfig.caBundle;
    const secret = await run.get(single(secrets, SYSTEM_NAME, settings.namespace), SYSTEM_NAME);
    const served = secret && servingPair(secret)?.certificate;
    return {
      id: digest([served?.fingerprint, caBundle]),
      issuing: !served || !('path' in verifyChain([served], decodeCaBundle(caBundle), clock.now())),
    };
  }

  private readonly check = (caller: Caller, issuing: boolean): Check<Observation> => ({
    run: async (previous) => {
      const { client, clock, settings } = this.options;
      const started = clock.monotonic();
      const error = await client
        .dryRun(configMaps, reachCheckObject(settings, caller))
        .catch((thrown: unknown) => thrown);
      const { outcome, cause } = reachResultOf(error);
      // Calls that fail in turns, as behind a balancer, count as one failure.
      const same =
        previous &&
        (previous.outcome === outcome || [previous.outcome, outcome].every((one) => FAILURES.includes(one)));
      const since = same ? previous.since : started;
      const wait = issuing && outcome === 'untrusted' ? STABLE_WHILE_ISSUING : STABLE_AFTER[outcome];
      // Measured between the starts of checks, so that one slow failure is not enough.
      const settled = started - since >= wait;
      const why = WHY_UNCHECKED[outcome];
      if (settled) this.caveat = why ? unchecked(why) : '';
      return { outcome, cause, since, settled };
    },
    delay: ({ outcome, settled }, repeats) => {
      if (!settled) return backoff(repeats, 20, 500);
      if (FAILURES.includes(outcome) || outcome === 'refused') return backoff(repeats, 500, 5000);
      return this.options.settings.verifiesCallers ? RECHECK_CERTIFICATE : undefined;
    },
  });
}
