import { LineCounter, parseAllDocuments, type YAMLError } from 'yaml';
import { messageOf } from '../common/errors.js';
import { cloneJson, isObject, type Json, type JsonObject } from '../common/json.js';
import { MAX_EXPANSION, NodeError, resolveAliases } from './aliases.js';
import { type Diagnostic, type Path, pathText, type Position, type Remark } from './diagnostic.js';
import { AS_KUBECTL } from './dialect.js';
import { offsetOf } from './locate.js';

/** One Kubernetes object, and the way back to where it was written. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  /** Empty for an object that has none. */
  name: string;
  object: JsonObject;
  diagnose(remark: Remark): Diagnostic;
}

export interface Manifests {
  manifests: Manifest[];
  problems: Diagnostic[];
}

const TOO_DEEP = 'the document nests too deeply';

export function parseManifests(file: string, text: string): Manifests {
  // YAML lets a lone CR end a line, and the library does not.
  const source = text.replace(/\r(?!\n)/g, '\n');
  const lineCounter = new LineCounter();
  const positionOf = (offset: number): Position => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line, column: col };
  };
  const manifests: Manifest[] = [];
  const problems: Diagnostic[] = [];
  let allowance = MAX_EXPANSION;

  const options = {
    ...AS_KUBECTL,
    lineCounter,
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: 'error',
  } as const;
  for (const document of parseAllDocuments(source, options)) {
    const diagnoserAt =
      (root: Path) =>
      ({ path, message, offset, severity = 'error', acknowledgeWith }: Remark): Diagnostic => ({
        ...positionOf(offsetOf(document, source, [...root, ...path], offset)),
        severity,
        path: pathText(path),
        message,
        ...(acknowledgeWith && { acknowledgeWith }),
      });
    const add = (object: Json, root: Path): void => {
      const diagnose = diagnoserAt(root);
      const { apiVersion, kind, metadata, items } = isObject(object) ? object : ({} as JsonObject);
      if (!isObject(object) || typeof apiVersion !== 'string' || typeof kind !== 'string') {
        problems.push(
          diagnose({ path: [], message: 'not a Kubernetes object: it needs apiVersion and kind' }),
        );
      } else if (kind.endsWith('List') && Array.isArray(items)) {
        // The API server leaves the kind out of a typed list's items.
        const type = kind === 'List' ? undefined : { apiVersion, kind: kind.slice(0, -'List'.length) };
        items.forEach((item, at) =>
          add(isObject(item) ? { ...type, ...item } : item, [...root, 'items', at]),
        );
      } else {
        const name = isObject(metadata) && typeof metadata.name === 'string' ? metadata.name : '';
        manifests.push({ apiVersion, kind, name, object, diagnose });
      }
    };

    // Only the first syntax error is shown, since it causes most of the later ones.
    const [error] = document.errors;
    if (error) {
      problems.push({
        ...positionOf(error.pos[0]),
        severity: 'error',
        message: describe(error, source),
      });
      continue;
    }
    try {
      allowance -= resolveAliases(document, allowance);
      // The copy turns small bigints into numbers.
      const [value = null] = cloneJson([document.toJS() as Json]);
      if (value !== null) add(value, []);
    } catch (cause) {
      const message = cause instanceof RangeError ? TOO_DEEP : messageOf(cause);
      problems.push({
        ...positionOf(cause instanceof NodeError ? cause.offset : (document.contents?.range[0] ?? 0)),
        severity: 'error',
        message,
      });
    }
  }
  return { manifests, problems };
}

/** The library's words, with the cause where they do not show it. */
function describe({ code, message, pos: [start, end] }: YAMLError, source: string): string {
  if (code === 'RESOURCE_EXHAUSTION') return TOO_DEEP;
  const text = source.slice(start, end);
  if (text.startsWith('```')) return `${message}; remove the Markdown fence`;
  return text.includes('\u00a0') ? `${message}; there is a no-break space (U+00A0) here` : message;
}
