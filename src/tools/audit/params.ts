import { printSelector } from '../../api/matching.js';
import type { Webhook } from '../../api/webhook.js';
import { describeError } from '../../kube/answer.js';
import type { AuditApi } from './api.js';
import { type Judgement, unknown } from './verdicts.js';

/** A shadow policy is silent where it finds no params, though in mode Enforce that fails every request. */
export class Params {
  private readonly looked = new Map<string, Promise<boolean>>();

  constructor(private readonly api: AuditApi) {}

  /** Undefined if the webhook has the params that it needs for a request in `namespace`. */
  async missing({ policy, failurePolicy }: Webhook, namespace?: string): Promise<Judgement | undefined> {
    const { paramKind, paramRef } = policy ?? {};
    if (!paramKind || !paramRef || paramRef.parameterNotFoundAction === 'Allow' || failurePolicy === 'Ignore')
      return undefined;
    const absent = unknown('it has no params here, which in mode Enforce fails the request');
    try {
      const served = await this.api.kinds.find(paramKind.apiVersion, paramKind.kind);
      if (!served) return absent;
      const collection = {
        resource: served.resource,
        namespace: served.namespaced ? (paramRef.namespace ?? namespace) : undefined,
        fieldSelector: paramRef.name && `metadata.name=${paramRef.name}`,
        labelSelector: paramRef.selector && printSelector(paramRef.selector),
      };
      if (served.namespaced && !collection.namespace) return absent;
      const key = JSON.stringify(collection);
      const found = this.looked.get(key) ?? this.api.hasAny(collection);
      this.looked.set(key, found);
      return (await found) ? undefined : absent;
    } catch (error) {
      return unknown(`not judged: cannot list its params: ${describeError(error)}`);
    }
  }
}
