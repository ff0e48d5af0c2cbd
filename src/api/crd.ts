import * as z from 'zod';
import type { JsonObject } from '../common/json.js';
import { status } from './status.js';
import { CRD_NAME, GROUP, KIND, PLURAL, spec, VERSION } from './webhookset.js';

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

export function customResourceDefinition(): JsonObject {
  const ready = '.status.conditions[?(@.type=="Ready")]';
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: CRD_NAME },
    spec: {
      group: GROUP,
      scope: 'Cluster',
      names: {
        kind: KIND,
        listKind: `${KIND}List`,
        plural: PLURAL,
        singular: 'webhookset',
        shortNames: ['whs'],
      },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [
            { name: 'Ready', type: 'string', jsonPath: `${ready}.status` },
            { name: 'Webhooks', type: 'string', jsonPath: '.status.webhooksReady' },
            { name: 'Reason', type: 'string', jsonPath: `${ready}.reason` },
            { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
            { name: 'Message', type: 'string', jsonPath: `${ready}.message`, priority: 1 },
          ],
          schema: {
            openAPIV3Schema: {
              description: 'Admission and conversion webhooks, with their certificates and registration.',
              type: 'object',
              required: ['spec'],
              properties: {
                apiVersion: { type: 'string' },
                kind: { type: 'string' },
                // The name becomes a label value.
                metadata: { type: 'object', properties: { name: { type: 'string', maxLength: 63 } } },
                spec: toOpenApi(spec.describe('The webhooks that should run.')),
                status: {
                  ...toOpenApi(status.describe('What is running, and what is wrong.')),
                  default: { observedGeneration: -1 },
                },
              },
            },
          },
        },
      ],
    },
  };
}
