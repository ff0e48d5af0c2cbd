import type { Conversion } from '../../api/conversion.js';
import { printJson } from '../../common/json.js';
import { printPointer } from '../../common/pointer.js';
import type { Crd } from '../../kube/resources.js';
import { shorten, some } from '../../common/words.js';
import type { Version } from '../../schema/custom.js';
import { type Field, Mapping } from './fields/mapping.js';
import { likelyRenames } from './fields/renames.js';
import { type Unreadable, unreadableValues } from './fields/unreadable.js';
import { observeMeaning, type Travelled, type Unexamined, unexaminedIn } from './meaning.js';
import { type Convert, NoAnswer, OutOfTime } from './trips/api-server.js';
import { convertResults, isReadByCode, type Leg, Results, unread } from './trips/code.js';
import { type Failure, RoundTrip } from './trips/round-trip.js';
import { Samples } from './trips/samples.js';
import { type Observation, type Spoke, spokesOf, withoutRules } from './versions.js';
import { gapObservations, observeRules } from './warnings.js';

export interface Subject {
  crd: Crd;
  /** They fit the CRD. Absent for a plugin that is all code. */
  rules?: Conversion;
  /** The versions that have functions beside their rules. */
  withCode: string[];
  convert: Convert;
  /** Also looks for what is wrong although the round trips pass. That takes longer, and finds only warnings. */
  examinesMeaning?: boolean;
}

export interface Sampling {
  seed: number;
  /** How many objects of each version are made by chance. */
  samples: number;
}

/** How one version differs from the hub. Paths are JSON Pointers. */
export interface VersionSummary {
  name: string;
  /** Fields of this version, and of the hub, that the other gets only in an annotation. */
  annotationOnly: string[];
  hubAnnotationOnly: string[];
  likelyRenames: { from: string; to: string; reason: string }[];
}

export interface TripSummary {
  from: string;
  via: string;
  objects: number;
  failure?: Failure;
}

export interface Proof {
  hub: string;
  versions: VersionSummary[];
  unexamined: Unexamined[];
  roundTrips: TripSummary[];
  observations: Observation[];
}

/** With more, the pairs are too many, and two spokes convert through the hub anyway. */
const MOST_VERSIONS_IN_PAIRS = 8;
const MOST_MISTYPED = 20;

/** Takes generated objects through every round trip, and says how each version differs from the hub. */
export async function prove(subject: Subject, sampling: Sampling): Promise<Proof> {
  const { crd, rules, withCode } = subject;
  const conversion = rules ?? withoutRules(crd);
  const spokes = spokesOf(conversion, crd);
  const hasCode = ({ spoke }: Spoke): boolean => !rules || withCode.includes(spoke.name);
  const proof: Proof = {
    hub: conversion.hub,
    versions: [],
    unexamined: unexaminedIn(crd),
    roundTrips: [],
    observations: [],
  };
  for (const pair of spokes.filter((one) => !hasCode(one))) {
    const mappings = Mapping.between(pair);
    proof.versions.push(summaryOf(pair, mappings, [mappings[0].sort().unheld, mappings[1].sort().unheld]));
    proof.observations.push(...observeRules(pair));
  }
  try {
    const passed = await travel(subject, spokes, sampling, proof);
    const travelled: Travelled[] = [];
    for (const pair of spokes) {
      const [up, down] = [`${pair.spoke.name} ${pair.hub.name}`, `${pair.hub.name} ${pair.spoke.name}`].map(
        (key) => passed.get(key),
      );
      // What a failing conversion does with a field is no guide.
      if (!up || !down) continue;
      const legs: [Leg, Leg] = [up, down];
      const losses = hasCode(pair)
        ? await observeCode(pair, legs, !rules, proof)
        : subject.examinesMeaning && lossesOf(pair);
      if (losses) travelled.push({ pair, legs, ...losses, hasCode: hasCode(pair), keepsInAny: !rules });
    }
    if (subject.examinesMeaning)
      for (const one of travelled) proof.observations.push(...(await observeMeaning(one)));
  } catch (error) {
    if (!(error instanceof OutOfTime || error instanceof NoAnswer)) throw error;
    const severity = error instanceof OutOfTime ? 'unchecked' : 'error';
    proof.observations.push({ path: [], severity, message: error.message });
  }
  return proof;
}

/** Resolves to the trips that passed, by their two versions. */
async function travel(
  { crd, convert }: Subject,
  spokes: Spoke[],
  { seed, samples: count }: Sampling,
  { roundTrips, observations }: Proof,
): Promise<Map<string, Leg>> {
  const passed = new Map<string, Leg>();
  const hub = spokes[0]?.hub;
  const versions: Version[] = hub ? [...spokes.map(({ spoke }) => spoke), hub] : [];
  const storage = crd.spec.versions.find((one) => one.storage)?.name;
  for (const from of versions) {
    const pointers = spokes.flatMap(({ spoke, fields }) =>
      fields.flatMap((rule) => (from === hub ? rule.to : from === spoke ? rule.from : undefined) ?? []),
    );
    const samples = new Samples(crd, from, pointers, seed);
    const { bodies, missed } = samples.cover(count);
    if (missed.length > 0) {
      const what = bodies.length === 0 ? 'object' : `value for ${some(missed.map(printPointer))}`;
      const message = `found no ${what} that the schema of ${from.name} allows, so no round trip has tried one`;
      observations.push({ path: [], severity: 'unchecked', message });
    }
    for (const via of versions) {
      if (via === from || (versions.length > MOST_VERSIONS_IN_PAIRS && from !== hub && via !== hub)) continue;
      const trip = new RoundTrip(samples, via, via.name === storage, convert);
      const results = new Results(via.schema);
      const failure = await trip.run(bodies, (converted) => results.add(converted));
      roundTrips.push({ from: from.name, via: via.name, objects: bodies.length, failure });
      if (failure?.fatal) return new Map();
      if (!failure) passed.set(`${from.name} ${via.name}`, { trip, bodies, results });
    }
  }
  return passed;
}

/** What is already listed or warned of as not converted. */
type Losses = Pick<Travelled, 'unheld' | 'unreadable'>;

function lossesOf(pair: Spoke): Losses {
  const [toHub, fromHub] = Mapping.between(pair);
  return { unheld: [toHub.sort().unheld, fromHub.sort().unheld], unreadable: unreadableValues(pair) };
}

async function observeCode(
  pair: Spoke,
  [up, down]: [Leg, Leg],
  keepsInAny: boolean,
  proof: Proof,
): Promise<Losses> {
  const mappings = Mapping.between(pair);
  const [ofSpoke, ofHub] = [[...down.results.recent], [...up.results.recent]];
  const unheld: [Field[], Field[]] = [
    await unread(mappings[0].sort().unheld, up.trip, await convertResults(up, ofSpoke), keepsInAny),
    await unread(mappings[1].sort().unheld, down.trip, await convertResults(down, ofHub), keepsInAny),
  ];
  proof.versions.push(summaryOf(pair, mappings, unheld));
  const remedy = 'Set it in the conversion, or give it a default';
  proof.observations.push(
    ...gapObservations(pair, [down.results.gaps, up.results.gaps], likelyRenames(mappings, unheld), remedy),
  );
  const unreadable: Unreadable[] = [];
  for (const value of unreadableValues(pair))
    if (!(await isReadByCode(value, (value.side === 'from' ? up : down).trip))) unreadable.push(value);
  proof.observations.push(...unreadable.map(({ warning }) => warning));
  for (const { trip, results } of [up, down]) {
    for (const [pointer, value] of [...results.mistyped].slice(0, MOST_MISTYPED)) {
      const message = `${pointer} of ${trip.via.name} gets ${shorten(printJson(value))} from ${trip.samples.version.name}, which is not of the field's type`;
      const id = `type ${trip.samples.version.name} ${trip.via.name} ${pointer}`;
      proof.observations.push({ path: ['versions', pair.index], severity: 'warning', id, message });
    }
  }
  return { unheld, unreadable };
}

function summaryOf(
  { spoke }: Spoke,
  mappings: [Mapping, Mapping],
  unheld: [Field[], Field[]],
): VersionSummary {
  const pointers = (fields: Field[]): string[] => fields.map(({ path }) => printPointer(path));
  return {
    name: spoke.name,
    annotationOnly: pointers(unheld[0]),
    hubAnnotationOnly: pointers(unheld[1]),
    likelyRenames: likelyRenames(mappings, unheld).map(({ from, to, reason }) => ({
      from: printPointer(from),
      to: printPointer(to),
      reason,
    })),
  };
}
