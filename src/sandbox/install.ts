import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import { parseManifests } from '../manifests/parse.js';
import { isObject } from '../common/json.js';
import { type Fixture, fixtureOf, webhooksOf } from './plan.js';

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

/** The namespace, the RBAC and the CRD as they ship. */
export async function installation(root: string): Promise<Fixture[]> {
  return read([
    join(root, 'config/manager/namespace.yaml'),
    ...(await resourcesOf(join(root, 'config/rbac'))),
    ...(await resourcesOf(join(root, 'crds'))),
  ]);
}

const WITH_ROLE = 'unique-ingress-host';

/** The role of the built-in plugin that needs one, if a set names it. Otherwise it would lend its rights to other plugins. */
export async function builtInRoles(root: string, sets: Fixture[]): Promise<Fixture[]> {
  const isNamed = sets
    .flatMap(({ object }) => webhooksOf(object))
    .some(({ plugin }) => isObject(plugin) && plugin.name === WITH_ROLE && !plugin.code && !plugin.module);
  return isNamed ? read([join(root, `config/components/${WITH_ROLE}/rbac.yaml`)]) : [];
}
