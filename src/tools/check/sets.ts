import { withModuleCode } from '../../api/modules.js';
import { withoutExpired } from '../../api/exceptions/expiry.js';
import type { Installation } from '../../api/guard.js';
import { tenantSetTitle } from '../../api/tenants/names.js';
import { type Webhook, webhook as webhookSchema } from '../../api/webhook.js';
import { manifest as manifestSchema } from '../../api/webhookset.js';
import { systemClock } from '../../common/clock.js';
import { isObject } from '../../common/json.js';
import type { StartedHandler } from '../../model/acceptance/handler.js';
import type { ConversionProof } from '../../model/acceptance/proof.js';
import { judgeSpec } from '../../model/acceptance/spec.js';
import { formOf } from '../../model/registration/forms.js';
import type { ConfinedFile } from '../../model/tenants/files.js';
import { checkWebhook, expiredExceptions, ofOtherSet, podOnlyStepWarnings } from '../../typecheck/index.js';
import {
  type Diagnostic,
  isError,
  PARSE_OPTIONS,
  type Remark,
  remarksOf,
  under,
} from '../../manifests/diagnostic.js';
import { LABELLED } from '../../manifests/metadata.js';
import { FREE_FORM, withoutNulls } from '../../manifests/nulls.js';
import type { Manifest } from '../../manifests/parse.js';
import { acknowledgeable, withAcknowledgements } from './acknowledged.js';
import { capacityRemarks, sizeRemarks, ThreadRoom } from './capacity.js';
import { detourRemarks } from './detours.js';
import { checkHandler, type HandlerChecker } from './handlers.js';
import { injectionRemarks } from './injection.js';
import { atModule, modulesIn, unusedModules } from './modules.js';
import { stanzaRemarks } from './stanza.js';
import { unfenced } from './tenants.js';

export interface Checker extends HandlerChecker {
  installation: Installation;
  /** How many modules `--plugin` names. */
  fileModules: number;
  /** The sets that are tenants'. */
  tenants: ConfinedFile[];
}

export interface ConversionReport extends ConversionProof {
  /** `SET/WEBHOOK`. */
  webhook: string;
  crd: string;
}

/** A webhook that fits the schema, without its expired exceptions. */
export interface Checked {
  set: string;
  webhook: Webhook;
  /** Present if it is hosted and could be started. */
  loaded?: StartedHandler;
}

const setSchema = manifestSchema.extend({ metadata: manifestSchema.shape.metadata.extend(LABELLED) });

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
  const room = new ThreadRoom(checker.fileModules);
  for (const manifest of sets) {
    // A status is the operator's, and is ignored when the set is applied.
    const { status, ...written } = manifest.object;
    const set = withoutNulls(written, FREE_FORM);
    const tenant = checker.tenants.find((one) => one.manifest === manifest);
    const title = tenant ? tenantSetTitle({ ...tenant, name: manifest.name }) : manifest.name;
    const remarks = [...(tenant?.remarks ?? remarksOf(setSchema.safeParse(set, PARSE_OPTIONS).error))];
    const listed = webhooksIn(set);
    // Each webhook is parsed on its own, so that one run shows the mistakes of all.
    const modules = modulesIn(set);
    const parsed = listed.map((raw, index) => {
      if (tenant) return unfenced(tenant, index);
      const { data } = webhookSchema.safeParse(raw);
      return data && withModuleCode(data, modules);
    });
    const siblings = parsed.flatMap((one) => one ?? []);
    const judgesWorkloads = !tenant && siblings.some(({ policy }) => policy?.workloads);
    const others = judgesWorkloads ? otherWebhooks(manifest, sets, checker) : [];
    for (const [index, webhook] of parsed.entries()) {
      const mistakes = webhook ? judgeSpec(webhook) : [];
      // Steps that never settle can be neither typed nor run.
      if (!webhook || mistakes.some(({ path }) => path[0] === 'mutations')) {
        remarks.push(...under(['spec', 'webhooks', index], mistakes));
        const raw = listed[index];
        invalid.push(`${title}/${isObject(raw) && typeof raw.name === 'string' ? raw.name : index}`);
        continue;
      }
      const checked: Checked = { set: title, webhook: withoutExpired(webhook, now) };
      const found = [
        ...mistakes,
        ...conflictRemarks(checked, webhooks),
        ...(await typeRemarks(webhook, [...siblings, ...others], checker, now)),
        ...(await detourRemarks(webhook, siblings, checker.catalog)),
        ...(await stanzaRemarks(checked, checker)),
        ...(await injectionRemarks(checked, webhooks, checker)),
      ];
      const { remarks: ofHandler, started, proof } = await checkHandler(checked.webhook, found, checker);
      checked.loaded = started;
      if (proof)
        conversions.push({ webhook: `${manifest.name}/${webhook.name}`, crd: webhook.crd ?? '', ...proof });
      remarks.push(
        ...under(
          ['spec', 'webhooks', index],
          [...found, ...(webhook.crd ? acknowledgeable(webhook.name, ofHandler) : ofHandler)],
        ),
      );
      webhooks.push(checked);
    }
    remarks.push(...capacityRemarks(parsed), ...unusedModules(set), ...sizeRemarks(set, parsed));
    remarks.push(...room.admit(parsed));
    const located = withAcknowledgements(set, remarks).map((remark) =>
      manifest.diagnose(atModule(remark, parsed)),
    );
    diagnostics.push(
      ...located.sort((a, b) => (a.line ?? 0) - (b.line ?? 0) || Number(isError(b)) - Number(isError(a))),
    );
  }
  return { diagnostics, webhooks, conversions, invalid };
}

function webhooksIn(set: unknown): unknown[] {
  const given = isObject(set) && isObject(set.spec) ? set.spec.webhooks : [];
  return Array.isArray(given) ? given : [];
}

/** Those of the other WebhookSets in the files. */
const otherWebhooks = (own: Manifest, sets: Manifest[], { tenants }: Checker): Webhook[] =>
  sets
    .filter((one) => one !== own && !tenants.some(({ manifest }) => manifest === one))
    .flatMap(({ name, object }) => {
      const listed = webhooksIn(withoutNulls(object, FREE_FORM));
      return ofOtherSet(
        name,
        listed.flatMap((raw) => webhookSchema.safeParse(raw).data ?? []),
      );
    });

function conflictRemarks({ set, webhook }: Checked, earlier: Checked[]): Remark[] {
  const wanted = formOf(webhook).exclusive?.(set, webhook);
  // Only a name that the author chose can clash: the operator derives unique ones.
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

async function typeRemarks(
  webhook: Webhook,
  neighbours: Webhook[],
  { catalog, installation }: Checker,
  now: number,
): Promise<Remark[]> {
  const { findings, unchecked } = await checkWebhook(webhook, catalog, installation);
  const further = [...expiredExceptions(webhook, now), ...(await podOnlyStepWarnings(webhook, neighbours))];
  return [
    ...[...findings, ...further].map(({ path, offset, severity, text }) => ({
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
