import type { Json } from '../common/json.js';

export interface GroupVersionKind {
  group: string;
  version: string;
  kind: string;
}

/** An OpenAPI v3 schema with every reference resolved. Built-in kinds can contain cycles. */
export interface Schema {
  type?: 'object' | 'array' | 'string' | 'integer' | 'number' | 'boolean';
  format?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  required?: string[];
  enum?: Json[];
  default?: Json;
  nullable?: boolean;
  'x-kubernetes-int-or-string'?: boolean;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-embedded-resource'?: boolean;
  'x-kubernetes-list-map-keys'?: string[];
  'x-kubernetes-list-type'?: string;
  'x-kubernetes-map-type'?: string;
  'x-kubernetes-patch-merge-key'?: string;
  /** Only the rules that read `oldSelf`. */
  'x-kubernetes-validations'?: TransitionRule[];
}

export type Bound = number | bigint;

/** A schema as its CRD has it, with what limits its values. */
export interface CrdSchema extends Schema {
  properties?: Record<string, CrdSchema>;
  additionalProperties?: CrdSchema | boolean;
  items?: CrdSchema;
  description?: string;
  pattern?: string;
  minimum?: Bound;
  maximum?: Bound;
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  multipleOf?: Bound;
  minLength?: Bound;
  maxLength?: Bound;
  minItems?: Bound;
  maxItems?: Bound;
  minProperties?: Bound;
  maxProperties?: Bound;
  allOf?: CrdSchema[];
  anyOf?: CrdSchema[];
  oneOf?: CrdSchema[];
  not?: CrdSchema;
}

export interface TransitionRule {
  rule: string;
  optionalOldSelf?: boolean;
}

/** The schemas of the cluster's API as it is now. */
export interface SchemaSource {
  /** Undefined for a kind that the cluster does not serve. A CRD's versions come from the CRD, served or not. */
  schemaOf(kind: GroupVersionKind): Promise<Schema | undefined>;
  /** A custom kind's CRD, with the constraints that `schemaOf` leaves out. */
  definitionOf?(kind: GroupVersionKind): Promise<CrdLike | undefined>;
}

/** The part of a CustomResourceDefinition that says what it serves. */
export interface CrdLike {
  spec: {
    group: string;
    scope: string;
    names: { kind: string; plural: string };
    versions: {
      name: string;
      served: boolean;
      storage?: boolean;
      schema?: { openAPIV3Schema?: object };
      subresources?: { status?: object; scale?: object };
    }[];
  };
}
