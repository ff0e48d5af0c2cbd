import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import ts from 'typescript';
import { ROOT } from '../../hack/control-plane/index.js';

/** A file imports another if it names it anywhere: also for a type alone, or on demand. */
function importsOf(file) {
  const { importedFiles } = ts.preProcessFile(readFileSync(join(ROOT, 'src', file), 'utf8'));
  return importedFiles
    .filter(({ fileName }) => /^\..*\.js$/.test(fileName))
    .map(({ fileName }) => join(dirname(file), fileName).replace(/\.js$/, '.ts'));
}

function circlesIn(graph) {
  const circles = [];
  const done = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(' > '));
    else if (!done.has(file)) {
      for (const next of graph[file]) visit(next, [...path, file]);
      done.add(file);
    }
  };
  for (const file of Object.keys(graph)) visit(file, []);
  return circles;
}

describe('the imports of src', () => {
  it('are searched for circles', () => {
    expect(circlesIn({ a: ['b', 'd'], b: ['c', 'd'], c: ['b'], d: [] })).to.eql(['b > c > b']);
  });

  it('form none', () => {
    const files = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((file) => file.endsWith('.ts'));
    const graph = Object.fromEntries(files.map((file) => [file, importsOf(file)]));
    expect(graph['cli/main.ts']).to.include('cli/program.ts');
    expect(circlesIn(graph)).to.eql([]);
  });
});
