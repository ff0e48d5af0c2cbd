import type { Webhook } from '../../api/webhook.js';
import { didYouMean, nearest } from '../../common/words.js';
import { type Diagnostic, type Remark, under } from '../../manifests/diagnostic.js';
import type { ConfinedFile, TenantFiles } from '../../model/tenants/files.js';
import { isCustomGroup, pluralOf } from '../../api/reach.js';
import { type Catalog, resourceName } from '../../schema/catalog.js';

/** The webhook that runs for the one at `index`, with the match conditions as they are written. */
export function unfenced({ webhooks, spec, indexes }: ConfinedFile, index: number): Webhook | undefined {
  const confined = webhooks.get(index);
  return confined && { ...confined, matchConditions: spec.webhooks[indexes.indexOf(index)]?.matchConditions };
}

/** Why granting a resource gives nothing. A custom group that is not known may be yet to come. */
async function whyVoid(group: string, plural: string, catalog: Catalog): Promise<string | undefined> {
  const inGroup = (await catalog.contents()).resources.filter((one) => one.group === group);
  if (plural === '*' || (inGroup.length === 0 && isCustomGroup(group))) return undefined;
  const found = inGroup.find((one) => one.plural === plural);
  if (!found) {
    const plurals = inGroup.map((one) => one.plural);
    return `there is no resource ${resourceName({ group, plural })}${didYouMean(nearest(plural, plurals))}`;
  }
  return (await catalog.endpointsOf(found)).every(({ namespaced }) => !namespaced)
    ? `${resourceName(found)} is cluster-scoped, so no tenant's webhook sees it`
    : undefined;
}

/** Warns of the entries of grants that grant nothing in any of their groups. */
export async function grantFindings({ grants }: TenantFiles, catalog: Catalog): Promise<Diagnostic[]> {
  const findings: Diagnostic[] = [];
  for (const { manifest, spec } of grants) {
    const remarks: Remark[] = [];
    for (const [index, { apiGroups, resources }] of spec.resources.entries())
      for (const [at, entry] of resources.entries()) {
        const causes = await Promise.all(apiGroups.map((group) => whyVoid(group, pluralOf(entry), catalog)));
        if (causes[0] && causes.every(Boolean))
          remarks.push({ path: [index, 'resources', at], severity: 'warning', message: causes[0] });
      }
    findings.push(...under(['spec', 'resources'], remarks).map((remark) => manifest.diagnose(remark)));
  }
  return findings;
}
