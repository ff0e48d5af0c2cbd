import type { Attributes } from '../../admission/attributes.js';
import { criteriaOfEntry, match } from '../../admission/match.js';
import type { Labels } from '../../admission/selectors.js';
import { printSelector } from '../../api/matching.js';
import { GROUP } from '../../api/webhookset.js';
import { messageOf } from '../../common/errors.js';
import { Limiter } from '../../common/limiter.js';
import type { ControlPlane } from '../../control-plane/control-plane.js';
import { Pickup } from '../../control-plane/pickup.js';
import { REGISTRATION_KINDS, type Registration } from '../../control-plane/registrations.js';
import { storageKey } from '../../control-plane/storage.js';
import { application, type LooseObject, type Store } from '../../control-plane/store.js';
import { asDryRun } from '../../kube/answer.js';
import { type Crd, crds, type KubeObject, namespaces, pathOf } from '../../kube/resources.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
import { Fixtures } from '../../sandbox/fixtures.js';
import { type Fixture, keyOf } from '../../sandbox/plan.js';
import { parseApiVersion } from '../../schema/catalog.js';
import type { Backends } from './backends.js';
import { policyCopies, tapCopies, webhookCopy } from './copies.js';
import { isWebhook, type Link, type PolicyLink } from './links.js';
import type { Relay } from './relay.js';
import type { StepOutcome } from './report.js';
import type { SecretValues } from './secrets.js';
import type { Surroundings } from './surroundings.js';
import { Trials } from './trials.js';

const CONCURRENT_WRITES = 8;
const CONVERSION_TIMEOUT = 30;
const SAFE_FOR_DRY_RUNS = ['None', 'NoneOnDryRun'];
/** An object of these groups would act on the throwaway control plane, and could make it call a real backend. */
const ACTING_GROUPS = [
  GROUP,
  ...['admissionregistration', 'apiextensions', 'apiregistration', 'flowcontrol.apiserver'].map(
    (name) => `${name}.k8s.io`,
  ),
];

export interface MirrorParts {
  store: Store;
  plane: Pick<ControlPlane, 'plant'>;
  relay: Relay;
  surroundings: Surroundings;
  /** The cluster's, for the conversions of its CRDs. */
  backends: Backends;
  secrets: SecretValues;
  /** The CRDs whose conversion an added set hosts. */
  converted: string[];
}

/** Whether a link's rules are about this operation and resource at all. */
export const concerns = ({ criteria }: Link, request: Pick<Attributes, 'operation' | 'endpoint'>): boolean =>
  match(criteriaOfEntry({ rules: criteria.constraints[0]?.resourceRules }), request).causes[0]?.by !==
  'rules';

/** The throwaway control plane, as it comes to hold a copy of the cluster's chain and of what that reads. */
export class Mirror {
  readonly trials: Trials;
  readonly problems: Diagnostic[] = [];
  /** The links that have been copied. */
  readonly acting = new Set<Link>();
  /** Why others have not been. */
  readonly obstacles = new Map<Link, StepOutcome>();
  private readonly added = new Map<string, Promise<unknown>>();
  /** The uids of the cluster's objects that are stored here. */
  private readonly copies = new Set<unknown>();
  private readonly answers = new Map<string, Promise<unknown>>();

  constructor(private readonly parts: MirrorParts) {
    this.trials = new Trials(parts.store.api);
  }

  /** Stores objects, each after its namespace. Of two with one name, the first stays. */
  async add(fixtures: Fixture[]): Promise<void> {
    const { store, surroundings, secrets } = this.parts;
    const addOne = async (fixture: Fixture): Promise<void> => {
      const { object } = fixture;
      const { namespace } = object.metadata;
      secrets.learn(object);
      this.copies.add(object.metadata.uid);
      if (namespace)
        await this.once(`home ${namespace}`, async () =>
          this.add(await surroundings.namespace(namespace, { needed: true })),
        );
      this.problems.push(
        ...(await new Fixtures(store).apply([{ ...fixture, object: this.relayed(object) }])),
      );
    };
    const isFirst = ({ object }: Fixture): boolean =>
      object.kind === crds.kind || object.kind === namespaces.kind;
    for (const part of [fixtures.filter(isFirst), fixtures.filter((one) => !isFirst(one))])
      await new Limiter(CONCURRENT_WRITES).map(part, (fixture) => {
        const key = keyOf(fixture.object);
        if (!this.added.has(key)) this.added.set(key, addOne(fixture));
        return this.added.get(key) ?? Promise.resolve();
      });
  }

  /** Stores an object exactly as the cluster has it, so that it can be updated. False if that cannot be done. */
  async plant(stored: KubeObject): Promise<boolean> {
    const { store, plane } = this.parts;
    const object = stored as unknown as LooseObject;
    const { group } = parseApiVersion(object.apiVersion);
    const served = await store.kinds.find(object.apiVersion, object.kind);
    if (!served || ACTING_GROUPS.includes(group)) return false;
    const { resource } = served;
    const { namespace, name, uid } = stored.metadata;
    const path = pathOf(resource, namespace, name);
    await this.added.get(keyOf(object));
    // What --with or the control plane itself has put there stays.
    if (!this.copies.has(uid) && (await store.api.get(path))) return false;
    this.added.set(keyOf(object), Promise.resolve());
    this.copies.add(uid);
    const custom = this.added.has(keyOf({ ...crds, metadata: { name: `${resource.plural}.${group}` } }));
    await plane.plant(storageKey(resource, stored.metadata, custom), stored);
    return (await store.api.send({ path })).object?.metadata.uid === uid;
  }

  addServiceAccount(namespace: string, name: string): Promise<void> {
    return this.once(`account ${namespace}/${name}`, async () =>
      this.add(await this.parts.surroundings.serviceAccount(namespace, name)),
    );
  }

  /** Registrations from files, with the defaults that they would get. None is stored. */
  async validated(fixtures: Fixture[]): Promise<Registration[]> {
    const { store } = this.parts;
    const results = await new Limiter(CONCURRENT_WRITES).map(fixtures, async ({ object, diagnose }) => {
      try {
        const { path } = await store.locate(object);
        return [(await store.api.must(asDryRun(application(path, object)))).object as Registration];
      } catch (error) {
        const message = `${object.kind} ${object.metadata.name} was refused: ${messageOf(error)}`;
        this.problems.push(diagnose({ path: [], message }));
        return [];
      }
    });
    return results.flat();
  }

  /** Resolves once the copies act, and `originals` no longer do. */
  async register(links: Link[], originals: Registration[]): Promise<void> {
    const { store, relay } = this.parts;
    const limiter = new Limiter(CONCURRENT_WRITES);
    const taps = tapCopies((tap) => relay.serve((body) => this.trials.answer(tap, body)));
    await Promise.all([
      limiter.map(taps, (tap) => this.create(tap)),
      limiter.map(links, async (link) => {
        const obstacle = await this.copy(link).catch((error: unknown): StepOutcome => ({
          result: 'Unknown',
          message: `the throwaway control plane does not take it: ${messageOf(error)}`,
        }));
        if (obstacle) this.obstacles.set(link, obstacle);
        else this.acting.add(link);
      }),
    ]);
    await limiter.map(originals, async (one) => store.remove((await store.locate(one as LooseObject)).path));
    const pickup = new Pickup(store);
    await pickup.mark();
    await pickup.untilActing();
  }

  labelsOf(namespace: string): Promise<Labels | undefined> {
    return this.once(`labels ${namespace}`, async () => {
      const found = await this.parts.store.api.get(pathOf(namespaces, undefined, namespace));
      return found?.metadata.labels;
    });
  }

  /** What becomes of a policy that lacks its params for a request in `namespace`. */
  async withoutParams(link: PolicyLink, namespace?: string): Promise<StepOutcome | undefined> {
    const { paramKind, paramRef } = link;
    const { store } = this.parts;
    const served = paramKind && (await store.kinds.find(paramKind.apiVersion, paramKind.kind));
    if (!served || !paramRef) return undefined;
    const home = served.namespaced ? (paramRef.namespace ?? namespace) : undefined;
    const query = {
      fieldSelector: paramRef.name && `metadata.name=${paramRef.name}`,
      labelSelector: paramRef.selector && printSelector(paramRef.selector),
    };
    const path = pathOf(served.resource, home);
    if ((await this.once(JSON.stringify([path, query]), () => store.api.list(path, query))).length > 0)
      return undefined;
    const message = `its params do not exist: no ${paramKind.kind} ${paramRef.name ?? 'that its selector takes'}${home ? ` in ${home}` : ''}`;
    return { result: paramRef.parameterNotFoundAction === 'Allow' ? 'Skipped' : failureOf(link), message };
  }

  private async copy(link: Link): Promise<StepOutcome | undefined> {
    const { store, relay, surroundings } = this.parts;
    if (isWebhook(link)) {
      const { sideEffects = 'Unknown' } = link.entry;
      if (!SAFE_FOR_DRY_RUNS.includes(sideEffects))
        return {
          result: 'Unknown',
          message: `it is not called: its sideEffects are ${sideEffects}, which forbids a dry run`,
        };
      await this.create(
        webhookCopy(
          link,
          relay.serve((body) => this.trials.answer(link, body)),
        ),
      );
      return undefined;
    }
    const { paramKind, paramRef, binding, registration } = link;
    if (!binding) return { result: 'Skipped', message: 'it has no binding' };
    if (surroundings.unreadable.has(paramRef))
      return { result: 'Unknown', message: 'its params cannot be read' };
    if (paramKind && !(await store.kinds.find(paramKind.apiVersion, paramKind.kind))) {
      const message = `the kind of its params is not served: ${paramKind.apiVersion} ${paramKind.kind}`;
      return { result: (await surroundings.isServed(paramKind)) ? 'Unknown' : failureOf(link), message };
    }
    for (const { apiVersion, kind } of REGISTRATION_KINDS) {
      if (kind !== registration.kind || !(await store.kinds.find(apiVersion, kind))) continue;
      for (const object of policyCopies(link, apiVersion)) await this.create(object);
      return undefined;
    }
    throw new Error(`it serves no ${registration.kind}`);
  }

  private async create(body: LooseObject): Promise<void> {
    const { store } = this.parts;
    const { collection: path } = await store.locate(body);
    await store.api.must({ method: 'POST', path, query: { fieldValidation: 'Strict' }, body });
  }

  /** A webhook may ask for another version than the request has, and the API server then converts. */
  private relayed(object: LooseObject): LooseObject {
    const { spec } = object as unknown as Partial<Crd>;
    const address = object.kind === crds.kind && spec?.conversion?.webhook?.clientConfig;
    if (!address) return object;
    if (this.parts.converted.includes(object.metadata.name ?? ''))
      return { ...object, spec: { ...spec, conversion: undefined } };
    const clientConfig = this.parts.relay.serve(async (body) => {
      const answer = await this.parts.backends.post(address, body, CONVERSION_TIMEOUT);
      if ('body' in answer) return answer.body;
      throw new Error('failed' in answer ? answer.failed : answer.unseen);
    });
    const conversion = { ...spec.conversion, webhook: { ...spec.conversion?.webhook, clientConfig } };
    return { ...object, spec: { ...spec, conversion } };
  }

  private once<T>(key: string, find: () => Promise<T>): Promise<T> {
    if (!this.answers.has(key)) this.answers.set(key, find());
    return this.answers.get(key) as Promise<T>;
  }
}

/** A policy that cannot be set up denies, unless it fails open. */
const failureOf = ({ failsOpen }: PolicyLink): StepOutcome['result'] => (failsOpen ? 'Skipped' : 'Failed');
