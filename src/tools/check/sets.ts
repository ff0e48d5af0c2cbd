import { withoutExpired } from '../../api/exceptions/expiry.js';
import type { Installation } from '../../api/guard.js';
import { isHosted, type Webhook, webhook as webhookSchema } from '../../api/webhook.js';
import { GROUP, KIND, manifest as manifestSchema } from '../../api/webhookset.js';
import { systemClock } from '../../common/clock.js';
import { isObject } from '../../common/json.js';
import type { Logger } from '../../common/logger.js';
import { type KubeObject, namespaces } from '../../kube/resources.js';
import { formOf } from '../../model/registration/forms.js';
import { parseBundle } from '../../pki/certificate.js';
import {
  initPlugin,
  loadHandler,
  type LoadedHandler,
  type PluginEnvironment,
  PluginError,
} from '../../plugins/load.js';
import { mutationsPluginWith } from '../../plugins/mutations.js';
import type { Sampling } from '../../conversion/proof/prove.js';
import type { Plugin } from '../../server/plugin.js';
import { checkWebhook, expiredExceptions } from '../../typecheck/index.js';
import { refusalsOf } from '../../typecheck/refusals.js';
import { NAME_LABEL } from '../../admission/selectors.js';
import {
  type Diagnostic,
  isError,
  PARSE_OPTIONS,
  type Remark,
  remarksOf,
  under,
} from '../../manifests/diagnostic.js';
import { LABELLED } from '../../manifests/metadata.js';
import { FREE_FORM, type Manifest, withoutNulls } from '../../manifests/parse.js';
import { capacityRemarks } from './capacity.js';
import type { FindInCode } from './code.js';
import { conversionRemarks, type ConversionReport, proveConversion } from './conversion.js';
import { injectionRemarks } from './injection.js';
import { interruptible } from './interruptible.js';
import { stanzaRemarks } from './stanza.js';
import type { Surroundings } from './surroundings.js';

export interface Checker extends Surroundings {
  plugins: ReadonlyMap<string, Plugin>;
  findInCode: FindInCode;
  logger: Logger;
  installation: Installation;
  sampling: Sampling;
}

/** A webhook that fits the schema, without its expired exceptions. */
export interface Checked {
  set: string;
  webhook: Webhook;
  /** Present if it is hosted and could be started. */
  loaded?: LoadedHandler;
}

const setSchema = manifestSchema.extend({ metadata: manifestSchema.shape.metadata.extend(LABELLED) });

/** Also what was meant to be one, so that a misspelt kind is not passed over. */
export const isSet = ({ apiVersion, kind }: Manifest): boolean =>
  apiVersion.startsWith(`${GROUP}/`) || kind.toLowerCase() === KIND.toLowerCase();

export async function checkSets(
  sets: Manifest[],
  checker: Checker,
): Promise<{
  diagnostics: Diagnostic[];
  webhooks: Checked[];
  conversions: ConversionReport[];
  invalid: string[];
}> {
  const diagnostics: Diagnostic[] = [];
  const webhooks: Checked[] = [];
  const invalid: string[] = [];
  const now = systemClock.now();
  const conversions: ConversionReport[] = [];
  for (const manifest of sets) {
    // A status is the operator's, and is ignored when the set is applied.
    const { status, ...written } = manifest.object;
    const set = withoutNulls(written, FREE_FORM);
    const remarks = remarksOf(setSchema.safeParse(set, PARSE_OPTIONS).error);
    const given = isObject(set) && isObject(set.spec) ? set.spec.webhooks : [];
    const listed = Array.isArray(given) ? given : [];
    // Each on its own, so that one run shows the mistakes of all.
    const parsed = listed.map((raw) => webhookSchema.safeParse(raw).data);
    for (const [index, webhook] of parsed.entries()) {
      if (!webhook) {
        const raw = listed[index];
        invalid.push(`${manifest.name}/${isObject(raw) && typeof raw.name === 'string' ? raw.name : index}`);
        continue;
      }
      const checked: Checked = { set: manifest.name, webhook: withoutExpired(webhook, now) };
      const { plugins, remarks: ofCode } = await pluginsFor(webhook, checker);
      const found: Remark[] = [
        ...bundleRemarks(webhook),
        ...refusalsOf(webhook),
        ...conflictRemarks(checked, webhooks),
        ...(await typeRemarks(webhook, checker, now)),
        ...(await conversionRemarks(webhook, { ...checker, plugins })),
        ...(await stanzaRemarks(checked, checker)),
        ...(await injectionRemarks(checked, webhooks, checker)),
        ...ofCode,
        ...pluginRemarks(webhook, { ...checker, plugins }),
      ];
      // Rules cannot start without their CRD, and a plugin can.
      const needed = webhook.plugin ? ['plugin'] : ['conversion', 'crd'];
      const blocked = found.some(
        ({ severity, path: [field] }) => severity !== 'warning' && needed.includes(String(field)),
      );
      if (isHosted(webhook) && !blocked) found.push(...(await start(checked, { ...checker, plugins })));
      const proof = await proveConversion(checked, { ...checker, plugins });
      if (proof.report) conversions.push(proof.report);
      remarks.push(...under(['spec', 'webhooks', index], [...found, ...proof.remarks]));
      webhooks.push(checked);
    }
    remarks.push(...capacityRemarks(parsed));
    const located = remarks.map((remark) => manifest.diagnose(remark));
    diagnostics.push(
      ...located.sort((a, b) => (a.line ?? 0) - (b.line ?? 0) || Number(isError(b)) - Number(isError(a))),
    );
  }
  return { diagnostics, webhooks, conversions, invalid };
}

function conflictRemarks({ set, webhook }: Checked, earlier: Checked[]): Remark[] {
  const wanted = formOf(webhook).exclusive?.(set, webhook);
  // A derived name is unique.
  if (!wanted || webhook[wanted.field] === undefined) return [];
  const rival = earlier.find(
    (other) =>
      (other.set !== set || other.webhook.name !== webhook.name) &&
      formOf(other.webhook).exclusive?.(other.set, other.webhook).name === wanted.name,
  );
  if (!rival) return [];
  const message = `webhook ${rival.webhook.name} of set ${rival.set} already has ${wanted.name}`;
  return [{ path: [wanted.field], message }];
}

function bundleRemarks({ tls }: Webhook): Remark[] {
  const message = 'holds no PEM certificate; it takes the text itself, not its base64';
  return tls?.caBundle && parseBundle(tls.caBundle).length === 0
    ? [{ path: ['tls', 'caBundle'], message }]
    : [];
}

async function typeRemarks(
  webhook: Webhook,
  { catalog, installation }: Checker,
  now: number,
): Promise<Remark[]> {
  const { findings, unchecked } = await checkWebhook(webhook, catalog, installation);
  return [
    ...[...findings, ...expiredExceptions(webhook, now)].map(({ path, offset, severity, text }) => ({
      path,
      offset,
      severity,
      message: text,
    })),
    ...unchecked.map(({ path, text, error }): Remark => ({
      path,
      severity: 'unchecked',
      message: error ? `${text}: ${error}` : text,
    })),
  ];
}

/** A webhook with `plugin.code` can name only a plugin in that code. */
async function pluginsFor(
  { plugin: reference }: Webhook,
  { plugins, findInCode }: Checker,
): Promise<Pick<Checker, 'plugins'> & { remarks: Remark[] }> {
  if (reference?.code === undefined) return { plugins, remarks: [] };
  const found = await findInCode(reference.name, reference.code);
  return 'plugin' in found
    ? { plugins: new Map([[reference.name, found.plugin]]), remarks: [] }
    : { plugins: new Map(), remarks: [found.remark] };
}

/** What can be said of a plugin without starting it. */
function pluginRemarks({ plugin: reference }: Webhook, { plugins, cluster }: Checker): Remark[] {
  const plugin = reference && plugins.get(reference.name);
  if (!plugin) return [];
  const invalid = remarksOf(plugin.config.safeParse(reference.config ?? {}, PARSE_OPTIONS).error);
  if (invalid.length > 0) return under(['plugin', 'config'], invalid);
  const [flag] =
    Object.entries(plugin.flags ?? {}).find(([, { schema }]) => !schema.safeParse(undefined).success) ?? [];
  if (flag && reference.code)
    return [
      {
        path: ['plugin', 'code'],
        message: `it needs the flag --${flag}, but code in a set adds no flags; use config`,
      },
    ];
  const needs =
    !cluster && (plugin.wants?.client ?? plugin.wants?.caches)
      ? 'a cluster'
      : flag && `the flag --${flag} of run`;
  const message = `plugin ${plugin.name} needs ${needs} to start, so only its config was checked`;
  return needs ? [{ path: ['plugin'], severity: 'unchecked', message }] : [];
}

/** From the files or else the cluster, with the label that the API server adds. */
async function findNamespace(checker: Checker, name: string): Promise<KubeObject | undefined> {
  const found = await checker.find(namespaces, name);
  return (
    found && {
      ...found,
      metadata: { ...found.metadata, labels: { ...found.metadata.labels, [NAME_LABEL]: name } },
    }
  );
}

async function start(checked: Checked, checker: Checker): Promise<Remark[]> {
  const { logger, catalog, cluster } = checker;
  const { mutations, rules, plugin: reference } = checked.webhook;
  const named = reference && checker.plugins.get(reference.name);
  const plugins = named ? new Map([[named.name, interruptible(named)]]) : checker.plugins;
  // Without a cluster, no plugin that wants one gets here.
  const environment = { plugins, logger, flags: {}, schemas: catalog, ...cluster } as PluginEnvironment;
  try {
    checked.loaded = await (mutations
      ? initPlugin(
          mutationsPluginWith((name) => findNamespace(checker, name)),
          'Mutating',
          { mutations, rules },
          environment,
        )
      : loadHandler(checked.webhook, environment));
    return [];
  } catch (error) {
    if (!(error instanceof PluginError)) throw error;
    return [{ path: ['plugin', 'name'], message: error.message }];
  }
}
