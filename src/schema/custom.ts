import type { Endpoint, GroupResource } from './catalog.js';
import { compact, type RawSchema } from './openapi.js';
import type { CrdLike, CrdSchema, Schema } from './schema.js';
import { asResource } from './structural.js';

export type { CrdLike };

export interface CustomResource extends GroupResource {
  kind: string;
  endpoints: Endpoint[];
  /** By version, served or not. */
  schemas: Map<string, Schema>;
}

const SCALE = { group: 'autoscaling', version: 'v1', kind: 'Scale' };
const ANYTHING: RawSchema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

export function customResourceOf({ spec: { group, scope, names, versions } }: CrdLike): CustomResource {
  const { kind, plural } = names;
  const endpoints = versions.flatMap(({ name: version, served, subresources }): Endpoint[] => {
    if (!served) return [];
    const main = {
      group,
      version,
      plural,
      kind: { group, version, kind },
      namespaced: scope === 'Namespaced',
      operations: ['UPDATE'],
    };
    return [
      { ...main, operations: ['CREATE', 'UPDATE', 'DELETE'] },
      ...(subresources?.status ? [{ ...main, subresource: 'status' }] : []),
      ...(subresources?.scale ? [{ ...main, subresource: 'scale', kind: SCALE }] : []),
    ];
  });
  const schemas = new Map(
    versions.map(({ name, schema }) => [name, compact(schema?.openAPIV3Schema ?? ANYTHING)]),
  );
  return { group, plural, kind, endpoints, schemas };
}

export interface Version {
  name: string;
  schema: CrdSchema;
}

/** All of a version's schema, which is not copied. */
export const schemaOf = ({ schema }: CrdLike['spec']['versions'][number]): CrdSchema =>
  asResource(schema?.openAPIV3Schema ?? {});

export const versionsOf = ({ spec }: CrdLike): Map<string, Version> =>
  new Map(spec.versions.map((one) => [one.name, { name: one.name, schema: schemaOf(one) }]));
