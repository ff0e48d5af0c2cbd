import { isDeepStrictEqual } from 'node:util';
import type { Client } from '../../kube/client.js';
import { describe, type KubeObject, type Metadata, type Resource, single } from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { CREATED_AS } from '../../manifests/ownership.js';
import { annotationsFor } from '../../model/metadata.js';
import { Outdated } from '../../runtime/queue.js';
import type { Run } from '../../runtime/reconciler.js';
import type { SetTarget } from '../context.js';
import { isOurs } from './ownership.js';
import { Problem } from './problem.js';

/**
 * Our labels and annotations, beside those that others have added. CREATED_AS is left to `markOriginal`:
 * an object of an earlier release lacks it, and that is no drift.
 */
export function mergeMetadata(existing: Metadata, desired: Metadata): Metadata {
  const ours = Object.entries(desired.annotations ?? {}).filter(([key]) => key !== CREATED_AS);
  return {
    ...existing,
    labels: { ...existing.labels, ...desired.labels },
    annotations: { ...existing.annotations, ...Object.fromEntries(ours) },
  };
}

export const hasMetadata = (existing: Metadata, desired: Metadata): boolean =>
  isDeepStrictEqual(existing, mergeMetadata(existing, desired));

/** Creates a set's objects, and never takes over one that is someone else's. */
export class Creator {
  private readonly taken = new Set<string>();

  constructor(
    private readonly client: Client,
    private readonly target: SetTarget,
    private readonly webhook?: string,
  ) {}

  /** Makes an object that is in use say where it was created, if it does not, so that later copies can be told from it. */
  async markOriginal(resource: Resource, object: KubeObject): Promise<void> {
    const { metadata } = object;
    const value = { ...metadata.annotations, ...annotationsFor(this.target, metadata) };
    if (metadata.deletionTimestamp || isDeepStrictEqual(value, metadata.annotations)) return;
    await this.client.patch(resource, object, [{ op: 'add', path: '/metadata/annotations', value }]);
  }

  async create<T extends KubeObject>(run: Run, resource: Resource<T>, desired: T): Promise<T> {
    const { name, namespace } = desired.metadata;
    const what = describe(resource, desired.metadata);
    try {
      if (!this.taken.has(what)) return await this.client.create(resource, desired);
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      this.taken.add(what);
    }
    const existing = await run.get({ ...single(resource, name, namespace), metadataOnly: true }, name);
    if (existing && !isOurs(existing, this.target, this.webhook)) throw nameConflict(what);
    this.taken.delete(what);
    // Ours after all: the cache is behind, or the object left it when someone removed our label.
    if (existing && !hasMetadata(existing.metadata, desired.metadata)) {
      // The cache leaves out part of the metadata, so the patch is made from a fresh copy.
      const live = (await this.client.get(resource, name, namespace, { metadataOnly: true })) ?? existing;
      const { labels, annotations } = mergeMetadata(live.metadata, desired.metadata);
      await this.client.patch(resource, existing, [
        { op: 'add', path: '/metadata/labels', value: labels },
        { op: 'add', path: '/metadata/annotations', value: annotations },
      ]);
    }
    throw new Outdated(`${what} is not in the cache yet`);
  }
}

export const nameConflict = (what: string): Problem =>
  new Problem(
    'NameConflict',
    `${what} exists and was not created for this webhook, so it is left alone. Delete it, or choose another name.`,
  );
