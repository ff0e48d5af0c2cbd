import type { Conditions } from '../../admission/conditions.js';
import type { Installation } from '../../api/guard.js';
import type { JsonObject } from '../../common/json.js';
import { unnamedObject } from '../../manifests/foreign.js';
import { apiVersionOf, kindName, parseApiVersion, resourceName } from '../../schema/catalog.js';
import { convertDirectly } from '../../server/direct.js';
import { callOn } from '../../server/route.js';
import { type Diagnostic, PARSE_OPTIONS, remarksOf } from '../../manifests/diagnostic.js';
import { withoutNulls } from '../../manifests/nulls.js';
import type { Manifest } from '../../manifests/parse.js';
import { Admission } from './admission.js';
import { changesBetween } from '../../common/diff.js';
import { attempt, type Doubt, type Effect, effectOf, NO_BACKEND } from './effect.js';
import type { Checked } from './sets.js';
import type { TargetApi } from './surroundings.js';

export interface Preview {
  object: string;
  effects: Effect[];
}

/** Runs the hosted webhooks on the creation of an object, in the API server's order, and then its conversions. */
export async function preview(
  manifest: Manifest,
  webhooks: Checked[],
  surroundings: TargetApi,
  installation: Installation,
  conditions: Conditions,
): Promise<{ shown?: Preview; findings: Diagnostic[] }> {
  const { catalog } = surroundings;
  const kind = { ...parseApiVersion(manifest.apiVersion), kind: manifest.kind };
  const { resources } = await catalog.contents();
  const inGroup = await Promise.all(
    resources.filter(({ group }) => group === kind.group).map((one) => catalog.endpointsOf(one)),
  );
  const endpoint = inGroup.flat().find((one) => !one.subresource && kindName(one.kind) === kindName(kind));
  if (!endpoint) {
    const message = `${kindName(kind)} is not a known kind; pass its CRD with -f`;
    return { findings: [manifest.diagnose({ path: ['kind'], message })] };
  }
  const object = withoutNulls(manifest.object, ['spec']) as JsonObject;
  const { error } = unnamedObject.safeParse(object, PARSE_OPTIONS);
  if (error) return { findings: remarksOf(error).map((remark) => manifest.diagnose(remark)) };
  if (endpoint.namespaced) object.metadata = { namespace: 'default', ...(object.metadata as JsonObject) };
  await callOn(kind, catalog).applyDefaults(object);

  const doubts = new Set<string>();
  const doubt: Doubt = ({ webhook }, message) => void doubts.add(`webhook ${webhook} ${message}`);
  const admission = new Admission(object, {
    name: manifest.name,
    endpoint,
    surroundings,
    installation,
    conditions,
    doubt,
  });
  const effects = await admission.run(webhooks);

  const converter = webhooks.find(({ webhook }) => webhook.crd === resourceName(endpoint));
  const served = inGroup.flat().filter((one) => one.plural === endpoint.plural && !one.subresource);
  for (const target of served) {
    if (!converter || target.version === kind.version) continue;
    const effect = { ...effectOf(converter), to: target.version };
    effects.push(effect);
    if (!converter.loaded) {
      effect.notes.push(`not run: ${NO_BACKEND}`);
      doubt(effect, `did not convert this object to ${target.version}: ${NO_BACKEND}`);
      continue;
    }
    const { callee } = converter.loaded;
    await attempt(effect, converter, async (deadline) => {
      const converted = await convertDirectly(admission.object, apiVersionOf(target), callee, deadline);
      effect.changes = changesBetween(admission.object, converted);
    });
  }
  return {
    shown: { object: `${manifest.kind} ${manifest.name}`.trim(), effects },
    findings: [...doubts].map((message) => manifest.diagnose({ path: [], severity: 'unchecked', message })),
  };
}
