import type { WorkloadName } from '../../api/exceptions/workloads.js';
import { oneLine, type Verdict } from '../../api/shadow.js';
import type { Endpoint } from '../../schema/catalog.js';
import { describeMode, type AuditedWebhook } from './plan.js';
import type { TrialOutcome } from './trial.js';
import type { Judgement } from './verdicts.js';

/** `name` is empty for what is not about one object, and `namespace` also for a cluster-scoped one. */
export interface AuditFinding {
  webhook: string;
  verdict: Exclude<Verdict, 'Allow'>;
  kind: string;
  namespace: string;
  name: string;
  message: string;
}

export interface WebhookTotals {
  webhook: string;
  mode: string;
  /** The objects that it has no objection to. */
  passed: number;
  /** Those that its selectors, match conditions, guard or exceptions keep from it. */
  skipped: number;
  notes: string[];
}

export interface ObjectPlace {
  endpoint: Endpoint;
  namespace: string;
  name: string;
  /** The workload that it is, or belongs to. */
  workload?: WorkloadName;
  /** For a Pod: the controller of another kind, which would replace it under a new name. */
  replacedBy?: string;
}

const NOT_FOR_YOU = 'it skips some objects because of who you are; audit as someone else to judge them';
const NOTHING_FOR_YOU = 'not judged: it skips every request of yours; audit as someone else';
const LONGEST_MESSAGE = 1024;
const ORDER = ['webhook', 'namespace', 'kind', 'name', 'message'] as const;

function byPlace(a: AuditFinding, b: AuditFinding): number {
  const field = ORDER.find((one) => a[one] !== b[one]);
  return field ? (a[field] < b[field] ? -1 : 1) : 0;
}

/** A webhook or the API server may quote a Secret in any encoding, so nothing of theirs is shown for one. */
function messageFor(
  { webhook }: AuditedWebhook,
  { kind }: Endpoint,
  { caveat, message, detail }: Judgement,
): string {
  const secret = [kind, webhook.policy?.paramKind].some((one) => one?.kind === 'Secret');
  const parts = [caveat, message, detail && (secret ? 'details are withheld for a Secret' : detail)];
  return oneLine(parts.filter(Boolean).join(': '), LONGEST_MESSAGE);
}

/** All that an audit keeps: counts, and a line for each finding. */
export class AuditTally {
  objects = 0;
  private readonly found: AuditFinding[] = [];
  private readonly summaries = new Map<AuditedWebhook, WebhookTotals>();
  private readonly objections = new Map<AuditedWebhook, ObjectPlace[]>();
  /** Most findings have one of a few messages. */
  private readonly messages = new Map<string, string>();

  constructor(subjects: AuditedWebhook[]) {
    for (const subject of subjects) {
      this.summaryOf(subject).notes.push(...subject.notes);
      for (const message of subject.errors) this.fail(subject, message);
    }
  }

  add(subject: AuditedWebhook, place: ObjectPlace, outcome: TrialOutcome): void {
    const { endpoint, namespace, name } = place;
    if (outcome === 'notForYou') this.note(subject, NOT_FOR_YOU);
    if (typeof outcome !== 'string' && outcome.caveat)
      this.note(subject, `some objects were judged ${outcome.caveat}`);
    if (typeof outcome === 'string') this.summaryOf(subject).skipped++;
    else if (outcome.verdict === 'Allow') this.summaryOf(subject).passed++;
    else {
      const text = messageFor(subject, endpoint, outcome);
      const message = this.messages.get(text) ?? text;
      this.messages.set(message, message);
      const { verdict } = outcome;
      this.found.push({ webhook: subject.id, verdict, kind: endpoint.kind.kind, namespace, name, message });
      if (verdict !== 'Error') this.objectedTo(subject).push(place);
    }
  }

  /** The objects that a webhook denies or changes. */
  objectedTo(subject: AuditedWebhook): ObjectPlace[] {
    const places = this.objections.get(subject) ?? [];
    this.objections.set(subject, places);
    return places;
  }

  /** For an object that was counted as passed. */
  retract(subject: AuditedWebhook, place: ObjectPlace, judgement: Judgement): void {
    this.summaryOf(subject).passed--;
    this.add(subject, place, judgement);
  }

  fail({ id }: AuditedWebhook, text: string, kind = ''): void {
    const message = oneLine(text, LONGEST_MESSAGE);
    this.found.push({ webhook: id, verdict: 'Error', kind, namespace: '', name: '', message });
  }

  note(subject: AuditedWebhook, note: string): void {
    const { notes } = this.summaryOf(subject);
    if (!notes.includes(note)) notes.push(note);
  }

  result(): { webhooks: WebhookTotals[]; findings: AuditFinding[] } {
    for (const [subject, { passed, notes }] of this.summaries)
      if (
        passed === 0 &&
        notes.includes(NOT_FOR_YOU) &&
        !this.found.some(({ webhook }) => webhook === subject.id)
      )
        this.fail(subject, NOTHING_FOR_YOU);
    return { webhooks: [...this.summaries.values()], findings: this.found.sort(byPlace) };
  }

  private summaryOf(subject: AuditedWebhook): WebhookTotals {
    const summary = this.summaries.get(subject) ?? {
      webhook: subject.id,
      mode: describeMode(subject.webhook),
      passed: 0,
      skipped: 0,
      notes: [],
    };
    this.summaries.set(subject, summary);
    return summary;
  }
}
