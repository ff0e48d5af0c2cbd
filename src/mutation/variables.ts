// The kubelet fills in `$(NAME)` only from the variables that stand earlier in `env`.
import type { Step } from '../api/mutations/step.js';
import { member, type Value } from '../api/mutations/where.js';
import type { Json } from '../common/json.js';

export const addsVariable = ({ action, path }: Step): boolean =>
  action.type === 'item' && path.at(-1) === 'env';

const namesIn = (text: Value): Value[] =>
  typeof text === 'string' && text.includes('$(')
    ? [...text.matchAll(/\$\$|\$\(([^$)]+)\)/g)].flatMap(([, name]) => name ?? [])
    : [];

/** The first index at which a variable sees all that it refers to. */
export function firstPlaceFor(variable: Json, env: Json[]): number {
  const names = namesIn(member(variable, 'value'));
  return names.length === 0 ? 0 : env.findLastIndex((other) => names.includes(member(other, 'name'))) + 1;
}

/** For each step that adds a variable, the length of its longest chain of references to other added variables. */
export function referenceDepths(steps: Step[]): Map<Step, number> {
  const variables = steps.filter(addsVariable).flatMap((step) => {
    if (step.action.type !== 'item') return [];
    const { value, fills } = step.action;
    const texts = fills.flatMap(({ parts }) => parts.filter((part) => typeof part === 'string'));
    return { step, name: member(value, 'name'), refers: [member(value, 'value'), ...texts].flatMap(namesIn) };
  });
  const depths = new Map<Value, number>();
  function depthOf(name: Value): number {
    if (!depths.has(name)) {
      // Ends a circle of references.
      depths.set(name, -1);
      const referred = variables
        .flatMap((one) => (one.name === name ? one.refers : []))
        .filter((other) => variables.some((one) => one.name === other));
      depths.set(name, Math.max(-1, ...referred.map(depthOf)) + 1);
    }
    return depths.get(name) ?? 0;
  }
  return new Map(variables.map(({ step, name }) => [step, depthOf(name)]));
}
