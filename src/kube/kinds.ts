// The built-in kinds as the API server sends them. client-node's models describe what its own deserializer makes of that.
import type * as k8s from '@kubernetes/client-node';
import type { Json } from '../common/json.js';

/** A model of client-node, such as `V1Pod` or `V1Container`, as it is in JSON. */
export type Wire<Model> = unknown extends Model
  ? Json
  : Model extends Date
    ? string | null
    : Model extends (infer Item)[]
      ? Wire<Item>[]
      : Model extends object
        ? {
            [Field in keyof Model as WireName<Model, Field>]: IsWide<Model, Field> extends true
              ? Widened<Model[Field]>
              : Wire<Model[Field]>;
          } & MetadataOf<Model>
        : Model;

/** The models call every number `number`. These fields are int64 or double, and past 2^53 they arrive as a bigint. */
type WideField =
  | `${'activeDeadline' | 'startingDeadline' | 'toleration' | 'nodeAllocatableUpdatePeriod'}Seconds`
  | `${'gracePeriod' | 'deletionGracePeriod' | 'terminationGracePeriod'}Seconds`
  | `${'min' | 'max'}${'Items' | 'Length' | 'Properties' | 'imum'}`
  | 'runAsUser'
  | 'runAsGroup'
  | 'fsGroup'
  | 'supplementalGroups'
  | 'uid'
  | 'gid'
  | 'generation'
  | 'observedGeneration'
  | 'revision'
  | 'remainingItemCount'
  | 'resourceSliceCount'
  | '_int'
  | 'capacity'
  | 'multipleOf'
  | 'seconds'
  | 'sizeBytes';

/** Two names are int32 in some models. */
type IsWide<Model, Field> = Field extends WideField
  ? true
  : Field extends 'count'
    ? 'deviceClassName' extends keyof Model
      ? true
      : false
    : Field extends 'expirationSeconds'
      ? 'signerName' extends keyof Model
        ? false
        : true
      : false;

type Widened<Value> = Value extends number
  ? number | bigint
  : Value extends number[]
    ? (number | bigint)[]
    : Wire<Value>;

/** Undoes the renaming of fields that are reserved words, or no identifiers. */
type WireName<Model, Field> = Field extends `_${infer Word}`
  ? Word
  : Field extends `x_kubernetes_${string}`
    ? Dashed<Field>
    : Field extends 'ref' | 'schema'
      ? 'x_kubernetes_validations' extends keyof Model
        ? `$${Field}`
        : Field
      : Field;

type Dashed<Name> = Name extends `${infer Head}_${infer Rest}` ? `${Head}-${Dashed<Rest>}` : Name;

/** A whole object always has metadata. */
type MetadataOf<Model> = string extends keyof Model
  ? unknown
  : 'kind' | 'metadata' extends keyof Model
    ? { metadata: Wire<NonNullable<Model['metadata' & keyof Model]>> }
    : unknown;

export type ObjectMeta = Wire<k8s.V1ObjectMeta>;
export type PodSpec = Wire<k8s.V1PodSpec>;
export type PodTemplateSpec = Wire<k8s.V1PodTemplateSpec>;
export type Container = Wire<k8s.V1Container>;

export type ClusterRole = Wire<k8s.V1ClusterRole>;
export type ClusterRoleBinding = Wire<k8s.V1ClusterRoleBinding>;
export type ConfigMap = Wire<k8s.V1ConfigMap>;
export type CronJob = Wire<k8s.V1CronJob>;
export type CustomResourceDefinition = Wire<k8s.V1CustomResourceDefinition>;
export type DaemonSet = Wire<k8s.V1DaemonSet>;
export type Deployment = Wire<k8s.V1Deployment>;
export type EndpointSlice = Wire<k8s.V1EndpointSlice>;
export type HorizontalPodAutoscaler = Wire<k8s.V2HorizontalPodAutoscaler>;
export type Ingress = Wire<k8s.V1Ingress>;
export type Job = Wire<k8s.V1Job>;
export type LimitRange = Wire<k8s.V1LimitRange>;
export type Namespace = Wire<k8s.V1Namespace>;
export type NetworkPolicy = Wire<k8s.V1NetworkPolicy>;
export type Node = Wire<k8s.V1Node>;
export type PersistentVolume = Wire<k8s.V1PersistentVolume>;
export type PersistentVolumeClaim = Wire<k8s.V1PersistentVolumeClaim>;
export type Pod = Wire<k8s.V1Pod>;
export type PodDisruptionBudget = Wire<k8s.V1PodDisruptionBudget>;
export type ReplicaSet = Wire<k8s.V1ReplicaSet>;
export type ResourceQuota = Wire<k8s.V1ResourceQuota>;
export type Role = Wire<k8s.V1Role>;
export type RoleBinding = Wire<k8s.V1RoleBinding>;
export type Scale = Wire<k8s.V1Scale>;
export type Secret = Wire<k8s.V1Secret>;
export type Service = Wire<k8s.V1Service>;
export type ServiceAccount = Wire<k8s.V1ServiceAccount>;
export type StatefulSet = Wire<k8s.V1StatefulSet>;
export type StorageClass = Wire<k8s.V1StorageClass>;
