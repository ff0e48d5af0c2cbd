import { NAMESPACES } from './library.js';
import {
  canEqual,
  DYN,
  fitsAnything,
  join,
  joinAll,
  membersOf,
  named,
  NOTHING,
  param,
  type Type,
} from './types.js';

interface Overload {
  /** A method's receiver comes first. */
  takes: Type[];
  gives: Type;
}

type Bindings = Map<string, Type>;

const isVariable = ({ name }: Type): boolean => name.length === 1;
const SIGNATURE = new RegExp(`^(?:(?!(?:${NAMESPACES.join('|')})\\.)([^.(]+)\\.)?([^(]+)\\((.*)\\): (.+)$`);

function parseType(text: string): Type {
  const [, name, params] = /^(\w+)<(.+)>$/.exec(text) ?? [];
  if (name && params) return named(name, ...params.split(',').map(parseType));
  return text.includes('|') ? named('union', ...text.split('|').map(parseType)) : named(text);
}

/** The functions of the library by name. A method's name starts with a dot. */
export class Overloads {
  private readonly byName = new Map<string, Overload[]>();

  constructor(signatures: string[]) {
    for (const signature of signatures) {
      const [, receiver, names = '', args = '', result = ''] = SIGNATURE.exec(signature) ?? [];
      const takes = [receiver, ...args.split(', ')].flatMap((type) => (type ? parseType(type) : []));
      for (const name of names.split('|').map((name) => (receiver ? `.${name}` : name)))
        this.byName.set(name, [...(this.byName.get(name) ?? []), { takes, gives: parseType(result) }]);
    }
  }

  has(name: string): boolean {
    return this.byName.has(name);
  }

  names(): string[] {
    return [...this.byName.keys()];
  }

  /** Whether a call has a form that no overload has: more arguments, or a library's type in a new place. */
  isUnfamiliar(name: string, args: Type[]): boolean {
    const overloads = this.byName.get(name) ?? [];
    const [first = DYN] = args;
    return (
      overloads.every(({ takes }) => takes.length < args.length) ||
      (/^[A-Z]/.test(first.name) &&
        !overloads.some(({ takes: [wanted] }) => wanted && accepts(wanted, first, new Map())))
    );
  }

  /** Undefined if no overload can take these arguments. */
  resultOf(name: string, args: Type[]): Type | undefined {
    const results = (this.byName.get(name) ?? []).flatMap(({ takes, gives }) => {
      const bindings: Bindings = new Map();
      const fit =
        takes.length === args.length && takes.every((one, i) => accepts(one, args[i] ?? DYN, bindings));
      return fit ? substitute(gives, bindings) : [];
    });
    return results.length ? joinAll(results) : undefined;
  }
}

function accepts(wanted: Type, given: Type, bindings: Bindings): boolean {
  if (isVariable(wanted)) {
    const bound = bindings.get(wanted.name) ?? NOTHING;
    bindings.set(wanted.name, join(bound, given));
    return canEqual(bound, given);
  }
  if (fitsAnything(given)) return wanted.params.every((one) => accepts(one, given, bindings));
  return membersOf(wanted).some(({ name, params }) =>
    membersOf(given).some(
      (member) => member.name === name && params.every((one, i) => accepts(one, param(member, i), bindings)),
    ),
  );
}

const substitute = (type: Type, bindings: Bindings): Type =>
  isVariable(type)
    ? (bindings.get(type.name) ?? DYN)
    : named(type.name, ...type.params.map((one) => substitute(one, bindings)));
