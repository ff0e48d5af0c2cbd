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
}

const LONGEST_MESSAGE = 1024;
const ORDER = ['webhook', 'namespace', 'kind', 'name', 'message'] as const;

function byPlace(a: AuditFinding, b: AuditFinding): number {
  const field = ORDER.find((one) => a[one] !== b[one]);
  return field ? (a[field] < b[field] ? -1 : 1) : 0;
}

/** A webhook or the API server may quote a Secret in any encoding, so nothing of theirs is shown for one. */
function messageFor({ webhook }: AuditedWebhook, { kind }: Endpoint, { message, detail }: Judgement): string {
  const secret = [kind, webhook.policy?.paramKind].some((one) => one?.kind === 'Secret');
  const parts = [message, detail && (secret ? 'details are withheld for a Secret' : detail)];
  return oneLine(parts.filter(Boolean).join(': '), LONGEST_MESSAGE);
}

/** All that an audit keeps: counts, and a line for each finding. */
export class AuditTally {
  objects = 0;
  private readonly found: AuditFinding[] = [];
  private readonly summaries = new Map<AuditedWebhook, WebhookTotals>();
  /** Most findings have one of a few messages. */
  private readonly messages = new Map<string, string>();

  constructor(subjects: AuditedWebhook[]) {
    for (const subject of subjects) {
      this.summaryOf(subject).notes.push(...subject.notes);
      for (const message of subject.errors) this.fail(subject, message);
    }
  }

  add(subject: AuditedWebhook, { endpoint, namespace, name }: ObjectPlace, outcome: TrialOutcome): void {
    if (outcome === 'notForYou')
      this.note(subject, 'it skips some objects because of who you are; audit as someone else to judge them');
    if (typeof outcome === 'string') this.summaryOf(subject).skipped++;
    else if (outcome.verdict === 'Allow') this.summaryOf(subject).passed++;
    else {
      const text = messageFor(subject, endpoint, outcome);
      const message = this.messages.get(text) ?? text;
      this.messages.set(message, message);
      const { verdict } = outcome;
      this.found.push({ webhook: subject.id, verdict, kind: endpoint.kind.kind, namespace, name, message });
    }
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
