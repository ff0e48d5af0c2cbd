import { groupBy } from '../../common/group.js';
import type { JsonObject } from '../../common/json.js';
import type { KubeObject } from '../../kube/resources.js';
import { type Imported, importSet } from '../import/set.js';
import { DEFAULT_NAMESPACE } from '../../cli/installation.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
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

/** What `import --inject` prints for the backends that have a certificate finding. */
export function injectionSet(name: string, faults: Fault[], callers: Caller[]): Imported {
  const faulty = new Set(faults.filter(isAboutTrust).map(({ webhook, object }) => webhook ?? object));
  const backendOf = ({ clientConfig: { service, url } }: Caller): string | undefined =>
    service ? serviceKey(service) : url;
  const backends = new Set(
    callers.filter(({ webhook, object }) => faulty.has(webhook ?? object)).map(backendOf),
  );
  if (backends.size === 0) {
    const note: Diagnostic = {
      severity: 'note',
      message: 'there is no certificate finding, so no set is printed',
    };
    return { diagnostics: [note] };
  }
  // A new certificate would break those callers of the backend that are fine today, so they get its CA too.
  const affected = callers.filter((caller) => backends.has(backendOf(caller)));
  const manifests = [...groupBy(affected, ({ object }) => object)].map((group) => manifestOf(...group));
  // An injection has no guard, and keeps its Secret beside the Service, so the installation does not matter.
  const installation = { namespace: DEFAULT_NAMESPACE, serviceAccount: 'webhookset', lockoutGuard: false };
  return importSet(manifests, { name, inject: true, ...installation });
}
