import { EVERY, printPointer } from '../../common/pointer.js';
import type { KubeObject } from '../../kube/resources.js';
import { Allowance } from '../../conversion/allowance.js';
import { type Entry, isList, KEPT_ANNOTATION, readKept } from '../../conversion/kept.js';
import type { Schema } from '../../schema/schema.js';
import { schemaAt } from '../../schema/structural.js';
import { lostPaths } from './losses.js';

/** Names what an object's annotation keeps for one version, and no other version shows. A mere spelling is left out. */
export function keptFor(version: string, { metadata }: KubeObject, schema?: Schema): string[] {
  const text = metadata.annotations?.[KEPT_ANNOTATION];
  const entries = text === undefined ? undefined : readKept(text, new Allowance())?.get(version);
  return [...new Set(describe(entries ?? [], [], schema))];
}

function describe(entries: Entry[], above: string[], schema: Schema | undefined): string[] {
  return entries.flatMap((entry) => {
    const path = [...above, ...entry.path];
    const field = printPointer(path);
    if (!isList(entry)) {
      if (lostPaths(entry.value, entry.seen, schemaAt(schema, path)).length === 0) return [];
      return entry.seen === undefined ? field : `the exact value of ${field}`;
    }
    return [
      ...(entry.omitted ? [`some items of ${field}`] : []),
      ...(entry.ordered ? [`the order of ${field}`] : []),
      ...(entry.items ?? []).flatMap(([, ofItem]) => describe(ofItem, [...path, EVERY], schema)),
    ];
  });
}
