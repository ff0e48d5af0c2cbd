import { isHosted, type Webhook } from '../../api/webhook.js';
import { backoff } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import { stageOf } from '../../model/modes/index.js';
import type { ChainValidity } from '../../pki/verify.js';
import type { Check } from '../../runtime/poll.js';
import type { Run } from '../../runtime/reconciler.js';
import type { Context } from '../context.js';
import type { Endpoint } from '../../kube/backend/endpoints.js';
import type { Probe, ProbeResult } from '../../kube/backend/probe.js';

type Observer = Pick<Context, 'clock' | 'prober' | 'set'>;
type Expectation = Omit<Probe, 'host' | 'port' | 'timeout'>;

interface Observation extends ProbeResult {
  /** Handshakes in a row have disagreed, so one of several servers may lag. */
  mixed?: boolean;
}

const RECHECK = 10_000;
// Hosted webhooks share endpoints. While one answers other probes, only one in this many rechecks is a probe.
const RECHECKS_PER_PROBE = { builtIn: 40, plugin: 2 };

// Behind a load balancer each handshake may reach another server, so several in a row must succeed. A failure ends the
// streak, so a long one runs in full only once. It must be long where retries go on for days, since one lucky streak
// would drop a CA that is still needed.
const SHORT_STREAK = 3;
const LONG_STREAK = 128;
// About five seconds of retries.
const TRIES_UNTIL_LATE = 8;
// About a minute, as our own replicas may have a thousand certificates to load.
const TRIES_UNTIL_HOSTED_LATE = 28;

interface ProbePolicy {
  name: string;
  /** Of this many routine checks, only one is a probe while the endpoint answers other probes. */
  probeEvery: number;
  /** How many handshakes in a row must succeed behind a balancer. */
  streak: (previous: Observation | undefined, repeats: number) => number;
  /** Whether one failure after a success gets a second try. */
  retryOnce: boolean;
}

const answers = (result: ProbeResult | undefined): boolean => result?.reason === 'Answering';

const probeEndpoint = (
  { prober, set }: Observer,
  { host, port, timeout }: Endpoint,
  expectation: Expectation,
  signal: AbortSignal,
): Promise<ProbeResult> => prober.probe(set, { host, port, timeout, ...expectation }, signal);

const jittered = (delay: number): number => delay * (0.5 + Math.random() / 2);

/** The latest probe of an endpoint, or undefined before the first. Reconcilers never wait for one. */
function observe(
  run: Run,
  context: Observer,
  endpoint: Endpoint,
  expectation: Expectation,
  { name, probeEvery, streak, retryOnce }: ProbePolicy,
): ProbeResult | undefined {
  const { clock, prober } = context;
  const { host, port, balanced } = endpoint;
  const handshake = (signal: AbortSignal): Promise<ProbeResult> =>
    probeEndpoint(context, endpoint, expectation, signal);
  const check: Check<Observation> = {
    async run(previous, signal, repeats) {
      if (previous && answers(previous)) {
        const unexpired = Date.parse(previous.expiry ?? '') > clock.now();
        if (repeats % probeEvery !== 0 && unexpired && prober.answeredRecently(endpoint)) return previous;
        let result = await handshake(signal);
        if (!answers(result) && retryOnce) result = await handshake(signal);
        return answers(result) ? result : { ...result, mixed: true };
      }
      for (let passed = 0; ;) {
        const result = await handshake(signal);
        if (!answers(result)) return { ...result, mixed: passed > 0 || previous?.mixed };
        if (!balanced || ++passed >= streak(previous, repeats)) return result;
      }
    },
    delay: (result, repeats) => (answers(result) ? jittered(RECHECK) : backoff(repeats, 20, 3000)),
  };
  // A rotation checks for itself that our own replicas follow it, so for them a new CA is no reason to probe afresh.
  const key = digest(expectation.handler ?? expectation.trust.map(({ fingerprint }) => fingerprint));
  return run.poll(`${name} ${host} ${port} ${expectation.serverName} ${key}`, check).value;
}

/** Whether an endpoint answers. A single failure is retried before it is reported. */
export const observeHealth = (
  run: Run,
  context: Observer,
  endpoint: Endpoint,
  expectation: Expectation,
  webhook: Webhook,
): ProbeResult | undefined =>
  observe(run, context, endpoint, expectation, {
    // Each stage of a rollout starts afresh, so that a backend that died a moment ago is not enforced.
    name: ['health', ...stageOf(webhook)].join(' '),
    probeEvery: isHosted(webhook) ? RECHECKS_PER_PROBE[webhook.plugin ? 'plugin' : 'builtIn'] : 1,
    // An untrusted certificate shows that some server behind it has yet to reload.
    streak: (previous) => (previous?.reason === 'CertificateUntrusted' ? LONG_STREAK : SHORT_STREAK),
    retryOnce: true,
  });

/** Whether an endpoint speaks the expected `protocol`. */
export const observeProtocol = (
  run: Run,
  context: Observer,
  endpoint: Endpoint,
  expectation: Expectation,
): ProbeResult | undefined =>
  observe(run, context, endpoint, expectation, {
    name: `protocol ${expectation.protocol}`,
    probeEvery: 1,
    streak: () => 1,
    retryOnce: true,
  });

/**
 * Whether an endpoint has left an old CA. Our own replicas reload quickly, so they need the long streak only after
 * their results differ, or after `TRIES_UNTIL_HOSTED_LATE` tries.
 */
export const observeReload = (
  run: Run,
  context: Observer,
  endpoint: Endpoint,
  expectation: Expectation,
  hosted: boolean,
): ProbeResult | undefined =>
  observe(run, context, endpoint, expectation, {
    name: 'reload',
    probeEvery: hosted ? RECHECKS_PER_PROBE.builtIn : 1,
    streak: (previous, repeats) =>
      hosted && !previous?.mixed && repeats < TRIES_UNTIL_HOSTED_LATE ? SHORT_STREAK + 1 : LONG_STREAK,
    retryOnce: false,
  });

export interface ServedCertificate {
  /** The oldest certificate that the endpoint serves. Absent if it has never finished a handshake. */
  served?: ChainValidity;
  /** Several certificates were seen behind its balancer. */
  mixed?: boolean;
}

export interface ExpectedCertificate {
  /** The fingerprint of the certificate that it should serve, where that is known. */
  wanted?: string;
  /** Stop probing once `wanted` is served. Our own replicas never go back to an older certificate of ours. */
  final: boolean;
  /** It was last reported to lag. */
  suspect: boolean;
}

/** Which certificate an endpoint serves, trusted or not. A renewal starts afresh, with undefined. */
export function observeServed(
  run: Run,
  context: Observer,
  endpoint: Endpoint,
  expectation: Expectation,
  { wanted, final, suspect }: ExpectedCertificate,
): ServedCertificate | undefined {
  const rank = ({ fingerprint, notAfter }: ChainValidity): number =>
    fingerprint === wanted ? Infinity : notAfter;
  const check: Check<ServedCertificate> = {
    async run(previous = {}, signal, repeats) {
      const { served: before, mixed } = previous;
      // One handshake with an old certificate counts at once. Only a streak without it clears it.
      const doubtful = suspect || mixed || (before && repeats >= TRIES_UNTIL_LATE);
      const streak = !endpoint.balanced || final ? 1 : doubtful ? LONG_STREAK : SHORT_STREAK;
      let oldest: ChainValidity | undefined;
      for (let passed = 0; passed < streak; passed++) {
        const { served } = await probeEndpoint(context, endpoint, expectation, signal);
        if (!served) return before ? previous : { served: oldest };
        if (before && rank(served) <= rank(before))
          return { served, mixed: mixed || passed > 0 || rank(served) < rank(before) };
        if (!oldest || rank(served) < rank(oldest)) oldest = served;
      }
      return { served: oldest, mixed: false };
    },
    delay({ served }, repeats) {
      if (!served || (wanted && served.fingerprint !== wanted)) return backoff(repeats, 20, 3000);
      return final ? undefined : jittered(RECHECK);
    },
  };
  return run.poll(`served ${endpoint.host} ${endpoint.port} ${expectation.serverName} ${wanted}`, check)
    .value;
}
