// JSON Pointers against schemas.
import { POD, POD_KINDS, podPathOf } from '../api/mutations/pod.js';
import { EVERY, parsePointer, printPointer, selectsItems } from '../common/pointer.js';
import { declaredAt, declaredMember, declaredTypes, isOpen, suggestField } from '../schema/declared.js';
import type { Schema } from '../schema/schema.js';
import { type Observation, observe, type Remark, type Source } from './observation.js';
import type { Subject } from './subjects.js';
import { didYouMean, quote, shorten } from '../common/words.js';

interface Use {
  /** `create` makes absent parents. `copy` reads from the request. `find` takes what is there. */
  purpose: 'create' | 'copy' | 'find';
  /** Present where `/$pod` has a meaning. */
  subject?: Subject;
  /** For a pointer inside a longer text. */
  part?: { pointer: string; offset: number };
}

export interface Followed {
  /** Absent if the path leaves the schema. */
  schema?: Schema;
  observations: Observation[];
}

export function follow(source: Source, root: Schema, { purpose, subject, part }: Use): Followed {
  const segments = parsePointer(part?.pointer ?? source.text);
  const observations: Observation[] = [];
  let schema = root;
  let offset = (part?.offset ?? 0) + 1;
  for (const [i, segment] of segments.entries()) {
    const parent = schema;
    const where = (): string =>
      shorten(printPointer(segments.slice(0, i))) || (purpose === 'copy' ? 'the request' : 'the object');
    let child = childOf(parent, segment);
    let remark: Remark | undefined;
    if (subject && segment === POD && (i === 0 || parent === subject.schema)) {
      ({ child, remark } = podOf(subject));
    } else if (!child && isOpen(parent)) {
      remark = {
        unchecked: `${shorten(printPointer(segments.slice(0, i + 1)))} has no schema`,
        inherent: true,
      };
    } else if (!child) {
      // Nothing is set when a value to copy is absent, or a list to go through.
      const harmless =
        purpose !== 'create' || (parent.type === 'object' && segments.slice(i + 1).some(selectsItems));
      remark = {
        problem: () => describeMissing(parent, segment, where(), segments[i - 1]),
        harmless,
        missing: parent.type === 'object' ? { parent, name: segment } : undefined,
      };
    }
    observations.push(observe(source, offset, offset, remark));
    if (!child) return { observations };
    schema = child;
    offset = source.text.indexOf('/', offset) + 1;
  }
  return { schema, observations };
}

function podOf({ schema, endpoint }: Subject): { child?: Schema; remark?: Remark } {
  if (!endpoint) return { remark: { needsKind: true } };
  const path = podPathOf(endpoint.kind);
  if (path) return { child: declaredAt(schema, path) };
  const problem = (): string => `${POD} needs one of the kinds ${POD_KINDS.join(', ')}`;
  return { remark: { problem, harmless: true } };
}

function childOf(schema: Schema, segment: string): Schema | undefined {
  if (schema.type === 'array') return selectsItems(segment) ? (schema.items ?? {}) : undefined;
  // Over the fields of an object, `*` meets values of several types.
  if (segment === EVERY && schema.properties) return {};
  return declaredMember(schema, segment);
}

export function describeMissing(parent: Schema, segment: string, where: string, key?: string): string {
  if (parent.type === 'array') return `${where} is a list: use * or an index, not ${quote(segment)}`;
  if (parent.type === 'object') {
    const meant = suggestField(parent, segment);
    return `undefined field ${quote(segment)} in ${where}${didYouMean(meant && printPointer(meant).slice(1))}`;
  }
  const hint = key?.includes('.') ? `; for a key with a slash, write ${quote(`${key}~1${segment}`)}` : '';
  return `undefined field ${quote(segment)}: ${where} is of type ${declaredTypes(parent).join(' or ')}${hint}`;
}
