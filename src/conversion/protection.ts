// The admission webhooks of a conversion that keeps data. The API server validates an object only in the version of
// the request, so without them a client of one version could erase, forge or overfill what only another shows.
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../common/errors.js';
import { copyOf, isObject, type JsonObject, parseJson, setOwn } from '../common/json.js';
import { some } from '../common/words.js';
import { type CrdLike, schemaOf } from '../schema/custom.js';
import type { GroupVersionKind, SchemaSource } from '../schema/schema.js';
import { RESOURCE_FIELDS } from '../schema/structural.js';
import type { AdmissionCall, Denial, Protection } from '../server/plugin.js';
import { Allowance } from './allowance.js';
import { isCopy, lacksCopy } from './code/original.js';
import type { Converter } from './converter.js';
import { invalidFields } from './invalid.js';
import { type Entry, type Kept, KEPT_ANNOTATION, printKept, readKept } from './kept.js';
import { disownKeptData, type ManagerMove, moveOfManager, withApplied } from './managers.js';
import { mapOf } from './metadata.js';

type CrdVersion = CrdLike['spec']['versions'][number];

export type ConverterSource = (kind: GroupVersionKind, toVersion: string) => Converter | Promise<Converter>;

/** An object's kind, with the means to convert it. */
interface Versions {
  own: GroupVersionKind;
  all: CrdVersion[];
  converterOf: ConverterSource;
}

export function protectionOf(schemas: SchemaSource, converterOf: ConverterSource): Protection {
  async function versionsOf({ kind }: AdmissionCall): Promise<Versions> {
    const crd = await schemas.definitionOf?.(kind);
    if (!crd) throw new Error(`no CRD defines ${kind.kind}.${kind.group}`);
    return { own: kind, all: crd.spec.versions, converterOf };
  }

  return {
    async mutate(draft, call) {
      const { oldObject } = call.request;
      const [text, before] = [keptText(draft), oldObject ? keptText(oldObject) : undefined];
      const move = oldObject && moveOfManager(call.request.object ?? {}, oldObject);
      if (move) await undoPruning(draft, move, await versionsOf(call), call);
      disownKeptData(draft);
      if (text === before) return undefined;
      const versions = await versionsOf(call);
      if (!oldObject) return admitCreation(draft, versions, call);
      return setKeptText(draft, before && worthKeeping(before, text, versions));
    },

    async validate(object, call) {
      const versions = await versionsOf(call);
      const { oldObject } = call.request;
      const { stored, failures } = await tryReads(object, versions);
      const storage = storageOf(versions);
      if (storage !== versions.own.version && [stored, oldObject].some(isUncopied)) {
        const risk = `it is too large to convert without changing fields that depend on a config or a lookup`;
        // A finalizer must be able to go.
        if ((object.metadata as JsonObject).deletionTimestamp) call.warn(risk);
        else return { deny: `${risk}. Write it in ${storage}`, code: 422 };
      }
      if (failures.size === 0) return undefined;
      // What is stored already must not be stuck, least of all on its finalizers.
      const known = oldObject ? (await tryReads(oldObject, versions)).failures : undefined;
      const [version, cause] = [...failures].find(([name]) => !known?.has(name)) ?? [];
      return version ? { deny: `it could not be read in ${version}: ${cause}`, code: 422 } : undefined;
    },
  };
}

function keptText(object: JsonObject): string | undefined {
  const text = mapOf(object, 'annotations')?.[KEPT_ANNOTATION];
  return typeof text === 'string' ? text : undefined;
}

function isUncopied(object: JsonObject | null | undefined): boolean {
  const text = object && keptText(object);
  const kept = text && readKept(text, new Allowance());
  return kept ? lacksCopy(kept) : false;
}

const storageOf = ({ own, all }: Versions): string => all.find((one) => one.storage)?.name ?? own.version;

function setKeptText(object: JsonObject, text: string | undefined): void {
  const annotations = mapOf(object, 'annotations');
  if (text === undefined) delete annotations?.[KEPT_ANNOTATION];
  else if (annotations) annotations[KEPT_ANNOTATION] = text;
  else (object.metadata as JsonObject).annotations = { [KEPT_ANNOTATION]: text };
}

const printed = (kept: Kept): string | undefined => (kept.size > 0 ? printKept(kept, {}) : undefined);

/** A stored annotation without what may be deleted: text in no format of ours, and data of versions that are gone. */
function worthKeeping(text: string, sent: string | undefined, { all }: Versions): string | undefined {
  const kept = readKept(text, new Allowance());
  if (!kept) return isLaterFormat(text) ? text : undefined;
  const current: Kept = new Map([...kept].filter(([name]) => all.some((one) => one.name === name)));
  const isEarlier = sent !== undefined && takeEarlierResults(current, sent);
  return current.size === kept.size && !isEarlier ? text : printed(current);
}

/**
 * Where results vary, the client may have read another one than the stored object gives now, and only its own annotation
 * says which. That is taken if it is of the same original: it tells edits from drift, and reaches no hidden field.
 */
function takeEarlierResults(kept: Kept, sent: string): boolean {
  const varying = [...kept].filter(([, entries]) => entries.some(isCopy));
  const theirs = varying.length > 0 ? readKept(sent, new Allowance()) : undefined;
  const originalOf = (entries: Entry[]): unknown[] =>
    entries.filter(isCopy).map(({ path, was = null }) => [path, was]);
  let isTaken = false;
  for (const [name, entries] of varying) {
    const copies = theirs?.get(name)?.filter(isCopy) ?? [];
    if (!isDeepStrictEqual(originalOf(copies), originalOf(entries))) continue;
    // Nothing else of theirs, which another release might read as an ordinary entry.
    const results = copies.map(({ path, was, gave }): Entry => ({ path, was, gave, code: true }));
    kept.set(name, [...entries.filter((entry) => !isCopy(entry)), ...results]);
    isTaken = true;
  }
  return isTaken;
}

/** Puts the annotation back in the version where an apply may have pruned it. What the manager applies now stays. */
async function undoPruning(
  draft: JsonObject,
  { from, fields }: ManagerMove,
  { own, all, converterOf }: Versions,
  { request }: AdmissionCall,
): Promise<void> {
  const [last, current] = [from, own.version].map((name) => all.find((one) => one.name === name));
  if (!last || !current || !request.object || !request.oldObject) return;
  const [there, back] = [
    await converterOf(own, from),
    await converterOf({ ...own, version: from }, own.version),
  ];
  const pruned = { ...there(lean(request.object)), apiVersion: `${own.group}/${from}` };
  const [left, before] = [keptText(pruned), keptText(there(lean(request.oldObject)))];
  if (before === undefined || left === before) return;
  setKeptText(pruned, before);
  const whole = withApplied(back(pruned), request.object, fields, schemaOf(current)) as JsonObject;
  for (const [key, value] of Object.entries(whole))
    if (!RESOURCE_FIELDS.includes(key)) setOwn(draft, key, value);
}

function isLaterFormat(text: string): boolean {
  try {
    const data = parseJson(text);
    return isObject(data) && typeof data.format === 'number' && data.format > 1;
  } catch {
    return false;
  }
}

/** Leaves a new object the kept data that its author could have written in the version that it belongs to. */
async function admitCreation(
  draft: JsonObject,
  versions: Versions,
  call: AdmissionCall,
): Promise<Denial | undefined> {
  const given = readKept(keptText(draft) ?? '', new Allowance());
  if (!given) {
    call.warn(`the annotation ${KEPT_ANNOTATION} cannot be read, and was left out`);
    return void setKeptText(draft, undefined);
  }
  const taken: Kept = new Map();
  for (const [name, entries] of given) {
    const version = versions.all.find((one) => one.name === name);
    if (!version) call.warn(`the data kept for ${name} was left out, because the CRD has no such version`);
    // As the API server does with a status in the object itself.
    const allowed = version?.subresources?.status
      ? entries.filter(({ path }) => path[0] !== 'status')
      : entries;
    if (version && name !== versions.own.version && allowed.length > 0) taken.set(name, allowed);
  }
  const isWhole = [...given].every(([name, { length }]) => taken.get(name)?.length === length);
  const text = isWhole ? keptText(draft) : printed(taken);

  for (const version of versions.all.filter(({ name }) => taken.has(name))) {
    const fault = await faultOfKept(call.request.object ?? {}, text, version, versions);
    if (!fault) continue;
    const deny = `the data in the annotation ${KEPT_ANNOTATION} is not valid in ${version.name}: ${fault}. Create the object in ${version.name}, or without that annotation`;
    return { deny, code: 422 };
  }
  return void setKeptText(draft, text);
}

/** What the version refuses only because of the kept data. The rest of the object was written for another schema. */
async function faultOfKept(
  object: JsonObject,
  text: string | undefined,
  version: CrdVersion,
  { own, converterOf }: Versions,
): Promise<string | undefined> {
  const convert = await converterOf(own, version.name);
  // Loaded on first use: few objects are created with kept data, and the parser of CEL is large.
  const { brokenRules } = await import('./broken-rules.js');
  const invalidWith = (annotation: string | undefined): string[] => {
    const copy = copyOf(object);
    setKeptText(copy, annotation);
    const converted = convert(copy);
    if (version.subresources?.status) delete converted.status;
    return [invalidFields, brokenRules].flatMap((find) => find(converted, schemaOf(version)));
  };
  try {
    const anyway = new Set(invalidWith(undefined));
    const added = [...new Set(invalidWith(text))].filter((field) => !anyway.has(field));
    return added.length > 0 ? some(added) : undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** The object as it would be stored, and by version why a read would then fail. One such object fails every list. */
async function tryReads(
  object: JsonObject,
  versions: Versions,
): Promise<{ stored?: JsonObject; failures: Map<string, string> }> {
  const { own, all, converterOf } = versions;
  const failures = new Map<string, string>();
  const attempt = (convert: Converter, source: JsonObject, version: string): JsonObject | undefined => {
    try {
      return { ...convert(source), apiVersion: `${own.group}/${version}` };
    } catch (error) {
      return void failures.set(version, messageOf(error));
    }
  };
  const storage = storageOf(versions);
  const stored =
    storage === own.version ? object : attempt(await converterOf(own, storage), lean(object), storage);
  if (!stored) return { failures };
  for (const { name, served } of all) {
    if (served && name !== storage)
      attempt(await converterOf({ ...own, version: storage }, name), lean(stored), name);
  }
  return { stored, failures };
}

/** A copy for a converter to take over. managedFields are often most of an object, and no conversion reads them. */
const lean = (object: JsonObject): JsonObject =>
  copyOf({ ...object, metadata: { ...(object.metadata as JsonObject), managedFields: null } });
