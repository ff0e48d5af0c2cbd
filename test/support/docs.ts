import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { ROOT } from '../../hack/control-plane/index.js';

const filesIn = (folder, ending) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name}`);

export const PAGES = ['README.md', ...filesIn('docs', '.md')];
export const SAMPLES = filesIn('config/samples', '.yaml').filter(
  (file) => !file.endsWith('kustomization.yaml'),
);

/** The objects in a manifest, or in a page's YAML blocks and here-documents. */
export function objectsIn(file) {
  const text = readFileSync(join(ROOT, file), 'utf8');
  const blocks = file.endsWith('.md')
    ? [...text.matchAll(/^```yaml\n(.*?)^```|<<'?EOF'?\n(.*?)^EOF/gms)].map(
        ([, fenced, here]) => fenced ?? here,
      )
    : [text];
  return blocks
    .flatMap((block) => parseAllDocuments(block).map((document) => document.toJS()))
    .filter((object) => object?.kind);
}
