import * as z from 'zod';
import { getOwn, isContainer, isObject } from '../../common/json.js';
import { parsePointer } from '../../common/pointer.js';
import { anyValue, pointer, text } from '../fields.js';
import { isImagePrefix } from './image.js';
import { POD } from './pod.js';
import { unsharedStar } from './pointers.js';
import { parseTemplate, sourcePointersOf, templatesOf } from './template.js';

const WITHOUT_VALUES = ['Exists', 'DoesNotExist'];
const MOST_PLACEHOLDERS = 1024;

const whereTest = z
  .strictObject({
    path: pointer.describe(
      "The field to test, in the object or under /namespaceObject. A * that it shares with the step's path is the same item; any other is some item.",
    ),
    operator: z
      .enum(['In', 'NotIn', 'NoneIn', 'Exists', 'DoesNotExist', 'Matches'])
      .describe(
        'NotIn holds for an absent field. NoneIn holds if no item equals a value. Matches takes patterns in which * is any text.',
      ),
    values: z.array(text(1024)).max(100).optional().describe('For In, NotIn, NoneIn and Matches.'),
  })
  .superRefine(({ operator, values = [] }, context) => {
    const takesNone = WITHOUT_VALUES.includes(operator);
    if (takesNone === (values.length === 0)) return;
    const message = `operator ${operator} ${takesNone ? 'takes no' : 'needs'} values`;
    context.addIssue({ code: 'custom', path: ['values'], message });
  });
export type WhereTest = z.infer<typeof whereTest>;

const imagePrefix = text(255).refine(
  isImagePrefix,
  'must be a registry with an optional path, such as docker.io or mirror.example.com:5000/hub, with no scheme, tag or final "/"',
);

const fields = z.strictObject({
  path: pointer.describe(
    'What to change: a JSON Pointer in which * is every item of a list or map. It may start with /$pod.',
  ),
  value: anyValue.optional().describe('Action: set this value.'),
  valueFrom: pointer
    .optional()
    .describe(
      "Action: set the value at this JSON Pointer into the admission request or /namespaceObject. A * is the same item as in the step's path.",
    ),
  template: text(4096)
    .optional()
    .describe('Action: set this text, in which ${POINTER} is read like valueFrom and $$ is $.'),
  item: anyValue
    .optional()
    .describe('Action: add this item to the list, unless it has one with the same keys.'),
  registry: z
    .strictObject({
      from: imagePrefix.describe('A registry, or a registry and a leading path, such as docker.io.'),
      to: imagePrefix.describe('What replaces it.'),
    })
    .optional()
    .describe('Action: send an image reference to another registry.'),
  remove: z.boolean().optional().describe('Action, if true: remove the field, or the items that * chooses.'),
  keys: z
    .array(text(253).min(1))
    .min(1)
    .max(8)
    .optional()
    .describe("For item: the fields that identify it. Default: the schema's keys, else the whole item."),
  position: z.enum(['Last', 'First']).optional().describe('For item: where a new one goes. Default: Last.'),
  overwrite: z
    .boolean()
    .optional()
    .describe(
      'Also replace a value or item that is present, and act even if that makes the object invalid. Default: false.',
    ),
  templates: z
    .boolean()
    .optional()
    .describe('For value and item: fill in each string like template. Default: false.'),
  format: z.enum(['Label']).optional().describe('Label: turn the text into a valid label value.'),
  where: z.array(whereTest).max(16).optional().describe('Act only where all of these tests hold.'),
});
export type Mutation = z.infer<typeof fields>;

const SETTERS = ['value', 'valueFrom', 'template'] as const;
const ACTIONS = [...SETTERS, 'item', 'registry', 'remove'] as const;

/** The actions that each option goes with. */
const OPTIONS = new Map<keyof Mutation, readonly string[]>([
  ['keys', ['item']],
  ['position', ['item']],
  ['format', SETTERS],
  ['overwrite', [...SETTERS, 'item', 'remove']],
  ['templates', ['value', 'item']],
]);

function* problemsOf(step: Mutation): Generator<[field: keyof Mutation | undefined, message: string]> {
  const { path, value, item, keys, format, remove } = step;
  // The API server drops a null before it validates, so null counts as absent here too.
  const actions = ACTIONS.filter((name) => (step[name] ?? undefined) !== undefined);
  const [action] = actions;
  if (!action || actions.length > 1) {
    const found = action ? `; this step has ${actions.join(' and ')}` : '';
    yield [undefined, `set exactly one of ${ACTIONS.join(', ')}${found}`];
    return;
  }
  for (const [option, takers] of OPTIONS)
    if (step[option] && !takers.includes(action))
      yield [option, `${option} goes with ${takers.join(', ')}, not with ${action}`];
  if (remove === false) yield ['remove', 'must be true; to remove nothing, delete the step'];
  if (format && isContainer(value)) yield ['format', 'format needs text, not a list or a map'];
  if (path === `/${POD}` || parsePointer(path).lastIndexOf(POD) > 0)
    yield ['path', `${POD} must come first and be followed by a field, as in /${POD}/spec/tolerations`];
  if (action === 'item' && keys && !(isObject(item) && keys.some((key) => getOwn(item, key) !== undefined)))
    yield ['keys', 'the item has none of these fields'];

  const sources = sourcePointersOf(step);
  const problem = [
    ...templatesOf(step).map((template) => parseTemplate(template).problem),
    ...sources.map((source) => unsharedStar(source, path)),
  ].find(Boolean);
  if (problem) yield [action, problem];
  if (sources.length > MOST_PLACEHOLDERS) yield [action, `has more than ${MOST_PLACEHOLDERS} placeholders`];
}

const mutation = fields
  .superRefine((step, context) => {
    if (context.issues.length > 0) return;
    for (const [field, message] of problemsOf(step))
      context.addIssue({ code: 'custom', path: field ? [field] : [], message });
  })
  .meta({ oneOf: ACTIONS.map((action) => ({ required: [action] })) });

export const mutations = z.array(mutation).min(1).max(100);
