import * as z from 'zod';
import { rule, selector } from '../../api/matching.js';
import { KIND } from '../../api/webhookset.js';
import {
  apiServices,
  type Crd,
  crds,
  mutatingConfigurations,
  type Resource,
  type Service,
  validatingConfigurations,
} from '../../kube/resources.js';
import { type Diagnostic, PARSE_OPTIONS, remarksOf } from '../../manifests/diagnostic.js';
import { LABELLED } from '../../manifests/metadata.js';
import { type Manifest, withoutNulls } from '../../manifests/parse.js';
import {
  callersIn,
  type Inventory,
  serviceKey,
  type ClusterFacts,
  unknownSurroundings,
} from './inventory.js';

// As much of each kind as the checks read. A cluster's objects need none of this: the API server has checked them.

const metadata = z.looseObject({ name: z.string(), namespace: z.string().optional(), ...LABELLED });
const typed = ({ apiVersion }: Resource) => ({ apiVersion: z.literal(apiVersion), metadata }) as const;
const unread = z.unknown().optional();
const port = z.int().min(1).max(65_535);

const reference = z.strictObject({
  namespace: z.string(),
  name: z.string(),
  port: port.optional(),
  path: unread,
});
const clientConfig = z
  .strictObject({
    url: z.url({ protocol: /^https$/, error: 'must be an https:// URL' }).optional(),
    service: reference.optional(),
    caBundle: z.string().optional(),
  })
  .refine(({ url, service }) => !url !== !service, 'set exactly one of url and service');

const configuration = z.looseObject({
  ...typed(mutatingConfigurations),
  webhooks: z
    .array(
      // Strict, since a misspelt selector or failurePolicy would change the verdict.
      z.strictObject({
        name: z.string(),
        clientConfig,
        rules: z.array(rule).optional(),
        namespaceSelector: selector.optional(),
        objectSelector: selector.optional(),
        matchConditions: z
          .array(z.strictObject({ name: z.string(), expression: z.string() }))
          .max(64)
          .optional(),
        failurePolicy: z.enum(['Fail', 'Ignore']).optional(),
        timeoutSeconds: z.int().min(1).max(30).optional(),
        matchPolicy: unread,
        reinvocationPolicy: unread,
        sideEffects: unread,
        admissionReviewVersions: unread,
      }),
    )
    .optional(),
});

const openApi: z.ZodType = z.lazy(() =>
  z.looseObject({
    properties: z.record(z.string(), openApi).optional(),
    items: openApi.optional(),
    additionalProperties: z.union([z.boolean(), openApi]).optional(),
  }),
);
const crd = z.looseObject({
  ...typed(crds),
  spec: z.looseObject({
    versions: z.array(
      z.looseObject({
        name: z.string(),
        served: z.boolean(),
        storage: z.boolean(),
        schema: z.looseObject({ openAPIV3Schema: openApi }),
      }),
    ),
    conversion: z
      .looseObject({
        strategy: z.enum(['None', 'Webhook']).optional(),
        webhook: z.looseObject({ clientConfig: clientConfig.optional() }).optional(),
      })
      .optional(),
  }),
  status: z.looseObject({ storedVersions: z.array(z.string()).optional() }).optional(),
});

const apiService = z.object({
  ...typed(apiServices),
  kind: z.string(),
  spec: z.looseObject({
    service: reference.optional(),
    caBundle: z.string().optional(),
    insecureSkipTLSVerify: z.boolean().optional(),
  }),
});

const service = z.object({
  metadata,
  spec: z.looseObject({
    externalName: z.string().optional(),
    selector: z.record(z.string(), z.string()).optional(),
    ports: z.array(z.looseObject({ port })).optional(),
  }),
});
const workload = z.object({
  metadata,
  spec: z.object({ template: z.object({ metadata: z.object(LABELLED) }) }),
});
const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'];

export interface Files {
  inventory: Inventory;
  surroundings: ClusterFacts;
  /** An object with a problem is left out, and the others are still examined. */
  problems: Diagnostic[];
}

export function inventoryOf(manifests: Manifest[]): Files {
  const problems: Diagnostic[] = [];
  const read = <T>(schema: z.ZodType<T>, kinds: string[], apiVersion?: string): T[] =>
    manifests
      .filter((one) => kinds.includes(one.kind) && (apiVersion ?? one.apiVersion) === one.apiVersion)
      .flatMap((manifest) => {
        const { data, error } = schema.safeParse(withoutNulls(manifest.object), PARSE_OPTIONS);
        problems.push(...remarksOf(error).map((remark) => manifest.diagnose(remark)));
        return data ?? [];
      });
  const inventory: Inventory = {
    configurations: read(configuration, [mutatingConfigurations.kind, validatingConfigurations.kind]),
    crds: read(crd, [crds.kind]) as unknown as Crd[],
    apiServices: read(apiService, [apiServices.kind]),
  };
  const services = read(service, ['Service'], 'v1') as Service[];
  const workloads = read(workload, WORKLOADS, 'apps/v1');
  const namespaces = read(z.object({ metadata }), ['Namespace'], 'v1');
  const surroundings: ClusterFacts = {
    ...unknownSurroundings({ installed: false }),
    namespaces: new Map(namespaces.map(({ metadata: { name, labels } }) => [name, labels])),
  };
  for (const wanted of callersIn(inventory).flatMap((caller) => caller.clientConfig.service ?? [])) {
    // A chart often leaves the namespace to the installer.
    const isNear = ({ metadata: { namespace = wanted.namespace } }: Pick<Service, 'metadata'>): boolean =>
      namespace === wanted.namespace;
    const found = services.findLast((one) => one.metadata.name === wanted.name && isNear(one));
    if (found) surroundings.backends.set(serviceKey(wanted), { service: found });
    const templates = workloads.filter(isNear).map(({ spec }) => spec.template.metadata.labels);
    if (templates.length > 0) surroundings.pods.set(wanted.namespace, templates);
  }
  for (const set of manifests.filter(({ kind }) => kind === KIND))
    problems.push(
      set.diagnose({ path: [], severity: 'note', message: 'skipped: `check` judges a WebhookSet' }),
    );
  return { inventory, surroundings, problems };
}
