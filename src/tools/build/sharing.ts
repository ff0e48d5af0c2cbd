import { isObject, type Json, type JsonObject } from '../../common/json.js';
import { some } from '../../common/words.js';

/** A webhook with a `plugin` backend. */
export interface Candidate {
  set: string;
  /** Of its set. */
  spec: JsonObject;
  name: string;
  plugin: JsonObject;
}

export const labelOf = ({ set, name }: Candidate): string => `${set}/${name}`;

export const moduleIn = ({ modules }: JsonObject, name: Json): JsonObject | undefined =>
  (Array.isArray(modules) ? modules : []).filter(isObject).find((one) => one.name === name);

const moduleOf = ({ plugin }: Candidate): string | undefined =>
  typeof plugin.module === 'string' ? plugin.module : undefined;

/**
 * The module of `spec.modules` in which each chosen webhook gets the code. A webhook that is alone in its set, and names
 * no module, gets none.
 */
export function modulesFor(chosen: Candidate[], all: Candidate[]): Map<Candidate, string> {
  const modules = new Map<Candidate, string>();
  for (const one of chosen) {
    const sharing = chosen.filter(({ spec }) => spec === one.spec);
    const others = all.filter((other) => other.spec === one.spec && !chosen.includes(other));
    const named = moduleOf(one) ?? sharing.map(moduleOf).find(Boolean);
    const bystanders = others.filter((other) => named && moduleOf(other) === named).map(labelOf);
    if (bystanders.length > 0)
      throw new Error(
        `module ${named} is also the code of ${some(bystanders)}. Choose all of its webhooks with --webhook, or give ${labelOf(one)} another plugin.module`,
      );
    if (named ?? sharing.length > 1) modules.set(one, named ?? freeName(sharing[0] as Candidate, others));
  }
  return modules;
}

function freeName({ spec, plugin }: Candidate, others: Candidate[]): string {
  const wanted = plugin.name as string;
  for (let count = 1; ; count++) {
    const name = count === 1 ? wanted : `${wanted}-${count}`;
    if (!moduleIn(spec, name) && !others.map(moduleOf).includes(name)) return name;
  }
}
