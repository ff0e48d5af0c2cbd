import { API_VERSION, KIND, PLURAL, type WebhookSet } from '../../api/webhookset.js';
import { messageOf } from '../../common/errors.js';
import type { ControlPlane } from '../../control-plane/control-plane.js';
import { pathOf, resource } from '../../kube/resources.js';
import type { Diagnostic } from '../../manifests/diagnostic.js';
import { authorize, SETUP_USER } from '../../sandbox/access.js';
import { PlaneApi } from '../../control-plane/api.js';
import { Backend, type BackendCommand } from './backends.js';
import { witnessesIn } from './calls.js';
import { CaseRunner } from './cases.js';
import { runCases } from './coverage.js';
import { Fixtures } from '../../sandbox/fixtures.js';
import { builtInRoles } from '../../sandbox/install.js';
import { type OperatorSettings, SandboxOperator, withCluster } from '../../sandbox/operator.js';
import { Pickup } from '../../control-plane/pickup.js';
import { type Fixture, type FixturePlan, planFor } from '../../sandbox/plan.js';
import { obstaclesOf, typeWarningsOf, untilReady } from '../../sandbox/readiness.js';
import { Store } from '../../control-plane/store.js';
import { forTenants, notRun, problem, type TestReport } from './report.js';
import type { Suite } from './suite.js';

const SETS = resource(API_VERSION, KIND, PLURAL);

export interface EnvironmentSettings extends OperatorSettings {
  backends: BackendCommand[];
}

/** A throwaway control plane with the operator and the user's servers, on which suites run one after another. */
export class Environment {
  private readonly api: PlaneApi;
  private readonly store: Store;
  private readonly fixtures: Fixtures;
  private readonly pickup: Pickup;
  private readonly backends: Backend[] = [];
  private readonly operator: SandboxOperator;

  constructor(
    readonly plane: ControlPlane,
    private readonly settings: EnvironmentSettings,
  ) {
    this.api = new PlaneApi(plane.admin, SETUP_USER);
    this.store = new Store(this.api, plane);
    this.fixtures = new Fixtures(this.store);
    this.operator = new SandboxOperator(plane, settings);
    this.pickup = new Pickup(this.store, witnessesIn(this.store));
  }

  async start(): Promise<void> {
    await Promise.all([this.operator.install(this.store, this.plane.start()), this.prepareServers()]);
  }

  /** Makes the cluster hold the suite's objects and no earlier ones, then runs its cases. */
  async run(suite: Suite): Promise<TestReport> {
    return forTenants(await this.applyAndRun(suite), suite);
  }

  private async applyAndRun({ objects, cases }: Suite): Promise<TestReport> {
    try {
      const plan = planFor(objects, this.backends);
      plan.first.unshift(...(await builtInRoles(this.settings.packageRoot, plan.sets)));
      const refused = await this.apply(plan);
      if (refused.length > 0) return notRun(refused);
      await Promise.all([
        this.operator.start(),
        authorize(
          this.store,
          cases.map(({ user }) => user),
        ),
      ]);
      this.pickup.forget();
      const unready = await this.untilReady(plan.sets);
      if (unready.length > 0) return notRun(unready);
      const registrations = await this.pickup.mark();
      await this.pickup.untilActing();
      const unconverted = await this.fixtures.apply(plan.converted);
      if (unconverted.length > 0) return notRun(unconverted);

      const runner = new CaseRunner(this.store, this.fixtures, this.pickup);
      const report = await runCases(cases, {
        store: this.store,
        runner,
        registrations,
        sets: await this.setsOf(plan.sets),
      });
      const warnings = (await this.setsOf(plan.sets)).map(typeWarningsOf);
      const advice = plan.sets.flatMap(({ diagnose }, index) => warnings[index]?.map(diagnose) ?? []);
      const problems = [...report.problems, ...this.operator.failedCalls(), ...this.crashes(), ...advice];
      return { ...report, problems };
    } catch (error) {
      return notRun([problem(messageOf(error))]);
    }
  }

  /** Leaves the cluster fit for a person to look at, until the next run. */
  rest(): Promise<void> {
    return this.pickup.clear();
  }

  async stop(): Promise<void> {
    await Promise.all([this.operator.close(), ...this.backends.map((backend) => backend.stop())]);
    this.api.close();
    await this.plane.stop();
  }

  private async prepareServers(): Promise<void> {
    const { plane, settings } = this;
    await this.operator.prepare();
    for (const given of settings.backends)
      this.backends.push(await Backend.prepare(given, plane.dir, withCluster(settings, plane.kubeconfig)));
  }

  private async apply({ first, sets, converted }: FixturePlan): Promise<Diagnostic[]> {
    // While the operator still runs, since a set's finalizer needs it.
    await this.fixtures.prune([...first, ...sets, ...converted]);
    // Plugins and servers are loaded afresh, and no status from before may pass for theirs.
    if (this.operator.released)
      await Promise.all([this.operator.stop(), ...this.backends.map((backend) => backend.stop())]);
    for (const { metadata } of await this.api.list(pathOf(SETS))) {
      const path = `${pathOf(SETS, undefined, metadata.name)}/status`;
      await this.api.merge(path, { status: null });
    }
    const refused = await this.fixtures.apply(first);
    return refused.length > 0 ? refused : this.fixtures.apply(sets);
  }

  /** Resolves to the reasons if the sets do not become Ready. */
  private untilReady(fixtures: Fixture[]): Promise<Diagnostic[]> {
    return untilReady(fixtures, async () => {
      // Marking early lets the API server take up the markers while the operator waits for it, too.
      const [sets] = await Promise.all([this.setsOf(fixtures), this.pickup.mark()]);
      const started = await Promise.all(this.backends.map((backend) => backend.start(this.api, sets)));
      const obstacles = sets.map((set) =>
        obstaclesOf(set, (service) => this.backends.some((one) => one.serves(service))),
      );
      return { obstacles, crashes: this.crashes(), progress: started };
    });
  }

  private setsOf(fixtures: Fixture[]): Promise<WebhookSet[]> {
    return Promise.all(
      fixtures.map(async ({ object }) => {
        const { object: set } = await this.api.must({ path: pathOf(SETS, undefined, object.metadata.name) });
        return set as WebhookSet;
      }),
    );
  }

  private crashes(): Diagnostic[] {
    return [this.operator, ...this.backends].flatMap((server) =>
      server.crash ? problem(server.crash.message) : [],
    );
  }
}
