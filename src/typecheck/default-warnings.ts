// Defaults that fit the schema, and yet never act or can make an object invalid.
import type { DefaultRule } from '../api/backends.js';
import { overlap } from '../api/defaulting.js';
import { invalidLiteral } from '../api/literals.js';
import { NAMESPACE_OBJECT } from '../api/mutations/step.js';
import { type CheckedField, checkedFields, DNS_LABEL, LABEL_VALUE, type Syntax } from '../api/syntax.js';
import { EVERY, parsePointer, printPointer } from '../common/pointer.js';
import type { Schema } from '../schema/schema.js';
import type { Remark } from './observation.js';
import { prefillOf } from './prefilled.js';
import type { Subject } from './subjects.js';
import { shorten } from '../common/words.js';

export interface FieldRemark extends Remark {
  field: 'path' | 'value' | 'valueFrom';
}

const warning = (field: FieldRemark['field'], message: string): FieldRemark => ({
  field,
  severity: 'warning',
  problem: () => message,
});

/** `all` are the webhook's defaults, and `source` is the schema of what `valueFrom` points to. */
export function warningsFor(
  rule: DefaultRule,
  all: DefaultRule[],
  subject: Subject,
  source?: Schema,
): FieldRemark[] {
  const path = parsePointer(rule.path);
  const literal = invalidLiteral(rule, checkedFields(subject.endpoint));
  return [
    literal && warning(literal.field, literal.message),
    rule.overwrite ? undefined : neverActs(path, all, subject),
    rule.valueFrom === undefined
      ? undefined
      : unsafeCopy(parsePointer(rule.valueFrom), rule, subject, source),
  ].filter((remark) => remark !== undefined);
}

function neverActs(path: string[], all: DefaultRule[], subject: Subject): FieldRemark | undefined {
  // Of the metadata, only these are filled in for some kinds and not for others.
  if (!subject.endpoint && path[0] === 'metadata')
    return path.length === 2 && ['labels', 'annotations', 'finalizers'].includes(path[1] ?? '')
      ? { field: 'path', needsKind: true }
      : undefined;
  const prefill = prefillOf(path, subject);
  if (!prefill) return undefined;
  const { optionalParent: parent } = prefill;
  // Together, defaults can build a parent that is absent, such as a probe from its port and its timeout.
  const builds = (other: string[]): boolean =>
    parent !== undefined &&
    other.length >= parent.length &&
    overlap(other, parent) &&
    !prefillOf(other, subject);
  if (parent && all.some((other) => builds(parsePointer(other.path)))) return undefined;
  const where = parent ? ` where ${shorten(printPointer(parent))} is present` : '';
  return warning(
    'path',
    `the API server fills in this field before it calls a webhook, so the default never acts${where}; ` +
      'set overwrite: true, which also replaces a value that the requester chose',
  );
}

const holding = (value: Syntax, pointers: string): CheckedField[] =>
  pointers.split(' ').map((pointer) => ({ path: parsePointer(pointer), value }));

/** What the request holds outside its objects, where that is known to be short and plain. */
const REQUEST_FIELDS: CheckedField[] = [
  ...holding(DNS_LABEL, '/namespace /uid /*/metadata/uid /subResource /requestSubResource'),
  ...holding(DNS_LABEL, '/kind/version /requestKind/version /resource/version /requestResource/version'),
  ...holding(DNS_LABEL, '/resource/resource /requestResource/resource'),
  ...holding(LABEL_VALUE, '/*/kind'),
];

const NAMESPACE_FIELDS = checkedFields({ group: '', plural: 'namespaces' });

const fieldAt = (path: string[], fields: CheckedField[]): CheckedField | undefined =>
  fields.find((field) => field.path.length === path.length && overlap(field.path, path));

const implies = (given: Syntax | undefined, wanted: Syntax): boolean =>
  given === wanted || (given?.within?.includes(wanted) ?? false);

function unsafeCopy(
  from: string[],
  { path: pointer, overwrite }: DefaultRule,
  { endpoint }: Subject,
  schema?: Schema,
): FieldRemark | undefined {
  const to = parsePointer(pointer);
  const fields = checkedFields(endpoint);
  const source = from.join() === 'name' ? ['object', 'metadata', 'name'] : from;
  const inObject = ['object', 'oldObject'].includes(source[0] ?? '');
  for (const { path, value: wanted } of fields) {
    if (!wanted || path.length < to.length || !overlap(path, to)) continue;
    const rest = path.slice(to.length);
    // A copy of a whole structure is left to the schema. A map or list of strings is followed into.
    if (rest.some((key) => key !== EVERY)) continue;
    const given =
      fieldAt(source, REQUEST_FIELDS) ??
      (source[0] === NAMESPACE_OBJECT
        ? fieldAt([...source.slice(1), ...rest], NAMESPACE_FIELDS)
        : undefined) ??
      (inObject ? fieldAt([...source.slice(1), ...rest], fields) : undefined);
    if (
      implies(given?.value, wanted) ||
      schema?.enum?.every((one) => typeof one === 'string' && wanted.allows(one))
    )
      continue;
    // What a name or a field outside the metadata can hold depends on the kind.
    if (!endpoint && inObject && (source[1] !== 'metadata' || source[2] === 'name'))
      return { field: 'valueFrom', needsKind: true };
    const example = source.join() === 'userInfo,username' ? ', such as the name of a service account' : '';
    return warning(
      'valueFrom',
      `this can hold text that is not ${wanted.name}${example}, and ${overwrite ? 'the API server then refuses the object' : 'the step is then skipped'}; ` +
        `it must be ${wanted.rule}. An annotation takes any text`,
    );
  }
  return undefined;
}
