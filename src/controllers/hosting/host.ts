import { isHosted, tlsSource, type Webhook } from '../../api/webhook.js';
import { fromBase64 } from '../../common/base64.js';
import { digest } from '../../common/digest.js';
import { FailureLog } from '../../common/failure-log.js';
import { groupBy } from '../../common/group.js';
import type { Logger } from '../../common/logger.js';
import { withoutPathSecrets } from '../../common/secret-path.js';
import { type Secret, services } from '../../kube/resources.js';
import { webhookOf } from '../../manifests/ownership.js';
import { hostedPath, isServed } from '../../model/modes/index.js';
import { type Certificate, isValidAt, parseBundle } from '../../pki/certificate.js';
import type { Run } from '../../runtime/reconciler.js';
import { readEndpoints } from '../backend/service.js';
import { registeredDestination } from '../backend/shadow.js';
import type { Environment, SetTarget } from '../context.js';
import { listOurs } from '../objects/ownership.js';
import { attempt } from '../objects/problem.js';
import { configuration } from '../registration/kinds/configuration.js';
import { conversion } from '../registration/kinds/conversion.js';
import { registeredPaths } from '../registration/paths.js';
import { Registrations } from '../registration/registrations.js';
import { type Address, addressOf, revisionOf, serverNameOf } from '../../model/address.js';
import { readLeftOut } from '../state/modules.js';
import { OpenPaths } from '../state/open-paths.js';
import { pathKeysOf, plainPathsOf, readDuePaths } from '../state/paths.js';
import { allVersions, decodeRecord, readRecordObject, type SetRecord } from '../state/record.js';
import { readCaSecret, readTlsSecret, servingPair, settleTimeOf } from '../state/trust.js';
import type { HostedVersion } from './serving.js';
import { readUpstream } from './upstream.js';

export interface HostOptions extends Environment {
  logger: Logger;
}

// How long a handler stays after its configuration is deleted, for calls that are in flight.
const LINGER = 5000;
const RETRY = 5000;

const stampOf = ({ revision, upstream }: HostedVersion): string =>
  upstream ? digest([revision, upstream]) : revision;

/** Decides what this replica serves for one set. Runs on every replica, under no Lease, and writes nothing. */
export class Host {
  /** The stamp of what is served at each path. */
  private readonly handlers = new Map<string, string>();
  private readonly loading = new Map<string, Promise<void>>();
  private readonly presented = new Map<string, { certificate: Certificate; secret: Secret }>();
  private started = false;
  private lacksSecrets = false;
  private versions: Webhook[] = [];
  /** The webhooks of the record that this release cannot read. It goes on serving the others. */
  private newer: string[] = [];
  /** The versions that were called after the record had lost them. */
  private readonly orphans = new WeakSet<Webhook>();
  private wanted = new Map<string, Webhook>();
  private readonly target: SetTarget;
  private readonly paths: OpenPaths;
  private readonly failures: FailureLog;

  constructor(
    set: string,
    private readonly options: HostOptions,
  ) {
    // By name alone: webhooks go on answering for as long as their record exists, with or without a set.
    this.target = { set, uid: '' };
    this.paths = new OpenPaths(options.serving);
    this.failures = new FailureLog(options);
  }

  /** Resolves to false once the set is gone and everything is unloaded. */
  async reconcile(run: Run): Promise<boolean> {
    const { settings } = this.options;
    const object = await readRecordObject(run, this.target, settings);
    const record = object && decodeRecord(object);
    this.lacksSecrets = false;
    if (!record) {
      const called =
        object !== undefined ||
        (await Registrations.read(run, this.options, this.target, this.versions)).all.length > 0;
      if (called || !run.elapsed('gone', LINGER)) return true;
      this.unload();
      return false;
    }
    this.newer = record.newer ?? [];
    const recorded = allVersions(record).filter(isServed);
    const versions = (this.versions = [...(await this.stillCalled(run, recorded)), ...recorded]);
    const { value: paths, failure } = await attempt(run, () => this.neededPaths(run));
    if (paths) this.paths.keep(run, paths, settleTimeOf(record.certificates));
    this.lacksSecrets = failure !== undefined;
    // The current version comes last, and so has the path where two share it.
    this.wanted = new Map(versions.map((version) => [hostedPath(this.target.set, version), version]));
    const leftOut = await readLeftOut(run, settings, versions);
    for (const [path, webhook] of this.wanted) {
      const upstream = isHosted(webhook)
        ? undefined
        : await readUpstream(run, this.target, webhook, settings);
      const version = { set: this.target.set, path, revision: revisionOf(webhook), webhook, upstream };
      if (this.handlers.get(path) === stampOf(version) || this.loading.has(path)) continue;
      const refusal = leftOut(webhook);
      if (refusal) this.logRefusal(webhook, refusal.message);
      else this.loading.set(path, this.load(run, version));
    }
    // A replica is ready after its first run, so that one waits for every handler.
    if (!this.started) await Promise.all(this.loading.values());
    this.started = true;
    const byName = groupBy(versions.filter(isHosted), (version) =>
      serverNameOf(addressOf(this.target.set, version, settings)),
    );
    let registrations: Promise<Registrations> | undefined;
    const readRegistrations = (): Promise<Registrations> =>
      (registrations ??= Registrations.read(run, this.options, this.target, versions));
    for (const [serverName, users] of byName) {
      const loaded = users.some((user) => this.handlers.has(hostedPath(this.target.set, user)));
      if (!loaded) continue;
      const secret = await attempt(run, () =>
        readTlsSecret(run, this.target, users.at(-1) as Webhook, settings),
      );
      if (secret.failure) this.lacksSecrets = true;
      else await attempt(run, () => this.present(run, record, serverName, users, readRegistrations));
    }
    this.unload(new Set(byName.keys()));
    return true;
  }

  /**
   * Whether this replica must stay unready: it could not read its certificates or paths, or lacks a handler that another
   * replica serves. A rollout that has lost a plugin then stops at its first pod. With no other pod, serving the
   * remaining webhooks is better than none.
   */
  async blocksReadiness(run: Run): Promise<boolean> {
    const { settings } = this.options;
    if (this.lacksSecrets) return true;
    const [, lacking] =
      [...this.wanted].find(([path, { disabled }]) => !disabled && !this.handlers.has(path)) ?? [];
    if (settings.external) return false;
    const service = lacking
      ? addressOf(this.target.set, lacking, settings).service
      : await this.newerService(run);
    return service !== undefined && Array.isArray(await readEndpoints(run, { service }));
  }

  /** The Service of a hosted webhook that this release cannot serve. */
  private async newerService(run: Run): Promise<Address['service']> {
    if (this.newer.length === 0) return undefined;
    const { namespace } = this.options.settings;
    const ours = await listOurs(run, this.target, { resource: services, namespace });
    const found = ours.find((service) => this.newer.includes(webhookOf(service) ?? ''));
    return found && { namespace, name: found.metadata.name };
  }

  /** Unloads everything that is not wanted, which without an argument is everything. */
  unload(serverNames?: Set<string>): void {
    const { serving } = this.options;
    if (!serverNames) this.wanted = new Map();
    if (!serverNames) this.paths.close();
    for (const serverName of [...this.presented.keys()].filter((name) => !serverNames?.has(name))) {
      serving.deleteCertificate(serverName);
      this.presented.delete(serverName);
    }
    for (const path of [...this.handlers.keys()].filter((path) => !this.wanted.has(path))) {
      serving.withdraw(path);
      this.handlers.delete(path);
    }
  }

  /** The paths that are due, and those that are registered, whose key may be gone by now. */
  private async neededPaths(run: Run): Promise<string[]> {
    const { target, options, versions } = this;
    const plain = new Set(versions.flatMap((version) => plainPathsOf(target.set, version)));
    if (plain.size === 0) return [];
    const keys = pathKeysOf(await readCaSecret(run, target, options.settings));
    const due = await readDuePaths(run, options.settings, keys);
    const registrations = await Registrations.read(run, options, target, versions, [
      configuration,
      conversion,
    ]);
    const registered = registeredPaths(registrations).filter((path) => plain.has(withoutPathSecrets(path)));
    return [...[...plain].flatMap(due), ...registered];
  }

  /** A record that was lost comes back without the webhooks that are suspended or invalid, which stay registered. */
  private async stillCalled(run: Run, recorded: Webhook[]): Promise<Webhook[]> {
    const { settings } = this.options;
    const destination = (version: Webhook): string =>
      registeredDestination(this.target.set, version, settings);
    const kept = new Set(recorded.map(destination));
    const dropped = this.versions.filter((version) => !kept.has(destination(version)));
    if (dropped.length === 0) return [];
    const { value: registrations } = await attempt(run, () =>
      Registrations.read(run, this.options, this.target, dropped),
    );
    if (!registrations) return dropped;
    const called = new Set(dropped.filter((version) => registrations.of(version).length > 0));
    for (const version of called) this.orphans.add(version);
    return dropped.filter(
      (version) =>
        called.has(version) ||
        (this.orphans.has(version) && !run.elapsed(`uncalled ${destination(version)}`, LINGER)),
    );
  }

  /** Off the queue, so that a plugin that is slow to start holds up no sibling's certificate. */
  private async load(run: Run, version: HostedVersion): Promise<void> {
    const { serving } = this.options;
    const { path, webhook } = version;
    const refusal = await serving.serve(version);
    this.loading.delete(path);
    if (refusal) {
      this.logRefusal(webhook, refusal.message);
      return run.again(RETRY);
    }
    if (!this.wanted.has(path)) return serving.withdraw(path);
    this.handlers.set(path, stampOf(version));
    run.again(0);
  }

  private logRefusal({ name }: Webhook, cause: string): void {
    this.failures.add('Could not load the handler; the one before it, if any, keeps answering', cause, {
      webhook: name,
    });
  }

  /** A certificate that works is replaced only by one that the API server will accept. */
  private async present(
    run: Run,
    record: SetRecord,
    serverName: string,
    users: Webhook[],
    readRegistrations: () => Promise<Registrations>,
  ): Promise<void> {
    const { serving, settings, clock } = this.options;
    const user = users.at(-1) as Webhook;
    const secret = await readTlsSecret(run, this.target, user, settings);
    const pair = secret && servingPair(secret);
    const before = this.presented.get(serverName);
    const unchanged = ['tls.crt', 'tls.key'].every(
      (key) => secret?.data?.[key] === before?.secret.data?.[key],
    );
    if (!secret || !pair || unchanged) return;
    const cert = fromBase64(secret.data?.['tls.crt']);

    if (before && isValidAt(before.certificate, clock.now())) {
      const early = pair.certificate.notBefore - clock.now();
      if (early > 0) run.again(early);
      const registrations = await readRegistrations();
      const chain = parseBundle(cert);
      const verifies = (bundle: Certificate[]): boolean =>
        bundle.some((ca) => chain.some((link) => link.fingerprint === ca.fingerprint || link.isSignedBy(ca)));
      const bundles = users.flatMap((one) => registrations.bundlesOf(one));
      // Our own CA settles before it issues, unless it was lost together with this Secret.
      const unsettled = tlsSource(user) === 'Secret' || secret.metadata.uid !== before.secret.metadata.uid;
      const newCa = unsettled && secret.data?.['ca.crt'] !== before.secret.data?.['ca.crt'];
      const accepted =
        bundles.every(verifies) &&
        (!newCa ||
          bundles.length === 0 ||
          run.elapsed(`trusted ${pair.certificate.fingerprint}`, settleTimeOf(record.certificates)));
      if (!accepted || !isValidAt(pair.certificate, clock.now()) || !pair.certificate.covers(serverName))
        return run.again(before.certificate.notAfter - clock.now());
    }
    serving.setCertificate(serverName, { cert, key: pair.key });
    this.presented.set(serverName, { certificate: pair.certificate, secret });
  }
}
