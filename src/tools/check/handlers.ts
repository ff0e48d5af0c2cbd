import { NAME_LABEL } from '../../admission/selectors.js';
import { tenantOfWebhook } from '../../api/tenants/names.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import type { Logger } from '../../common/logger.js';
import type { Sampling } from '../../conversion/proof/prove.js';
import { crds, type KubeObject, namespaces } from '../../kube/resources.js';
import { type Remark, under } from '../../manifests/diagnostic.js';
import {
  type HandlerJudgement,
  judgeHandler,
  ruleWarnings,
  type StartedHandler,
  startedHere,
} from '../../model/acceptance/handler.js';
import type { CommandModules, ModulePlugin } from '../../operator/modules/command.js';
import { builtinPlugins } from '../../plugins/builtin.js';
import { configRemarks, factsOf, type PluginFacts } from '../../plugins/facts.js';
import {
  hostedTypeOf,
  initPlugin,
  loadHandler,
  stepsHostIn,
  type PluginEnvironment,
  unknownPlugin,
} from '../../plugins/load.js';
import { mutationsPluginWith } from '../../plugins/mutations.js';
import { cachedIn } from './lookups.js';
import { type RightsChecker, rightsRemarks } from './rights.js';
import type { TargetApi } from './surroundings.js';

export interface HandlerChecker extends TargetApi, RightsChecker {
  modules: Pick<CommandModules, 'findInCode'>;
  /** Those of `--plugin`. */
  plugins: ModulePlugin[];
  logger: Logger;
  sampling: Sampling;
}

/** Takes a hosted webhook as far through `judgeHandler` as it can go here. `known` is what was found in it so far. */
export async function checkHandler(
  webhook: Webhook,
  known: Remark[],
  checker: HandlerChecker,
): Promise<HandlerJudgement> {
  if (!isHosted(webhook)) return { remarks: [] };
  const { conversion } = webhook;
  const { plugin, remarks: ofPlugin } = await pluginOf(webhook, checker);
  const crd = webhook.crd ? await checker.find(crds, webhook.crd) : undefined;
  const trial = { conversion, plugin, crd, sampling: checker.sampling };
  const remarks = [...ruleWarnings(trial), ...ofPlugin];
  if (webhook.crd && !crd) {
    const message = `CRD ${webhook.crd} is not in the files${checker.cluster ? ' or the cluster' : ''}; pass it with -f to check the ${(conversion ?? plugin?.conversion) ? 'rules' : 'conversion'}`;
    remarks.unshift({ path: ['crd'], severity: 'unchecked', message });
  }
  // Rules cannot start without their CRD, and a plugin can.
  const needed = webhook.plugin ? ['plugin'] : ['conversion', 'crd'];
  const blocked = [...known, ...remarks].some(
    ({ severity, path: [field] }) =>
      severity !== 'warning' && severity !== 'note' && needed.includes(String(field)),
  );
  const start = async (): Promise<StartedHandler> =>
    plugin?.start(webhook, { ...checker, objects: await cachedIn(plugin.caches ?? [], checker) }) ??
    startHere(webhook, checker);
  const judgement = await judgeHandler({ ...trial, start: blocked ? undefined : start });
  return { ...judgement, remarks: [...remarks, ...judgement.remarks] };
}

/** The plugin that a webhook names, and what keeps it from starting. */
async function pluginOf(
  { plugin: reference }: Webhook,
  checker: HandlerChecker,
): Promise<{ plugin?: ModulePlugin; remarks: Remark[] }> {
  if (!reference) return { remarks: [] };
  const { name, code, config } = reference;
  // `judgeSpec` has named the missing module.
  if (reference.module && code === undefined) return { remarks: [] };
  const found = code === undefined ? findByName(name, checker) : await checker.modules.findInCode(name, code);
  if ('remark' in found) return { remarks: [found.remark] };
  const { plugin } = found;
  const invalid = await plugin.configRemarks(config ?? {});
  if (invalid.length > 0) return { plugin, remarks: under(['plugin', 'config'], invalid) };
  const flag = plugin.requiredFlag;
  if (flag && code) {
    const message = `it needs the flag --${flag}, but code in a set adds no flags; use config`;
    return { plugin, remarks: [{ path: ['plugin', 'code'], message }] };
  }
  const isBuiltIn = code === undefined && builtinPlugins.some((one) => one.name === name);
  const remarks = await rightsRemarks(plugin, isBuiltIn, checker);
  const lacksCluster = !checker.cluster && plugin.wantsCluster;
  if (lacksCluster && looksUpInFiles(plugin)) {
    const message = `with no cluster, the caches of plugin ${name} hold the objects in the files`;
    return { plugin, remarks: [...remarks, { path: ['plugin'], severity: 'note', message }] };
  }
  const needs = lacksCluster ? 'a cluster' : flag && `the flag --${flag} of run`;
  const message = `plugin ${name} needs ${needs} to start, so only its config was checked`;
  if (needs) remarks.push({ path: ['plugin'], severity: 'unchecked', message });
  return { plugin, remarks };
}

/** A conversion is proved with no cluster, unless it needs the API server to answer a client or apply a selector. */
const looksUpInFiles = ({ conversion, client, caches = [] }: PluginFacts): boolean =>
  conversion !== undefined && !client && !caches.some((one) => one.labelSelector ?? one.fieldSelector);

function findByName(name: string, checker: HandlerChecker): { plugin: ModulePlugin } | { remark: Remark } {
  const builtIn = builtinPlugins.map((plugin): ModulePlugin => ({
    ...factsOf(plugin),
    configRemarks: (config) => configRemarks(plugin, config),
    start: (webhook) => startHere(webhook, checker),
  }));
  const plugins = [...builtIn, ...checker.plugins];
  const plugin = plugins.find((one) => one.name === name);
  if (plugin) return { plugin };
  return { remark: { path: ['plugin', 'name'], message: unknownPlugin(name, plugins).message } };
}

/** A handler that is built in. */
async function startHere(webhook: Webhook, checker: HandlerChecker): Promise<StartedHandler> {
  const { logger, catalog: schemas, cluster } = checker;
  const { mutations, rules } = webhook;
  const plugins = new Map(builtinPlugins.map((plugin) => [plugin.name, plugin]));
  // Without a cluster, no plugin that wants one gets here.
  const environment = { plugins, logger, flags: {}, schemas, ...cluster } as PluginEnvironment;
  const steps = mutationsPluginWith(
    { ...stepsHostIn(environment), tenant: tenantOfWebhook(webhook) },
    (name) => findNamespace(checker, name),
  );
  const loaded = await (mutations
    ? initPlugin(steps, 'Mutating', { mutations, rules }, environment)
    : loadHandler(webhook, environment));
  return startedHere(hostedTypeOf(webhook), loaded, { schemas });
}

/** From the files or else the cluster, with the label that the API server adds. */
async function findNamespace({ find }: TargetApi, name: string): Promise<KubeObject | undefined> {
  const found = await find(namespaces, name);
  return (
    found && {
      ...found,
      metadata: { ...found.metadata, labels: { ...found.metadata.labels, [NAME_LABEL]: name } },
    }
  );
}
