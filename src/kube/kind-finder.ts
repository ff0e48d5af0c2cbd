import type { Client } from './client.js';
import { type Resource, resource } from './resources.js';
import { hasCode } from './transport.js';

/** A resource or a subresource, as the discovery document of its API version lists it. */
export interface ApiResource {
  name: string;
  kind: string;
  namespaced: boolean;
  storageVersionHash?: string;
}

/** What the API server that answers serves now. Empty if it does not serve that version. */
export async function resourcesIn(client: Client, apiVersion: string): Promise<ApiResource[]> {
  try {
    const path = `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`;
    return (await client.send<{ resources?: ApiResource[] }>({ path })).resources ?? [];
  } catch (error) {
    if (hasCode(error, 404)) return [];
    throw error;
  }
}

/** Finds the resource of a kind, and asks about each API version once. For a command: `Discovery` follows changes. */
export class KindFinder {
  private readonly versions = new Map<string, Promise<ApiResource[]>>();

  constructor(private readonly client: Client) {}

  /** Undefined if it is not served. */
  async find(
    apiVersion: string,
    kind: string,
  ): Promise<{ resource: Resource; namespaced: boolean; hasStatus: boolean } | undefined> {
    const listing = this.versions.get(apiVersion) ?? resourcesIn(this.client, apiVersion);
    this.versions.set(apiVersion, listing);
    const resources = await listing;
    const found = resources.find((one) => one.kind === kind && !one.name.includes('/'));
    return (
      found && {
        resource: resource(apiVersion, kind, found.name),
        namespaced: found.namespaced,
        hasStatus: resources.some(({ name }) => name === `${found.name}/status`),
      }
    );
  }

  /** Call after a CRD has changed. */
  forget(): void {
    this.versions.clear();
  }
}
