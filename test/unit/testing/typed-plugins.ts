// Compiled by kinds.test.ts, and never run.
import type { V1DeviceAttribute, V1Lease, V1PodList } from '@kubernetes/client-node';
import * as z from 'zod';
import {
  cloneJson,
  defineConversion,
  definePlugin,
  type Handler,
  type KubeObject,
  type Namespace,
  type NetworkPolicy,
  type Pod,
  type Resource,
  resource,
  type Wire,
} from '../../../src/index.js';
import { convert, mutate, validate } from '../../../src/testing/index.js';

export const ofTheFirstRelease = definePlugin({
  name: 'copy-namespace-label',
  config: z.strictObject({ label: z.string() }),
  wants: { caches: { namespaces: { resource: resource('v1', 'Namespace', 'namespaces') } } },
  init: ({ config, caches }) => ({
    mutate(draft: { metadata: { labels?: Record<string, string> } }, { request }) {
      const value = caches.namespaces.get(request.namespace ?? '')?.metadata.labels?.[config.label];
      if (!value) return { deny: `the namespace has no label ${config.label}` };
      (draft.metadata.labels ??= {})[config.label] = value;
    },
  }),
});
export const ours = <T extends KubeObject>(kind: string): Resource<T> => resource<T>('a.test/v1', kind, kind);

export const typed = definePlugin({
  name: 'typed',
  config: z.strictObject({}),
  wants: { caches: { namespaces: { resource: resource<Namespace>('v1', 'Namespace', 'namespaces') } } },
  init: ({ caches }) => ({
    validate(policy: NetworkPolicy, { audit, signal }) {
      const names: string[] = caches.namespaces
        .list()
        .map(({ metadata, status }) => status?.phase ?? metadata.name);
      audit('namespaces', names.join());
      signal.throwIfAborted();
      const [rule] = cloneJson(policy).spec?.ingress ?? [];
      // @ts-expect-error: that is client-node's name
      rule?._from;
      // @ts-expect-error: a time is text
      policy.metadata.creationTimestamp?.getTime();
      // @ts-expect-error: an object that is being created may have only a generateName
      policy.metadata.name.length;
      if (!rule?.from)
        return { deny: 'open', code: 422, causes: [{ field: 'spec.ingress[0].from', message: 'is empty' }] };
    },
    dispose: () => Promise.resolve(true),
  }),
});

export const others: [Wire<V1Lease>, Wire<V1DeviceAttribute>, Wire<V1PodList>] = [
  { metadata: {}, spec: { renewTime: '2026-01-01T00:00:00.000000Z' } },
  { int: 1 },
  { metadata: { continue: 'token' }, items: [] },
];

const pod: Pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' } };
const handler: Handler<Pod> = { validate: ({ spec }) => (spec?.hostPID ? { deny: 'no' } : undefined) };
export const image: string | undefined = (await mutate(typed, pod)).object.spec?.containers[0]?.image;
export const code: number | undefined = (await validate(handler, pod, { request: { oldObject: pod } })).denial
  ?.code;
export const size: number = (await convert<{ size: number }>(typed, pod, 'v2')).size;

type Sized = { spec: { size: number; team?: string } };
const settings = z.strictObject({ size: z.number().default(1) });
const lookups = {
  caches: { namespaces: { resource: resource<Namespace>('v1', 'Namespace', 'namespaces') } },
};

export const inferredConversion = defineConversion({
  name: 'sizes',
  config: settings,
  wants: lookups,
  hub: 'v2',
  versions: [
    {
      name: 'v1',
      toHub(_: Sized, to: Sized, setup) {
        to.spec = { size: setup.config.size, team: setup.caches.namespaces.get('a')?.metadata.name };
        // @ts-expect-error It is a number.
        to.spec.team = setup.config.size;
        // @ts-expect-error It does not want one.
        void setup.logger;
      },
    },
  ],
});

export const annotatedConversion = defineConversion<
  Sized,
  { v1: Sized },
  z.output<typeof settings>,
  typeof lookups
>({
  name: 'sizes',
  config: settings,
  wants: lookups,
  hub: 'v2',
  versions: [
    {
      name: 'v1',
      fromHub(_, to, { config, caches }) {
        to.spec = { size: config.size, team: caches.namespaces.get('a')?.metadata.name };
        // @ts-expect-error It has no such cache.
        void caches.pods;
      },
    },
  ],
});

export const partlyAnnotatedConversion = defineConversion<Sized, { v1: Sized }>({
  name: 'sizes',
  config: settings,
  wants: lookups,
  hub: 'v2',
  versions: [
    {
      name: 'v1',
      toHub: (_, __, { config, caches }) => ({
        spec: { size: config.size, team: caches.namespaces?.get('a')?.metadata.name },
      }),
    },
  ],
});

export const withRights = definePlugin({
  name: 'no-config',
  wants: { client: true },
  rbac: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
  init: () => ({ validate() {} }),
});

export const user: bigint = BigInt(pod.spec?.securityContext?.runAsUser ?? 0);
export const isLong: boolean = (pod.spec?.terminationGracePeriodSeconds ?? 30) > 300;
// @ts-expect-error: an int64 may be a bigint
export const grace: number | undefined = pod.spec?.terminationGracePeriodSeconds;
export const priority: number | undefined = pod.spec?.priority;
