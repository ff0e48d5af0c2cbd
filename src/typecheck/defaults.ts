import type { DefaultRule } from '../api/backends.js';
import { unsharedStar } from '../api/mutations/pointers.js';
import type { Json } from '../common/json.js';
import { warningsFor } from './default-warnings.js';
import { mistake, type Observation, observe, type Source } from './observation.js';
import { follow } from './paths.js';
import { reviewRequest } from './shapes.js';
import type { Subject } from './subjects.js';
import { conflict, misfit } from './values.js';

/** Checks that each rule's path is in the schema, and that its value fits there. */
export function checkDefaults(rules: DefaultRule[], subject: Subject): Observation[] {
  const { schema } = subject;
  return rules.flatMap((rule, i) => {
    const { path, value, valueFrom } = rule;
    const source = (field: string, text: string): Source => ({ path: ['defaults', i, field], text });
    const target = follow(source('path', path), schema, { purpose: 'create' });
    const unshared = valueFrom && unsharedStar(valueFrom, path);
    if (unshared)
      return [
        ...target.observations,
        observe(source('valueFrom', valueFrom), 'value', undefined, mistake(unshared)),
      ];
    const from =
      valueFrom === undefined
        ? undefined
        : follow(source('valueFrom', valueFrom), reviewRequest(schema), { purpose: 'copy' });
    const observations = [...target.observations, ...(from?.observations ?? [])];
    const warnings = warningsFor(rule, rules, subject, from?.schema).map(({ field, ...remark }) =>
      observe(source(field, ''), 'warning', undefined, remark),
    );
    if (!target.schema || (from && !from.schema))
      return observations.some(({ problem }) => problem) ? observations : [...observations, ...warnings];

    const remark = from?.schema
      ? mistake(conflict(from.schema, target.schema))
      : misfit(value as Json, target.schema, []);
    const field = source(from ? 'valueFrom' : 'value', valueFrom ?? '');
    return remark
      ? [...observations, observe(field, 'value', undefined, remark)]
      : [...observations, observe(field, 'value'), ...warnings];
  });
}
