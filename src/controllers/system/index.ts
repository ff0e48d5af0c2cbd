import { isDeepStrictEqual } from 'node:util';
import type { WebhookSet } from '../../api/webhookset.js';
import { fromBase64, toBase64 } from '../../common/base64.js';
import type { Clock } from '../../common/clock.js';
import type { Client } from '../../kube/client.js';
import {
  admissionPolicies,
  type KubeObject,
  type Lease,
  leases,
  type Metadata,
  mutatingConfigurations,
  namespaces,
  type OwnerReference,
  type Secret,
  secrets,
  services,
  single,
  validatingConfigurations,
  type WebhookConfiguration,
} from '../../kube/resources.js';
import { hasCode } from '../../kube/transport.js';
import { SYSTEM_LABEL } from '../../manifests/ownership.js';
import { isServed } from '../../model/modes/index.js';
import { parseBundle, renewalTime } from '../../pki/certificate.js';
import { issueCa, issueLeaf } from '../../pki/issue.js';
import { HEARTBEAT, rolesOf } from '../../runtime/leases/membership.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import type { Environment, Settings } from '../context.js';
import { allSets } from '../objects/ownership.js';
import { serverNameOf } from '../../model/address.js';
import { hasHostedSpec, hostedSpec, withHostedSpec } from '../state/hosted-service.js';
import { OpenPaths } from '../state/open-paths.js';
import { readDuePaths } from '../state/paths.js';
import { servingPair } from '../state/trust.js';
import {
  type Caller,
  SYSTEM_NAME,
  SYSTEM_PATH,
  type SystemAccess,
  systemAddress,
  systemConfigurationName,
  systemWebhooks,
} from './manifests.js';

export interface SystemWebhookOptions {
  settings: Settings;
  identity: string;
  clock: Clock;
  client: Client;
  serving: Environment['serving'];
}

const LIFETIME = 10 * 365 * 86_400_000;
/** The chart's policy. Neither Helm nor Argo CD deletes the Namespace, and both delete this. */
const RELEASE_POLICY = 'webhookset-uninstall';
const labels = { [SYSTEM_LABEL]: 'true' };

// The status also knows of a shadow that goes on running after a refused or suspended edit.
const hosts = ({ spec, status }: WebhookSet): boolean =>
  spec.webhooks.some(isServed) || Boolean(status?.webhooks?.some(({ shadow }) => shadow));
const membership: Select<Lease> = (lease) => [lease.metadata.uid, rolesOf(lease)];

// AKS adds terms to every namespaceSelector, and would put them back.
const compared = (webhooks: WebhookConfiguration['webhooks'] = []): unknown =>
  webhooks.map((webhook) => ({
    ...webhook,
    namespaceSelector: undefined,
    matchPolicy: undefined,
    reinvocationPolicy: undefined,
  }));

/** Absent for an install without the chart. */
type Owners = OwnerReference[] | undefined;

async function releaseOwners(run: Run): Promise<Owners> {
  const { apiVersion, kind } = admissionPolicies;
  const policy = await run
    .get(single(admissionPolicies, RELEASE_POLICY), RELEASE_POLICY)
    .catch((error: unknown) => {
      // The cluster does not serve policies, which must not keep hosted webhooks from working.
      if (!hasCode(error, 404)) throw error;
      return undefined;
    });
  const { uid, deletionTimestamp } = policy?.metadata ?? {};
  return uid && !deletionTimestamp ? [{ apiVersion, kind, name: RELEASE_POLICY, uid }] : undefined;
}

const isOwnedBy = ({ metadata }: KubeObject, owners: Owners): boolean =>
  !owners || isDeepStrictEqual(metadata.ownerReferences, owners);
const ownedBy = <T extends KubeObject>(object: T, owners: Owners): T =>
  owners ? { ...object, metadata: { ...object.metadata, ownerReferences: owners } } : object;

/**
 * The operator's own webhook, from the first hosted webhook or shadow until the uninstall. Every replica serves it,
 * and one keeps its Service, Secret and configuration.
 */
export class SystemWebhook {
  private needed = false;
  private pruned = false;
  private readonly paths: OpenPaths;

  constructor(private readonly options: SystemWebhookOptions) {
    this.paths = new OpenPaths(options.serving);
  }

  async reconcile(run: Run): Promise<void> {
    const { settings, serving } = this.options;
    const hosting = (await run.list(allSets, { select: hosts })).some(hosts);
    this.needed ||= hosting;
    if (!this.needed) return;
    const stored = await run.get(single(secrets, SYSTEM_NAME, settings.namespace), SYSTEM_NAME);
    const pair = stored && servingPair(stored);
    this.paths.keep(run, await this.duePaths(run, stored));
    if (pair) serving.setCertificate(this.serverName, { cert: pair.certificate.pem, key: pair.key });
    // The sets go before an uninstall, and what that deletes must not come back.
    if (!hosting || !(await this.isWriter(run))) return;
    const owners = await releaseOwners(run);
    const [secret] = await Promise.all([this.applySecret(stored, owners), this.applyService(run, owners)]);
    const [path = SYSTEM_PATH] = await this.duePaths(run, secret);
    const access = { path, caBundle: secret.data?.['ca.crt'] ?? '' };
    await this.applyConfiguration(run, access, 'Validating', owners);
    if (settings.verifiesCallers) await this.applyConfiguration(run, access, 'Mutating', owners);
    else await this.pruneMutating();
  }

  /** Its secret changes with the certificate, and like that needs no overlap. */
  private async duePaths(run: Run, secret: Secret | undefined): Promise<string[]> {
    const pair = secret && servingPair(secret);
    return (await readDuePaths(run, this.options.settings, pair ? [pair.key] : []))(SYSTEM_PATH);
  }

  private get serverName(): string {
    return serverNameOf(systemAddress(this.options.settings));
  }

  /** The newest replica writes, so that neither a crashed one nor one of an older release is waited for. */
  private async isWriter(run: Run): Promise<boolean> {
    const { settings, identity } = this.options;
    const heartbeats = await run.list(
      { resource: leases, namespace: settings.namespace },
      { labels: Object.fromEntries([HEARTBEAT]), select: membership },
    );
    const rank = ({ metadata }: Lease): string => `${metadata.creationTimestamp} ${metadata.name}`;
    const [newest] = heartbeats
      .filter((lease) => rolesOf(lease)?.split(',').includes('webhookset-controller'))
      .sort((a, b) => rank(b).localeCompare(rank(a)));
    return newest?.spec?.holderIdentity === identity;
  }

  private get metadata(): Metadata {
    return { name: SYSTEM_NAME, namespace: this.options.settings.namespace, labels };
  }

  /** A new CA needs no overlap with the old: a failed call to this webhook fails nobody's request. */
  private async applySecret(stored: Secret | undefined, owners: Owners): Promise<Secret> {
    const { client, clock } = this.options;
    const term = { now: clock.now(), lifetime: LIFETIME };
    const served = stored && servingPair(stored)?.certificate;
    const usable =
      served?.covers(this.serverName) &&
      served.notBefore <= term.now &&
      term.now < renewalTime(served, LIFETIME) &&
      parseBundle(fromBase64(stored?.data?.['ca.crt'])).some((ca) => served.isSignedBy(ca));
    if (stored && usable)
      return isOwnedBy(stored, owners) ? stored : client.replace(secrets, ownedBy(stored, owners));
    const ca = await issueCa(SYSTEM_NAME, term);
    const { certificate, key } = await issueLeaf(ca, [this.serverName], term);
    const data = {
      'tls.crt': toBase64(certificate.pem),
      'tls.key': toBase64(key),
      'ca.crt': toBase64(ca.certificate.pem),
    };
    return stored
      ? client.replace(secrets, ownedBy({ ...stored, data }, owners))
      : client.create(secrets, ownedBy({ metadata: this.metadata, type: 'kubernetes.io/tls', data }, owners));
  }

  private async applyService(run: Run, owners: Owners): Promise<void> {
    const { client, settings } = this.options;
    const existing = await run.get({ resource: services, namespace: settings.namespace }, SYSTEM_NAME);
    if (!existing)
      await client.create(services, ownedBy({ metadata: this.metadata, spec: hostedSpec(settings) }, owners));
    else if (!hasHostedSpec(existing, settings) || !isOwnedBy(existing, owners))
      await client.replace(services, ownedBy(withHostedSpec(existing, settings), owners));
  }

  /** Only an earlier process can have left it, so one look is enough. */
  private async pruneMutating(): Promise<void> {
    const { client, settings } = this.options;
    if (this.pruned) return;
    const left = await client.get(mutatingConfigurations, systemConfigurationName(settings));
    if (left) await client.delete(mutatingConfigurations, left);
    this.pruned = true;
  }

  private async applyConfiguration(
    run: Run,
    access: SystemAccess,
    caller: Caller,
    owners: Owners,
  ): Promise<void> {
    const { client, settings } = this.options;
    const name = systemConfigurationName(settings);
    const resource = caller === 'Mutating' ? mutatingConfigurations : validatingConfigurations;
    const existing = await run.get(single(resource, name), name);
    const webhooks = systemWebhooks(settings, access, caller);
    if (
      existing &&
      isOwnedBy(existing, owners) &&
      isDeepStrictEqual(compared(existing.webhooks), compared(webhooks))
    )
      return;
    // The release or else the Namespace owns it, so that an uninstall removes it with no operator running.
    const home = (await client.get(namespaces, settings.namespace))?.metadata;
    if (!home?.uid || home.deletionTimestamp) return;
    const ownerReferences = owners ?? [
      { apiVersion: 'v1', kind: 'Namespace', name: home.name, uid: home.uid },
    ];
    await client[existing ? 'replace' : 'create'](resource, {
      metadata: { name, labels, ...existing?.metadata, ownerReferences },
      webhooks,
    });
  }
}
