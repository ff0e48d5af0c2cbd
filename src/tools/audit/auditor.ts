import { keyOfWorkload } from '../../api/exceptions/workloads.js';
import { Limiter } from '../../common/limiter.js';
import { describeError } from '../../kube/answer.js';
import type { KubeObject } from '../../kube/resources.js';
import type { Served } from '../../kube/served.js';
import { type Endpoint, resourceName } from '../../schema/catalog.js';
import { Creations } from './creations.js';
import { IgnoredFailures } from './failures.js';
import type { ObjectPlace, AuditTally } from './findings.js';
import { type Scan, scansOf, type AuditedWebhook } from './plan.js';
import { hasGeneratedName, hasNodePorts } from '../../admission/recreate.js';
import { type TrialOutcome, resourceOf, type TrialSetting, Stale, Trial } from './trial.js';
import { unknown, worstOf } from './verdicts.js';
import { controllerOf, Lineage, nextPodOf } from '../../admission/workloads/lineage.js';

export interface AuditorOptions extends Omit<
  TrialSetting,
  'creations' | 'endpoint' | 'ownStatus' | 'planned'
> {
  served: Served[];
  tally: AuditTally;
  onProgress: (resource: string, done: number, total?: number) => void;
}

/** The webhooks that judge the objects of one resource. */
interface Panel {
  setting: TrialSetting;
  subjects: AuditedWebhook[];
}

const worseOf = (...outcomes: TrialOutcome[]): TrialOutcome =>
  worstOf(outcomes.filter((one) => typeof one !== 'string')) ??
  (outcomes.includes('notForYou') ? 'notForYou' : 'unseen');

const CONCURRENT_OBJECTS = 8;
const ATTEMPTS = 3;
// The API server's metrics are megabytes, so they are read once for many objects.
const MOST_UNCONFIRMED = 2000;

/** Lists what the webhooks' rules match, a page at a time, and tallies their verdicts. */
export class Auditor {
  private readonly limiter = new Limiter(CONCURRENT_OBJECTS);
  private readonly lineage = new Lineage();
  private readonly creations: Creations;
  private readonly failures: IgnoredFailures;
  private readonly unconfirmed: [AuditedWebhook, ObjectPlace][] = [];

  constructor(private readonly options: AuditorOptions) {
    this.creations = new Creations(options.api);
    this.failures = new IgnoredFailures(options.api);
  }

  async run(subjects: AuditedWebhook[]): Promise<void> {
    if (subjects.some(({ hooks }) => hooks.some(({ failsOpen }) => failsOpen))) await this.failures.read();
    for (const scan of scansOf(subjects, this.options.served)) await this.scan(scan);
    await this.confirm();
  }

  private async scan({ endpoint, subjects, templates }: Scan): Promise<void> {
    const { api, tally } = this.options;
    const own = { setting: this.settingFor(endpoint), subjects };
    const planned = templates && {
      setting: { ...this.settingFor(templates.endpoint), planned: true },
      subjects: templates.subjects,
    };
    let done = 0;
    try {
      for await (const { items, remaining } of api.pages(resourceOf(endpoint))) {
        const total = remaining === undefined ? undefined : done + items.length + remaining;
        await this.limiter.map(items, async (object) => {
          await this.audit(object, own, planned);
          this.options.onProgress(resourceName(endpoint), ++done, total);
        });
        this.creations.forget();
        tally.objects += items.length;
        if (this.unconfirmed.length >= MOST_UNCONFIRMED) await this.confirm();
      }
    } catch (error) {
      const message = `cannot list ${resourceName(endpoint)}: ${describeError(error)}`;
      for (const subject of new Set([...subjects, ...(templates?.subjects ?? [])]))
        tally.fail(subject, message, endpoint.kind.kind);
    }
  }

  private settingFor(endpoint: Endpoint): TrialSetting {
    const siblings =
      this.options.served.find(({ endpoints }) => endpoints.includes(endpoint))?.endpoints ?? [];
    const ownStatus = siblings.some((one) => one.plural === endpoint.plural && one.subresource === 'status');
    return { ...this.options, creations: this.creations, endpoint, ownStatus };
  }

  /** A workload gets one verdict of each webhook: the worse of its own and that of its next Pod. */
  private async audit(object: KubeObject, own: Panel, planned?: Panel): Promise<void> {
    const { tally } = this.options;
    const place = this.placeOf(object, own.setting.endpoint);
    const outcomes = await this.outcomesBy(own, object);
    // What a Deployment or a CronJob owns is left to that one's template.
    const pod = planned && place.workload?.kind === object.kind ? nextPodOf(object) : undefined;
    for (const [subject, outcome] of planned && pod ? await this.outcomesBy(planned, pod) : [])
      outcomes.set(subject, worseOf(outcomes.get(subject) ?? 'unseen', outcome));

    for (const [subject, outcome] of outcomes) {
      tally.add(subject, place, outcome);
      if (typeof outcome === 'string') continue;
      if (outcome.unconfirmed) this.unconfirmed.push([subject, place]);
      if (hasNodePorts(object))
        tally.note(subject, 'a Service is created without its node ports, as it holds them itself');
    }
  }

  private placeOf(object: KubeObject, endpoint: Endpoint): ObjectPlace {
    const { name, namespace = '' } = object.metadata;
    const workload = this.lineage.workloadOf(object, endpoint);
    const controller = !workload && object.kind === 'Pod' && hasGeneratedName(object) && controllerOf(object);
    return {
      endpoint,
      namespace,
      name,
      workload,
      ...(controller && { replacedBy: keyOfWorkload(controller) }),
    };
  }

  private async outcomesBy(
    { setting, subjects }: Panel,
    object: KubeObject,
  ): Promise<Map<AuditedWebhook, TrialOutcome>> {
    if (subjects.length === 0) return new Map();
    const outcomes = await this.outcomesOf(setting, object, subjects).catch((error: unknown) =>
      subjects.map(() => unknown('not judged', describeError(error))),
    );
    return new Map(subjects.map((subject, index) => [subject, outcomes[index] ?? 'unseen']));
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
