import { type Catalog, distinctResources, type Endpoint, kindName, resourceName } from '../schema/catalog.js';
import { type CrdLike, customResourceOf } from '../schema/custom.js';
import { type Definitions, resolveKinds } from '../schema/openapi.js';

export interface Snapshot {
  /** The version of Kubernetes that it was taken from. */
  kubernetes: string;
  endpoints: Endpoint[];
  definitions: Definitions;
}

/** The built-in kinds of one Kubernetes release, for when there is no cluster. */
export async function builtInCatalog(): Promise<Catalog & { kubernetes: string }> {
  const { SNAPSHOT } = await import('./snapshot.js');
  const { kubernetes, endpoints, definitions } = JSON.parse(SNAPSHOT) as Snapshot;
  const schemas = resolveKinds(definitions);
  const contents = { resources: distinctResources(endpoints), unavailable: [] };
  return {
    kubernetes,
    recorded: true,
    contents: () => Promise.resolve(contents),
    endpointsOf: (wanted) =>
      Promise.resolve(endpoints.filter((one) => resourceName(one) === resourceName(wanted))),
    schemaOf: (kind) => Promise.resolve(schemas.get(kindName(kind))),
  };
}

/** A catalog as it would be once these CRDs are applied to it. */
export function withCrds(base: Catalog, crds: CrdLike[]): Catalog {
  const byName = new Map(crds.map(customResourceOf).map((one) => [resourceName(one), one]));
  const added = [...byName.values()];
  return {
    recorded: base.recorded,
    async contents() {
      const { resources, unavailable } = await base.contents();
      return { resources: distinctResources([...resources, ...added]), unavailable };
    },
    endpointsOf: async (wanted) => byName.get(resourceName(wanted))?.endpoints ?? base.endpointsOf(wanted),
    async schemaOf(kind) {
      const custom = added.find((one) => one.group === kind.group && one.kind === kind.kind);
      return custom ? custom.schemas.get(kind.version) : base.schemaOf(kind);
    },
    definitionOf: async (kind) =>
      crds.findLast(({ spec }) => spec.group === kind.group && spec.names.kind === kind.kind) ??
      base.definitionOf?.(kind),
  };
}
