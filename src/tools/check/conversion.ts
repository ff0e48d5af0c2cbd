import { fieldPath } from '../../api/fields.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import { systemClock as clock } from '../../common/clock.js';
import type { JsonObject } from '../../common/json.js';
import { type Crd, crds } from '../../kube/resources.js';
import { isConversionPlugin } from '../../conversion/define.js';
import { checkRules, conversionWarnings, misreadValues } from '../../conversion/index.js';
import {
  type Proof,
  prove,
  type Sampling,
  type Subject,
  type TripSummary,
} from '../../conversion/proof/prove.js';
import { type Convert, NoAnswer, OutOfTime } from '../../conversion/proof/trips/api-server.js';
import { type Deadline, within } from '../../server/deadlines.js';
import { convertDirectly } from '../../server/direct.js';
import type { Handler } from '../../server/plugin.js';
import { shorten } from '../../common/words.js';
import { type Remark, under } from '../../manifests/diagnostic.js';
import { printManifest } from '../../manifests/dialect.js';
import type { Checked, Checker } from './sets.js';

/** What `check` found out about one conversion. */
export interface ConversionReport extends Omit<Proof, 'observations' | 'roundTrips'> {
  /** `SET/WEBHOOK`. */
  webhook: string;
  crd: string;
  seed: number;
  roundTrips: (Omit<TripSummary, 'failure'> & { failure?: string; object?: JsonObject })[];
}

const CALL_LIMIT_MS = 10_000;
/** For all round trips of one webhook. Only slow code or a very large --samples gets there. */
const TIME_LIMIT_MS = 120_000;

/** The rules of a `conversion` backend, or of a plugin that `defineConversion` made. */
function rulesOf(
  { conversion, plugin: reference }: Webhook,
  { plugins }: Checker,
): Pick<Subject, 'rules' | 'withCode'> {
  const plugin = reference && plugins.get(reference.name);
  return plugin && isConversionPlugin(plugin)
    ? { rules: plugin.conversion, withCode: plugin.versionsWithCode }
    : { rules: conversion, withCode: [] };
}

/** A plugin's rules are not in the set, so the message says which one is meant. */
const located = (webhook: Webhook, { rules }: Pick<Subject, 'rules'>, remarks: Remark[]): Remark[] =>
  webhook.conversion
    ? under(['conversion'], remarks)
    : remarks.map(({ path, message, severity }) => ({
        path: ['plugin'],
        severity,
        message: rules && path.length > 0 ? `${fieldPath(path)}: ${message}` : message,
      }));

/** What has to be right before a conversion can run. */
export async function conversionRemarks(webhook: Webhook, checker: Checker): Promise<Remark[]> {
  const { crd: name } = webhook;
  if (!name || !isHosted(webhook)) return [];
  const crd = await checker.find(crds, name);
  const { rules, withCode } = rulesOf(webhook, checker);
  if (!crd) {
    const message = `CRD ${name} is not in the files${checker.cluster ? ' or the cluster' : ''}; pass it with -f to check the ${rules ? 'rules' : 'conversion'}`;
    return [{ path: ['crd'], severity: 'unchecked', message }];
  }
  if (!rules) return [];
  // These speak of what rules do alone, and a function may well make up for it.
  const isFinal = ({ path: [, index] }: Remark): boolean =>
    !withCode.includes(rules.versions[Number(index)]?.name ?? '');
  return located(webhook, { rules }, [
    ...checkRules(rules, crd),
    ...misreadValues(rules, crd).filter(isFinal),
    ...conversionWarnings(rules, crd)
      .filter(isFinal)
      .map((one): Remark => ({ ...one, severity: 'warning' })),
  ]);
}

/** Runs a conversion that has started on generated objects. */
export async function proveConversion(
  { set, webhook, loaded }: Checked,
  checker: Checker,
): Promise<{ remarks: Remark[]; report?: ConversionReport }> {
  const crd = webhook.crd && loaded && (await checker.find(crds, webhook.crd));
  if (!crd) return { remarks: [] };
  const plugin = webhook.plugin && checker.plugins.get(webhook.plugin.name);
  if (plugin?.wants?.client ?? plugin?.wants?.caches) {
    const message = `plugin ${plugin.name} uses the cluster, so it was not given generated objects; try it with --object`;
    return { remarks: [{ path: ['plugin'], severity: 'unchecked', message }] };
  }
  const subject = {
    ...rulesOf(webhook, checker),
    crd,
    convert: converterOf(loaded.handler, crd, checker),
  };
  const { observations, roundTrips, ...proof } = await prove(subject, checker.sampling);
  const failures = roundTrips.flatMap((trip) => failureRemarks(trip, checker.sampling));
  return {
    remarks: located(webhook, subject, [...observations, ...failures]),
    report: {
      webhook: `${set}/${webhook.name}`,
      crd: crd.metadata.name,
      seed: checker.sampling.seed,
      ...proof,
      roundTrips: roundTrips.map(({ failure, ...trip }) => ({
        ...trip,
        failure: failure?.cause,
        object: failure?.object,
      })),
    },
  };
}

function failureRemarks({ from, via, failure }: TripSummary, { seed }: Sampling): Remark[] {
  if (!failure) return [];
  const { cause, object, doubt, fatal } = failure;
  const lines = [
    `the round trip from ${from} to ${via} and back fails: ${cause}`,
    ...(doubt
      ? [
          `The schema may forbid the object by a CEL rule, which is not evaluated: ${shorten(doubt.replace(/\s+/g, ' '), 200)}`,
        ]
      : []),
    `${fatal ? 'An' : 'The smallest'} object that fails, with seed ${seed}:`,
    printManifest(object).trimEnd().replace(/^/gm, '  '),
  ];
  return [{ path: [], severity: doubt ? 'unchecked' : 'error', message: lines.join('\n') }];
}

function converterOf(handler: Handler, crd: Crd, { catalog }: Checker): Convert {
  const end = clock.monotonic() + TIME_LIMIT_MS;
  let isLate = false;
  const route = { type: 'Conversion', handler, revision: '', schemas: catalog } as const;
  return async (object, toVersion) => {
    if (clock.monotonic() > end)
      throw new OutOfTime(`the round trips were stopped after ${TIME_LIMIT_MS / 1000} s; lower --samples`);
    const call = (deadline: Deadline): Promise<JsonObject> => {
      deadline.onPass = () => (isLate = true);
      return convertDirectly(object, `${crd.spec.group}/${toVersion}`, route, deadline);
    };
    return within(clock, CALL_LIMIT_MS, call).catch((error: unknown) => {
      throw isLate
        ? new NoAnswer(`converting to ${toVersion} got no answer within ${CALL_LIMIT_MS / 1000} s`)
        : error;
    });
  };
}
