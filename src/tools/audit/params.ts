import { printSelector } from '../../api/matching.js';
import type { Webhook } from '../../api/webhook.js';
import { resource } from '../../kube/resources.js';
import type { Served } from '../../kube/served.js';
import { apiVersionOf } from '../../schema/catalog.js';
import { type AuditApi, describeError } from './api.js';
import { type Judgement, unknown } from './verdicts.js';

/** A shadow policy is silent where it finds no params, though in mode Enforce that fails every request. */
export class Params {
  private readonly looked = new Map<string, Promise<Judgement | undefined>>();

  constructor(
    private readonly api: AuditApi,
    private readonly served: Served[],
  ) {}

  /** Undefined if the webhook has the params that it needs for a request in `namespace`. */
  async missing({ policy, failurePolicy }: Webhook, namespace?: string): Promise<Judgement | undefined> {
    const { paramKind, paramRef } = policy ?? {};
    if (!paramKind || !paramRef || paramRef.parameterNotFoundAction === 'Allow' || failurePolicy === 'Ignore')
      return undefined;
    const absent = unknown('it has no params here, which in mode Enforce fails the request');
    const endpoint = this.served
      .find((one) => apiVersionOf(one) === paramKind.apiVersion)
      ?.endpoints.find(({ kind, subresource }) => kind.kind === paramKind.kind && !subresource);
    if (!endpoint) return absent;
    const collection = {
      resource: resource(paramKind.apiVersion, paramKind.kind, endpoint.plural),
      namespace: endpoint.namespaced ? (paramRef.namespace ?? namespace) : undefined,
      fieldSelector: paramRef.name && `metadata.name=${paramRef.name}`,
      labelSelector: paramRef.selector && printSelector(paramRef.selector),
    };
    if (endpoint.namespaced && !collection.namespace) return absent;
    const key = JSON.stringify(collection);
    const result =
      this.looked.get(key) ??
      this.api.hasAny(collection).then(
        (found) => (found ? undefined : absent),
        (error: unknown) => unknown(`not judged: cannot list its params: ${describeError(error)}`),
      );
    this.looked.set(key, result);
    return result;
  }
}
