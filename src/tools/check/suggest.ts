import type { Conversion } from '../../api/conversion.js';
import { fieldPath } from '../../api/fields.js';
import type { Webhook } from '../../api/webhook.js';
import { API_VERSION, KIND, manifest as manifestSchema } from '../../api/webhookset.js';
import { UsageError } from '../../common/errors.js';
import { printPointer } from '../../common/pointer.js';
import { type Crd, crds } from '../../kube/resources.js';
import { checkConversion, conversionWarnings } from '../../conversion/index.js';
import { draftRules } from '../../conversion/proof/fields/draft.js';
import { Mapping } from '../../conversion/proof/fields/mapping.js';
import { spokesOf, withoutRules } from '../../conversion/proof/versions.js';
import { observeRules } from '../../conversion/proof/warnings.js';
import { type Diagnostic, PARSE_OPTIONS, type Path, remarksOf } from '../../manifests/diagnostic.js';
import { FREE_FORM, withoutNulls } from '../../manifests/nulls.js';
import type { Manifest } from '../../manifests/parse.js';
import type { TargetApi } from './surroundings.js';

/** A set with drafted rules. Comments are by the path of what they stand above or beside. */
export interface Suggestion {
  set: { spec: { webhooks: Webhook[] } };
  above: [Path, string[]][];
  beside: [Path, string][];
}

const MOST_LINES = 40;

/**
 * Adds the missing rules to each set that has conversion rules. A CRD of several versions that has no rules gets a
 * set of its own.
 */
export async function suggest(
  sets: Manifest[],
  others: Manifest[],
  hub: string | undefined,
  { find }: TargetApi,
): Promise<{ suggestions: Suggestion[]; problems: Diagnostic[] }> {
  const suggestions: Suggestion[] = [];
  const problems: Diagnostic[] = [];
  const wanted = new Set(others.filter(({ kind }) => kind === crds.kind).map(({ name }) => name));
  const ruled = new Set<string>();

  for (const manifest of sets) {
    const { status, ...written } = manifest.object;
    const set = withoutNulls(written, FREE_FORM);
    const { error } = manifestSchema.safeParse(set, PARSE_OPTIONS);
    problems.push(...remarksOf(error).map((remark) => manifest.diagnose(remark)));
    if (error) continue;
    // As it was written: parsing would change the order of its fields.
    const suggestion = { set: set as unknown as Suggestion['set'], above: [], beside: [] };
    for (const [index, { crd: name, conversion }] of suggestion.set.spec.webhooks.entries()) {
      if (!name) continue;
      (conversion ? ruled : wanted).add(name);
      if (!conversion) continue;
      if (hub && hub !== conversion.hub)
        throw new UsageError(
          `--hub is ${hub}, but the rules for ${name} are written against ${conversion.hub}`,
        );
      const at = ['spec', 'webhooks', index];
      const crd = await find(crds, name);
      const remarks = crd
        ? extend(suggestion, index, conversion, crd)
        : [{ path: ['crd'], message: `CRD ${name} was not found; pass it with -f` }];
      problems.push(
        ...remarks.map(({ path, message }) => manifest.diagnose({ path: [...at, ...path], message })),
      );
    }
    if (suggestion.set.spec.webhooks.some(({ conversion }) => conversion)) suggestions.push(suggestion);
  }

  const taken = new Set(sets.map(({ name }) => name));
  for (const name of [...wanted].filter((one) => !ruled.has(one))) {
    const crd = await find(crds, name);
    if (!crd || crd.spec.versions.length < 2) continue;
    if (hub && !crd.spec.versions.some((version) => version.name === hub))
      throw new UsageError(`--hub is ${hub}, but ${name} has no such version`);
    const conversion = withoutRules(crd, hub);
    const webhook: Webhook = { name: 'convert', type: 'Conversion', crd: name, conversion };
    const set = {
      apiVersion: API_VERSION,
      kind: KIND,
      metadata: { name: freeName(crd, taken) },
      spec: { webhooks: [webhook] },
    };
    const suggestion = { set, above: [], beside: [] };
    const invalid = remarksOf(manifestSchema.safeParse(set, PARSE_OPTIONS).error);
    for (const { path, message } of invalid.length > 0 ? invalid : extend(suggestion, 0, conversion, crd))
      problems.push({
        severity: 'error',
        message: `no set can convert ${name}: ${fieldPath(path)}: ${message}`,
      });
    suggestions.push(suggestion);
  }
  return { suggestions, problems };
}

/** Applying a draft under the name of a set that exists would remove that set's other webhooks. */
function freeName({ spec }: Crd, taken: Set<string>): string {
  const stem = `${spec.names.plural.slice(0, 45)}-conversion`;
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem}-${number}`;
  taken.add(name);
  return name;
}

/** Adds versions and rules to a conversion. Returns why its present rules are refused. */
function extend(
  { above, beside }: Suggestion,
  index: number,
  conversion: Conversion,
  crd: Crd,
): { path: Path; message: string }[] {
  const { hub, versions } = conversion;
  versions.push(
    ...withoutRules(crd, hub).versions.filter(({ name }) => !versions.some((one) => one.name === name)),
  );
  const refusals = checkConversion(conversion, crd);
  if (refusals.length > 0)
    return refusals.map(({ path, message }) => ({ path: ['conversion', ...path], message }));

  const pathOf = (version: number): Path => ['spec', 'webhooks', index, 'conversion', 'versions', version];
  const doubtsOf = new Map<number, string[]>();
  for (const pair of spokesOf(conversion, crd)) {
    const { fields, reasons, doubts } = draftRules(pair, crd);
    doubtsOf.set(pair.index, doubts);
    if (fields.length > 0) versions[pair.index] = { name: pair.spoke.name, fields };
    for (const [at, rule] of fields.entries())
      beside.push([[...pathOf(pair.index), 'fields', at], reasons.get(rule) ?? '']);
  }
  const warnings = conversionWarnings(conversion, crd);
  for (const pair of spokesOf(conversion, crd)) {
    const todo = [
      ...warnings.filter(({ path }) => path[1] === pair.index),
      ...observeRules(pair).filter(({ severity }) => severity === 'warning'),
    ];
    const unheld = Mapping.between(pair).flatMap((mapping) =>
      mapping
        .sort()
        .unheld.map(
          ({ path }) => `${printPointer(path)} of ${mapping.source.name} travels only in the annotation`,
        ),
    );
    const lines = [...todo.map(({ message }) => `TODO: ${message}`), ...unheld];
    // No other command lists these, so none is left out.
    const doubts = (doubtsOf.get(pair.index) ?? []).map((doubt) => `TODO: ${doubt}`);
    const rest =
      lines.length > MOST_LINES ? [`and ${lines.length - MOST_LINES} more, which check lists`] : [];
    above.push([pathOf(pair.index), [...doubts, ...lines.slice(0, MOST_LINES), ...rest]]);
  }
  return [];
}
