import { randomUUID } from 'node:crypto';
import { GROUP } from '../api/webhookset.js';
import { printJson } from '../common/json.js';
import { admissionPolicies, type Resource } from '../kube/resources.js';
import {
  listRegistrations,
  MUTATING_POLICY,
  type Registration,
  servedRegistrationKinds,
} from './registrations.js';
import type { LooseObject, Store } from './store.js';
import { waitFor } from '../common/wait.js';

const NAME = 'webhookset-test-marker';
const LABEL = `${GROUP}/test-marker`;
/** Twice the time between the API server's reloads of policies. */
const RELOAD_TIME = 2000;

/** Policies and bindings that go with the validating ones, and must act no later than they do. */
export interface Companions {
  includes(name: string): boolean;
  follow(policiesAndBindings: Registration[]): Promise<void>;
}

type Kind = Pick<Registration, 'apiVersion' | 'kind'>;

/** A registration of this kind that matches only its own probe, and puts `token` into the answer. */
function marker({ apiVersion, kind }: Kind, token: string): LooseObject[] {
  const metadata = { name: NAME };
  const rules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['limitranges'] },
  ];
  const objectSelector = { matchLabels: { [LABEL]: kind } };
  const policy = (spec: object, binding: object = {}): LooseObject[] => [
    { apiVersion, kind: `${kind}Binding`, metadata, spec: { policyName: NAME, ...binding } },
    {
      apiVersion,
      kind,
      metadata,
      spec: { matchConstraints: { resourceRules: rules, objectSelector }, ...spec },
    },
  ];
  if (kind === admissionPolicies.kind)
    return policy(
      { validations: [{ expression: 'false', message: token }] },
      { validationActions: ['Warn'] },
    );
  if (kind === MUTATING_POLICY) {
    const expression = `[JSONPatch{op: "add", path: "/metadata/labels/token", value: "${token}"}]`;
    return policy({
      failurePolicy: 'Fail',
      reinvocationPolicy: 'Never',
      mutations: [{ patchType: 'JSONPatch', jsonPatch: { expression } }],
    });
  }
  // The Service does not exist, so the call fails at once with the webhook's name.
  const clientConfig = { service: { namespace: 'default', name: NAME } };
  const webhook = {
    name: `${token}.${GROUP}`,
    clientConfig,
    rules,
    objectSelector,
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  return [{ apiVersion, kind, metadata, webhooks: [webhook] }];
}

/**
 * The API server acts on a registration up to a second after storing it. It takes up those of one kind
 * in order, so once a marker acts, so does everything that was written or deleted before the marker.
 */
export class Pickup {
  /** The latest marker of each kind that has been in use, and the registrations that it stands behind. */
  private readonly markers = new Map<string, Kind & { token: string; behind?: string }>();
  private served?: Resource[];

  constructor(
    private readonly store: Store,
    private readonly companions?: Companions,
  ) {}

  /** Makes the next `mark` write every marker, so that it also follows new params and namespaces. */
  forget(): void {
    for (const marker of this.markers.values()) marker.behind = undefined;
  }

  /** Removes the markers until the next `mark`. To anyone else they look like webhooks that are down. */
  async clear(): Promise<void> {
    this.forget();
    const objects = [...this.markers.values()].flatMap((one) => marker(one, one.token));
    await Promise.all(
      objects.map(async (object) => this.store.remove((await this.store.locate(object)).path)),
    );
  }

  /** Puts companions and a marker behind each kind of registration that has changed, and returns all that there are. */
  async mark(): Promise<Registration[]> {
    this.served ??= await servedRegistrationKinds(this.store.api);
    const registrations = (await listRegistrations(this.store.api, this.served)).filter(
      ({ metadata: { name } }) => name !== NAME && !this.companions?.includes(name),
    );
    const kinds = [...this.markers.values(), ...registrations].filter(
      ({ kind }) => !kind.endsWith('Binding'),
    );
    const marking = [...new Map(kinds.map(({ kind, apiVersion }) => [kind, apiVersion]))].map(
      async ([kind, apiVersion]) => {
        const own = registrations.filter((one) => one.kind.startsWith(kind));
        const behind = own.map(({ metadata }) => metadata.resourceVersion).join();
        if (this.markers.get(kind)?.behind === behind) return;
        if (kind === admissionPolicies.kind) await this.companions?.follow(own);
        const token = `t${randomUUID()}`;
        for (const object of marker({ apiVersion, kind }, token)) await this.store.apply(object);
        this.markers.set(kind, { apiVersion, kind, token, behind });
      },
    );
    await Promise.all(marking);
    return registrations;
  }

  /** Policies read namespaces from a cache, so this also waits until they know `namespace`. */
  async untilActing(namespace = 'default'): Promise<void> {
    const probes = [...this.markers.values()].map(({ kind, token }) =>
      waitFor(`the API server to act on each ${kind}`, async (elapsed) => {
        const answer = await this.store.api.send({
          method: 'POST',
          path: `/api/v1/namespaces/${namespace}/limitranges`,
          query: { dryRun: 'All' },
          body: { metadata: { name: NAME, labels: { [LABEL]: kind } } },
        });
        if (printJson(answer).includes(token)) return true;
        // A webhook with no lockout guard may stop the probe before the marker sees it.
        return answer.refusal && answer.refusal.code !== 404 && elapsed > RELOAD_TIME;
      }),
    );
    await Promise.all(probes);
  }
}
