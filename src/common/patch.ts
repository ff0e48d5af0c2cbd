import { isDeepStrictEqual } from 'node:util';
import {
  cloneJson,
  getOwn,
  isObject,
  type Json,
  type JsonObject,
  parseJson,
  printJson,
  setOwn,
} from './json.js';
import { isIndex, parsePointer } from './pointer.js';

type Parent = Json[] | JsonObject;

// Each `copy` can double the document.
const MAX_COPIED = 3 * 2 ** 20;

const read = (node: Json | undefined, key: string): Json | undefined =>
  Array.isArray(node)
    ? isIndex(key)
      ? node[Number(key)]
      : undefined
    : isObject(node)
      ? getOwn(node, key)
      : undefined;

function locate(root: JsonObject, pointer: Json | undefined): [Parent, string] {
  if (typeof pointer !== 'string' || !/^(\/|$)/.test(pointer)) throw new Error('its path is no JSON Pointer');
  const keys = ['document', ...parsePointer(pointer)];
  const parent = keys.slice(0, -1).reduce(read, root);
  if (!Array.isArray(parent) && !isObject(parent)) throw new Error(`the parent of ${pointer} is absent`);
  return [parent, keys.at(-1) as string];
}

function add([parent, key]: [Parent, string], value: Json): void {
  if (!Array.isArray(parent)) return setOwn(parent, key, value);
  if (key !== '-' && !(isIndex(key) && Number(key) <= parent.length))
    throw new Error(`there is no item ${key}`);
  parent.splice(key === '-' ? parent.length : Number(key), 0, value);
}

function existing([parent, key]: [Parent, string]): Json {
  const value = read(parent, key);
  if (value === undefined) throw new Error(`${key} is absent`);
  return value;
}

function remove([parent, key]: [Parent, string]): Json {
  const value = existing([parent, key]);
  if (Array.isArray(parent)) parent.splice(Number(key), 1);
  else delete parent[key];
  return value;
}

/** A copy of `document` after a JSON Patch (RFC 6902). Throws if an operation does not apply. */
export function applyPatch(document: Json, operations: JsonObject[]): Json | undefined {
  const root: JsonObject = { document: cloneJson(document) };
  let copied = 0;
  for (const { op, path, from, value = null } of operations) {
    switch (op) {
      case 'add':
        add(locate(root, path), value);
        break;
      case 'replace': {
        // The API server lets `replace` set a key that is absent.
        const place = locate(root, path);
        if (Array.isArray(place[0])) remove(place);
        add(place, value);
        break;
      }
      case 'remove':
        remove(locate(root, path));
        break;
      case 'move': {
        const moved = remove(locate(root, from));
        add(locate(root, path), moved);
        break;
      }
      case 'copy': {
        const text = printJson(existing(locate(root, from)));
        if ((copied += text.length) > MAX_COPIED) throw new Error('it copies too much');
        add(locate(root, path), parseJson(text) as Json);
        break;
      }
      case 'test':
        if (!isDeepStrictEqual(read(...locate(root, path)) ?? null, value)) throw new Error('a test fails');
        break;
      default:
        throw new Error('it has an unknown operation');
    }
  }
  return root.document;
}
