import { systemClock } from '../../common/clock.js';
import { Limiter } from '../../common/limiter.js';
import { PlaneApi } from '../../control-plane/api.js';
import type { ControlPlane } from '../../control-plane/control-plane.js';
import type { Registration } from '../../control-plane/registrations.js';
import { type LooseObject, Store } from '../../control-plane/store.js';
import type { Impersonated } from '../../kube/impersonation.js';
import { type Diagnostic, isError } from '../../manifests/diagnostic.js';
import { authorize, SETUP_USER } from '../../sandbox/access.js';
import { builtInRoles } from '../../sandbox/install.js';
import { type OperatorSettings, SandboxOperator } from '../../sandbox/operator.js';
import type { Fixture } from '../../sandbox/plan.js';
import { parseApiVersion } from '../../schema/catalog.js';
import { type Additions, afterAdding, externalRegistrations, needsOperator } from './additions.js';
import { Backends } from './backends.js';
import type { ExplainedCluster } from './cluster.js';
import { Explainer, type LocatedSubject } from './explainer.js';
import { host } from './hosting.js';
import { isPolicy, type Link, linksOf, type ParamSource } from './links.js';
import { concerns, Mirror } from './mirror.js';
import { Relay } from './relay.js';
import type { ExplainedObject } from './report.js';
import { SecretValues } from './secrets.js';
import { type ExplainSubject, isWorkload, PODS, sendersOf } from './subjects.js';
import { Surroundings } from './surroundings.js';

/** Few enough that the backends' times stay their own. */
const CONCURRENT_OBJECTS = 4;
const CONCURRENT_READS = 16;

export interface ExplainTask {
  subjects: ExplainSubject[];
  additions: Additions;
  cluster?: ExplainedCluster;
  user: Impersonated;
  /** For an object that names none. */
  namespace: string;
  serviceAccounts: boolean;
  operator: OperatorSettings;
  onProgress: (label: string, done?: number, total?: number) => void;
}

const distinct = <T>(items: T[]): T[] => [
  ...new Map(items.map((item) => [JSON.stringify(item), item])).values(),
];

/** One run of the command, with every server that it starts. */
export class ExplainSession {
  readonly secrets = new SecretValues();
  private readonly store: Store;
  private readonly relay = Relay.start();
  private readonly operator?: SandboxOperator;
  private readonly backends: Record<'applied' | 'added' | 'hosted', Backends>;

  constructor(
    private readonly plane: ControlPlane,
    private readonly task: ExplainTask,
  ) {
    const api = new PlaneApi(plane.admin, SETUP_USER);
    this.store = new Store(api, plane);
    const home = task.cluster?.connection;
    this.backends = {
      applied: new Backends(home),
      added: new Backends(home && { client: home.client, config: home.config, incomplete: true }),
      hosted: new Backends(api),
    };
    if (task.additions.sets.some(({ webhooks }) => webhooks.some(needsOperator)))
      this.operator = new SandboxOperator(plane, task.operator);
  }

  async run(): Promise<{ objects: ExplainedObject[]; diagnostics: Diagnostic[] }> {
    const { store, operator, backends, secrets } = this;
    const { cluster, user, additions, serviceAccounts, onProgress } = this.task;
    onProgress('Starting a throwaway control plane');
    const started = this.plane.start();
    const [applied = [], relay] = await Promise.all([
      cluster?.registrations(),
      this.relay,
      started,
      operator?.prepare(),
      operator?.install(store, started),
    ]);

    onProgress('Copying the admission chain');
    const inFiles = this.task.subjects.filter(({ stored }) => !stored).map(({ object }) => object);
    const surroundings = new Surroundings(cluster, inFiles);
    const converted = additions.sets.flatMap(({ webhooks }) =>
      webhooks.filter(needsOperator).flatMap(({ crd }) => crd ?? []),
    );
    const mirror = new Mirror({
      store,
      plane: this.plane,
      relay,
      surroundings,
      secrets,
      converted,
      backends: backends.applied,
    });
    const { subjects, unknown } = await this.locate(mirror, surroundings);
    await this.findExisting(subjects);
    const requests = distinct(
      subjects.flatMap(({ endpoint, object, old }) => [
        // An update that cannot be traced is shown as a creation.
        { endpoint, operation: 'CREATE' },
        ...(old ? [{ endpoint, operation: 'UPDATE' }] : []),
        ...(isWorkload(object) ? [{ endpoint: PODS, operation: 'CREATE' }] : []),
      ]),
    );
    const isConcerned = (link: Link): boolean => requests.some((request) => concerns(link, request));

    const external = additions.sets.flatMap((set) => externalRegistrations(set, applied, systemClock.now()));
    const written = await mirror.validated([...additions.registrations, ...external]);
    const policies = linksOf(applied, afterAdding(applied, written, additions.sets)).all.filter(isPolicy);
    const params: ParamSource[] = [
      ...policies.filter(isConcerned),
      ...additions.sets.flatMap(({ webhooks }) => webhooks.flatMap(({ policy }) => policy ?? [])),
    ];
    await Promise.all([
      copySurroundings(mirror, surroundings, subjects, params),
      authorize(store, sendersOf(subjects, user)),
    ]);

    let hosted: Registration[] = [];
    if (operator && !mirror.problems.some(isError)) {
      onProgress('Waiting for the sets');
      await mirror.add(await builtInRoles(this.task.operator.packageRoot, additions.sets));
      const { registrations, problems } = await host(additions.sets, store, operator);
      hosted = registrations;
      mirror.problems.push(...problems);
    }
    // Without a part of the chain, every verdict would be in doubt.
    if (mirror.problems.some(isError)) return { objects: [], diagnostics: [...unknown, ...mirror.problems] };
    const links = linksOf(applied, afterAdding(applied, [...written, ...hosted], additions.sets));
    await mirror.register(links.all.filter(isConcerned), hosted);

    const explainer = new Explainer({
      ...{ mirror, links, cluster, user, secrets, serviceAccounts },
      backendsOf: (link) =>
        backends[
          hosted.includes(link.registration) ? 'hosted' : links.applied.includes(link) ? 'applied' : 'added'
        ],
    });
    let done = 0;
    onProgress('Calling the webhooks');
    const objects = await new Limiter(CONCURRENT_OBJECTS).map(subjects, async (subject) => {
      const explained = await explainer.explain(subject);
      if (++done < subjects.length) onProgress('Explaining', done, subjects.length);
      return explained;
    });
    return { objects: objects.flat(), diagnostics: [...unknown, ...mirror.problems, ...explainer.problems] };
  }

  async stop(): Promise<void> {
    for (const backends of Object.values(this.backends)) backends.close();
    (await this.relay).close();
    await this.operator?.close();
    this.store.api.close();
    await this.plane.stop();
  }

  /** To apply a file whose object exists is an update. */
  private async findExisting(subjects: LocatedSubject[]): Promise<void> {
    await new Limiter(CONCURRENT_READS).map(subjects, async (subject) => {
      if (!subject.stored && !subject.creator)
        subject.old = await this.task.cluster?.existing(subject.object);
      if (subject.old) this.secrets.learn(subject.old);
    });
  }

  /** Stores the CRDs that the files need and the objects of --with, and puts each subject in its namespace, or in none. */
  private async locate(
    mirror: Mirror,
    surroundings: Surroundings,
  ): Promise<{ subjects: LocatedSubject[]; unknown: Diagnostic[] }> {
    const { others } = this.task.additions;
    const kinds = distinct(
      [...this.task.subjects, ...others].map(({ object: { apiVersion, kind } }) => ({ apiVersion, kind })),
    );
    const definitions = await Promise.all(kinds.map((kind) => surroundings.definitionOf(kind)));
    await mirror.add([...others, ...definitions.flat()]);
    const [subjects, unknown]: [LocatedSubject[], Diagnostic[]] = [[], []];
    for (const subject of this.task.subjects) {
      const { apiVersion, kind, metadata } = subject.object;
      for (const form of [subject.object, subject.stored ?? {}]) this.secrets.learn(form);
      const served = await this.store.kinds.find(apiVersion, kind);
      if (!served) {
        const message = (await surroundings.isServed(subject.object))
          ? `${apiVersion} ${kind} has no CRD that can be copied, so only its own server can admit it`
          : `${apiVersion} ${kind} is not a known kind; correct that, or pass its CRD with --with`;
        unknown.push(subject.diagnose(message));
        continue;
      }
      const { namespaced, resource } = served;
      // In place, since the object may also be one that admission reads.
      metadata.namespace = namespaced ? metadata.namespace || this.task.namespace : undefined;
      const version = parseApiVersion(apiVersion);
      subjects.push({
        ...subject,
        endpoint: { ...version, plural: resource.plural, namespaced, kind: { ...version, kind } },
      });
    }
    return { subjects, unknown };
  }
}

async function copySurroundings(
  mirror: Mirror,
  surroundings: Surroundings,
  subjects: LocatedSubject[],
  params: ParamSource[],
): Promise<void> {
  const homesOf = (objects: LooseObject[]): string[] =>
    distinct(objects.flatMap(({ metadata }) => metadata.namespace ?? []));
  const objects = subjects.map(({ object }) => (isWorkload(object) ? { ...object, kind: 'Pod' } : object));
  const homes = homesOf(objects);
  const reads: Promise<Fixture[]>[] = [
    ...homes.map((name) => surroundings.namespace(name)),
    ...distinct(objects.map(({ kind }) => kind)).map((kind) =>
      surroundings.readFor(kind, homesOf(objects.filter((one) => one.kind === kind))),
    ),
    ...distinct(params.flatMap(({ paramKind }) => paramKind ?? [])).map((kind) =>
      surroundings.definitionOf(kind),
    ),
    ...params.map((source) => surroundings.params(source, homes)),
  ];
  await mirror.add((await Promise.all(reads)).flat());
}
