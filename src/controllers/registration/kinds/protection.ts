// The admission webhooks that go with a conversion which keeps data. They are not its registration: the conversion is
// live, trusted and retired by what its CRD says alone.
import { protectionName } from '../../../api/names.js';
import { type Finding, finding } from '../../../api/reasons.js';
import { isHosted, type Webhook } from '../../../api/webhook.js';
import { withoutPathSecrets } from '../../../common/secret-path.js';
import {
  type Crd,
  type KubeObject,
  mutatingConfigurations,
  type Resource,
  validatingConfigurations,
} from '../../../kube/resources.js';
import { isProtection } from '../../../manifests/ownership.js';
import { revisionOf, serverNameOf } from '../../../model/address.js';
import { protectionManifests } from '../../../model/registration/protection.js';
import { webhookStatusOf } from '../../../model/summary.js';
import { decodeCaBundle } from '../../../pki/certificate.js';
import type { Run } from '../../../runtime/reconciler.js';
import { PROTECTION_PROTOCOL } from '../../../server/protection.js';
import { observeProtocol } from '../../backend/observe.js';
import { readEndpoints } from '../../backend/service.js';
import { hasOlderReplica } from '../../state/paths.js';
import type { Candidate, Companions, ObserveTarget, Scope } from './kind.js';
import { desireOwned, listOwned } from './owned.js';

const RETRY = 5000;

export async function listProtections(
  run: Run,
  target: ObserveTarget,
): Promise<{ resource: Resource; object: KubeObject }[]> {
  const lists = [mutatingConfigurations, validatingConfigurations].map(async (resource) =>
    ((await listOwned(run, target, resource)) ?? [])
      .filter(isProtection)
      .map((object) => ({ resource, object })),
  );
  return (await Promise.all(lists)).flat();
}

/** Whether the backend answers them. Undefined before it was asked, and `unclear` while it cannot say. */
type Support = boolean | 'unclear' | undefined;

async function supportOf({ run, context }: Scope, { webhook, clientConfig }: Candidate): Promise<Support> {
  // A replica of release 18c42de does not answer them, and deletes them.
  if (await hasOlderReplica(run, context.settings)) return false;
  if (isHosted(webhook)) {
    // The path stays plain until the last such replica has drained.
    const { path = '' } = clientConfig.service ?? {};
    if (withoutPathSecrets(path) === path) return false;
    if (!webhook.plugin) return true;
    return run.poll<NonNullable<Support>>(`keeps data ${revisionOf(webhook)}`, {
      async run() {
        const { refusal, conversion } = await context.serving.check(webhook, true);
        return conversion ? true : refusal ? 'unclear' : false;
      },
      delay: (support) => (support === 'unclear' ? RETRY : undefined),
    }).value;
  }
  if ((webhook.readiness ?? 'Probe') !== 'Probe') return false;
  const endpoints = await readEndpoints(run, clientConfig);
  const expectation = {
    serverName: serverNameOf(clientConfig),
    trust: decodeCaBundle(clientConfig.caBundle),
    protocol: PROTECTION_PROTOCOL,
  };
  const results = (Array.isArray(endpoints) ? endpoints : [])
    .filter(({ ready }) => ready)
    .map((endpoint) => observeProtocol(run, context, endpoint, expectation));
  const answers = results.filter((result) => result?.reason === 'Answering');
  if (answers.some((result) => !result?.speaksProtocol)) return false;
  if (results.includes(undefined)) return undefined;
  return answers.length > 0 || 'unclear';
}

/** A new holder of the Lease asks the backend again, and that must not make the condition flap. */
function awaited({ set }: Scope, webhook: Webhook): Finding | undefined {
  const status = webhookStatusOf(set, webhook.name);
  const isRegistered = status?.conditions?.some(({ reason }) => reason === 'Registered');
  return isRegistered && status?.revision === revisionOf(webhook)
    ? undefined
    : finding('Progressing', 'Setting up the protection of kept data.');
}

export async function protectionFor(scope: Scope, candidate: Candidate, crd: Crd): Promise<Companions> {
  const { run, target, suspended } = scope;
  const { webhook, clientConfig } = candidate;
  const name = protectionName(target.set, webhook);
  const existing = (await listProtections(run, target)).filter(({ object }) => object.metadata.name === name);
  const support = await supportOf(scope, candidate);
  if (support === false) return { unwanted: existing };
  if (support !== true && existing.length === 0)
    return { waiting: support ? undefined : awaited(scope, webhook) };

  const manifests = protectionManifests(target, webhook, clientConfig, crd);
  const desired = await Promise.all(manifests.map((manifest) => desireOwned(scope, manifest)));
  return {
    // A suspended set that has none, as after an upgrade, has nothing to repair.
    desired: suspended && existing.length === 0 ? [] : desired,
    fields: suspended && existing.length === 0 ? undefined : { configurationName: name },
  };
}
