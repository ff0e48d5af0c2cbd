// Any namespace's admin may write sets, of any size and at any rate. So only their names are watched, and each
// namespace has a budget for reading them.
import { TENANT_LABEL } from '../../api/tenants/names.js';
import { type NamespacedWebhookSet, specBytes, TENANT_LIMITS } from '../../api/tenants/set.js';
import { ROTATE_CA_ANNOTATION } from '../../api/webhookset.js';
import type { Clock } from '../../common/clock.js';
import { digest } from '../../common/digest.js';
import type { Client } from '../../kube/client.js';
import type { Collection, KubeObject } from '../../kube/resources.js';
import { tenantSets } from '../../kube/tenants.js';
import type { Run } from '../../runtime/reconciler.js';

/** The label stands in for an index by namespace. */
export const tenantStubs: Collection = {
  resource: tenantSets,
  metadataOnly: true,
  slim(object) {
    const {
      name,
      namespace = '',
      uid,
      resourceVersion,
      creationTimestamp,
      deletionTimestamp,
    } = object.metadata;
    const labels = { [TENANT_LABEL]: namespace };
    object.metadata = { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp, labels };
  },
};

export interface TenantCopy {
  set: NamespacedWebhookSet;
  /** The size of its spec. Of one that is over the limit, only the webhooks' names are kept. */
  bytes: number;
  /** What asks its derived set for a rotation. */
  rotation?: string;
}

const LONGEST_ROTATION = 256;

function copyOf({ metadata, spec, ...rest }: NamespacedWebhookSet): TenantCopy {
  const { name, namespace, uid, resourceVersion, generation, creationTimestamp, annotations } = metadata;
  const bytes = specBytes(spec);
  const webhooks =
    bytes > TENANT_LIMITS.setBytes
      ? spec.webhooks.map(({ name, type, disabled }) => ({ name, type, disabled }))
      : spec.webhooks;
  const asked = annotations?.[ROTATE_CA_ANNOTATION];
  return {
    set: {
      ...rest,
      metadata: { name, namespace, uid, resourceVersion, generation, creationTimestamp },
      spec: { ...spec, webhooks },
    },
    bytes,
    rotation: asked && asked.length > LONGEST_ROTATION ? digest(asked) : asked,
  };
}

const READ_EVERY = 1000;
const BURST = { namespace: 20, set: 3 };
/** A set that is past its burst is read once it has not changed for `least`, or was last read `most` ago. */
const PAUSE = { least: 1000, most: 10_000 };

interface Known {
  /** The resourceVersions that need no read: the watch may be behind our own read or write. */
  versions: (string | undefined)[];
  readAt: number;
  /** When this set's own budget is full again. */
  paidUntil: number;
  copy?: TenantCopy;
  /** The last change of a set that is edited faster than it is read. */
  restless?: { version?: string; at: number };
}

/** How long a restless set still waits. Running a version that is replaced at once would only cost the others. */
function untilPause(known: Known, version: string | undefined, now: number): number {
  if (known.restless?.version !== version) known.restless = { version, at: now };
  return Math.min((known.restless?.at ?? now) + PAUSE.least, known.readAt + PAUSE.most) - now;
}

/** Reads the sets of one namespace: a burst at once, and then at most one each second. */
export class TenantReader {
  private readonly known = new Map<string, Known>();
  private paidUntil = -Infinity;

  constructor(
    private readonly client: Client,
    private readonly clock: Clock,
  ) {}

  /** Whether the last refresh left a change unread. */
  behind = false;

  /** The set as it was last read, which may be behind its stub. */
  copy(name: string): TenantCopy | undefined {
    return this.known.get(name)?.copy;
  }

  isCurrent({ metadata }: KubeObject): boolean {
    return this.known.get(metadata.name)?.versions.includes(metadata.resourceVersion) ?? false;
  }

  /** Reads those of `stubs` that have changed or are `missed`, the longest waiting first. `urgent` ones do not wait. */
  async refresh(
    run: Run,
    stubs: KubeObject[],
    { missed, urgent }: Record<'missed' | 'urgent', (name: string) => boolean>,
  ): Promise<void> {
    const present = new Set(stubs.map(({ metadata }) => metadata.name));
    for (const name of this.known.keys()) if (!present.has(name)) this.known.delete(name);
    const readAt = ({ metadata }: KubeObject): number => this.known.get(metadata.name)?.readAt ?? -1;
    const due = stubs.filter((stub) => {
      const { name } = stub.metadata;
      return !this.isCurrent(stub) || (missed(name) && !this.copy(name));
    });
    this.behind = false;
    for (const { metadata } of due.sort((a, b) => readAt(a) - readAt(b))) {
      const { name, namespace, resourceVersion } = metadata;
      const now = this.clock.monotonic();
      const known = this.known.get(name);
      const paidUntil = Math.max(known?.paidUntil ?? now, now) + READ_EVERY;
      const allPaidUntil = Math.max(this.paidUntil, now) + READ_EVERY;
      const ownWait = paidUntil - BURST.set * READ_EVERY - now;
      const pause = known && (known.restless || ownWait > 0) ? untilPause(known, resourceVersion, now) : 0;
      const wait = Math.max(ownWait, pause, allPaidUntil - BURST.namespace * READ_EVERY - now);
      if (wait > 0 && (this.copy(name) || !urgent(name))) {
        this.behind = true;
        run.again(wait);
        continue;
      }
      if (wait <= 0) this.paidUntil = allPaidUntil;
      const set = await this.client.get(tenantSets, name, namespace);
      const versions = [resourceVersion, set?.metadata.resourceVersion];
      const restless = known?.restless && now - known.restless.at < PAUSE.least ? known.restless : undefined;
      this.known.set(name, { versions, readAt: now, paidUntil, restless, copy: set && copyOf(set) });
    }
  }

  /** Takes in the result of our own write. */
  wrote(set: NamespacedWebhookSet): void {
    const known = this.known.get(set.metadata.name);
    if (!known) return;
    known.versions = [...known.versions.slice(-2), set.metadata.resourceVersion];
    known.copy = copyOf(set);
  }

  /** Frees a set that runs nothing. It is read again when it changes, or is `missed`. */
  drop(name: string): void {
    delete this.known.get(name)?.copy;
  }
}
