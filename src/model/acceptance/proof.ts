import { setImmediate } from 'node:timers/promises';
import { systemClock as clock } from '../../common/clock.js';
import type { JsonObject } from '../../common/json.js';
import { shorten } from '../../common/words.js';
import {
  type Proof,
  prove,
  type Sampling,
  type Subject,
  type TripSummary,
} from '../../conversion/proof/prove.js';
import { type Convert, NoAnswer, OutOfTime } from '../../conversion/proof/trips/api-server.js';
import type { Crd } from '../../kube/resources.js';
import type { Remark } from '../../manifests/diagnostic.js';
import { printManifest } from '../../manifests/dialect.js';
import { type Deadline, within } from '../../server/deadlines.js';
import { type Callee, convertDirectly } from '../../server/direct.js';

/** What the round trips found out about one conversion. */
export interface ConversionProof extends Omit<Proof, 'observations' | 'roundTrips'> {
  seed: number;
  roundTrips: (Omit<TripSummary, 'failure'> & { failure?: string; object?: JsonObject })[];
}

const CALL_LIMIT_MS = 10_000;
/** A thread whose event loop stops turning is taken to be in an endless loop. */
const TURN_MS = 100;

/** Runs a conversion that has started on generated objects, for at most `limitMs`. */
export async function proveHandler(
  callee: Callee,
  subject: Omit<Subject, 'convert'>,
  sampling: Sampling,
  limitMs: number,
): Promise<{ remarks: Remark[]; proof: ConversionProof }> {
  const convert = converterOf(callee, subject.crd, limitMs);
  const { observations, roundTrips, ...rest } = await prove({ ...subject, convert }, sampling);
  return {
    remarks: [...observations, ...roundTrips.flatMap((trip) => failureRemarks(trip, sampling))],
    proof: {
      seed: sampling.seed,
      ...rest,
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

function converterOf(callee: Callee, crd: Crd, limitMs: number): Convert {
  let turned = clock.monotonic();
  const end = turned + limitMs;
  return async (object, toVersion) => {
    if (clock.monotonic() > end)
      throw new OutOfTime(`the round trips were stopped after ${limitMs / 1000} s; lower --samples`);
    if (clock.monotonic() > turned + TURN_MS) turned = await setImmediate(clock.monotonic());
    let deadline: Deadline | undefined;
    const call = (given: Deadline): Promise<JsonObject> =>
      convertDirectly(object, `${crd.spec.group}/${toVersion}`, callee, (deadline = given));
    return within(clock, CALL_LIMIT_MS, call).catch((error: unknown) => {
      const silence = `converting to ${toVersion} got no answer`;
      if (deadline?.passed) throw new NoAnswer(`${silence} within ${CALL_LIMIT_MS / 1000} s`);
      throw error instanceof NoAnswer ? new NoAnswer(`${silence}: ${error.message}`) : error;
    });
  };
}
