import { SourceMap, type SourceMapPayload } from 'node:module';
import type { SourceLine } from '../../plugins/code/lines.js';

/** Where each line of `code` starts in the author's own files, by its source map. Packages are left out. */
export function originsOf(code: string, sourceMap: string): (SourceLine | undefined)[] {
  const map = new SourceMap(JSON.parse(sourceMap) as SourceMapPayload);
  return code.split('\n').map((text, line) => {
    // A line that only closes something is in no stack trace.
    if (!/\w/.test(text)) return undefined;
    const entry = map.findEntry(line, text.search(/\S/));
    if (!('originalSource' in entry) || entry.generatedLine !== line) return undefined;
    const file = entry.originalSource;
    return /node_modules\/|^required:/.test(file) ? undefined : { file, line: entry.originalLine + 1 };
  });
}
