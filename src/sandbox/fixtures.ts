import { FORCE_DELETE_ANNOTATION, KIND, SET_LABEL, type WebhookSet } from '../api/webhookset.js';
import { messageOf } from '../common/errors.js';
import { type Crd, crds, configMaps, leases, pathOf, secrets, services } from '../kube/resources.js';
import type { Diagnostic } from '../manifests/diagnostic.js';
import { isKept } from '../manifests/ownership.js';
import { type Fixture, keyOf } from './plan.js';
import { REGISTRATION_KINDS } from '../control-plane/registrations.js';
import { bare, type LooseObject, type Store } from '../control-plane/store.js';
import { holdsWithin } from '../common/wait.js';

/** Admission plugins read from caches, so a Pod may be refused for a moment after its PriorityClass is stored. */
const ORDER_TIMEOUT = 2000;
const CRD_TIMEOUT = 30_000;

/** The objects from the files, as they stand in the API server. */
export class Fixtures {
  private readonly applied = new Map<string, { object: LooseObject; created: boolean }>();

  constructor(
    private readonly store: Store,
    private readonly manager?: string,
  ) {}

  /** Applies them in order, and tries again those that need a later one. */
  async apply(fixtures: Fixture[]): Promise<Diagnostic[]> {
    let pending = fixtures.map((fixture) => ({ fixture, message: '' }));
    await holdsWithin(ORDER_TIMEOUT, async () => {
      const refused: typeof pending = [];
      for (const { fixture } of pending)
        await this.applyOne(fixture.object).catch((error) =>
          refused.push({ fixture, message: messageOf(error) }),
        );
      pending = refused;
      return refused.length === 0;
    });
    return pending.map(({ fixture: { object, diagnose }, message }) =>
      diagnose({ path: [], message: `${object.kind} ${object.metadata.name} was refused: ${message}` }),
    );
  }

  /** Removes what was applied before and is not in `desired`, last first. */
  async prune(desired: Fixture[]): Promise<void> {
    const kept = new Set(desired.map(({ object }) => keyOf(object)));
    for (const [key, { object, created }] of [...this.applied].reverse()) {
      if (kept.has(key)) continue;
      this.applied.delete(key);
      // What the control plane had before, such as the namespace default, only loses what the files gave it.
      if (!created) await this.store.apply(bare(object), this.manager);
      else await this.remove(object);
    }
  }

  /** Undoes a case's change to an object that was there before it. */
  async restore(object: LooseObject): Promise<void> {
    await this.store.apply(this.applied.get(keyOf(object))?.object ?? bare(object), this.manager);
  }

  private async applyOne(object: LooseObject): Promise<void> {
    const before = this.applied.get(keyOf(object));
    const created = await this.store.apply(object, this.manager).catch(async (error: unknown) => {
      if (!before?.created || !/immutable|may not change|cannot change/.test(messageOf(error))) throw error;
      await this.remove(before.object);
      return this.store.apply(object, this.manager);
    });
    this.applied.set(keyOf(object), { object, created: created || (before?.created ?? false) });
    if (object.kind === crds.kind) await this.untilServed(object as unknown as Crd);
  }

  private async untilServed({ spec: { group, names, versions } }: Crd): Promise<void> {
    const samples = versions.flatMap(({ name, served }) =>
      served ? { apiVersion: `${group}/${name}`, kind: names.kind, metadata: {} } : [],
    );
    const served = await holdsWithin(CRD_TIMEOUT, () => {
      this.store.kinds.forget();
      return Promise.all(samples.map((sample) => this.store.locate(sample))).catch(() => false);
    });
    if (!served) throw new Error('it is not served; another CRD may have one of its names');
  }

  private async remove(object: LooseObject): Promise<void> {
    const location = await this.store.locate(object).catch(() => undefined);
    if (!location) return;
    const set = object.kind === KIND ? await this.store.api.get<WebhookSet>(location.path) : undefined;
    if (set) {
      // Or the operator would hold a set whose CRD still needs its conversion.
      const body = { metadata: { annotations: { [FORCE_DELETE_ANNOTATION]: 'true' } } };
      await this.store.api.merge(location.path, body);
    }
    await this.store.remove(location.path);
    if (set) await this.removeDependents(set);
    if (object.kind === crds.kind) this.store.kinds.forget();
  }

  /** No garbage collector runs here, and the operator may not have finished with the set. */
  private async removeDependents({ metadata: { name } }: WebhookSet): Promise<void> {
    for (const resource of [...REGISTRATION_KINDS, services, secrets, configMaps, leases]) {
      const dependents = await this.store.api.list(pathOf(resource), {
        labelSelector: `${SET_LABEL}=${name}`,
      });
      for (const { metadata } of dependents.filter((one) => !isKept(one)))
        await this.store.remove(pathOf(resource, metadata.namespace, metadata.name));
    }
  }
}
