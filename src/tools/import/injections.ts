import { type InjectionTarget, MAX_TARGETS, targetName } from '../../api/injection.js';
import type { Webhook } from '../../api/webhook.js';
import { groupBy } from '../../common/group.js';
import { apiServices, type KubeObject } from '../../kube/resources.js';
import { asApplied, bundleConflict, CONFLICT } from '../../manifests/applied.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
import { apiService, readAs } from '../../manifests/foreign.js';
import { backendName, injectorAnnotation } from '../../manifests/injection-targets.js';
import { withoutNulls } from '../../manifests/nulls.js';
import type { Manifest } from '../../manifests/parse.js';
import { distinctNames } from './names.js';
import type { Source } from './sources.js';
import { type Clues, trustFor } from './trust.js';

/** The APIServices that call a server of their own. Only an injection can serve them. */
export function apiServicesIn(manifests: Manifest[]): { sources: Source[]; diagnostics: Diagnostic[] } {
  const sources: Source[] = [];
  const diagnostics: Diagnostic[] = [];
  for (const manifest of manifests.filter(({ kind }) => kind === apiServices.kind)) {
    const { data, remarks } = readAs(apiService, manifest);
    diagnostics.push(...remarks.map((remark) => manifest.diagnose(remark)));
    if (!data?.spec.service) continue;
    const { name, annotations } = data.metadata;
    const { insecureSkipTLSVerify, service, caBundle } = data.spec;
    if (insecureSkipTLSVerify) {
      const message = `skipped: ${name} takes no caBundle until this field is removed`;
      diagnostics.push(
        manifest.diagnose({ path: ['spec', 'insecureSkipTLSVerify'], severity: 'note', message }),
      );
    } else {
      sources.push({
        type: 'Injection',
        manifest,
        annotations,
        path: ['spec'],
        index: 0,
        name,
        clientConfig: { service, caBundle },
        fields: {},
      });
    }
  }
  return { sources, diagnostics };
}

export interface Injection {
  /** The first entry in the input that calls this injection's Service. */
  source: Source;
  webhook: object;
  notes: string[];
}

const targetOf = ({ manifest: { kind, name } }: Source): InjectionTarget => ({
  kind: kind as InjectionTarget['kind'],
  name,
});

function injectorNotes({ annotations, manifest: { kind, name } }: Source): string[] {
  const key = injectorAnnotation(annotations);
  return key
    ? [`${kind} ${name} is left alone until you remove its annotation ${key}, in the chart too`]
    : [];
}

/** Names each target whose chart would compete with the injection for the caBundle. */
export function bundleWarnings(sources: Source[]): Diagnostic[] {
  const found = sources.flatMap((source): Diagnostic[] => {
    const { manifest, path, clientConfig } = source;
    if (!clientConfig.service) return [];
    const target = targetOf(source);
    const object = withoutNulls(manifest.object) as unknown as KubeObject;
    const message = bundleConflict({ service: clientConfig.service } as Webhook, target, object);
    if (message) return [manifest.diagnose({ path, severity: 'warning', message })];
    // A live object does not say whether a chart or a job wrote the field, and Helm 3 leaves no trace of an empty one.
    const isHelms = object.metadata.labels?.['app.kubernetes.io/managed-by'] === 'Helm';
    if (asApplied(object) || (clientConfig.caBundle === undefined && !isHelms)) return [];
    const advice = `${targetName(target)} may get a caBundle from its chart. Make sure that the chart does not set that field, even to "". Otherwise ${CONFLICT}`;
    return [manifest.diagnose({ path, severity: 'note', message: advice })];
  });
  return [...groupBy(found, ({ message }) => message).values()].map(([first]) => first);
}

/** One injection for each Service and port, or more if it has more targets than one can take. */
export function injectionsFor(sources: Source[], clues: Clues): Injection[] {
  const groups = [
    ...groupBy(sources, ({ clientConfig }) => backendName(clientConfig) ?? '').values(),
  ].flatMap((callers) => {
    const [source] = callers;
    const { service } = source.clientConfig;
    if (!service) return [];
    const targets = [
      ...new Map(callers.map(targetOf).map((target) => [targetName(target), target])).values(),
    ];
    return Array.from({ length: Math.ceil(targets.length / MAX_TARGETS) }, (_, part) => ({
      source,
      service: { namespace: service.namespace, name: service.name, port: service.port },
      into: targets.slice(part * MAX_TARGETS, (part + 1) * MAX_TARGETS),
      notes: callers.flatMap(injectorNotes),
    }));
  });
  const names = distinctNames(
    groups.map(({ service: { name, namespace, port = 443 }, into }) => [
      name,
      namespace,
      String(port),
      into[0]?.name ?? '',
    ]),
  );
  return groups.map(({ source, service, into, notes }, index) => {
    const trust = trustFor(source, clues);
    const webhook = { name: names[index], type: 'Injection', service, tls: trust.tls, into };
    return { source, webhook, notes: [...trust.notes, ...notes] };
  });
}

export const urlNotes = (sources: Source[]): Diagnostic[] =>
  sources
    .filter(({ clientConfig }) => clientConfig.url)
    .map(({ manifest, path, name }) =>
      manifest.diagnose({
        path,
        severity: 'note',
        message: `skipped: ${name} calls a url, and an injection needs a Service`,
      }),
    );
