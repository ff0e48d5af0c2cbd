import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import { parseManifests } from '../manifests/parse.js';
import { type Fixture, fixtureOf } from './plan.js';

async function read(files: string[]): Promise<Fixture[]> {
  const parsed = files.map(async (file) => parseManifests(file, await readFile(file, 'utf8')).manifests);
  return (await Promise.all(parsed)).flat().map(fixtureOf);
}

async function resourcesOf(folder: string): Promise<string[]> {
  const { resources } = parse(await readFile(join(folder, 'kustomization.yaml'), 'utf8')) as {
    resources: string[];
  };
  return resources.map((file) => join(folder, file));
}

/** The namespace, the RBAC and the CRD as they ship, with the role of the built-in plugin that needs one. */
export async function installation(root: string): Promise<Fixture[]> {
  return read([
    join(root, 'config/manager/namespace.yaml'),
    ...(await resourcesOf(join(root, 'config/rbac'))),
    join(root, 'config/components/unique-ingress-host/rbac.yaml'),
    ...(await resourcesOf(join(root, 'crds'))),
  ]);
}
