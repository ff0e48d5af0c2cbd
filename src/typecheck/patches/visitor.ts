// What a mutating policy adds to CEL: `Object{...}`, `JSONPatch{...}` and `jsonpatch.escapeKey()`.
import type { ASTNode } from '@marcbachmann/cel-js';
import { escapeKey, EVERY, printPointer } from '../../common/pointer.js';
import * as types from '../cel/types.js';
import type { Type } from '../cel/types.js';
import { visit } from '../cel/visit.js';
import type { Node, Scope, Surroundings, Walk } from '../cel/walk.js';
import { mistake, type Remark } from '../observation.js';
import type { Subject } from '../subjects.js';
import { didYouMean, nearest, quote, some } from '../../common/words.js';
import type { Constructions, Name } from './constructions.js';
import type { Empties } from './empties.js';
import { fieldOf, isAtomic, itemOf, keysOf, misfit, nameOf, type Place } from './place.js';
import { follow, outlineOf } from './pointers.js';
import { CONSTRUCTED, findNestedConstruction, NESTED_CONSTRUCTION } from './values.js';
import type { PatchWarnings } from './warnings.js';

/** Where the value of a node goes. */
interface Slot extends Place {
  /** It is part of an apply configuration. */
  merged?: boolean;
  /** The name that a construction must have here. */
  typeName?: string;
  /** The fields that identify it in its list. */
  keys?: string[];
  isKey?: boolean;
}

const OPERATIONS = ['add', 'remove', 'replace', 'move', 'copy', 'test'];
const PATCH_FIELDS = ['op', 'path', 'from', 'value'];
const OBJECT = types.named('object');

/** Walks one expression for one kind. Each node learns its slot from its parent, and is then checked against it. */
export class PatchVisitor {
  private readonly slots = new Map<ASTNode, Slot>();
  private readonly seen = new Map<ASTNode, Type>();
  private readonly root: Place;

  constructor(
    private readonly constructions: Constructions,
    private readonly subject: Subject,
    private readonly warnings: PatchWarnings,
    private readonly empties?: Empties,
  ) {
    this.root = { schema: subject.schema, path: [] };
  }

  expectApplyConfiguration(node: ASTNode): void {
    this.slots.set(node, { ...this.root, merged: true, typeName: 'Object' });
  }

  readonly visit: Surroundings['visit'] = (walk, node, scope, expected) => {
    const slot = this.slots.get(node);
    if (slot) this.passOn(node, slot);
    const type = this.typeOf(walk, node, scope, expected);
    this.seen.set(node, type);
    if (slot && node.op !== '?:') this.checkFit(walk, node, slot, type);
    return type;
  };

  private typeOf(walk: Walk, node: ASTNode, scope: Scope, expected?: string[]): Type {
    if (node.op === 'map') {
      const name = this.constructions.types.get(node.start);
      if (name)
        return name.text === 'JSONPatch'
          ? this.operation(walk, node, scope, name)
          : this.object(walk, node, scope, name);
    }
    if (node.op === 'rcall' && node.args[0] === 'escapeKey' && walk.textOf(node.args[1]) === 'jsonpatch') {
      const [key] = node.args[2].map((one) => walk.expect(one, scope, 'string'));
      return { ...types.STRING, constant: key?.constant && escapeKey(key.constant) };
    }
    return visit(walk, node, scope, expected);
  }

  /** Gives a slot to the parts of which the value is made. */
  private passOn(node: ASTNode, slot: Slot): void {
    const give = (parts: ASTNode[], to: Slot): void => parts.forEach((part) => this.slots.set(part, to));
    if (node.op === '?:') return give(node.args.slice(1), slot);
    if (slot.schema?.type !== 'array') return;
    const item = { ...slot, ...itemOf(slot), keys: slot.merged ? keysOf(slot) : undefined };
    if (node.op === 'list') give(node.args, item);
    // The API server does not look at the type names in a sum of lists.
    if (node.op === '+') give(node.args, { ...slot, typeName: undefined });
    if (node.op === 'rcall' && ['map', 'transformList'].includes(node.args[0]))
      give(node.args[2].slice(-1), item);
  }

  private checkFit(walk: Walk, node: ASTNode, slot: Slot, type: Type): void {
    const offset = this.constructions.types.get(node.start)?.offset ?? node.start;
    const note = (remark: Remark | undefined): void =>
      walk.noteOn(`slot ${node.start}-${node.end}`, offset, remark);
    if (node.op === 'map' && !this.constructions.types.has(node.start)) this.checkEntries(walk, node, slot);
    const value = type.name === 'optional' ? types.param(type) : type;
    // The API server converts a map to JSON only where it is the value of a field.
    const misplacedMap =
      node.op === 'map' && type.name === 'map' && slot.typeName && (slot.path.at(-1) ?? EVERY) === EVERY;
    const problem = misplacedMap ? `expected ${slot.typeName}{...}, found a map` : misfit(slot, value);
    if (problem) return note(mistake(problem));
    if (slot.merged && !types.canBe(value, 'object'))
      this.empties?.onWrite(printPointer(slot.path), slot, node, false);
    if (slot.merged && isAtomic(slot) && value.name !== 'null')
      return note(
        mistake(`${nameOf(slot)} is atomic, so an ApplyConfiguration cannot set it; use a JSONPatch`),
      );
    // Only the kind's own schema says which lists of the metadata are atomic.
    if (slot.merged && slot.schema?.type === 'array' && !this.subject.endpoint)
      return note({ needsKind: true });
    const isLeaf = !types.canBe(types.typeOf(slot.schema ?? {}), 'object', 'list');
    note(slot.merged && isLeaf && !slot.isKey ? this.warnings.onWrite(slot, this.subject) : undefined);
  }

  /** A map stands for a map, or for an object whose fields all have one type. */
  private checkEntries(walk: Walk, node: Node<'map'>, slot: Slot): void {
    for (const [key, value] of slot.schema?.type === 'object' ? node.args : []) {
      const name = this.seen.get(key)?.constant;
      const place: Place & { remark?: Remark } = name === undefined ? itemOf(slot) : fieldOf(slot, name);
      walk.noteOn(`key ${key.start}`, key.start, place.remark);
      this.checkFit(walk, value, place, this.seen.get(value) ?? types.DYN);
    }
  }

  private object(walk: Walk, node: Node<'map'>, scope: Scope, name: Name): Type {
    const slot = this.slots.get(node) ?? { path: [] };
    const given = node.args.map(([key]) => this.constructions.fields.get(key.start) ?? '');
    const missing = slot.keys?.filter((key) => !given.includes(key)) ?? [];
    const problem =
      wrongName(name.text, slot.typeName) ??
      (missing.length > 0
        ? `${nameOf(slot)} needs ${some(missing.map(quote))}, by which it is merged`
        : undefined);
    walk.note(node, mistake(problem), name.offset);

    for (const [i, [key, value]] of node.args.entries()) {
      const field = given[i] ?? '';
      // An object where a list belongs is one mistake, not one for each field.
      const { remark, ...place } = fieldOf(slot.schema?.type === 'array' ? itemOf(slot) : slot, field);
      walk.note(key, remark, key.start);
      const typeName = `${slot.typeName ?? name.text}.${field}`;
      this.slots.set(value, { ...place, merged: slot.merged, typeName, isKey: slot.keys?.includes(field) });
      walk.typeOf(value, scope);
    }
    return { ...OBJECT, schema: CONSTRUCTED };
  }

  private operation(walk: Walk, node: Node<'map'>, scope: Scope, name: Name): Type {
    const fields = new Map<string, ASTNode>();
    for (const [key, value] of node.args) {
      const field = this.constructions.fields.get(key.start) ?? '';
      fields.set(field, value);
      if (PATCH_FIELDS.includes(field)) continue;
      walk.fail(
        key,
        () => `JSONPatch has no field ${quote(field)}${didYouMean(nearest(field, PATCH_FIELDS))}`,
        key.start,
      );
    }
    const [opNode, value] = [fields.get('op'), fields.get('value')];
    const op = opNode && walk.expect(opNode, scope, 'string', 'optional').constant;
    walk.note(node, mistake(incomplete(op, [...fields.keys()])), name.offset);

    const [, target] = ['from', 'path'].map((field) => {
      const pointer = fields.get(field);
      if (!pointer) return undefined;
      walk.expect(pointer, scope, 'string', 'optional');
      const outline = outlineOf(pointer, (part) => this.seen.get(part));
      const { remark, ...place } = follow(outline, this.root);
      const writes = field === 'path' && op !== 'test';
      if (writes)
        walk.noteOn(
          `parent ${pointer.start}`,
          pointer.start,
          this.empties?.onWrite(outline, place, value, true),
        );
      const warning = writes
        ? (this.warnings.onWrite(place, this.subject) ??
          (op === 'add' ? this.warnings.onAdd(place, this.subject) : undefined))
        : undefined;
      walk.noteOn(`pointer ${pointer.start}`, pointer.start, remark ?? warning);
      return place;
    });
    if (value && target && op !== 'test') this.slots.set(value, target);
    if (value) this.checkValue(walk, value, scope);
    return types.named('JSONPatch');
  }

  private checkValue(walk: Walk, value: ASTNode, scope: Scope): void {
    walk.typeOf(value, scope);
    const nested = findNestedConstruction(value, (part) => this.seen.get(part));
    if (!nested) return;
    const offset = this.constructions.types.get(nested.start)?.offset ?? nested.start;
    walk.noteOn(`value ${value.start}`, offset, mistake(NESTED_CONSTRUCTION));
  }
}

function wrongName(name: string, expected: string | undefined): string | undefined {
  if (expected)
    return name === expected ? undefined : `the type of this field is ${expected}, not ${quote(name)}`;
  if (/^Object(\.|$)|^google\./.test(name)) return undefined;
  return `undeclared type ${quote(name)}${didYouMean(nearest(name, ['Object', 'JSONPatch']))}`;
}

function incomplete(op: string | undefined, fields: string[]): string | undefined {
  if (op !== undefined && !OPERATIONS.includes(op))
    return `op is one of ${OPERATIONS.join(', ')}, not ${quote(op)}${didYouMean(nearest(op, OPERATIONS))}`;
  const operand =
    op === 'move' || op === 'copy' ? ['from'] : op === 'add' || op === 'replace' ? ['value'] : [];
  const missing = ['op', 'path', ...operand].filter((field) => !fields.includes(field));
  return missing.length > 0 ? `this JSONPatch needs ${missing.join(' and ')}` : undefined;
}
