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
import { pairOf, type Splice, splicesFor, type Style, STYLES } from './splice.js';

/** The webhooks that get the code: by `[SET/]NAME`, or by the plugins that the code is seen to have. */
export type Choice = { webhooks: string[] } | { plugins: string[] };

/** A webhook with a `plugin` backend. */
interface Candidate {
  set: string;
  name: string;
  plugin: JsonObject;
}

const labelOf = ({ set, name }: Candidate): string => `${set}/${name}`;
const fieldOf = (value: Json | undefined, key: string): Json | undefined =>
  isObject(value) ? value[key] : undefined;

/** A manifest's text with `plugin.code` set, and every other byte as it was. */
export function withCode(
  file: string,
  text: string,
  code: string,
  choice: Choice,
): { text: string; webhooks: string[] } {
  const { manifests, problems } = parseManifests(file, text);
  if (problems[0]) throw new Error(printDiagnostic(problems[0]).replace(': error', '').trimEnd());
  const chosen = choose(file, manifests.flatMap(candidatesIn), choice);
  const webhooks = chosen.map(labelOf);
  for (const { plugin } of chosen) plugin.code = code;

  // A block would swallow a deeply indented comment below it, so each style is read back and compared.
  for (const style of STYLES) {
    const edited = written(file, text, webhooks, code, style);
    if (isDeepStrictEqual(objectsOf(parseManifests(file, edited).manifests), objectsOf(manifests)))
      return { text: edited, webhooks };
  }
  const stanzas = stanzasIn(text, new Set(webhooks)).map(({ stanza }) => stanza);
  const advice = stanzas.some((stanza) => !pairOf(stanza, 'code') && endsInKeptLines(text, stanza))
    ? `The plugin stanza ends in a |+ or >+ block, which would lose its last blank lines. Add the line code: '' to the stanza, above that block's field`
    : 'If an anchor shares it with another webhook, give each its own plugin stanza';
  throw new Error(
    `${file}: plugin.code of ${some(webhooks)} cannot be written without changing something else. ${advice}`,
  );
}

/** Writes up to the next anchor and then reads again, so that a webhook which gets the code through an alias keeps it. */
function written(file: string, text: string, webhooks: string[], code: string, style: Style): string {
  const pending = new Set(webhooks);
  while (pending.size > 0) {
    const candidates = parseManifests(file, text).manifests.flatMap(candidatesIn);
    const lacking = candidates.filter(({ plugin }) => plugin.code !== code).map(labelOf);
    const found = stanzasIn(text, new Set(lacking.filter((webhook) => pending.has(webhook))));
    if (found.length === 0) break;
    const anchored = found.findIndex(({ stanza }) => stanza.anchor ?? pairOf(stanza, 'code')?.value?.anchor);
    for (const { webhook } of anchored < 0 ? found : found.slice(0, anchored + 1)) pending.delete(webhook);
    const stanzas = new Set(found.flatMap(({ webhook, stanza }) => (pending.has(webhook) ? [] : stanza)));
    text = apply(
      text,
      [...stanzas].flatMap((stanza) => splicesFor(text, stanza, code, style)),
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
    return typeof name === 'string' && isObject(plugin) && plugin.name ? [{ set, name, plugin }] : [];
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

/** The `plugin` map of each wanted webhook, as it stands in the text. Webhooks may share one. */
function stanzasIn(text: string, wanted: Set<string>): WebhookStanza[] {
  const stanzas: WebhookStanza[] = [];
  for (const document of parseAllDocuments(text.replace(/\r(?!\n)/g, '\n'), AS_KUBECTL)) {
    const at = (node: unknown, ...keys: string[]): unknown =>
      keys.reduce((parent, key) => childOf(document, parent, key), node);
    const itemsOf = (node: unknown): unknown[] => (isSeq(node) ? node.items : []);
    for (const set of [document.contents, ...itemsOf(at(document.contents, 'items'))]) {
      for (const webhook of itemsOf(at(set, 'spec', 'webhooks'))) {
        const label = `${textOf(at(set, 'metadata', 'name'))}/${textOf(at(webhook, 'name'))}`;
        const stanza = at(webhook, 'plugin');
        if (wanted.has(label) && isMap(stanza))
          stanzas.push({ webhook: label, stanza: stanza as YAMLMap.Parsed });
      }
    }
  }
  return stanzas;
}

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
