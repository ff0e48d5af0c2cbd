import * as z from 'zod';
import type { JsonObject } from '../common/json.js';
import { status } from './status.js';
import { GRANT_KIND, GRANT_PLURAL, grantSpec } from './tenants/grant.js';
import { TENANT_SET_KIND, TENANT_SET_PLURAL, tenantSpec } from './tenants/set.js';
import { GROUP, KIND, PLURAL, spec, VERSION } from './webhookset.js';

/** Rewrites JSON Schema into the structural subset that a CRD accepts. */
function makeStructural(node: z.core.JSONSchema.BaseSchema): void {
  if (node.properties) delete node.additionalProperties;
  delete node.propertyNames;
  if (node.format === 'int64') {
    delete node.minimum;
    delete node.maximum;
  }
  // Without a length, the API server prices a CEL rule on an enum as if it were a 3 MB string.
  if (node.enum) node.maxLength = Math.max(...node.enum.map((value) => String(value).length));
}

const toOpenApi = (schema: z.ZodType): JsonObject =>
  z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => makeStructural(jsonSchema),
  }) as JsonObject;

interface Definition {
  kind: string;
  plural: string;
  shortName: string;
  scope: 'Cluster' | 'Namespaced';
  description: string;
  properties: JsonObject;
  /** What else its version has. */
  served: JsonObject;
}

const AGE = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };

function definitionOf({
  kind,
  plural,
  shortName,
  scope,
  description,
  properties,
  served,
}: Definition): JsonObject {
  const openAPIV3Schema = {
    description,
    type: 'object',
    required: ['spec'],
    properties: { apiVersion: { type: 'string' }, kind: { type: 'string' }, ...properties },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${GROUP}` },
    spec: {
      group: GROUP,
      scope,
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames: [shortName] },
      versions: [{ name: VERSION, served: true, storage: true, ...served, schema: { openAPIV3Schema } }],
    },
  };
}

/** What a WebhookSet and a NamespacedWebhookSet share. */
function setParts(specSchema: z.ZodType): Pick<Definition, 'properties' | 'served'> {
  const ready = '.status.conditions[?(@.type=="Ready")]';
  return {
    served: {
      subresources: { status: {} },
      additionalPrinterColumns: [
        { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
        { name: 'Webhooks', type: 'string', jsonPath: '.status.webhooksReady' },
        { name: 'Reason', type: 'string', jsonPath: `${ready}.reason` },
        AGE,
        { name: 'Message', type: 'string', jsonPath: `${ready}.message`, priority: 1 },
      ],
    },
    properties: {
      // The name becomes a label value.
      metadata: { type: 'object', properties: { name: { type: 'string', maxLength: 63 } } },
      spec: toOpenApi(specSchema.describe('The webhooks that should run.')),
      status: {
        ...toOpenApi(status.describe('What is running, and what is wrong.')),
        default: { observedGeneration: -1 },
      },
    },
  };
}

export const customResourceDefinition = (): JsonObject =>
  definitionOf({
    kind: KIND,
    plural: PLURAL,
    shortName: 'whs',
    scope: 'Cluster',
    description: 'Admission and conversion webhooks, with their certificates and registration.',
    ...setParts(spec),
  });

export const tenantSetDefinition = (): JsonObject =>
  definitionOf({
    kind: TENANT_SET_KIND,
    plural: TENANT_SET_PLURAL,
    shortName: 'nwhs',
    scope: 'Namespaced',
    description:
      'Admission webhooks that act only in their own namespace, and only as far as a WebhookGrant allows.',
    ...setParts(tenantSpec),
  });

export const grantDefinition = (): JsonObject =>
  definitionOf({
    kind: GRANT_KIND,
    plural: GRANT_PLURAL,
    shortName: 'whg',
    scope: 'Cluster',
    description: 'Lets namespaces run their own webhooks, in NamespacedWebhookSets.',
    served: {
      additionalPrinterColumns: [
        { name: 'Max Webhooks', type: 'integer', jsonPath: '.spec.maxWebhooks' },
        AGE,
      ],
    },
    properties: {
      metadata: { type: 'object' },
      spec: toOpenApi(grantSpec.describe('Which namespaces may do what. Grants add up.')),
    },
  });
