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

/** The only commands of the manual that no test of a page runs, by the reason. */
export const NOT_RUN = {
  'needs a container runtime': /^(docker|kind|make image)(\s|$)/,
  'needs a kubelet': /^kubectl .* rollout status |^make test-cluster /,
  'needs the npm registry': /^npm (ci|install) /,
  'is itself a run of the tests or the benchmarks':
    /^(make (test|demo|bench)|make build && npx mocha|\.ci\/run|npx tsx bench\/report\.ts)(\s|$)/,
};

/** A page's fenced blocks, without the indentation of a list item. */
export function blocksIn(page) {
  const fences = readFileSync(join(ROOT, page), 'utf8').matchAll(/^( *)```(.*)\n([^]*?)^\1```$/gm);
  return [...fences].map(([, indent, language, text]) => ({
    language,
    text: text.replace(new RegExp(`^${indent}`, 'gm'), ''),
  }));
}

/** The objects in a manifest, or in a page's YAML blocks and here-documents. */
export function objectsIn(file) {
  const texts = file.endsWith('.md')
    ? blocksIn(file).flatMap(({ language, text }) =>
        language === 'yaml' ? text : [...text.matchAll(/<<'?EOF'?\n(.*?)^EOF/gms)].map(([, here]) => here),
      )
    : [readFileSync(join(ROOT, file), 'utf8')];
  return texts
    .flatMap((text) => parseAllDocuments(text).map((document) => document.toJS()))
    .filter((object) => object?.kind);
}

/**
 * What a page tells its reader to do: save a `file`, or run a `script`. A script of a console block has the lines
 * that the page has `shown` as its output.
 */
export function stepsIn(page) {
  const runs = (line) => !Object.values(NOT_RUN).some((pattern) => pattern.test(line));
  return blocksIn(page).flatMap(({ language, text }) => {
    if (language === 'console') {
      return text
        .split(/^\$ /m)
        .slice(1)
        .map((exchange) => exchange.trimEnd().split('\n'))
        .map(([script, ...shown]) => ({ script, shown }));
    }
    if (language === 'sh') {
      const script = text.split('\n').filter(runs).join('\n').trim();
      return script ? { script, shown: [] } : [];
    }
    const file = /^(?:#|\/\/) (\w[\w/.]*\.\w+)\n/.exec(text)?.[1];
    return file ? { file, text } : [];
  });
}
