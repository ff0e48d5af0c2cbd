import type { WebhookType } from '../../api/webhook.js';
import { SET_LABEL } from '../../api/webhookset.js';
import { isObject } from '../../common/json.js';
import {
  type ClientConfig,
  crds,
  mutatingConfigurations,
  validatingConfigurations,
} from '../../kube/resources.js';
import type { Diagnostic, Path, Remark } from '../../manifests/diagnostic.js';
import { configurationToCopy, conversionToCopy, readAs } from '../../manifests/foreign.js';
import { SYSTEM_LABEL } from '../../manifests/ownership.js';
import type { Manifest } from '../../manifests/parse.js';
import { duplicateOf, lostMetadata } from './objects.js';

/** One webhook as it is registered today. */
export interface Source {
  type: WebhookType;
  manifest: Manifest;
  annotations: Record<string, string>;
  /** Where it stands in its manifest, and its place among the webhooks there. */
  path: Path;
  index: number;
  /** Its qualified name, or its CRD's name. */
  name: string;
  clientConfig: ClientConfig;
  fields: Record<string, unknown>;
}

const TYPES = new Map<string, WebhookType>([
  [mutatingConfigurations.kind, 'Mutating'],
  [validatingConfigurations.kind, 'Validating'],
  [crds.kind, 'Conversion'],
]);

const note = (path: Path, message: string): Remark => ({ path, severity: 'note', message });

function readConfiguration(manifest: Manifest, type: WebhookType, replacing: boolean): [Source[], Remark[]] {
  const { data, remarks } = readAs(configurationToCopy, manifest);
  if (!data) return [[], remarks];
  const { labels, annotations } = data.metadata;
  if (labels[SET_LABEL])
    return [[], [note([], `skipped: ${manifest.name} belongs to the set ${labels[SET_LABEL]}`)]];
  if (labels[SYSTEM_LABEL]) return [[], [note([], `skipped: ${manifest.name} is the operator's own`)]];
  if (data.webhooks.length === 0) return [[], [note([], `skipped: ${manifest.name} has no webhooks`)]];
  const sources = data.webhooks.map(({ name, clientConfig, ...fields }, index) => {
    return { type, manifest, annotations, path: ['webhooks', index], index, name, clientConfig, fields };
  });
  return [sources, replacing ? lostMetadata(data.metadata) : []];
}

function readCrd(manifest: Manifest, replacing: boolean): [Source[], Remark[]] {
  const { spec } = manifest.object;
  if (!isObject(spec) || !isObject(spec.conversion) || spec.conversion.strategy !== 'Webhook')
    return [[], []];
  const { data, remarks } = readAs(conversionToCopy, manifest);
  if (!data) return [[], remarks];
  const { clientConfig, ...fields } = data.spec.conversion.webhook;
  const { name, annotations } = data.metadata;
  const path = ['spec', 'conversion', 'webhook'];
  const { service } = clientConfig;
  // A chart names the hosted Service and leaves the path to the operator.
  if (service?.name.startsWith('whs-') && (!service.path || service.path.split('/')[4] === name)) {
    return [[], [note(path, `skipped: a set already hosts the conversion of ${name}`)]];
  }
  const takeover =
    "the set takes this stanza over; stop whatever writes the CRD's caBundle, or the two will overwrite each other";
  return [
    [{ type: 'Conversion', manifest, annotations, path, index: 0, name, clientConfig, fields }],
    replacing ? [note(path, takeover)] : [],
  ];
}

/** The webhooks in some manifests: mutating ones first, in the order that the API server runs them. */
export function sourcesIn(
  manifests: Manifest[],
  { replacing } = { replacing: true },
): { sources: Source[]; diagnostics: Diagnostic[] } {
  const sources: Source[] = [];
  const diagnostics: Diagnostic[] = [];
  for (const [kind, type] of TYPES) {
    const ofKind = manifests.filter((manifest) => manifest.kind === kind);
    for (const manifest of ofKind.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
      const [found, remarks] =
        type === 'Conversion' ? readCrd(manifest, replacing) : readConfiguration(manifest, type, replacing);
      if (found.length > 0) remarks.push(...duplicateOf(manifest, ofKind));
      sources.push(...found);
      diagnostics.push(...remarks.map((remark) => manifest.diagnose(remark)));
    }
  }
  return { sources, diagnostics };
}
