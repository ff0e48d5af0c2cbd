import { Limiter } from '../../common/limiter.js';
import { describeError } from '../../kube/answer.js';
import type { KubeObject } from '../../kube/resources.js';
import type { Served } from '../../kube/served.js';
import { type Endpoint, resourceName } from '../../schema/catalog.js';
import { IgnoredFailures } from './failures.js';
import type { ObjectPlace, AuditTally } from './findings.js';
import { scansOf, type AuditedWebhook } from './plan.js';
import { hasNodePorts } from './recreate.js';
import { type TrialOutcome, resourceOf, type TrialSetting, Stale, Trial } from './trial.js';
import { unknown } from './verdicts.js';

export interface AuditorOptions extends Omit<TrialSetting, 'endpoint' | 'ownStatus'> {
  served: Served[];
  tally: AuditTally;
  onProgress: (resource: string, done: number, total?: number) => void;
}

const CONCURRENT_OBJECTS = 8;
const ATTEMPTS = 3;
// The API server's metrics are megabytes, so they are read once for many objects.
const MOST_UNCONFIRMED = 2000;

/** Lists what the webhooks' rules match, a page at a time, and tallies their verdicts. */
export class Auditor {
  private readonly limiter = new Limiter(CONCURRENT_OBJECTS);
  private readonly failures: IgnoredFailures;
  private readonly unconfirmed: [AuditedWebhook, ObjectPlace][] = [];

  constructor(private readonly options: AuditorOptions) {
    this.failures = new IgnoredFailures(options.api);
  }

  async run(subjects: AuditedWebhook[]): Promise<void> {
    if (subjects.some(({ hooks }) => hooks.some(({ failsOpen }) => failsOpen))) await this.failures.read();
    for (const [endpoint, interested] of scansOf(subjects)) await this.scan(endpoint, interested);
    await this.confirm();
  }

  private async scan(endpoint: Endpoint, subjects: AuditedWebhook[]): Promise<void> {
    const { api, served, tally } = this.options;
    const siblings = served.find(({ endpoints }) => endpoints.includes(endpoint))?.endpoints ?? [];
    const ownStatus = siblings.some((one) => one.plural === endpoint.plural && one.subresource === 'status');
    const setting = { ...this.options, endpoint, ownStatus };
    let done = 0;
    try {
      for await (const { items, remaining } of api.pages(resourceOf(endpoint))) {
        const total = remaining === undefined ? undefined : done + items.length + remaining;
        await this.limiter.map(items, async (object) => {
          await this.audit(setting, object, subjects);
          this.options.onProgress(resourceName(endpoint), ++done, total);
        });
        tally.objects += items.length;
        if (this.unconfirmed.length >= MOST_UNCONFIRMED) await this.confirm();
      }
    } catch (error) {
      const message = `cannot list ${resourceName(endpoint)}: ${describeError(error)}`;
      for (const subject of subjects) tally.fail(subject, message, endpoint.kind.kind);
    }
  }

  private async audit(setting: TrialSetting, object: KubeObject, subjects: AuditedWebhook[]): Promise<void> {
    const { tally } = this.options;
    const { name, namespace = '' } = object.metadata;
    const place = { endpoint: setting.endpoint, namespace, name };
    const outcomes = await this.outcomesOf(setting, object, subjects).catch((error: unknown) =>
      subjects.map(() => unknown('not judged', describeError(error))),
    );
    for (const [index, subject] of subjects.entries()) {
      const outcome = outcomes[index] ?? 'unseen';
      tally.add(subject, place, outcome);
      if (typeof outcome === 'string') continue;
      if (outcome.unconfirmed) this.unconfirmed.push([subject, place]);
      if (hasNodePorts(object))
        tally.note(subject, 'a Service is created without its node ports, as it holds them itself');
    }
  }

  /** None for an object that is gone. */
  private async outcomesOf(
    setting: TrialSetting,
    listed: KubeObject,
    subjects: AuditedWebhook[],
  ): Promise<TrialOutcome[]> {
    const { api, endpoint } = setting;
    const { name, namespace } = listed.metadata;
    const namespaceLabels = namespace ? await api.labelsOf(namespace) : undefined;
    let object: KubeObject | undefined = listed;
    for (let attempt = 1; object; attempt++) {
      if (attempt > ATTEMPTS) return subjects.map(() => unknown('not judged: it keeps changing'));
      try {
        const trial = new Trial(setting, object, namespaceLabels);
        const outcomes: TrialOutcome[] = [];
        for (const subject of subjects) outcomes.push(await trial.outcomeFor(subject));
        return outcomes;
      } catch (error) {
        if (!(error instanceof Stale)) throw error;
        object = await api.get(resourceOf(endpoint), name, namespace);
      }
    }
    return [];
  }

  private async confirm(): Promise<void> {
    if (this.unconfirmed.length === 0) return;
    const doubtAbout = await this.failures.read();
    for (const [subject, place] of this.unconfirmed.splice(0)) {
      const doubt = doubtAbout(subject.hooks);
      if (doubt) this.options.tally.retract(subject, place, doubt);
    }
  }
}
