import { type Attributes, attributesOf } from '../../admission/attributes.js';
import type { Conditions } from '../../admission/conditions.js';
import { denialIn, denialsInWarnings } from '../../admission/denials.js';
import { match, type Match } from '../../admission/match.js';
import { withoutSystemFields } from '../../admission/recreate.js';
import type { Labels } from '../../admission/selectors.js';
import type { JsonObject } from '../../common/json.js';
import { holdsWithin } from '../../common/wait.js';
import type { Impersonated } from '../../kube/impersonation.js';
import type { KubeObject } from '../../kube/resources.js';
import { SETUP_USER } from '../../sandbox/access.js';
import type { Calls } from './calls.js';
import { idIn, type Tap } from './copies.js';
import { withoutGenerated } from './generated.js';
import { isPolicy, isWebhook, type Link, type PolicyLink } from './links.js';
import { concerns, type Mirror } from './mirror.js';
import type { StepOutcome } from './report.js';
import type { Trial, TrialResult } from './trials.js';
import { operationOf, type Write } from './writes.js';

/** The creation or update of one object. */
export interface LocatedWrite extends Write {
  endpoint: Attributes['endpoint'];
  collection: string;
  namespace?: string;
  as: Impersonated;
  calls: Calls;
}

// The API server learns of a new kind of params within 30 seconds.
const PARAMS_TIMEOUT = 40_000;
const PARAMS_PENDING = /^failed to configure .*(not yet synced|failed to find resource referenced)/s;
const NO_ACCOUNT = /error looking up service account [^/]+\/([^:]+):/;
const POD_SECURITY_LABEL = 'pod-security.kubernetes.io/';
const POD_SECURITY = /violates? PodSecurity "/;
const CONDITION_FAILED = /is forbidden: (\[?expression '.*)$/s;

export const seenAt = ({ sightings }: TrialResult, tap: Tap): JsonObject[] =>
  sightings.filter(({ at }) => at === tap).map(({ review }) => withoutGenerated(review.request.object));

/** Takes a write to the end of a chain. A link that stops it is noted and switched off, so that the rest shows. */
export class Passage {
  /** The links that have been switched off, and why. */
  readonly stopped = new Map<Link, StepOutcome>();
  /** The links that still act. */
  links: Link[] = [];
  private namespaceLabels?: Labels;

  constructor(
    private readonly mirror: Mirror,
    private readonly conditions: Conditions,
    readonly write: LocatedWrite,
  ) {}

  async complete(chain: Link[]): Promise<TrialResult> {
    await this.choose(chain);
    for (;;) {
      const asked = this.write.calls.count;
      const result = await this.run();
      if (!result.refusal) return this.withPodSecurity(result);
      // Slow backends have used up the time of the request or of a call. Their answers are known by now.
      const isLate = result.refusal.code === 504 || denialIn(result.refusal.message)?.by === 'webhook';
      if (isLate && this.write.calls.count > asked) continue;
      const blamed = (await this.blame(result)).filter(([link]) => this.links.includes(link));
      for (const [link, outcome] of blamed) this.stopped.set(link, outcome);
      this.links = this.links.filter((link) => !this.stopped.has(link));
      if (blamed.length === 0) return this.withPodSecurity(result);
    }
  }

  /** By default, the whole write through the links that still act. */
  async run(changes: Partial<Trial> = {}): Promise<TrialResult> {
    const trial = { ...this.write, links: this.links, ...changes };
    const { namespace = '' } = this.write;
    const accounts = new Set<string>();
    let result!: TrialResult;
    await holdsWithin(PARAMS_TIMEOUT, async () => {
      result = await this.mirror.trials.run(trial);
      const { message = '' } = result.refusal ?? {};
      // A webhook may have chosen another ServiceAccount.
      const [, account] = NO_ACCOUNT.exec(message) ?? [];
      if (!account || accounts.has(account)) return !PARAMS_PENDING.test(denialIn(message)?.detail ?? '');
      accounts.add(account);
      await this.mirror.addServiceAccount(namespace, account);
      return false;
    });
    return result;
  }

  /** What the one matcher says of a link, for the object as it is at that link. */
  match({ criteria }: Link, object: JsonObject, { conditions = true } = {}): Match {
    const { endpoint, namespace, as, old } = this.write;
    const { metadata } = object as unknown as KubeObject;
    const request: Attributes = {
      ...attributesOf(
        endpoint,
        { name: metadata.name ?? '', labels: metadata.labels ?? {}, namespace },
        this.namespaceLabels,
      ),
      operation: operationOf(this.write),
      ...(old && { labels: [metadata.labels ?? {}, old.metadata.labels ?? {}] }),
      userInfo: { username: as.user, groups: as.groups },
      dryRun: true,
      object,
      oldObject: old ? withoutGenerated(old) : null,
    };
    return match(conditions ? criteria : { ...criteria, conditions: [] }, request, this.conditions);
  }

  /** The senders are exempt from Pod Security here, so that the links after it run. Another user asks for its word. */
  private async withPodSecurity(result: TrialResult): Promise<TrialResult> {
    const object = result.sightings.findLast(({ at }) => at === 'last')?.review.request.object;
    const isGuarded = Object.keys(this.namespaceLabels ?? {}).some((key) =>
      key.startsWith(POD_SECURITY_LABEL),
    );
    if (!object || !isGuarded) return result;
    const { refusal, warnings } = await this.run({
      object: withoutSystemFields(object as unknown as KubeObject),
      links: [],
      as: SETUP_USER,
    });
    return {
      ...result,
      warnings: [...result.warnings, ...warnings.filter((text) => POD_SECURITY.test(text))],
      ...(refusal && POD_SECURITY.test(refusal.message) && { refusal, object: undefined }),
    };
  }

  private async choose(chain: Link[]): Promise<void> {
    const { mirror } = this;
    const { endpoint, namespace, as } = this.write;
    this.namespaceLabels = namespace === undefined ? undefined : await mirror.labelsOf(namespace);
    for (const link of chain.filter((one) =>
      concerns(one, { endpoint, operation: operationOf(this.write) }),
    )) {
      const obstacle =
        mirror.obstacles.get(link) ??
        (isPolicy(link) ? await mirror.withoutParams(link, namespace) : undefined) ??
        (asksAuthorizer(link) && !as.groups?.includes('system:masters') ? NO_AUTHORIZER : undefined);
      if (obstacle) this.stopped.set(link, obstacle);
      else this.links.push(link);
    }
  }

  private async blame({ refusal, warnings, sightings }: TrialResult): Promise<[Link, StepOutcome][]> {
    const { message = '', code } = refusal ?? {};
    const denial = denialIn(message);
    if (denial) {
      const denials = [denial, ...denialsInWarnings(warnings)];
      return this.links.flatMap((link): [Link, StepOutcome][] => {
        const own = denials.filter(({ name }) => idIn(name) === link.id);
        if (own.length === 0) return [];
        const denied = own.filter(({ failed }) => !failed);
        const details = new Set((denied.length > 0 ? denied : own).map(({ detail }) => detail));
        const text = [...details].join('; ').replaceAll(link.id, link.name);
        return [[link, verdictOf(link, denied.length > 0 ? 'Denied' : 'Failed', text)]];
      });
    }

    const [, failure] = CONDITION_FAILED.exec(message) ?? [];
    if (failure) {
      const called = new Set(sightings.map(({ at }) => at));
      const candidates = this.links
        .filter(isWebhook)
        .filter(({ criteria }) =>
          criteria.conditions.some(({ expression }) => failure.includes(`'${expression}'`)),
        );
      const object = withoutGenerated(sightings.at(-1)?.review.request.object ?? this.write.object);
      const reached = candidates.filter(
        (one) => this.match(one, object, { conditions: false }).answer !== 'no',
      );
      const link = reached.find((one) => !called.has(one)) ?? reached[0];
      return link ? [[link, verdictOf(link, 'Failed', `a match condition fails: ${failure}`)]] : [];
    }

    // The API server names nobody when a mutation leaves something that it cannot use, and no failurePolicy helps.
    const last = sightings.at(-1);
    const unusable: StepOutcome = { result: 'Failed', message: `its patch cannot be used: ${message}` };
    if (last?.outcome?.patch && typeof last.at !== 'string')
      return [[last.at, { ...unusable, ms: last.outcome.ms }]];
    if (last || code !== 500) return [];
    for (const link of this.links.filter((one) => isPolicy(one) && one.mutating))
      if ((await this.run({ links: [link], stopAt: 'first' })).refusal?.code === 500)
        return [[link, unusable]];
    return [];
  }
}

const NO_AUTHORIZER: StepOutcome = {
  result: 'Unknown',
  message: 'it asks the authorizer, and only the cluster knows who may do what',
};

const asksAuthorizer = (link: Link): boolean =>
  /\bauthorizer\s*\./.test(JSON.stringify(isPolicy(link) ? link.spec : link.criteria.conditions));

/** A binding that does not deny lets the request pass, whatever its policy says. */
function verdictOf(link: Link, result: 'Denied' | 'Failed', message: string): StepOutcome {
  const actions = (link as PolicyLink).binding?.spec?.validationActions;
  if (Array.isArray(actions) && !actions.includes('Deny'))
    return { result: 'Unchanged', message: `it would deny, but its binding has no action Deny: ${message}` };
  return { result, message, ...(result === 'Failed' && link.failsOpen && { ignored: true }) };
}
