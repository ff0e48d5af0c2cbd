import type { Conversion } from '../../api/conversion.js';
import { recordName } from '../../api/names.js';
import { isHosted, type Webhook } from '../../api/webhook.js';
import { messageOf } from '../../common/errors.js';
import { withoutPathSecrets } from '../../common/secret-path.js';
import { hostedPath } from '../../model/modes/index.js';
import { decodeRecord, versionsOf } from '../../model/record-format.js';
import type { Client } from '../../kube/client.js';
import { configMaps, type Crd } from '../../kube/resources.js';
import { checkRules } from '../../conversion/check.js';
import type { CommandModules } from '../../operator/modules/command.js';
import type { PluginFacts } from '../../plugins/facts.js';
import type { ModuleSource } from '../../plugins/module.js';
import type { MigrationPlan } from './plan.js';

/** Where the rules of a conversion that is code may be found. */
export interface RuleSources {
  /** The modules that `--plugin` names, if it was given. */
  pluginModules?: ModuleSource[];
  modules: CommandModules;
  note(message: string): void;
}

export interface Rules {
  conversion: Conversion;
  /** Where they were found, for the report. */
  source: string;
  /** The CRD is known to call these very rules, which keep what a version cannot hold. Others may only describe it. */
  hosted: boolean;
}

/** The hosted webhook that a CRD calls, as it runs: from the set's record, since the spec may hold a refused edit. */
async function hostedWebhook(
  client: Client,
  crd: Crd,
): Promise<{ set: string; webhook: Webhook } | undefined> {
  const { namespace, name = '', path = '' } = crd.spec.conversion?.webhook?.clientConfig?.service ?? {};
  const [, , set, , converted] = path.split('/');
  if (!set || !name.startsWith('whs-') || converted !== crd.metadata.name) return undefined;

  const unread = (cause: string): Error =>
    new Error(`cannot read the rules of set ${set} from ConfigMap ${namespace}/${recordName(set)}: ${cause}`);
  const object = await client.get(configMaps, recordName(set), namespace).catch((error: unknown) => {
    throw unread(messageOf(error));
  });
  const record = object && decodeRecord(object);
  const isCalled = (version: Webhook): boolean =>
    isHosted(version) && hostedPath(set, version) === withoutPathSecrets(path);
  const webhook = record?.entries.flatMap(versionsOf).findLast(isCalled);
  if (webhook) return { set, webhook };
  if (record?.newer) throw unread('a newer release wrote them; use the webhookset command of that release');
  throw unread(`it has no webhook for this CRD; see webhookset status ${set}`);
}

/** Undefined if the conversion's rules are not known. Throws if it has rules that cannot be read. */
export async function findRules(
  client: Client,
  plan: MigrationPlan,
  sources: RuleSources,
): Promise<Rules | undefined> {
  const { modules, pluginModules } = sources;
  const plugins = pluginModules && (await modules.pluginsOf(pluginModules));
  const { set, webhook } = (await hostedWebhook(client, plan.crd)) ?? {};
  const source = `webhook ${set}/${webhook?.name}`;
  if (webhook?.conversion) {
    if (plugins) sources.note(`--plugin is not used, since ${source} has the rules`);
    return { conversion: webhook.conversion, source, hosted: true };
  }
  if (plugins) return chooseAmong(plugins, plan, webhook?.plugin?.name);
  if (!webhook?.plugin) return undefined;

  const { name, code } = webhook.plugin;
  if (code === undefined) {
    sources.note(
      `if plugin ${name} of ${source} has rules, pass its module with --plugin to keep who owns what`,
    );
    return undefined;
  }
  const found = await modules.findInCode(name, code);
  if ('plugin' in found)
    return found.plugin.conversion && { conversion: found.plugin.conversion, source, hosted: true };
  const { severity, message } = found.remark;
  if (severity !== 'unchecked') throw new Error(`cannot read the rules of ${source}: ${message}`);
  sources.note(`the rules of ${source} are not known: ${message}`);
  return undefined;
}

/** The plugin of that name, or else the only one whose rules fit the CRD. */
export function chooseAmong(plugins: PluginFacts[], { crd, state }: MigrationPlan, name?: string): Rules {
  const candidates = plugins.flatMap(({ name: own, conversion }) =>
    conversion && (!name || own === name) ? { name: own, conversion } : [],
  );
  if (candidates.length === 0)
    throw new Error(`--plugin has no plugin${name ? ` named ${name}` : ''} that defineConversion made`);
  // If the CRD has lost the retiring version, the rules cannot be checked against it.
  const problemOf = ({ conversion }: Pick<Rules, 'conversion'>): string | undefined =>
    state === 'Removed' ? undefined : checkRules(conversion, crd)[0]?.message;
  const [fitting, another] = candidates.filter((plugin) => problemOf(plugin) === undefined);
  if (fitting && another)
    throw new Error(`plugins ${fitting.name} and ${another.name} both fit the CRD; pass only one`);
  if (fitting)
    return { conversion: fitting.conversion, source: `plugin ${fitting.name}`, hosted: name !== undefined };
  const problems = candidates.map(
    (plugin) => `the rules of plugin ${plugin.name} do not fit: ${problemOf(plugin)}`,
  );
  throw new Error(problems.join('; '));
}
