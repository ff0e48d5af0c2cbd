import { guardFor, type Installation } from '../../api/guard.js';
import { type Webhook, webhook as webhookSchema } from '../../api/webhook.js';
import { API_VERSION, KIND, MAX_WEBHOOKS } from '../../api/webhookset.js';
import { digest } from '../../common/digest.js';
import { groupBy } from '../../common/group.js';
import { some } from '../../typecheck/suggest.js';
import { type Diagnostic, isError, PARSE_OPTIONS, type Path, remarksOf } from '../manifests/diagnostic.js';
import type { Manifest } from '../manifests/parse.js';
import { type Source, sourcesIn } from './sources.js';
import { certificatesIn, type SecretFlag, trustFor } from './trust.js';

export interface ImportSettings extends Installation {
  name: string;
  tlsSecret?: SecretFlag[];
  readiness?: Webhook['readiness'];
  lockoutGuard: boolean;
}

export interface Imported {
  /** Absent if there is an error: half a set would leave requests unguarded. */
  set?: object;
  diagnostics: Diagnostic[];
}

const MAX_NAME = 253;
const note = (message: string): Diagnostic => ({ severity: 'note', message });
const error = (message: string): Diagnostic => ({ severity: 'error', message });

export function importSet(manifests: Manifest[], settings: ImportSettings): Imported {
  const { sources, diagnostics } = sourcesIn(manifests);
  const { tlsSecret = [], namespace, readiness, lockoutGuard } = settings;
  if (sources.length > MAX_WEBHOOKS) {
    return {
      diagnostics: [
        error(`there are ${sources.length} webhooks, and a set holds ${MAX_WEBHOOKS}; import them in parts`),
      ],
    };
  }
  if (sources.length === 0 && !diagnostics.some(isError)) {
    diagnostics.push(
      error('there is no webhook configuration, and no CRD with a conversion webhook, to import'),
    );
  }
  for (const { service } of tlsSecret) {
    if (!service || sources.some(({ clientConfig }) => clientConfig.service?.name === service)) continue;
    diagnostics.push(error(`--tls-secret names the Service ${service}, which no webhook uses`));
  }

  const clues = { sources, certificates: certificatesIn(manifests), tlsSecret, namespace };
  const notes = new Set<string>();
  const names = new Set<string>();
  const webhooks = sources.flatMap((source) => {
    const {
      type,
      name,
      clientConfig: { service, url },
      fields,
    } = source;
    const trust = trustFor(source, clues);
    for (const text of trust.notes) notes.add(text);
    const webhook = withoutBlanks({
      name: shortName(source, names),
      type,
      ...(type === 'Conversion'
        ? { crd: name }
        : { qualifiedName: name, configurationName: nameBeside(source) }),
      service: service && withoutBlanks(service),
      url,
      tls: trust.tls,
      ...fields,
      readiness,
      lockoutGuard: lockoutGuard || type === 'Conversion' ? undefined : { mode: 'Disabled' },
    });
    const remarks = remarksOf(webhookSchema.safeParse(webhook, PARSE_OPTIONS).error);
    diagnostics.push(
      ...remarks.map((remark) => source.manifest.diagnose({ ...remark, path: pathIn(source, remark.path) })),
    );
    return remarks.length > 0 ? [] : (webhook as Webhook);
  });
  if (diagnostics.some(isError)) return { diagnostics: diagnostics.filter(isError) };

  return {
    set: { apiVersion: API_VERSION, kind: KIND, metadata: { name: settings.name }, spec: { webhooks } },
    diagnostics: [
      ...diagnostics,
      ...[...notes, ...guardNotes(webhooks, settings), ...handOverNotes(sources)].map(note),
    ],
  };
}

const isBlank = (value: unknown): boolean =>
  value === undefined || value === '' || (typeof value === 'object' && Object.keys(value ?? {}).length === 0);

const withoutBlanks = (object: object): object =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => !isBlank(value)));

/** The first part of the qualified name, with the type and then a number added where that is taken. */
function shortName({ name, type }: Source, taken: Set<string>): string {
  const stem = (name.split('.')[0] ?? '').slice(0, 48).replace(/-+$/, '');
  let candidate = stem;
  for (let tries = 1; taken.has(candidate); tries++) {
    candidate = `${stem}-${type.toLowerCase()}${tries > 1 ? `-${tries}` : ''}`;
  }
  taken.add(candidate);
  return candidate;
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

function guardNotes(webhooks: Webhook[], installation: Installation): string[] {
  const guarded = webhooks.filter(({ type }) => type !== 'Conversion');
  const exemptions = guarded.flatMap((webhook) =>
    guardFor(webhook, installation).exemptions.map((exemption) => ({ exemption, name: webhook.name })),
  );
  const lines = [...groupBy(exemptions, ({ exemption }) => exemption)].map(([exemption, users]) => {
    const names = users.map(({ name }) => name);
    return `- ${exemption} (${names.length === guarded.length ? 'every webhook' : some(names, 8)})`;
  });
  const heading = 'the lockout guard lets these requests past; --no-lockout-guard keeps the old behaviour:';
  return lines.length > 0 ? [[heading, ...lines].join('\n')] : [];
}

function handOverNotes(sources: Source[]): string[] {
  const originals = new Set(
    sources.flatMap(({ type, manifest }) =>
      type === 'Conversion' ? [] : `${manifest.kind.toLowerCase()}/${manifest.name}`,
    ),
  );
  const heading = 'until the originals are deleted, each webhook is called twice. Once the set is Ready:';
  return originals.size > 0 ? [`${heading}\nkubectl delete ${[...originals].join(' ')}`] : [];
}
