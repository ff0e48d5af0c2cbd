import type { Webhook } from '../../api/webhook.js';
import { groupBy } from '../../common/group.js';
import type { Certificate } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import { registeredDestination } from '../backend/shadow.js';
import type { Settings } from '../context.js';
import { ADMISSION_KINDS, ALL_KINDS, kindOf } from './kinds/index.js';
import type { Kind, Observer, ObserveTarget, Registration } from './kinds/kind.js';

/** What is registered for a set or for one of its webhooks, looked up by the version that it calls. */
export class Registrations {
  private readonly byWebhook: Map<string, Registration[]>;

  static async read(
    run: Run,
    environment: Observer,
    target: ObserveTarget,
    versions: Webhook[],
    kinds = ALL_KINDS,
  ): Promise<Registrations> {
    const byKind = groupBy(versions, kindOf);
    const lists = await Promise.all(
      kinds.map((kind) => kind.observe(run, environment, target, byKind.get(kind) ?? [])),
    );
    const unobserved = kinds.filter((_, index) => !lists[index]);
    return new Registrations(
      lists.flatMap((list) => list ?? []),
      target.set,
      environment.settings,
      unobserved,
    );
  }

  constructor(
    readonly all: Registration[],
    private readonly set: string,
    private readonly settings: Settings,
    /** The kinds whose objects could not be listed, and so may exist. */
    readonly unobserved: Kind[] = [],
  ) {
    this.byWebhook = groupBy(all, ({ webhook }) => webhook);
  }

  /** The configurations, policies and bindings: the objects that we created. */
  get owned(): Registration[] {
    return this.all.filter(({ kind }) => ADMISSION_KINDS.includes(kind));
  }

  destinationOf(version: Webhook): string {
    return registeredDestination(this.set, version, this.settings);
  }

  of(version: Webhook): Registration[] {
    const candidates = this.byWebhook.get(version.name);
    const wanted = candidates && this.destinationOf(version);
    return candidates?.filter(({ destination }) => destination === wanted) ?? [];
  }

  bundlesOf(version: Webhook): Certificate[][] {
    return this.of(version).flatMap(({ caBundle }) => (caBundle ? [caBundle] : []));
  }
}
