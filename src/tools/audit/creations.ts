import { cannotImpersonate } from '../../admission/denials.js';
import { printJson } from '../../common/json.js';
import type { ApiAnswer } from '../../kube/answer.js';
import type { KubeObject, Resource } from '../../kube/resources.js';
import type { AuditApi } from './api.js';
import type { Identity } from '../../admission/workloads/lineage.js';
import { type Omission, omissionFor, withoutOmitted } from '../../admission/recreate.js';

export interface Creation {
  resource: Resource;
  object: KubeObject;
  fieldManager: string;
  /** Who sends it, if the caller may impersonate them. */
  as?: Identity;
}

/** `omitted` is what had to be left out, as Kubernetes' own admission refused it. */
export type CreationAnswer = ApiAnswer & { omitted?: Omission[] };

// The ServiceAccount plugin gives each Pod's token a volume with a random name.
const TOKEN_VOLUME = /"kube-api-access-[a-z0-9]{5}"/g;

/** Dry-runs the creation of objects that exist. */
export class Creations {
  private mayImpersonate = true;
  private readonly alike = new Map<string, { name: string; answer: Promise<CreationAnswer> }>();

  constructor(private readonly api: AuditApi) {}

  async send(creation: Creation, omitted: Omission[] = []): Promise<CreationAnswer> {
    const { resource, object, fieldManager } = creation;
    const as = this.mayImpersonate ? creation.as : undefined;
    const answer = await this.api.dryRun(
      'CREATE',
      resource,
      withoutOmitted(object, omitted),
      fieldManager,
      as,
    );
    const { message = '' } = answer.refusal ?? {};
    if (as && cannotImpersonate(message)) {
      this.mayImpersonate = false;
      return this.send(creation, omitted);
    }
    const omission = omissionFor(message);
    if (omission && !omitted.includes(omission)) return this.send(creation, [...omitted, omission]);
    return { ...answer, omitted };
  }

  /**
   * For a Pod with a generated name. Its controller sent the same request for every replica, so one answer serves
   * all that still agree in their content and in `treatment`.
   */
  async sendOnce(creation: Creation, treatment: string): Promise<CreationAnswer> {
    const { object, fieldManager, as } = creation;
    const { name, ...metadata } = object.metadata;
    const key = printJson([treatment, fieldManager, as, { ...object, metadata }]).replace(TOKEN_VOLUME, '""');
    const first = this.alike.get(key) ?? { name, answer: this.send(creation) };
    this.alike.set(key, first);
    const { refusal, warnings, omitted } = await first.answer;
    const renamed = (text: string): string => text.replaceAll(first.name, name);
    return {
      refusal: refusal && { ...refusal, message: renamed(refusal.message) },
      warnings: warnings.map(renamed),
      omitted,
    };
  }

  /** A list has a controller's Pods side by side, so answers need not outlast their page. */
  forget(): void {
    this.alike.clear();
  }
}
