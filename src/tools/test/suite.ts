import * as z from 'zod';
import { dnsLabel, text } from '../../api/fields.js';
import type { TenantSetRef } from '../../api/tenants/names.js';
import { API_VERSION } from '../../api/webhookset.js';
import { isObject, type JsonObject } from '../../common/json.js';
import {
  type Diagnostic,
  PARSE_OPTIONS,
  type Path,
  type Remark,
  remarksOf,
  under,
} from '../../manifests/diagnostic.js';
import { isGrant, isSet, isTest, TEST_KIND } from '../../manifests/kinds.js';
import type { Manifest, Manifests } from '../../manifests/parse.js';

const MAX_CASES = 10_000;
const DEFAULT_USER = 'webhookset-test';

const kubeObject = z.looseObject({
  apiVersion: text(317).regex(
    /^([a-z0-9][-a-z0-9.]*\/)?[a-z0-9][-a-z0-9]*$/,
    'must be VERSION or GROUP/VERSION',
  ),
  kind: text(63).min(1),
  metadata: z.looseObject({ name: text(1024).min(1).optional(), namespace: dnsLabel.optional() }),
});
export type TestObject = z.infer<typeof kubeObject>;

// These travel in HTTP headers, which would change anything else.
const identity = text(1024).regex(
  /^(?! )\P{Cc}+(?<! )$/u,
  'must have no control character, and no space at either end',
);
const phrase = (what: string): z.ZodString =>
  z
    .string(`must be text that the ${what} contains`)
    .max(4096)
    .regex(/\S/, `must not be empty: every ${what} contains that`);

const expectation = z.strictObject({
  allowed: z.literal(true, 'must be true; to expect a denial, give its text as denied').optional(),
  denied: phrase('denial').optional(),
  contains: z
    .custom<JsonObject>(
      (value) => isObject(value) && Object.keys(value).length > 0,
      'must be a map with at least one field',
    )
    .optional(),
  warning: phrase('warning').optional(),
});
export type Expectation = z.infer<typeof expectation>;

/** How each is written, and the kind that it takes if that is not its object's. */
const SUBRESOURCES = {
  scale: { operation: 'UPDATE', takes: 'autoscaling/v1 Scale' },
  status: { operation: 'UPDATE', takes: undefined },
  ephemeralcontainers: { operation: 'UPDATE', takes: undefined },
  eviction: { operation: 'CREATE', takes: 'policy/v1 Eviction' },
} as const;
type Subresource = keyof typeof SUBRESOURCES;

const writtenCase = z.strictObject({
  name: text(256).min(1),
  operation: z.enum(['CREATE', 'UPDATE', 'DELETE']).optional(),
  subresource: z.enum(Object.keys(SUBRESOURCES) as Subresource[]).optional(),
  object: kubeObject.optional(),
  oldObject: kubeObject.optional(),
  user: identity.default(DEFAULT_USER),
  groups: z.array(identity).max(64).default([]),
  readAs: text(317).min(1).optional(),
  expect: expectation.nullish(),
});
type Written = z.infer<typeof writtenCase>;

const testFile = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal(TEST_KIND),
  metadata: z.looseObject({}).optional(),
  cases: z.array(z.unknown()).min(1, 'must hold at least one case').max(MAX_CASES),
});

export interface Case extends Pick<Written, 'name' | 'subresource' | 'oldObject' | 'user' | 'groups'> {
  operation: NonNullable<Written['operation']>;
  /** What the request is addressed to. It is also what is sent, unless there is a `body`. */
  object: TestObject;
  /** A Scale or an Eviction. */
  body?: TestObject;
  /** An apiVersion. */
  readAs?: string;
  expect: Expectation;
  position: Pick<Diagnostic, 'file' | 'line' | 'column'>;
}

export interface Suite {
  cases: Case[];
  /** What is applied: the sets, and the other objects. */
  objects: Manifest[];
  problems: Diagnostic[];
  /** The tenants' sets that some of `objects` stand for, by derived name. */
  tenants?: Map<string, TenantSetRef>;
  /** What was assumed about them. */
  notes?: Diagnostic[];
}

const isKustomization = ({ apiVersion }: Manifest): boolean =>
  apiVersion.startsWith('kustomize.config.k8s.io/');

/** `source` names the files, for people. */
export function suiteOf({ manifests, problems: unreadable }: Manifests, source: string): Suite {
  const objects = manifests.filter((manifest) => !isTest(manifest) && !isKustomization(manifest));
  const cases: Case[] = [];
  const remarks: Diagnostic[] = [];
  for (const manifest of manifests.filter(isTest)) {
    const file = testFile.safeParse(manifest.object, PARSE_OPTIONS);
    const found = remarksOf(file.error);
    for (const [index, raw] of (file.data?.cases ?? []).entries()) {
      const path = ['cases', index];
      const { data, error } = writtenCase.safeParse(raw, PARSE_OPTIONS);
      const mistakes = data ? contradictionsIn(data) : remarksOf(error);
      found.push(...under(path, mistakes));
      const { file, line, column } = manifest.diagnose({ path, message: '' });
      if (data && mistakes.length === 0) cases.push(caseOf(data, { file, line, column }));
    }
    remarks.push(...found.map((remark) => manifest.diagnose(remark)));
  }
  const shape = kubeObject.extend({ metadata: kubeObject.shape.metadata.required({ name: true }) });
  for (const manifest of objects) {
    const found = remarksOf(shape.safeParse(manifest.object, PARSE_OPTIONS).error);
    remarks.push(...found.map((remark) => manifest.diagnose(remark)));
  }
  const problems = [...unreadable, ...remarks];
  if (problems.length === 0 && !objects.some((one) => isSet(one) && !isGrant(one)))
    problems.push({ severity: 'error', message: `there is no WebhookSet in ${source}` });
  return { cases, objects, problems };
}

const operationOf = ({ operation, subresource, object, oldObject }: Written): Case['operation'] =>
  operation ??
  (subresource && SUBRESOURCES[subresource].operation) ??
  (object && oldObject ? 'UPDATE' : 'CREATE');

const takenBy = ({ subresource }: Written): string | undefined =>
  subresource && SUBRESOURCES[subresource].takes;

const groupOf = (apiVersion: string): string => apiVersion.slice(0, apiVersion.indexOf('/') + 1);

function caseOf(written: Written, position: Case['position']): Case {
  const body = takenBy(written) ? written.object : undefined;
  const object = (body ? written.oldObject : (written.object ?? written.oldObject)) as TestObject;
  const version = written.readAs?.split('/').at(-1);
  return {
    ...written,
    operation: operationOf(written),
    object,
    body,
    readAs: version && groupOf(object.apiVersion) + version,
    expect: written.expect ?? {},
    position,
  };
}

/** What would make a case pass, or run, otherwise than it reads. */
function contradictionsIn(written: Written): Remark[] {
  const { subresource, object, oldObject, readAs } = written;
  const { allowed, denied, contains, warning } = written.expect ?? {};
  const operation = operationOf(written);
  const subject = object ?? oldObject;
  const taken = takenBy(written);
  const placeOf = ({ metadata }: TestObject): string => `${metadata.namespace ?? 'default'}/${metadata.name}`;
  const identityOf = (one: TestObject): string => [groupOf(one.apiVersion), one.kind, placeOf(one)].join(' ');
  const only = subresource && SUBRESOURCES[subresource].operation;
  const rules: [broken: unknown, path: Path, message: string][] = [
    [
      !(allowed ?? denied ?? contains ?? warning),
      ['expect'],
      'the case expects nothing; give allowed, denied, contains or warning',
    ],
    [denied && (allowed ?? contains), ['expect', 'denied'], 'cannot go with allowed or contains'],
    [denied && readAs, ['readAs'], 'a denied object cannot be read'],
    [operation === 'DELETE' ? !subject : !object, ['object'], 'required'],
    [
      !subresource && operation === 'CREATE' && object && oldObject,
      ['oldObject'],
      'a CREATE has no oldObject',
    ],
    [only && operation !== only, ['operation'], `${subresource} takes only ${only}`],
    [subresource && readAs, ['readAs'], 'cannot go with a subresource'],
    [subresource === 'eviction' && contains, ['expect', 'contains'], 'an eviction leaves no object'],
    [
      taken && object && `${object.apiVersion} ${object.kind}` !== taken,
      ['object'],
      `${subresource} takes an object of ${taken}; oldObject is what it acts on`,
    ],
    [taken && !oldObject, ['oldObject'], `required: it is what the ${subresource} acts on`],
    [
      taken && object && oldObject && placeOf(object) !== placeOf(oldObject),
      ['oldObject'],
      'must have the namespace and name of object',
    ],
    [subresource === 'status' && object && !object.status, ['object', 'status'], 'required'],
    [
      operation === 'DELETE' && object && oldObject,
      ['object'],
      'a DELETE takes object or oldObject, not both',
    ],
    [
      operation === 'DELETE' && (contains ?? readAs),
      ['operation'],
      'a DELETE leaves no object for contains or readAs',
    ],
    [
      (operation !== 'CREATE' || subresource) && subject && !subject.metadata.name,
      [object ? 'object' : 'oldObject', 'metadata', 'name'],
      'required',
    ],
    [
      !taken && object && oldObject && identityOf(object) !== identityOf(oldObject),
      ['oldObject'],
      'must have the group, kind, namespace and name of object',
    ],
    [
      readAs && !/^[a-z0-9][-a-z0-9]*$/.test(readAs.replace(groupOf(subject?.apiVersion ?? ''), '')),
      ['readAs'],
      "must be a version of the object's group, such as v2",
    ],
  ];
  return rules.flatMap(([broken, path, message]) => (broken ? { path, message } : []));
}
