import { shadowTimeout } from '../../api/shadow-parts.js';
import {
  AUDIT_FIELD_MANAGER,
  MAX_RECENT_MESSAGE,
  oneLine,
  printBackendWarning,
  printShadowWarning,
  type Recent,
} from '../../api/shadow.js';
import { DEFAULT_TIMEOUT_SECONDS, type Webhook } from '../../api/webhook.js';
import { type Clock, sleep, timestamp } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { isObject, type JsonObject, parseJson, printJson } from '../../common/json.js';
import { Limiter } from '../../common/limiter.js';
import type { Logger } from '../../common/logger.js';
import { type Deadline, within } from '../../server/deadlines.js';
import { DEFAULT_LIMITS, nestsTo } from '../../server/limits.js';
import type { AdmissionRequest } from '../../server/plugin.js';
import { failed } from '../../server/reply.js';
import { BadRequest, type Remote, type Reply } from '../../server/route.js';
import { isAboutSecret, WITHHELD } from '../../server/secrecy.js';
import { judge, type Judgement, REVIEW_V1 } from './verdict.js';

export type ShadowOutcome = 'allowed' | 'denied' | 'mutated' | 'failed' | 'dropped';

/** Hears of every request that is not a dry run: once when it arrives, and once when it is judged or dropped. */
export interface Recorder {
  arrived(): void;
  ended(outcome: ShadowOutcome, recent?: Recent): void;
}

/** The bytes that all shadows of a replica hold, and may hold. */
export interface ShadowMemory {
  bytes: number;
  readonly limit: number;
}

export interface ShadowOptions {
  set: string;
  webhook: Webhook;
  recorder: Recorder;
  replica: ShadowMemory;
  clock: Clock;
  logger: Logger;
}

export const QUEUE = { reviews: 256, inFlight: 32, dryRuns: 32 };
// A small review still takes a connection, a timer and its parsed form.
const LEAST_BYTES = 16 * 1024;
const weightOf = ({ length }: Buffer): number => Math.max(length, LEAST_BYTES);

const OUTCOMES = { Allow: 'allowed', Deny: 'denied', Mutate: 'mutated', Error: 'failed' } as const;
// The server gives up at 900 ms of each second, and the warning has to leave before that.
const DRY_RUN_MS_PER_SECOND = 800;
const LOG_EVERY = 60_000;

type Request = AdmissionRequest & { options?: { fieldManager?: unknown } | null };

/** Allows every request at once, and then asks the backend what it would have done. Only a dry run waits for that. */
export class Shadow implements Remote {
  private readonly limiter = new Limiter(QUEUE.inFlight);
  private readonly asking = new Set<Deadline>();
  private readonly apiVersion: string;
  private reviews = 0;
  private dryRuns = 0;
  private bytes = 0;
  private stopped = false;
  private logged = -Infinity;

  /** `backend` is replaced when its endpoints or its trust change, and the queue stays. */
  constructor(
    public backend: Remote,
    private readonly options: ShadowOptions,
  ) {
    const spoken = options.webhook.admissionReviewVersions?.find((one) => ['v1', 'v1beta1'].includes(one));
    this.apiVersion = spoken ? `admission.k8s.io/${spoken}` : REVIEW_V1;
  }

  async answer(bytes: Uint8Array): Promise<Reply> {
    const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const request = nestsTo(DEFAULT_LIMITS.depth, body) ? undefined : requestIn(body);
    if (!request) return failed(new BadRequest(`expected an AdmissionReview of ${REVIEW_V1}`));
    if (request.dryRun)
      return allowing(request, this.warningsFor(request, await this.preview(request, body)));
    void this.enqueue(body);
    return allowing(request);
  }

  overdue(): void {}

  failing(): boolean {
    return this.backend.failing();
  }

  /** Whatever has no verdict yet counts as dropped. */
  stop(): void {
    if (this.stopped) return;
    this.stopped = true;
    for (let left = this.reviews; left > 0; left--) this.options.recorder.ended('dropped');
    for (const deadline of this.asking) deadline.pass();
  }

  /** It holds the bytes, which take less memory than the parsed review. */
  private async enqueue(body: Buffer): Promise<void> {
    const { recorder, clock, webhook } = this.options;
    recorder.arrived();
    if (this.stopped || this.reviews >= QUEUE.reviews || !this.hasRoom(body))
      return recorder.ended('dropped');
    this.reviews++;
    this.hold(weightOf(body));
    await this.limiter.run(async () => {
      // The answer leaves first.
      await sleep(clock, 0);
      if (this.stopped) return;
      const request = requestIn(body) as Request;
      const judgement = await this.ask(
        request,
        (webhook.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS) * 1000,
        true,
      );
      if (!this.stopped) this.record(request, judgement);
    });
    this.reviews--;
    this.hold(-weightOf(body));
  }

  /** Dry runs skip the queue, or a busy cluster would leave `audit` without verdicts. */
  private async preview(request: Request, body: Buffer): Promise<Judgement> {
    const { replica } = this.options;
    if (this.dryRuns >= QUEUE.dryRuns || replica.bytes >= 2 * replica.limit)
      return { verdict: 'Error', message: 'too many dry runs are waiting for this shadow' };
    this.dryRuns++;
    this.hold(weightOf(body));
    const judgement = await this.ask(request, shadowTimeout(this.options.webhook) * DRY_RUN_MS_PER_SECOND);
    this.dryRuns--;
    this.hold(-weightOf(body));
    return judgement;
  }

  private hasRoom(body: Buffer): boolean {
    const { bytes, limit } = this.options.replica;
    return this.bytes < limit / 2 && bytes + weightOf(body) <= limit;
  }

  private hold(bytes: number): void {
    this.bytes += bytes;
    this.options.replica.bytes += bytes;
  }

  /** Never rejects. Only a backend that had its `fullTime` and did not answer is suspected of hanging. */
  private async ask(request: Request, ms: number, fullTime = false): Promise<Judgement> {
    const { apiVersion, backend } = this;
    const { clock, webhook } = this.options;
    let asked: Deadline | undefined;
    try {
      const reply = await within(clock, ms, (deadline) => {
        this.asking.add((asked = deadline));
        const review = { apiVersion, kind: 'AdmissionReview', request: asDryRun(request) };
        return backend.answer(Buffer.from(printJson(review)), deadline);
      });
      return judge({ type: webhook.type, apiVersion, request }, reply);
    } catch (error) {
      if (fullTime && asked?.passed && !this.stopped) backend.overdue();
      return { verdict: 'Error', message: messageOf(error) };
    } finally {
      if (asked) this.asking.delete(asked);
    }
  }

  private record(request: Request, { verdict, message }: Judgement): void {
    const { recorder, clock, logger } = this.options;
    if (verdict === 'Allow') return recorder.ended('allowed');
    const recent = recentOf(request, verdict, message, clock.now());
    recorder.ended(OUTCOMES[verdict], recent);
    if (verdict !== 'Error' || clock.monotonic() - this.logged < LOG_EVERY) return;
    this.logged = clock.monotonic();
    logger.warn("A shadow's backend fails", {
      error: isAboutSecret(request) ? classOf(message) : recent.message,
    });
  }

  private warningsFor({ options }: Request, { verdict, message, warnings = [] }: Judgement): string[] {
    const webhook = `${this.options.set}/${this.options.webhook.name}`;
    const own = printShadowWarning({ webhook, verdict, message });
    // The API server keeps only so many warnings, and `audit` needs every shadow's.
    if (options?.fieldManager === AUDIT_FIELD_MANAGER) return [own];
    return [
      ...(verdict === 'Allow' ? [] : [own]),
      ...warnings.map((one) => printBackendWarning(webhook, one)),
    ];
  }
}

/** All that the log may say of a failure on a Secret. */
const classOf = (failure: string): string =>
  `${/^HTTP \d{3}/.exec(failure)?.[0] ?? 'no valid answer'} (${WITHHELD})`;

export function requestIn(body: Buffer): Request | undefined {
  try {
    const { request } = parseJson(body.toString()) as JsonObject;
    return isObject(request) && typeof request.uid === 'string' ? (request as unknown as Request) : undefined;
  } catch {
    return undefined;
  }
}

/** Servers look for a dry run in either place. */
const asDryRun = (request: Request): object => ({
  ...request,
  dryRun: true,
  ...(request.options && { options: { ...request.options, dryRun: ['All'] } }),
});

function allowing({ uid }: Request, warnings?: string[]): Reply {
  const review = {
    apiVersion: REVIEW_V1,
    kind: 'AdmissionReview',
    response: { uid, allowed: true, warnings },
  };
  return { outcome: 'allowed', status: 200, body: printJson(review) };
}

/** Every field fits the status' schema, whatever was sent: one that did not would block the counts of the whole set. */
function recentOf(request: Request, verdict: Recent['verdict'], message: string, now: number): Recent {
  const clip = (value: unknown, max: number): string | undefined =>
    (typeof value === 'string' && oneLine(value, max)) || undefined;
  const { kind, resource, namespace, name, object } = request as Partial<Request>;
  const generateName = isObject(object?.metadata) ? object.metadata.generateName : undefined;
  // A backend may quote what it objects to.
  const secret = isAboutSecret(request);
  return {
    time: timestamp(now),
    kind: clip(kind?.kind, 63) ?? 'Unknown',
    namespace: resource?.resource === 'namespaces' ? undefined : clip(namespace, 63),
    name: clip(name, 253) ?? clip(generateName, 253),
    verdict,
    message: secret ? undefined : clip(message, MAX_RECENT_MESSAGE),
  };
}
