import { guardFor, type Installation } from '../../api/guard.js';
import { isAdmission, type Webhook, webhook as webhookSchema } from '../../api/webhook.js';
import { API_VERSION, KIND, MAX_WEBHOOKS } from '../../api/webhookset.js';
import { digest } from '../../common/digest.js';
import { groupBy } from '../../common/group.js';
import { some } from '../../common/words.js';
import {
  type Diagnostic,
  isError,
  PARSE_OPTIONS,
  type Path,
  type Remark,
  remarksOf,
} from '../../manifests/diagnostic.js';
import type { Manifest } from '../../manifests/parse.js';
import { apiServicesIn, bundleWarnings, injectionsFor, urlNotes } from './injections.js';
import { distinctNames } from './names.js';
import { withoutBlanks } from './objects.js';
import { type BoundPolicy, diagnoseOrigin, policiesIn, sparingSet } from './policies.js';
import { secretsIn } from './secrets.js';
import { selfRegistered } from './self-registered.js';
import { type Source, sourcesIn } from './sources.js';
import { certificatesIn, type Clues, type SecretFlag, trustFor } from './trust.js';

export interface ImportSettings extends Installation {
  name: string;
  inject?: boolean;
  tlsSecret?: SecretFlag[];
  readiness?: Webhook['readiness'];
  lockoutGuard: boolean;
}

export interface Imported {
  /** Absent if there is an error: half a set would leave requests unguarded. */
  set?: object;
  /** What the set lets past and the originals did not. */
  opened?: string;
  diagnostics: Diagnostic[];
}

const MAX_NAME = 253;
const UNGUARDED = { mode: 'Disabled' };
const note = (message: string): Diagnostic => ({ severity: 'note', message });
const error = (message: string): Diagnostic => ({ severity: 'error', message });

/** A webhook that has yet to pass the schema, and where in the input each of its fields came from. */
export interface Draft {
  webhook: object;
  notes?: string[];
  diagnose: (remark: Remark) => Diagnostic;
}

interface Drafted {
  /** Absent if there is an error. They have passed the schema. */
  drafts?: Draft[];
  handOver?: string[];
  diagnostics: Diagnostic[];
}

export function draftsIn(manifests: Manifest[], settings: ImportSettings): Drafted {
  const { tlsSecret = [], namespace, inject = false } = settings;
  const registered = sourcesIn(manifests, { replacing: !inject });
  const aggregated = apiServicesIn(inject ? manifests : []);
  const { policies, diagnostics: aboutPolicies } = policiesIn(inject ? [] : manifests);
  const sources = [...registered.sources, ...aggregated.sources];
  const diagnostics = [
    ...registered.diagnostics,
    ...aggregated.diagnostics,
    ...aboutPolicies,
    ...(inject ? [...urlNotes(sources), ...bundleWarnings(sources)] : selfRegistered(sources)),
  ];
  const tooMany = (count: number): Drafted => ({
    diagnostics: [
      error(`there are ${count} webhooks, and a set holds ${MAX_WEBHOOKS}; import them in parts`),
    ],
  });
  if (!inject && sources.length + policies.length > MAX_WEBHOOKS)
    return tooMany(sources.length + policies.length);

  const clues = {
    sources,
    certificates: certificatesIn(manifests),
    secrets: secretsIn(manifests),
    tlsSecret,
    namespace,
    inject,
  };
  const drafts = inject
    ? injections(sources, clues, settings)
    : replacements(sources, policies, clues, settings);
  if (drafts.length > MAX_WEBHOOKS) return tooMany(drafts.length);
  if (drafts.length === 0 && !diagnostics.some(isError)) {
    diagnostics.push(
      error(
        inject
          ? 'there is no webhook configuration, CRD or APIService that calls a Service and takes a caBundle'
          : 'there is no webhook configuration, policy with a binding, or CRD with a conversion webhook to import',
      ),
    );
  }
  for (const { service } of tlsSecret) {
    if (!service || sources.some(({ clientConfig }) => clientConfig.service?.name === service)) continue;
    diagnostics.push(error(`--tls-secret names the Service ${service}, which no webhook uses`));
  }
  for (const { webhook, diagnose } of drafts)
    diagnostics.push(...remarksOf(webhookSchema.safeParse(webhook, PARSE_OPTIONS).error).map(diagnose));
  if (diagnostics.some(isError)) return { diagnostics: diagnostics.filter(isError) };
  return { drafts, handOver: inject ? [] : handOverNotes(sources, policies), diagnostics };
}

export function importSet(manifests: Manifest[], settings: ImportSettings): Imported {
  const { drafts, handOver = [], diagnostics } = draftsIn(manifests, settings);
  if (!drafts) return { diagnostics };
  const webhooks = drafts.map(({ webhook }) => webhook as Webhook);
  const notes = new Set(drafts.flatMap((draft) => draft.notes ?? []));
  const opened = openedBy(webhooks, settings);
  if (opened) diagnostics.push({ severity: 'warning', message: opened });
  return {
    set: { apiVersion: API_VERSION, kind: KIND, metadata: { name: settings.name }, spec: { webhooks } },
    opened,
    diagnostics: [...diagnostics, ...[...notes, ...handOver].map(note)],
  };
}

const injections = (sources: Source[], clues: Clues, { readiness }: ImportSettings): Draft[] =>
  injectionsFor(sources, clues).map(({ source, webhook, notes }) => ({
    webhook: withoutBlanks({ ...webhook, readiness }),
    notes,
    diagnose: (remark) => source.manifest.diagnose({ ...remark, path: source.path }),
  }));

function replacements(
  sources: Source[],
  policies: BoundPolicy[],
  clues: Clues,
  { name: set, readiness, lockoutGuard }: ImportSettings,
): Draft[] {
  const names = distinctNames([
    ...sources.map((source) => [...partsOf(source), source.manifest.name]),
    ...policies.map(partsOf),
  ]);
  const called = sources.map((source, index): Draft => {
    const {
      type,
      name,
      clientConfig: { service, url },
      fields,
    } = source;
    const { tls, notes } = trustFor(source, clues);
    const webhook = withoutBlanks({
      name: names[index],
      type,
      ...(type === 'Conversion'
        ? { crd: name }
        : { qualifiedName: name, configurationName: nameBeside(source) }),
      service: service && withoutBlanks(service),
      url,
      tls,
      ...fields,
      readiness,
      lockoutGuard: type === 'Conversion' || lockoutGuard ? undefined : UNGUARDED,
    });
    return {
      webhook,
      notes,
      diagnose: (remark) => source.manifest.diagnose({ ...remark, path: pathIn(source, remark.path) }),
    };
  });
  const native = policies.map((bound, index): Draft => ({
    webhook: withoutBlanks({
      name: names[sources.length + index],
      type: bound.type,
      ...(lockoutGuard ? sparingSet(bound, set) : bound.fields),
      // A policy has no backend that could be down, so the guard would only change its verdicts.
      lockoutGuard: UNGUARDED,
    }),
    diagnose: (remark) => diagnoseOrigin(bound, remark),
  }));
  return [...called, ...native];
}

/** The first part of the qualified name, the rest of it, and the type. */
function partsOf({ name, type }: Pick<Source, 'name' | 'type'>): string[] {
  const [first = '', ...rest] = name.split('.');
  return [first, rest.join('.'), type];
}

/**
 * Not the original's name, so that both can exist until that is deleted. "--" sorts before any other
 * continuation, so the webhook keeps its place among other people's.
 */
function nameBeside({ manifest: { name }, index }: Source): string {
  const suffix = `--${String(index).padStart(2, '0')}`;
  if (name.length + suffix.length <= MAX_NAME) return name + suffix;
  const unique = `${digest(name)}${suffix}`;
  return name.slice(0, MAX_NAME - unique.length) + unique;
}

/** Where a field of the new webhook came from. */
function pathIn({ path, type }: Source, [field = '', ...rest]: Path): Path {
  if (field === 'configurationName' || field === 'crd') return ['metadata', 'name'];
  if (field === 'qualifiedName' || field === 'name')
    return type === 'Conversion' ? ['metadata', 'name'] : [...path, 'name'];
  if (field === 'tls') return [...path, 'clientConfig'];
  return [...path, ...(field === 'service' || field === 'url' ? ['clientConfig'] : []), field, ...rest];
}

function openedBy(webhooks: Webhook[], installation: Installation): string | undefined {
  const guarded = webhooks.filter(isAdmission);
  const exemptions = guarded.flatMap((webhook) =>
    guardFor(webhook, installation).exemptions.map((exemption) => ({ exemption, name: webhook.name })),
  );
  const lines = [...groupBy(exemptions, ({ exemption }) => exemption)].map(([exemption, users]) => {
    const names = users.map(({ name }) => name);
    return `- ${exemption} (${names.length === guarded.length ? 'every webhook' : some(names, 8)})`;
  });
  const heading =
    'the lockout guard lets these requests past, which the originals did not; --no-lockout-guard keeps the old behaviour:';
  return lines.length > 0 ? [heading, ...lines].join('\n') : undefined;
}

function handOverNotes(sources: Source[], policies: BoundPolicy[]): string[] {
  const manifests = [
    ...sources.flatMap(({ type, manifest }) => (type === 'Conversion' ? [] : manifest)),
    ...policies.map(({ binding }) => binding),
    ...policies.map(({ policy }) => policy),
  ];
  const originals = new Set(manifests.map(({ kind, name }) => `${kind.toLowerCase()}/${name}`));
  const heading = 'until the originals are deleted, each webhook is called twice. Once the set is Ready:';
  return originals.size > 0 ? [`${heading}\nkubectl delete ${[...originals].join(' ')}`] : [];
}
