import type { Conversion } from '../api/conversion.js';
import { EVERY, printPointer } from '../common/pointer.js';
import type { Crd } from '../kube/resources.js';
import { versionsOf } from '../schema/custom.js';
import { checkRule, type Problem } from './check-rule.js';
import { collectionsOf, isMove, parseRules, reverse, type Rule } from './rules.js';
import { isBelow, samePath, startsWith } from './values.js';

export interface ConversionProblem {
  /** Inside the `conversion` stanza. */
  path: (string | number)[];
  message: string;
}

const isDormant = ({ spec, status }: Crd, name: string): boolean =>
  !status?.storedVersions?.includes(name) &&
  !spec.versions.some((one) => one.name === name && (one.served || one.storage));

/**
 * Why a conversion cannot run on its CRD's schemas. The two cannot be edited at once, so rules that are `inUse` may
 * lack a version that holds no objects yet, and may list one that is gone.
 */
export function checkRules({ hub, versions }: Conversion, crd: Crd, inUse = false): ConversionProblem[] {
  const sides = versionsOf(crd);
  const unknown = (name: string): string =>
    `${crd.metadata.name} has no version ${name}; it has ${[...sides.keys()].join(', ')}`;
  const hubSide = sides.get(hub);
  const problems: ConversionProblem[] = hubSide ? [] : [{ path: ['hub'], message: unknown(hub) }];

  versions.forEach(({ name, fields = [] }, index) => {
    const spoke = sides.get(name);
    if (!spoke && inUse) return;
    if (!spoke || name === hub) {
      const message = spoke ? `${name} is the hub; list only the other versions` : unknown(name);
      problems.push({ path: ['versions', index, 'name'], message });
    } else if (hubSide) {
      const rules = parseRules(fields);
      rules.forEach((rule, at) => {
        const problem = checkRule(rule, rules, spoke, hubSide) ?? overlap(rule, at, rules);
        if (!problem) return;
        problems.push({
          path: ['versions', index, 'fields', at, problem.field],
          message: `${nameOf(rule)}: ${problem.message}`,
        });
      });
    }
  });

  // With an unknown name above, this would be the same typo again.
  if (problems.some(({ path }) => path.length <= 3)) return problems;
  const missing = [...sides.keys()].filter(
    (name) => name !== hub && !versions.some((one) => one.name === name) && !(inUse && isDormant(crd, name)),
  );
  return [
    ...problems,
    ...missing.map((name) => ({
      path: ['versions'],
      message: `version ${name} of ${crd.metadata.name} is missing; add {name: ${name}}, with the fields that differ from ${hub}`,
    })),
  ];
}

const nameOf = (rule: Rule): string =>
  rule.constant
    ? printPointer(rule[rule.constant.side])
    : `${printPointer(rule.from)} -> ${printPointer(rule.to)}`;

const movesBy = (rule: Rule): Rule[] => [...collectionsOf(rule), ...(isMove(rule) ? [rule] : [])];

/** A constant has one side, and shares its field with whatever else gives that a value. */
function constantClash(rule: Rule, other: Rule, earlier: boolean): string | undefined {
  if (rule.constant?.side !== 'from' || other.constant?.side === 'to') return undefined;
  if (!other.constant)
    return isBelow(other.from, rule.from)
      ? `names a part of ${printPointer(rule.from)}`
      : nested(rule, other);
  const taken = isBelow(rule.from, other.from) || (earlier && samePath(rule.from, other.from));
  return taken ? `already has a constant for ${printPointer(other.from)}` : undefined;
}

function clash(rule: Rule, other: Rule, earlier: boolean): string | undefined {
  if (rule.constant ?? other.constant) return constantClash(rule, other, earlier);
  if (
    earlier &&
    samePath(rule.from, other.from) &&
    ((isMove(rule) && isMove(other)) || samePath(rule.to, other.to))
  )
    return `already has ${printPointer(rule.from)}`;
  for (const { from, to } of earlier ? movesBy(rule) : []) {
    const rival = movesBy(other).find((move) => samePath(move.from, from) && !samePath(move.to, to));
    if (rival)
      return `pairs ${printPointer(from)} with ${printPointer(rival.to)}, not with ${printPointer(to)}`;
  }
  return nested(rule, other);
}

function nested(rule: Rule, other: Rule): string | undefined {
  const whole = collectionsOf(other).find(
    ({ from }) => isBelow(rule.from, from) && rule.from[from.length] !== EVERY,
  );
  if (whole) return `covers every entry of ${printPointer(whole.from)}`;
  if (!isBelow(rule.from, other.from)) return undefined;
  const keyed = other.as === 'Map' || other.as === 'KeyedList';
  const translated = other.as ?? other.values ?? other.aliases ?? other.targetAliases;
  if (other.deprecated || (keyed ? rule.from[other.from.length] !== EVERY : translated)) {
    return `converts ${printPointer(other.from)} as a whole`;
  }
  const keyPath = [...other.from, EVERY, other.key ?? ''];
  return other.as === 'Map' && startsWith(rule.from, keyPath)
    ? `makes ${printPointer(keyPath)} the key`
    : undefined;
}

/** Rules may nest, but each path has one counterpart, in both directions. */
function overlap(rule: Rule, at: number, rules: Rule[]): Problem | undefined {
  for (const [index, other] of rules.entries()) {
    if (index === at) continue;
    const forth = clash(rule, other, index < at);
    const message = forth ?? clash(reverse(rule), reverse(other), index < at);
    if (message)
      return { field: forth ? 'from' : 'to', message: `overlaps fields[${index}], which ${message}` };
  }
  return undefined;
}
