// Writes the files that derive from the source. With --check, fails if one is out of date instead.
import { readFile, writeFile } from 'node:fs/promises';
import { stringify } from 'yaml';
import { customResourceDefinition } from '../src/api/crd.js';
import { reference } from './reference.js';

const NOTICE = 'Generated from src/api by `make generate`.';

const files: Record<string, string> = {
  'docs/api.md': reference(customResourceDefinition(), NOTICE),
  'crds/webhookset.dev_webhooksets.yaml': `# ${NOTICE}\n${stringify(customResourceDefinition(), {
    aliasDuplicateObjects: false,
    lineWidth: 0,
    version: '1.1',
  })}`,
};

for (const [path, content] of Object.entries(files)) {
  if (!process.argv.includes('--check')) {
    await writeFile(path, content);
  } else if ((await readFile(path, 'utf8')) !== content) {
    console.error(`${path} is out of date: run \`make generate\``);
    process.exitCode = 1;
  }
}
