import { specifiedWebhooks } from '../../api/modules.js';
import { recordName } from '../../api/names.js';
import { categoryOf, type Finding } from '../../api/reasons.js';
import type { Webhook } from '../../api/webhook.js';
import { SET_LABEL, type WebhookSet } from '../../api/webhookset.js';
import { type ConfigMap, configMaps, type KubeObject } from '../../kube/resources.js';
import {
  crowdedOut,
  hasCode,
  lastingThreads,
  moduleLeftOut,
  modulesFull,
  threadsLeftOut,
  threadsOf,
} from '../../model/acceptance/modules.js';
import type { Settings } from '../../model/settings.js';
import type { Run, Select } from '../../runtime/reconciler.js';
import { allSets, labelled } from '../objects/ownership.js';
import { decodeRecord, type Entry, versionsOf } from './record.js';

const ageOf = ({ metadata }: KubeObject): string => `${metadata.creationTimestamp} ${metadata.name}`;
const oldestFirst = (a: KubeObject, b: KubeObject): number => (ageOf(a) < ageOf(b) ? -1 : 1);

const codeEntries = (object: ConfigMap): Entry[] =>
  decodeRecord(object)?.entries.filter((entry) => versionsOf(entry).some(hasCode)) ?? [];

/** The records of all sets, the oldest first. */
async function readRecords(run: Run, { namespace }: Settings): Promise<ConfigMap[]> {
  const objects = await run.list(labelled(configMaps, namespace), { select: codeEntries });
  return objects
    .filter(({ metadata }) => metadata.name === recordName(metadata.labels?.[SET_LABEL] ?? ''))
    .sort(oldestFirst);
}

/** Resolves to a function that says why an accepted version must not be started, if so. */
export async function readLeftOut(
  run: Run,
  settings: Settings,
  versions: Webhook[],
): Promise<(version: Webhook) => Finding | undefined> {
  const limit = settings.moduleLimits?.running;
  if (limit === undefined || !versions.some(hasCode)) return () => undefined;
  const leftOut = threadsLeftOut((await readRecords(run, settings)).map(codeEntries), limit);
  return (version) => (threadsOf(version).some((one) => leftOut.has(one)) ? moduleLeftOut(limit) : undefined);
}

/** The webhooks with code that are refused for another cause than room. They must keep no other out. */
const refusedIn: (set: WebhookSet) => string[] = ({ metadata, spec, status }) =>
  (specifiedWebhooks(spec).some(hasCode) ? (status?.webhooks ?? []) : [])
    .filter(({ conditions }) =>
      conditions?.some(
        ({ type, reason, observedGeneration }) =>
          type === 'Accepted' &&
          observedGeneration === metadata.generation &&
          reason !== 'ModulesFull' &&
          ['waiting', 'stalled'].includes(categoryOf(reason)),
      ),
    )
    .map(({ name }) => name);

function threadsWanted(set: WebhookSet): string[] {
  if (set.spec.suspend || set.metadata.deletionTimestamp) return [];
  const refused = refusedIn(set);
  return specifiedWebhooks(set.spec)
    .filter(({ name }) => !refused.includes(name))
    .flatMap(threadsOf);
}

const demand: Select<WebhookSet> = (set) => [threadsWanted(set), refusedIn(set)];

/** Each gives the webhooks that there is no room for, by name. */
export interface ModuleRoom {
  /** So that they are not even checked. */
  beforeChecks(candidates: Webhook[]): Map<string, Finding>;
  afterChecks(accepted: Webhook[]): Map<string, Finding>;
}

/**
 * The room that other sets leave to this one. What an older set asks for counts before it is accepted, because sets
 * that are applied together are checked at the same time, on any replica.
 */
export async function readModuleRoom(
  run: Run,
  settings: Settings,
  set: WebhookSet,
  entries: Entry[],
): Promise<ModuleRoom> {
  const { name } = set.metadata;
  const webhooks = specifiedWebhooks(set.spec);
  const limit = settings.moduleLimits?.accepted;
  if (limit === undefined || !webhooks.some(hasCode))
    return { beforeChecks: () => new Map(), afterChecks: () => new Map() };
  const sets = await run.list(allSets, { select: demand });
  const records = (await readRecords(run, settings)).filter(
    ({ metadata }) => metadata.name !== recordName(name),
  );
  const leftOut = await readLeftOut(run, settings, webhooks);
  const others = [
    ...records.flatMap(codeEntries).flatMap(lastingThreads),
    ...sets.filter((other) => ageOf(other) < ageOf(set)).flatMap(threadsWanted),
  ];
  const specified = new Set(webhooks.map((webhook) => webhook.name));
  const refuse = (candidates: Webhook[]): Map<string, Finding> => {
    const crowded = crowdedOut({ entries, specified, candidates, others }, limit);
    return new Map(
      candidates.flatMap((webhook) => {
        const refusal = crowded.includes(webhook.name) ? modulesFull(limit) : leftOut(webhook);
        return refusal ? [[webhook.name, refusal]] : [];
      }),
    );
  };
  const refused = refusedIn(set);
  return {
    beforeChecks: (candidates) => refuse(candidates.filter((webhook) => !refused.includes(webhook.name))),
    afterChecks: refuse,
  };
}
