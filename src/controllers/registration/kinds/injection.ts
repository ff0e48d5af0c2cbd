import { type InjectionTarget, targetName } from '../../../api/injection.js';
import { type Finding, finding } from '../../../api/reasons.js';
import type { Webhook } from '../../../api/webhook.js';
import { GROUP, PLURAL, SET_LABEL } from '../../../api/webhookset.js';
import { toBase64 } from '../../../common/base64.js';
import { groupBy } from '../../../common/group.js';
import { type KubeObject, namespaces, type Resource, single } from '../../../kube/resources.js';
import { entriesCalling, type Entry, refusalOf, TARGETS } from '../../../manifests/injection-targets.js';
import { injectionClaim } from '../../../manifests/parts.js';
import { decodeCaBundle, distinct, includes, printBundle } from '../../../pki/certificate.js';
import type { Run } from '../../../runtime/reconciler.js';
import { NAME_LABEL } from '../../../admission/selectors.js';
import type { Settings, SetTarget } from '../../context.js';
import { addressOf, destinationOf } from '../../../model/address.js';
import { readWinningClaim } from './claims.js';
import { blocks, describeWrite, type Write } from './injection-lockout.js';
import type { Candidate, Kind, Registration } from './kind.js';

/** The caBundles of objects that someone else keeps. Nothing else in them is written, and nothing is undone. */
export const injection: Kind = {
  async observe(run, { settings }, target, versions) {
    const destination = (version: Webhook): string =>
      destinationOf(version, addressOf(target.set, version, settings));
    const found: Registration[] = [];
    for (const alike of groupBy(versions, (version) => `${version.name} ${destination(version)}`).values()) {
      const latest = alike.at(-1) ?? alike[0];
      for (const { resource, object, entries } of (await readTargets(run, settings, target, latest))
        .writable) {
        const registrations = entries.map(({ clientConfig }) => ({
          kind: injection,
          webhook: latest.name,
          resource,
          object,
          destination: destination(latest),
          caBundle: decodeCaBundle(clientConfig?.caBundle),
          selfSufficient: true,
        }));
        found.push(...registrations);
      }
    }
    return found;
  },

  async precheck({ run, context: { settings }, target }, webhook) {
    const { writable, refusals } = await readTargets(run, settings, target, webhook);
    const [first] = refusals;
    return {
      incomplete: first && finding(first.reason, refusals.map(({ message }) => message).join(' ')),
      warning: await findLockout(run, settings, target, webhook, writable),
      fields: {
        injected: writable.length > 0 ? writable.map(({ target }) => targetName(target)) : undefined,
      },
    };
  },

  async desired({ run, context: { client, clock, settings }, target }, candidate) {
    const { writable } = await readTargets(run, settings, target, candidate.webhook);
    return writable.map(({ resource, object, entries }) => {
      const operations = entries.flatMap(({ path, clientConfig }) => {
        const value = bundleFor(candidate, clientConfig?.caBundle, clock.now());
        return value === clientConfig?.caBundle
          ? []
          : [{ op: 'add' as const, path: `${path}/caBundle`, value }];
      });
      const write = (): Promise<KubeObject> => client.patch(resource, object, operations);
      return {
        resource,
        name: object.metadata.name,
        existing: object,
        independent: true,
        state: [candidate.clientConfig.caBundle, candidate.verified],
        inSync: operations.length === 0,
        write,
        renew: operations.length > 0 ? write : undefined,
      };
    });
  },
};

/** An entry's other CAs may be what makes it work, so they go only once the backend answers without them. */
function bundleFor(
  { clientConfig: { caBundle }, verified }: Candidate,
  present: string | undefined,
  now: number,
): string | undefined {
  if (verified) return caBundle;
  const trust = decodeCaBundle(caBundle);
  const others = decodeCaBundle(present).filter((ca) => ca.notAfter > now && !includes(trust, ca));
  return others.length > 0 ? toBase64(printBundle(distinct([...others, ...trust]))) : caBundle;
}

interface Writable {
  target: InjectionTarget;
  resource: Resource;
  object: KubeObject;
  /** Those that call the webhook's backend. */
  entries: Entry[];
}

const readObject = (run: Run, { kind, name }: InjectionTarget): Promise<KubeObject | undefined> =>
  run.get(single(TARGETS[kind].resource, name), name);

async function readTargets(
  run: Run,
  settings: Settings,
  set: SetTarget,
  webhook: Webhook,
): Promise<{ writable: Writable[]; refusals: Finding[] }> {
  const outcomes = await Promise.all(
    (webhook.into ?? []).map(async (target): Promise<Writable | Finding> => {
      const object = await readObject(run, target);
      if (!object) return missing(run, target);
      const refusal =
        refusalOf(webhook, target, object) ?? (await claimed(run, settings, set, webhook, target));
      const { resource } = TARGETS[target.kind];
      return refusal ?? { target, resource, object, entries: entriesCalling(webhook, target, object) };
    }),
  );
  return {
    writable: outcomes.filter((outcome) => 'object' in outcome),
    refusals: outcomes.filter((outcome) => 'reason' in outcome),
  };
}

async function missing(run: Run, target: InjectionTarget): Promise<Finding> {
  for (const kind of Object.keys(TARGETS) as InjectionTarget['kind'][]) {
    if (kind !== target.kind && (await readObject(run, { ...target, kind }))) {
      const message = `${targetName(target)} does not exist, but ${targetName({ ...target, kind })} does. Correct the kind, or install the target.`;
      return finding('TargetMissing', message);
    }
  }
  return finding('TargetMissing', `${targetName(target)} does not exist yet. Install it, or correct into.`);
}

async function claimed(
  run: Run,
  settings: Settings,
  { set }: SetTarget,
  webhook: Webhook,
  target: InjectionTarget,
): Promise<Finding | undefined> {
  const winner = await readWinningClaim(run, injectionClaim(webhook, target), settings);
  if (!winner || (winner.set === set && winner.webhook === webhook.name)) return undefined;
  return finding(
    'TargetClaimed',
    `${targetName(target)} gets its caBundle from webhook ${winner.webhook} of set ${winner.set}, so it is left alone. Remove either.`,
  );
}

/** We put no guard on a target, so one that fails closed can keep us from mending its own backend. */
async function findLockout(
  run: Run,
  settings: Settings,
  { set }: SetTarget,
  { service, into = [] }: Webhook,
  writable: Writable[],
): Promise<Finding | undefined> {
  const inNamespace = async (name: string, group: string, resource: string): Promise<Write> => {
    const found = await run.get({ ...single(namespaces, name), metadataOnly: true }, name);
    const labels = found?.metadata.labels ?? { [NAME_LABEL]: name };
    return { group, resource, namespace: { name, labels }, labels: { [SET_LABEL]: set } };
  };
  const writes: Write[] = [
    await inNamespace(service?.namespace ?? settings.namespace, '', 'secrets'),
    await inNamespace(settings.namespace, '', 'secrets'),
    await inNamespace(settings.namespace, '', 'configmaps'),
    await inNamespace(settings.namespace, 'coordination.k8s.io', 'leases'),
    { group: GROUP, resource: `${PLURAL}/status`, labels: {} },
    // The API server calls no webhook for a webhook configuration.
    ...into
      .filter(({ kind }) => !kind.endsWith('WebhookConfiguration'))
      .map(({ kind }) => TARGETS[kind].resource)
      .map(({ apiVersion, plural }) => ({
        group: apiVersion.replace(/\/.*/, ''),
        resource: plural,
        labels: {},
      })),
  ];
  for (const { target, entries } of writable) {
    for (const { webhook } of entries) {
      const blocked = webhook ? writes.filter((write) => blocks(webhook, write)) : [];
      if (blocked.length === 0) continue;
      const unless = webhook?.matchConditions?.length ? ', unless its matchConditions exempt them' : '';
      return finding(
        'BlocksOperator',
        `While its backend is down, webhook ${webhook?.name} of ${targetName(target)} blocks the operator's writes to ${[...new Set(blocked.map(describeWrite))].join(', ')}${unless}. No certificate can be issued then. Exempt them there.`,
      );
    }
  }
  return undefined;
}
