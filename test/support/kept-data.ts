import { expect } from 'chai';
import { KEPT_ANNOTATION } from '../../src/conversion/kept.js';
import {
  crds,
  mutatingConfigurations,
  pathOf,
  resource,
  validatingConfigurations,
} from '../../src/kube/resources.js';
import { isProtection } from '../../src/manifests/ownership.js';
import { eventually } from './wait.js';

export const annotationOf = (versions) => ({ [KEPT_ANNOTATION]: JSON.stringify({ format: 1, versions }) });

export const codeOf = (definition) =>
  `import { defineConversion } from 'webhookset'; export default defineConversion({ name: 'widgets', ${definition} });`;

/** The configurations that protect the kept data of a set's conversions. */
export async function protectionsOf(cluster, set) {
  const kinds = [mutatingConfigurations, validatingConfigurations];
  return (await Promise.all(kinds.map((kind) => cluster.owned(kind, set)))).flat().filter(isProtection);
}

/** A cluster-scoped CRD of Widgets with a status subresource, deleted with the test. */
export async function widgetCrd(t, schemas, storage) {
  const { cluster } = t;
  const group = `${cluster.unique('kept')}.example.com`;
  const name = `widgets.${group}`;
  const at = (version) => resource(`${group}/${version}`, 'Widget', 'widgets');
  const define = (versions, stored = storage) =>
    cluster.apply(crds, {
      metadata: { name },
      spec: {
        group,
        scope: 'Cluster',
        names: { kind: 'Widget', plural: 'widgets' },
        versions: Object.entries(versions).map(([version, openAPIV3Schema]) => ({
          name: version,
          served: true,
          storage: version === stored,
          subresources: { status: {} },
          schema: { openAPIV3Schema },
        })),
      },
    });
  await define(schemas);
  t.finally(() => cluster.delete(crds, { metadata: { name } }).catch(() => {}));
  await eventually(() => cluster.client.list({ resource: at(storage) }));
  const get = (version, object = 'w') => cluster.client.get(at(version), object);
  return {
    name,
    at,
    get,
    define,
    webhook: (backend) => ({ name: 'convert', type: 'Conversion', crd: name, ...backend }),
    create: (version, body, object = 'w') =>
      cluster.client.create(at(version), { ...body, metadata: { name: object, ...body.metadata } }),
    /** As `kubectl replace` does from a file, which has no annotation of ours. */
    async replace(version, body, object = 'w') {
      const { resourceVersion } = (await get(version, object)).metadata;
      const metadata = { name: object, resourceVersion, ...body.metadata };
      return cluster.client.replace(at(version), { ...body, metadata });
    },
    apply: (version, body, manager, object = 'w', force = true) =>
      cluster.client.send({
        method: 'PATCH',
        path: pathOf(at(version), undefined, object),
        query: { fieldManager: manager, force: String(force) },
        contentType: 'application/apply-patch+yaml',
        body: {
          apiVersion: at(version).apiVersion,
          kind: 'Widget',
          ...body,
          metadata: { name: object, ...body.metadata },
        },
      }),
    /** Resolves once the API server converts, which it shows by returning a field that the storage version lacks. */
    converts: (version, spec) =>
      eventually(async () => {
        const admitted = await cluster.admit(at(version), { metadata: { name: 'probe' }, spec });
        expect(admitted.spec).to.deep.include(spec);
      }),
  };
}
