// Writes the files that derive from the source. With --check, fails if one is out of date instead.
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { customResourceDefinition, grantDefinition, tenantSetDefinition } from '../src/api/crd.js';
import type { JsonObject } from '../src/common/json.js';
import { chartFiles, COPIES } from './chart-files.js';
import { reference } from './reference.js';

const NOTICE = 'Generated from src/api by `make generate`.';

/** Flux's post-build substitution would take `${POINTER}` for a variable, and `$$` for `$`. */
const inWords = (key: unknown, value: unknown): unknown =>
  (key === 'description' || key === 'message') && typeof value === 'string'
    ? value.replaceAll('$$', 'a doubled $ sign').replaceAll('${', '$ followed by {')
    : value;

const printed = (crd: JsonObject): string =>
  `# ${NOTICE}\n${stringify(crd, inWords, { aliasDuplicateObjects: false, lineWidth: 0, version: '1.1' })}`;

const crds = {
  'crds/webhookset.dev_webhooksets.yaml': printed(customResourceDefinition()),
  'crds/webhookset.dev_namespacedwebhooksets.yaml': printed(tenantSetDefinition()),
  'crds/webhookset.dev_webhookgrants.yaml': printed(grantDefinition()),
};
const files: Record<string, string> = {
  'docs/api.md': reference(customResourceDefinition(), grantDefinition(), NOTICE),
  ...crds,
  ...(await chartFiles(crds)),
};

const copies = existsSync(COPIES) ? await readdir(COPIES, { recursive: true, withFileTypes: true }) : [];
const copied = copies.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));

for (const path of new Set([...Object.keys(files), ...copied])) {
  const desired = files[path];
  if (desired === (existsSync(path) ? await readFile(path, 'utf8') : undefined)) continue;
  if (process.argv.includes('--check')) {
    console.error(`${path} is out of date: run \`make generate\``);
    process.exitCode = 1;
  } else if (desired === undefined) {
    await rm(path);
  } else {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, desired);
  }
}
