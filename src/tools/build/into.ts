import { isDeepStrictEqual } from 'node:util';
import {
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  type ParsedNode,
  parseAllDocuments,
  type YAMLMap,
} from 'yaml';
import { KIND } from '../../api/webhookset.js';
import { isObject, type Json, type JsonObject } from '../../common/json.js';
import { builtinPlugins } from '../../plugins/builtin.js';
import { some } from '../../common/words.js';
import { printDiagnostic } from '../../manifests/diagnostic.js';
import { AS_KUBECTL } from '../../manifests/dialect.js';
import { type Manifest, parseManifests } from '../../manifests/parse.js';
import { type Candidate, labelOf, moduleIn, modulesFor } from './sharing.js';
import { addModule, pairOf, setCode, setModule, type Splice, type Style, STYLES } from './splice.js';

/** The webhooks that get the code: by `[SET/]NAME`, or by the plugins that the code is seen to have. */
export type Choice = { webhooks: string[] } | { plugins: string[] };

const fieldOf = (value: Json | undefined, key: string): Json | undefined =>
  isObject(value) ? value[key] : undefined;

/** A manifest's text with the code in `plugin.code` or `spec.modules`, and every other byte as it was. */
export function withCode(
  file: string,
  text: string,
  code: string,
  choice: Choice,
): { text: string; webhooks: string[]; places: string } {
  const { manifests, problems } = parseManifests(file, text);
  if (problems[0]) throw new Error(printDiagnostic(problems[0]).replace(': error', '').trimEnd());
  const candidates = manifests.flatMap(candidatesIn);
  const chosen = choose(file, candidates, choice);
  const webhooks = chosen.map(labelOf);
  const modules = modulesFor(chosen, candidates);
  const places = placesOf(chosen, modules);
  const moduleOf = new Map([...modules].map(([one, name]) => [labelOf(one), name]));
  for (const one of chosen) place(code, one, modules.get(one));

  // A block would swallow a deeply indented comment below it, so each style is read back and compared.
  for (const style of STYLES) {
    let edited = written(file, text, webhooks, { code, moduleOf }, style);
    for (const [set, name] of distinct(modules)) edited = withModule(edited, set, name, code, style);
    if (isDeepStrictEqual(objectsOf(parseManifests(file, edited).manifests), objectsOf(manifests)))
      return { text: edited, webhooks, places };
  }
  const stanzas = stanzasIn(text, new Set(webhooks)).map(({ stanza }) => stanza);
  const advice = stanzas.some((stanza) => !pairOf(stanza, 'code') && endsInKeptLines(text, stanza))
    ? `The plugin stanza ends in a |+ or >+ block, which would lose its last blank lines. Add the line code: '' to the stanza, above that block's field`
    : 'If an anchor shares it with another webhook, give each its own plugin stanza';
  throw new Error(
    `${file}: the code of ${some(webhooks)} cannot be written without changing something else. ${advice}`,
  );
}

/** Each module once, as its set's name and its own. */
const distinct = (modules: Map<Candidate, string>): (readonly [set: string, name: string])[] => [
  ...new Map([...modules].map(([{ set }, name]) => [`${set}/${name}`, [set, name] as const])).values(),
];

/** Such as `module greet of shop/a, shop/b`. */
function placesOf(chosen: Candidate[], modules: Map<Candidate, string>): string {
  const fieldFor = (one: Candidate): string =>
    modules.has(one) ? `module ${modules.get(one)}` : 'plugin.code';
  return [...new Set(chosen.map(fieldFor))]
    .map(
      (field) =>
        `${field} of ${chosen
          .filter((one) => fieldFor(one) === field)
          .map(labelOf)
          .join(', ')}`,
    )
    .join('; ');
}

/** Edits the parsed set, which the edited text must then equal. */
function place(code: string, { spec, plugin }: Candidate, name: string | undefined): void {
  if (name === undefined) return void (plugin.code = code);
  delete plugin.code;
  plugin.module = name;
  const module = moduleIn(spec, name);
  if (module) module.code = code;
  else spec.modules = [{ name, code }, ...(Array.isArray(spec.modules) ? spec.modules : [])];
}

function withModule(text: string, set: string, name: string, code: string, style: Style): string {
  const find = (within: string): { spec: unknown; module: unknown } => {
    const { spec, at } = setsIn(within).find((one) => one.name === set) ?? {};
    return { spec, module: itemsOf(at?.(spec, 'modules')).find((one) => textOf(at?.(one, 'name')) === name) };
  };
  const { spec, module: before } = find(text);
  if (!before && isMap(spec)) text = apply(text, addModule(text, spec as YAMLMap.Parsed, name, style));
  const { module } = find(text);
  if (!isMap(module) || module.get('code') === code) return text;
  return apply(text, setCode(text, module as YAMLMap.Parsed, code, style));
}

/** Writes up to the next anchor and then reads again, so that a webhook which gets the code through an alias keeps it. */
function written(
  file: string,
  text: string,
  webhooks: string[],
  { code, moduleOf }: { code: string; moduleOf: Map<string, string> },
  style: Style,
): string {
  const lacks = (one: Candidate): boolean =>
    moduleOf.has(labelOf(one)) ? one.plugin.module !== moduleOf.get(labelOf(one)) : one.plugin.code !== code;
  const pending = new Set(webhooks);
  while (pending.size > 0) {
    const candidates = parseManifests(file, text).manifests.flatMap(candidatesIn);
    const lacking = candidates.filter(lacks).map(labelOf);
    const found = stanzasIn(text, new Set(lacking.filter((webhook) => pending.has(webhook))));
    if (found.length === 0) break;
    const anchored = found.findIndex(({ stanza }) => stanza.anchor ?? pairOf(stanza, 'code')?.value?.anchor);
    for (const { webhook } of anchored < 0 ? found : found.slice(0, anchored + 1)) pending.delete(webhook);
    const stanzas = new Map(
      found
        .filter(({ webhook }) => !pending.has(webhook))
        .map(({ webhook, stanza }) => [stanza, moduleOf.get(webhook)]),
    );
    text = apply(
      text,
      [...stanzas].flatMap(([stanza, module]) =>
        module ? setModule(text, stanza, module, style) : setCode(text, stanza, code, style),
      ),
    );
  }
  return text;
}

/** Whether a node's last value is a block that takes in the blank lines after it. */
function endsInKeptLines(text: string, node: unknown): boolean {
  if (isMap(node)) return endsInKeptLines(text, node.items.at(-1)?.value);
  if (isSeq(node)) return endsInKeptLines(text, node.items.at(-1));
  if (!isScalar(node) || !node.range) return false;
  return /^[|>]\d?\+/.test(text.slice(node.range[0])) && /(^|\n)\s*\n$/.test(String(node.value));
}

const objectsOf = (manifests: Manifest[]): JsonObject[] => manifests.map(({ object }) => object);

function candidatesIn({ kind, name: set, object }: Manifest): Candidate[] {
  const webhooks = kind === KIND && fieldOf(object.spec, 'webhooks');
  return (Array.isArray(webhooks) ? webhooks : []).flatMap((webhook) => {
    const [name, plugin] = [fieldOf(webhook, 'name'), fieldOf(webhook, 'plugin')];
    return typeof name === 'string' && isObject(plugin) && plugin.name
      ? [{ set, spec: object.spec as JsonObject, name, plugin }]
      : [];
  });
}

function choose(file: string, candidates: Candidate[], choice: Choice): Candidate[] {
  if (candidates.length === 0)
    throw new Error(`${file} has no WebhookSet with a plugin. Give a webhook "plugin: {name: NAME}" first`);
  const listed = some(
    candidates.map((one) => `${labelOf(one)} (plugin ${JSON.stringify(one.plugin.name)})`),
    10,
  );
  if ('webhooks' in choice)
    return [
      ...new Set(
        choice.webhooks.flatMap((wanted) => {
          const found = candidates.filter((one) => [one.name, labelOf(one)].includes(wanted));
          if (found.length === 1) return found;
          const fault = found.length > 1 ? 'more than one webhook' : 'no webhook with a plugin';
          throw new Error(`${file} has ${fault} named ${wanted}. It has ${listed}`);
        }),
      ),
    ];

  // Where the code does not show its names, a file with only one plugin of the user's leaves no doubt.
  const own = new Set(candidates.map(({ plugin }) => plugin.name));
  for (const { name } of builtinPlugins) own.delete(name);
  const names: unknown[] = choice.plugins.length === 0 && own.size === 1 ? [...own] : choice.plugins;
  const chosen = candidates.filter(({ plugin }) => names.includes(plugin.name));
  if (chosen.length > 0) return chosen;
  const fault =
    names.length > 0
      ? `no webhook in ${file} names the plugin ${choice.plugins.join(' or ')}`
      : `cannot tell which webhook in ${file} this code is for`;
  throw new Error(`${fault}. It has ${listed}. Correct plugin.name, or choose with --webhook`);
}

interface WebhookStanza {
  /** `SET/NAME`. */
  webhook: string;
  stanza: YAMLMap.Parsed;
}

/** A set as it stands in the text. */
interface SetNode {
  name: string;
  spec: unknown;
  /** Looks a path up in the set's document. */
  at: (node: unknown, ...keys: string[]) => unknown;
}

const itemsOf = (node: unknown): unknown[] => (isSeq(node) ? node.items : []);

const setsIn = (text: string): SetNode[] =>
  parseAllDocuments(text.replace(/\r(?!\n)/g, '\n'), AS_KUBECTL).flatMap((document) => {
    const at: SetNode['at'] = (node, ...keys) =>
      keys.reduce((parent, key) => childOf(document, parent, key), node);
    return [document.contents, ...itemsOf(at(document.contents, 'items'))]
      .filter((set) => at(set, 'spec', 'webhooks'))
      .map((set) => ({ name: textOf(at(set, 'metadata', 'name')), spec: at(set, 'spec'), at }));
  });

/** The `plugin` map of each wanted webhook, as it stands in the text. Webhooks may share one. */
const stanzasIn = (text: string, wanted: Set<string>): WebhookStanza[] =>
  setsIn(text).flatMap(({ name, spec, at }) =>
    itemsOf(at(spec, 'webhooks')).flatMap((node) => {
      const [webhook, stanza] = [`${name}/${textOf(at(node, 'name'))}`, at(node, 'plugin')];
      return wanted.has(webhook) && isMap(stanza) ? { webhook, stanza: stanza as YAMLMap.Parsed } : [];
    }),
  );

/** A name that is no string is empty, as it is in a manifest. */
const textOf = (node: unknown): string =>
  isScalar(node) && typeof node.value === 'string' ? node.value : '';

/** Follows aliases and merge keys. */
function childOf(document: Document, parent: unknown, key: string): unknown {
  const resolved = (node: unknown): unknown => (isAlias(node) ? node.resolve(document) : node);
  const node = resolved(parent) as ParsedNode | undefined;
  if (isSeq(node)) return node.items.map((item) => childOf(document, item, key)).find(Boolean);
  if (!isMap(node)) return undefined;
  return resolved(pairOf(node, key)?.value) ?? childOf(document, pairOf(node, '<<')?.value, key);
}

const apply = (text: string, splices: Splice[]): string =>
  splices
    .sort((a, b) => a.start - b.start)
    .reduceRight(
      (edited, { start, end, insert }) => edited.slice(0, start) + insert + edited.slice(end),
      text,
    );
