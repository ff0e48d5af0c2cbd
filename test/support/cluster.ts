import { expect } from 'chai';
import { startControlPlane } from '../../hack/control-plane/index.js';
import { connect, requireKubeConfig } from '../../src/kube/kubeconfig/connect.js';
import { systemClock } from '../../src/common/clock.js';
import { webhookSets } from '../../src/kube/sets.js';
import * as kinds from '../../src/kube/resources.js';
import { assertKstatus, conditionOf, entryOf } from './status.js';
import { eventually } from './wait.js';

export const NAMESPACE = 'webhookset-system';

export const ADMISSION_KINDS = [
  kinds.mutatingConfigurations,
  kinds.validatingConfigurations,
  kinds.admissionPolicies,
  kinds.policyBindings,
];
const OWNED_KINDS = [...ADMISSION_KINDS, kinds.secrets, kinds.services, kinds.leases, kinds.configMaps];

/** What a test does to a cluster, as its administrator. */
export class Cluster {
  private names = 0;

  /** A control plane of its own, with the shipped manifests installed. */
  static async start(options = {}, kustomization = undefined) {
    const plane = await startControlPlane(options);
    await plane.install(kustomization);
    return new Cluster(plane);
  }

  constructor(plane) {
    this.plane = plane;
    this.client = connect(requireKubeConfig(plane.kubeconfig, {}), systemClock);
  }

  async stop() {
    this.client.transport.close();
    await this.plane.stop();
  }

  kubectl(args, options) {
    return this.plane.kubectl(args, options);
  }

  /** A name that no earlier test on this cluster has used. */
  unique(stem) {
    return `${stem}-${++this.names}`;
  }

  async namespace(name = this.unique('ns'), labels = {}) {
    await this.client.create(kinds.namespaces, { metadata: { name, labels } });
    return name;
  }

  /** Server-side apply. */
  apply(resource, object, manager = 'test') {
    const { name, namespace } = object.metadata;
    return this.client.send({
      method: 'PATCH',
      path: kinds.pathOf(resource, namespace, name),
      query: { fieldManager: manager, force: 'true' },
      contentType: 'application/apply-patch+yaml',
      body: { apiVersion: resource.apiVersion, kind: resource.kind, ...object },
    });
  }

  /** A merge patch, or given a list a JSON patch. */
  patch(resource, { metadata }, body, manager = 'test') {
    return this.client.send({
      method: 'PATCH',
      path: kinds.pathOf(resource, metadata.namespace, metadata.name),
      query: { fieldManager: manager },
      contentType: Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json',
      body,
    });
  }

  delete(resource, { metadata }, body = {}) {
    return this.client.send({
      method: 'DELETE',
      path: kinds.pathOf(resource, metadata.namespace, metadata.name),
      body,
    });
  }

  /** Sends an object through admission, stores nothing, and resolves to what would have been stored. */
  admit(resource, object) {
    return this.client.send({
      method: 'POST',
      path: kinds.pathOf(resource, object.metadata.namespace),
      query: { dryRun: 'All' },
      body: { apiVersion: resource.apiVersion, kind: resource.kind, ...object },
    });
  }

  /** The labels that admission gives a ConfigMap. */
  async admittedLabels(namespace = 'default', labels = undefined) {
    const admitted = await this.admit(kinds.configMaps, { metadata: { name: 'probe', namespace, labels } });
    return admitted.metadata.labels ?? {};
  }

  applySet(name, webhooks, spec = {}) {
    return this.apply(webhookSets, { metadata: { name }, spec: { webhooks, ...spec } });
  }

  annotate(name, annotations) {
    return this.patch(webhookSets, { metadata: { name } }, { metadata: { annotations } });
  }

  getSet(name) {
    return this.client.get(webhookSets, name);
  }

  /** Resolves to the set once `check` passes on a status of its latest generation. Every status seen must obey kstatus. */
  async until(name, check, timeout) {
    let broken;
    const set = await eventually(async () => {
      const found = await this.getSet(name);
      expect(found?.status.observedGeneration, 'observedGeneration').to.equal(
        found?.metadata.generation ?? NaN,
      );
      try {
        assertKstatus(found);
      } catch (error) {
        broken = error;
        return found;
      }
      await check(found);
      return found;
    }, timeout);
    if (broken) throw broken;
    return set;
  }

  ready(name, timeout) {
    return this.until(
      name,
      (set) =>
        expect(conditionOf(set.status, 'Ready').status, conditionOf(set.status, 'Ready').message).to.equal(
          'True',
        ),
      timeout,
    );
  }

  /** Applies a set, and resolves to it once it is Ready. */
  async live(name, webhooks, spec) {
    await this.applySet(name, webhooks, spec);
    return this.ready(name);
  }

  /** Resolves to a webhook's condition once it has that reason. */
  async reason(name, webhook, type, reason) {
    const find = (set) => conditionOf(entryOf(set, webhook), type);
    const set = await this.until(name, (found) =>
      expect(find(found), `${webhook} ${type}: ${find(found)?.message}`).to.include({
        reason,
        observedGeneration: found.metadata.generation,
      }),
    );
    return find(set);
  }

  /** The objects of one kind that carry a set's label, and a webhook's if one is given. */
  async owned(resource, set, webhook = undefined) {
    const labelSelector = `webhookset.dev/set=${set}${webhook ? `,webhookset.dev/webhook=${webhook}` : ''}`;
    return (await this.client.list({ resource, labelSelector })).items;
  }

  async everythingOf(set, webhook = undefined) {
    const lists = await Promise.all(OWNED_KINDS.map((resource) => this.owned(resource, set, webhook)));
    return lists.flatMap((items, index) =>
      items.map(({ metadata }) => kinds.describe(OWNED_KINDS[index], metadata)),
    );
  }

  async events(set) {
    return (await this.client.list({ resource: kinds.events, fieldSelector: `involvedObject.name=${set}` }))
      .items;
  }

  /** Deletes every set, and waits until none of their webhooks is called any more. */
  async deleteSets() {
    for (const set of (await this.client.list({ resource: webhookSets })).items) {
      if (set.metadata.finalizers)
        await this.annotate(set.metadata.name, { 'webhookset.dev/force-delete': 'true' }).catch(() => {});
      await this.delete(webhookSets, set).catch(() => {});
    }
    await eventually(async () => {
      for (const resource of [webhookSets, ...ADMISSION_KINDS]) {
        const labelSelector = resource === webhookSets ? undefined : 'webhookset.dev/set';
        const { items } = await this.client.list({ resource, labelSelector });
        expect(
          items.map(({ metadata }) => metadata.name),
          resource.kind,
        ).to.be.empty;
      }
    });
    await eventually(async () => expect(await this.admittedLabels()).to.be.empty);
  }
}
