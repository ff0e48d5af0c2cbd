import { randomUUID } from 'node:crypto';
import { type JsonObject, parseJson, printJson } from '../../common/json.js';
import type { PlaneApi } from '../../control-plane/api.js';
import type { ApiAnswer } from '../../kube/answer.js';
import type { Impersonated } from '../../kube/impersonation.js';
import type { CallOutcome, Calls, Review } from './calls.js';
import { type Tap, TRACE, TRIAL_KEY } from './copies.js';
import type { Link, WebhookLink } from './links.js';
import { dryRunOf, type Write } from './writes.js';

/** One dry run on the throwaway control plane. */
export interface Trial extends Write {
  collection: string;
  as: Impersonated;
  /** The links that act. */
  links: Link[];
  calls: Calls;
  /** The request is refused there, since the rest is of no interest. */
  stopAt?: Tap;
  trace?: boolean;
}

/** The object as it came to a tap or a webhook. */
export interface Sighting {
  at: Tap | WebhookLink;
  review: Review;
  outcome?: CallOutcome;
}

export interface TrialResult extends ApiAnswer {
  /** In the order of the calls. */
  sightings: Sighting[];
}

interface Running extends Trial {
  sightings: Promise<Sighting>[];
}

/** Sends objects through the copied chain, and records each call. No denial and no failure of a backend stops one. */
export class Trials {
  private readonly running = new Map<string | undefined, Running>();

  constructor(private readonly api: PlaneApi) {}

  async run(trial: Trial): Promise<TrialResult> {
    const { collection, as, links, trace } = trial;
    const id = randomUUID();
    const running: Running = { ...trial, sightings: [] };
    const gated = links.filter(({ criteria }) => criteria.isPolicy || criteria.conditions.length > 0);
    const words = [id, ...gated.map((link) => link.id), ...(trace ? [TRACE] : [])];
    this.running.set(id, running);
    try {
      const answer = await this.api.send({
        ...dryRunOf(collection, trial),
        as: { ...as, extra: { ...as.extra, [TRIAL_KEY]: words } },
      });
      return { ...answer, sightings: await Promise.all(running.sightings) };
    } finally {
      this.running.delete(id);
    }
  }

  /** Answers a call of the API server. */
  async answer(at: Sighting['at'], body: string): Promise<string> {
    const review = parseJson(body) as Review;
    const { apiVersion, kind, request } = review;
    const { [TRIAL_KEY]: [id] = [], ...extra } = request.userInfo.extra ?? {};
    // The backend sees the user as the cluster would show them.
    request.userInfo.extra = Object.keys(extra).length > 0 ? extra : undefined;
    const trial = this.running.get(id);
    const patch = trial && (await this.record(trial, at, review));
    const response = {
      uid: request.uid,
      allowed: trial?.stopAt !== at,
      ...(patch && { patchType: 'JSONPatch', patch: Buffer.from(printJson(patch)).toString('base64') }),
    };
    return printJson({ apiVersion, kind, response });
  }

  private async record(
    trial: Running,
    at: Sighting['at'],
    review: Review,
  ): Promise<JsonObject[] | undefined> {
    if (typeof at !== 'string' && !trial.links.includes(at)) return undefined;
    const sighting: Promise<Sighting> =
      typeof at === 'string'
        ? Promise.resolve({ at, review })
        : trial.calls.ask(at, review).then((outcome) => ({ at, review, outcome }));
    trial.sightings.push(sighting);
    return (await sighting).outcome?.patch;
  }
}
