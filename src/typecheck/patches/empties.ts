// After each mutation the API server decodes a built-in kind, which drops its empty lists and maps
// (kubernetes/kubernetes#129309).
import type { ASTNode } from '@marcbachmann/cel-js';
import { isCustomGroup } from '../../api/reach.js';
import { shorten } from '../../common/words.js';
import { valuesOf } from '../../schema/declared.js';
import { mistake, type Remark } from '../observation.js';
import type { Subject } from '../subjects.js';
import type { Place } from './place.js';

const isEmpty = (value: ASTNode | undefined, { schema = {} }: Place): boolean =>
  (value?.op === 'list' || (value?.op === 'map' && valuesOf(schema) !== undefined)) &&
  value.args.length === 0;

/** Follows the mutations of one policy, in order, for one kind. */
export class Empties {
  private readonly made = new Set<string>();
  private readonly dropped = new Set<string>();
  private expression = '';

  constructor(private readonly subject: Subject) {}

  startMutation(expression: string): void {
    for (const pointer of this.made) this.dropped.add(pointer);
    this.made.clear();
    this.expression = expression;
  }

  /** Notes a write, and returns what is wrong with it. `needsParent` is true for a JSON Patch. */
  onWrite(
    pointer: string,
    place: Place,
    value: ASTNode | undefined,
    needsParent: boolean,
  ): Remark | undefined {
    const parent = pointer.slice(0, pointer.lastIndexOf('/'));
    const isLost = needsParent && this.dropped.has(parent) && !this.tests(parent);
    for (const empties of [this.made, this.dropped])
      for (const one of empties)
        if (one === parent || `${one}/`.startsWith(`${pointer}/`)) empties.delete(one);
    if (isEmpty(value, place)) this.made.add(pointer);

    const { endpoint } = this.subject;
    if (!isLost || (endpoint && isCustomGroup(endpoint.kind.group))) return undefined;
    if (!endpoint) return { needsKind: true };
    return mistake(
      `the API server drops the empty ${shorten(parent)} of an earlier mutation, so this fails; ` +
        'create it and add to it in one mutation',
    );
  }

  /** Any test for a field of that name counts as a guard. */
  private tests(pointer: string): boolean {
    const name = /\w*$/.exec(pointer)?.[0] ?? '';
    return new RegExp(`\\.${name}\\s*\\)|\\.\\?${name}\\b|\\?\\w+\\.${name}\\b`).test(this.expression);
  }
}
