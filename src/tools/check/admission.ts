import type { Installation } from '../../api/guard.js';
import { readsNamespace } from '../../api/mutations/step.js';
import { configurationName } from '../../api/names.js';
import { backendClass, type Webhook } from '../../api/webhook.js';
import type { JsonObject } from '../../common/json.js';
import { memoize } from '../../common/memo.js';
import { KEPT_ANNOTATION } from '../../conversion/kept.js';
import { mapOf } from '../../conversion/metadata.js';
import { namespaces } from '../../kube/resources.js';
import { unnamedObject } from '../../manifests/foreign.js';
import type { StartedHandler } from '../../model/acceptance/handler.js';
import { type Endpoint, resourceName } from '../../schema/catalog.js';
import { admitDirectly } from '../../server/direct.js';
import type { AdmissionRequest } from '../../server/plugin.js';
import { protectionCallee } from '../../server/protection.js';
import { type Attributes, attributesOf } from '../../admission/attributes.js';
import type { Conditions } from '../../admission/conditions.js';
import { covers } from '../../admission/rules.js';
import { matchWebhook, type WebhookMatch } from '../../admission/webhook.js';
import { NAME_LABEL } from '../../admission/selectors.js';
import { changesBetween } from '../../common/diff.js';
import { attempt, type Doubt, type Effect, effectOf, NO_BACKEND, notRun } from './effect.js';
import type { Checked } from './sets.js';
import { asShadow } from './shadow.js';
import type { TargetApi } from './surroundings.js';

const OTHER_VERSION = 'the API server would first convert the object to a version that its rules name';

const isCalled = ({ webhook }: Checked): boolean => backendClass(webhook) !== 'native';

const unconditional = memoize((webhook: Webhook): Webhook => ({ ...webhook, matchConditions: [] }));

interface Request {
  name: string;
  endpoint: Endpoint;
  surroundings: TargetApi;
  installation: Installation;
  /** Shared by all objects, so that each expression is parsed once. */
  conditions: Conditions;
  doubt: Doubt;
}

/** Takes the creation of one object through the webhooks, as the API server would. */
export class Admission {
  constructor(
    /** As the webhooks so far have left it. */
    public object: JsonObject,
    private readonly request: Request,
  ) {}

  async run(webhooks: Checked[]): Promise<Effect[]> {
    const ofType = (type: string): Checked[] =>
      webhooks
        .filter(({ webhook }) => webhook.type === type)
        .sort((a, b) => (configurationName(a.set, a.webhook) < configurationName(b.set, b.webhook) ? -1 : 1))
        // The API server runs policies before it calls any webhook.
        .sort((a, b) => Number(isCalled(a)) - Number(isCalled(b)));
    const effects = await this.protectKeptData(webhooks);
    // A webhook that asks for it is called once more if another has changed the object since.
    const reinvocable = new Set<Checked>();
    const outdated = new Set<Checked>();
    for (const again of [false, true]) {
      for (const checked of ofType('Mutating')) {
        const visited = again && !outdated.has(checked) ? undefined : await this.visit(checked);
        if (!visited) continue;
        const { effect, called } = visited;
        const changed = effect.changes.length > 0;
        if (!again || changed || effect.failure) effects.push(effect);
        if (changed) for (const earlier of reinvocable) outdated.add(earlier);
        if (called && checked.webhook.reinvocationPolicy === 'IfNeeded') reinvocable.add(checked);
      }
    }
    for (const checked of ofType('Validating')) {
      const visited = await this.visit(checked);
      if (visited) effects.push(visited.effect);
    }
    return effects;
  }

  /** Whether the result can be read shows in the conversions that follow. */
  private async protectKeptData(webhooks: Checked[]): Promise<Effect[]> {
    const { name, endpoint, surroundings } = this.request;
    const checked = webhooks.find(({ webhook }) => webhook.crd === resourceName(endpoint));
    if (!checked?.loaded || mapOf(this.object, 'annotations')?.[KEPT_ANNOTATION] === undefined) return [];
    const effect = effectOf(checked);
    const callee = protectionCallee(checked.loaded.callee, 'Mutating');
    const creation = await creationOf(this.object, name, endpoint, surroundings);
    await this.call(checked, { ...checked.loaded, callee }, creation, effect);
    return [effect];
  }

  /** Undefined if the webhook's rules are about something else. */
  private async visit(checked: Checked): Promise<{ effect: Effect; called?: boolean } | undefined> {
    const { name, endpoint, surroundings, installation, conditions, doubt } = this.request;
    const { loaded, webhook } = checked;
    // An earlier webhook may have changed the labels.
    const creation = await creationOf(this.object, name, endpoint, surroundings);
    const matchIn = (namespaceLabels: Attributes['namespaceLabels']): WebhookMatch =>
      matchWebhook(unconditional(webhook), installation, { ...creation, namespaceLabels }, conditions);
    // A namespace that is not known is taken to have no labels.
    const { answer, causes, entry } = matchIn(creation.namespaceLabels ?? {});
    if (causes[0]?.by === 'rules') return undefined;
    const effect = effectOf(checked);
    const namespaceUnknown = endpoint.namespaced && !creation.namespaceLabels;
    const unassuming = namespaceUnknown ? matchIn(undefined) : undefined;
    if (unassuming?.answer === 'unknown' && unassuming.causes.some(({ by }) => by === 'namespaceSelector'))
      doubt(effect, `selects by the unknown labels of namespace ${creation.namespace}; pass it with -f`);
    if (answer === 'no') return { effect: notRun(effect, causes[0]?.text ?? '') };
    for (const { by, subject } of causes)
      if (by === 'exception') effect.notes.push(`${subject} is taken not to hold`);
    if (!loaded || !webhook.rules?.some((rule) => covers(rule, 'CREATE', endpoint))) {
      const obstacle = loaded ? OTHER_VERSION : NO_BACKEND;
      doubt(effect, `was not run on this object: ${obstacle}`);
      return { effect: notRun(effect, obstacle) };
    }
    if (webhook.matchConditions?.length) {
      effect.notes.push('its matchConditions are taken to hold');
      doubt(effect, 'was run on this object without evaluating its matchConditions');
    }
    if (namespaceUnknown && webhook.mutations?.some(readsNamespace)) {
      effect.notes.push('/namespaceObject is taken to be absent');
      doubt(effect, `reads the unknown namespace ${creation.namespace}; pass it with -f`);
    }
    if (namespaceUnknown && webhook.enforceIn && webhook.enforceIn.key !== NAME_LABEL)
      doubt(effect, `is enforced by the unknown labels of namespace ${creation.namespace}; pass it with -f`);
    const before = this.object;
    await this.call(checked, loaded, creation, effect);
    if (entry !== 'shadow') return { effect, called: true };
    this.object = before;
    return { effect: asShadow(effect) };
  }

  private async call(
    checked: Checked,
    loaded: StartedHandler,
    creation: Attributes,
    effect: Effect,
  ): Promise<void> {
    const { endpoint } = this.request;
    const { kind } = endpoint;
    const request: AdmissionRequest = {
      uid: 'check',
      kind,
      resource: { group: kind.group, version: kind.version, resource: endpoint.plural },
      // An object with a generateName has none yet.
      name: creation.name || undefined,
      namespace: endpoint.namespaced ? creation.namespace : undefined,
      operation: 'CREATE',
      userInfo: { username: 'webhookset-check', groups: ['system:authenticated'] },
      object: this.object,
      oldObject: null,
      dryRun: true,
    };
    await attempt(effect, checked, async (deadline) => {
      const { denial, object, warnings, auditAnnotations } = await admitDirectly(
        request,
        loaded.callee,
        deadline,
      );
      if (deadline.passed) return;
      effect.notes.push(
        ...warnings.map((message) => `warning: ${message}`),
        ...Object.entries(auditAnnotations).map(([key, value]) => `audit annotation ${key}: ${value}`),
      );
      if (denial) throw new Error(`denied: ${denial.message}`);
      effect.changes = changesBetween(this.object, object);
      this.object = object;
    });
  }
}

async function creationOf(
  object: JsonObject,
  name: string,
  endpoint: Endpoint,
  surroundings: TargetApi,
): Promise<Attributes> {
  const { labels, namespace = 'default' } = unnamedObject.safeParse(object).data?.metadata ?? {};
  const found = endpoint.namespaced ? await surroundings.find(namespaces, namespace) : undefined;
  const attributes = attributesOf(
    endpoint,
    { name, namespace, labels },
    found && { ...found.metadata.labels },
  );
  // Who creates it is not known.
  return { ...attributes, operation: 'CREATE', object, oldObject: null };
}
