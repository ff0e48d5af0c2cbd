import { isObject, type Json } from '../../../common/json.js';
import type { CrdSchema } from '../../../schema/schema.js';
import { fieldOf, RESOURCE_FIELDS } from '../../../schema/structural.js';
import { allowsItself } from './constraints.js';
import { scalarsOf } from './scalars.js';

const MOST_TRIES = 1000;
const PLAIN_VALUES = 15;

/** Takes out or simplifies one part after another, for as long as the value stays valid and `fails`. */
export async function shrink(
  root: CrdSchema,
  start: Json,
  fails: (value: Json) => Promise<boolean>,
): Promise<Json> {
  let tries = 0;

  async function smallest(
    schema: CrdSchema,
    value: Json,
    test: (value: Json) => Promise<boolean>,
  ): Promise<Json> {
    const stillFails = async (candidate: Json): Promise<boolean> =>
      tries < MOST_TRIES && allowsItself(schema, candidate) && (await test(candidate));
    if (!Array.isArray(value) && !isObject(value)) {
      for (const plainer of scalarsOf(schema).slice(0, PLAIN_VALUES))
        if (plainer === value || (await stillFails(plainer))) return plainer;
      return value;
    }
    const isList = Array.isArray(value);
    const build = (members: [string, Json][]): Json =>
      isList ? members.map(([, item]) => item) : Object.fromEntries(members);
    let members = Object.entries(value);
    for (const member of members) {
      const others = members.filter((other) => other !== member);
      if (await stillFails(build(others))) members = others;
    }
    for (const member of members) {
      const [key, inner] = member;
      const isFixed = schema['x-kubernetes-embedded-resource'] && RESOURCE_FIELDS.includes(key);
      const field = isList ? schema.items : fieldOf(schema, key);
      if (!field || isFixed) continue;
      member[1] = await smallest(field, inner, (candidate) =>
        stillFails(build(members.map((other) => (other === member ? [key, candidate] : other)))),
      );
    }
    return build(members);
  }

  const once = (value: Json): Promise<Json> =>
    smallest(root, value, (candidate) => {
      tries++;
      return fails(candidate);
    });
  // What went in the first pass may have been all that made another part necessary.
  return once(await once(start));
}
