import { messageOf } from '../../common/errors.js';
import { isObject, type JsonObject } from '../../common/json.js';
import { Limiter } from '../../common/limiter.js';
import { holdsWithin } from '../../common/wait.js';
import { asDryRun } from '../../kube/answer.js';
import type { Request } from '../../kube/transport.js';
import { differences } from './expectation.js';
import type { Fixtures } from '../../sandbox/fixtures.js';
import type { Pickup } from '../../control-plane/pickup.js';
import {
  application,
  bare,
  type Location,
  namespaceNamed,
  portable,
  type Store,
} from '../../control-plane/store.js';
import type { CaseResult } from './report.js';
import type { Case, TestObject } from './suite.js';
import { failed, type CaseVerdict, verdictOf } from './verdict.js';

const CONCURRENCY = 16;
const PARAM_KIND_TIME = 40_000;
const PARAMS_NOT_LOADED =
  /failed to find resource referenced by paramKind|not yet synced to use for admission/;

export interface JudgedCase extends CaseResult {
  verdict: CaseVerdict;
}

/** An eviction is a CREATE too, but needs its Pod to exist. */
const isCreation = ({ operation, subresource }: Case): boolean => operation === 'CREATE' && !subresource;
const storesNothing = (one: Case): boolean => isCreation(one) && !one.readAs;
const isOfNamespace = ({ object }: Case): boolean =>
  object.apiVersion === 'v1' && object.kind === 'Namespace';

/** Sends cases to the API server. Each is a dry run, or is undone before another starts. */
export class CaseRunner {
  constructor(
    private readonly store: Store,
    private readonly fixtures: Fixtures,
    private readonly pickup: Pickup,
  ) {}

  /** With `inspect`, the cases go one at a time, and it may change the verdict of each. */
  async run(
    cases: Case[],
    inspect?: (verdict: CaseVerdict, one: Case) => Promise<CaseVerdict>,
  ): Promise<Map<Case, JudgedCase>> {
    const outcomes = new Map<Case, JudgedCase>();
    const runOne = async (one: Case): Promise<void> => {
      const start = performance.now();
      const result = await this.runWithRetries(one);
      const seconds = (performance.now() - start) / 1000;
      const verdict = (await inspect?.(result, one)) ?? result;
      outcomes.set(one, {
        name: one.name,
        position: one.position,
        verdict,
        diff: differences(one.expect, verdict),
        seconds,
      });
    };
    const runAll = async (batch: Case[]): Promise<void> => {
      await new Limiter(inspect ? 1 : CONCURRENCY).map(batch.filter(storesNothing), runOne);
      for (const one of batch) if (!storesNothing(one)) await runOne(one);
    };
    // First, so that a case may create a namespace which is made for other cases to be in.
    await runAll(cases.filter(isOfNamespace));
    const others = cases.filter((one) => !isOfNamespace(one));
    await this.withNamespaces(others, () => runAll(others));
    return outcomes;
  }

  private async withNamespaces(cases: Case[], work: () => Promise<void>): Promise<void> {
    const made: string[] = [];
    const pathOf = (name: string): string => `/api/v1/namespaces/${name}`;
    try {
      for (const name of new Set(cases.flatMap(({ object }) => object.metadata.namespace ?? []))) {
        if (await this.store.api.get(pathOf(name))) continue;
        await this.store.apply(namespaceNamed(name));
        made.push(name);
      }
      if (made.length > 0) await this.pickup.untilActing(made.at(-1));
      await work();
    } finally {
      for (const name of made) await this.store.remove(pathOf(name));
    }
  }

  /** The API server takes up to 30 seconds to learn of a CRD that holds a policy's params. */
  private async runWithRetries(one: Case): Promise<CaseVerdict> {
    let verdict = failed('it was not sent');
    const isFinal = async (): Promise<boolean> => {
      verdict = await this.runOnce(one).catch((error) => failed(messageOf(error)));
      return verdict.outcome !== 'error' || !PARAMS_NOT_LOADED.test(verdict.message);
    };
    await holdsWithin(PARAM_KIND_TIME, isFinal, { interval: 500 });
    return verdict;
  }

  private async runOnce(one: Case): Promise<CaseVerdict> {
    const { operation, object, oldObject, readAs } = one;
    const location = await this.store.locate(object);
    if (readAs) await this.store.locate({ ...object, apiVersion: readAs });
    if (isCreation(one)) return this.send(one, location);

    const exists = Boolean(await this.store.api.get(location.path));
    const old = oldObject ?? (operation === 'DELETE' && !exists ? object : undefined);
    if (!old && !exists)
      return failed('there is nothing to update; give the case an oldObject, or put the object in the files');
    try {
      if (old) {
        await this.store.apply(old).catch((error) => {
          throw new Error(`the old object cannot be stored: ${messageOf(error)}`, { cause: error });
        });
      }
      return await this.send(one, location);
    } finally {
      if (!exists) await this.store.remove(location.path);
      else if (old ?? readAs) await this.fixtures.restore(object);
    }
  }

  private async send(one: Case, location: Location): Promise<CaseVerdict> {
    const { operation, subresource, readAs, user, groups } = one;
    const request = { ...requestFor(one, location), as: { user, groups } };
    // Only what is stored can be read in another version.
    const answer = await this.store.api.send(readAs ? request : asDryRun(request));
    const verdict = verdictOf(answer);
    // Its object was just stored, so it is the subresource that does not exist.
    if (subresource && verdict.outcome === 'error' && answer.refusal?.code === 404)
      return failed(`${location.plural} has no subresource ${subresource}`);
    if (!readAs || verdict.outcome !== 'allowed') return verdict;

    const stored = { ...one.object, metadata: metadataOf(verdict.object) };
    try {
      const read = verdictOf(
        await this.store.api.send(await this.store.locate({ ...stored, apiVersion: readAs })),
      );
      return read.outcome === 'allowed' ? { ...read, warnings: verdict.warnings } : read;
    } finally {
      if (operation === 'CREATE') await this.store.remove((await this.store.locate(stored)).path);
    }
  }
}

const metadataOf = ({ metadata }: JsonObject): TestObject['metadata'] => (isObject(metadata) ? metadata : {});

function subresourceRequest({ subresource, object, body = object }: Case, path: string): Request {
  const query = { fieldValidation: 'Strict' };
  if (subresource === 'eviction') return { method: 'POST', path, query, body };
  if (subresource === 'status') return application(path, { ...bare(object), status: object.status });
  // As kubectl scale and kubectl debug do.
  const contentType = `application/${subresource === 'scale' ? '' : 'strategic-'}merge-patch+json`;
  return { method: 'PATCH', path, query, contentType, body: { spec: body.spec } };
}

function requestFor(one: Case, { collection, path }: Location): Request {
  const { operation, subresource, object } = one;
  if (subresource) return subresourceRequest(one, `${path}/${subresource}`);
  if (operation === 'DELETE') return { method: 'DELETE', path };
  // An apply keeps what the API server filled in, such as a Job's selector, which a PUT would try to remove.
  if (operation === 'UPDATE') return application(path, object);
  return { method: 'POST', path: collection, query: { fieldValidation: 'Strict' }, body: portable(object) };
}
