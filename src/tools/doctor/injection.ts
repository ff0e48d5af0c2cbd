import { groupBy } from '../../common/group.js';
import type { JsonObject } from '../../common/json.js';
import type { KubeObject } from '../../kube/resources.js';
import type { Manifest } from '../../manifests/parse.js';
import type { Fault } from './findings.js';
import { type Caller, serviceKey } from './inventory.js';

const isAboutTrust = ({ check }: Fault): boolean => /^(CABundle|Certificate)/.test(check);

function manifestOf(object: KubeObject, callers: Caller[]): Manifest {
  const { apiVersion = '', kind = '', metadata } = object;
  const webhooks = callers.flatMap(({ webhook }) => webhook ?? []);
  return {
    apiVersion,
    kind,
    name: metadata.name,
    object: { ...object, ...(webhooks.length > 0 && { webhooks }) } as unknown as JsonObject,
    diagnose: ({ severity = 'error', message }) => ({ severity, path: `${kind}/${metadata.name}`, message }),
  };
}

/** The objects that call a backend which has a certificate finding, for `import --inject`. */
export function needingInjection(faults: Fault[], callers: Caller[]): Manifest[] {
  const faulty = new Set(faults.filter(isAboutTrust).map(({ webhook, object }) => webhook ?? object));
  const backendOf = ({ clientConfig: { service, url } }: Caller): string | undefined =>
    service ? serviceKey(service) : url;
  const backends = new Set(
    callers.filter(({ webhook, object }) => faulty.has(webhook ?? object)).map(backendOf),
  );
  // A new certificate would break those callers of the backend that are fine today, so they get its CA too.
  const affected = callers.filter((caller) => backends.has(backendOf(caller)));
  return [...groupBy(affected, ({ object }) => object)].map((group) => manifestOf(...group));
}
