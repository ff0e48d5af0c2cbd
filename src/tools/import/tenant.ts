// What of the imported webhooks a tenant may have.
import { NAME_LABEL } from '../../admission/selectors.js';
import type { Installation } from '../../api/guard.js';
import type { MatchRule } from '../../api/matching.js';
import { pluralOf, reaches } from '../../api/reach.js';
import { GRANT_KIND, grantManifest } from '../../api/tenants/grant.js';
import { TENANT_SET_KIND, tenantSpec } from '../../api/tenants/set.js';
import { DEFAULT_TIMEOUT_SECONDS, isAdmission, type Webhook } from '../../api/webhook.js';
import { API_VERSION } from '../../api/webhookset.js';
import { asStored } from '../../common/json.js';
import { some } from '../../common/words.js';
import { type Crd, crds } from '../../kube/resources.js';
import { type Diagnostic, pathText, type Remark, remarksOf } from '../../manifests/diagnostic.js';
import { printManifest } from '../../manifests/dialect.js';
import { servingCrd } from '../../manifests/foreign.js';
import { withoutNulls } from '../../manifests/nulls.js';
import type { Manifest } from '../../manifests/parse.js';
import { confine } from '../../model/tenants/confine.js';
import { needsOf, tenancyOf } from '../../model/tenants/grants.js';
import { isGrantable, neededGrant } from '../../model/tenants/needs.js';
import { restrictionOn } from '../../model/tenants/restrictions.js';
import { type Catalog, resourceName } from '../../schema/catalog.js';
import { builtInCatalog, withCrds } from '../../typecheck/index.js';
import { type Draft, draftsIn, type Imported, type ImportSettings } from './set.js';

const failure = (message: string, before: Diagnostic[] = []): Imported => ({
  diagnostics: [...before, { severity: 'error', message }],
});

function catalogWith(builtIn: Catalog, manifests: Manifest[]): Catalog {
  const given = manifests
    .filter(({ kind }) => kind === crds.kind)
    .map(({ object }) => withoutNulls(object, ['default']));
  return withCrds(builtIn, given.filter((crd) => servingCrd.safeParse(crd).success) as unknown as Crd[]);
}

/** Why a tenant's webhook cannot see one entry of a rule. */
async function whyUnseen(
  { scope }: MatchRule,
  group: string,
  entry: string,
  catalog: Catalog,
): Promise<string | undefined> {
  const name = resourceName({ group, plural: pluralOf(entry) }) + entry.slice(pluralOf(entry).length);
  const endpoints = await catalog.endpointsOf({ group, plural: pluralOf(entry) });
  if (scope === 'Cluster' || (endpoints.length > 0 && endpoints.every(({ namespaced }) => !namespaced)))
    return `${name} is cluster-scoped`;
  if (group === '*') return 'no grant can name API group "*"';
  return isGrantable(group, entry)
    ? undefined
    : `no grant can name ${JSON.stringify(entry)} in API group ${JSON.stringify(group)}`;
}

/** A rule that loses an entry becomes one for each group. */
async function narrowed(
  rules: MatchRule[],
  catalog: Catalog,
): Promise<{ rules: MatchRule[]; lost: string[] }> {
  const [kept, lost]: [MatchRule[], string[]] = [[], []];
  for (const rule of rules) {
    const [parts, before]: [MatchRule[], number] = [[], lost.length];
    for (const group of rule.apiGroups) {
      const causes = await Promise.all(rule.resources.map((entry) => whyUnseen(rule, group, entry, catalog)));
      lost.push(...causes.filter((cause) => cause !== undefined));
      const resources = rule.resources.filter((_, index) => !causes[index]);
      if (resources.length > 0) parts.push({ ...rule, apiGroups: [group], resources });
    }
    kept.push(...(lost.length > before ? parts : [rule]));
  }
  return { rules: kept, lost: [...new Set(lost)] };
}

/** The webhook as a tenant may write it, if any of it is left, and what it loses. */
async function carriedOver(
  original: Webhook,
  namespace: string,
  catalog: Catalog,
): Promise<{ webhook?: Webhook; losses: Remark[] }> {
  const { qualifiedName, configurationName, lockoutGuard, reinvocationPolicy, ...rest } = original;
  const title = qualifiedName ?? original.name;
  const leftOut = (path: Remark['path'], why: string, what = title): { losses: Remark[] } => ({
    losses: [{ path, message: `${what} is left out: ${why}` }],
  });
  const { crd, url, service } = original;
  if (!isAdmission(original)) return leftOut([], 'only a WebhookSet may convert', `the conversion of ${crd}`);
  if (url) return leftOut(['url'], 'only a WebhookSet may call a url');
  if (service && service.namespace !== namespace)
    return leftOut(
      ['service'],
      `its Service ${service.namespace}/${service.name} is not in namespace ${namespace}`,
    );
  const { rules, lost } = await narrowed(original.rules ?? [], catalog);
  if (rules.length === 0) return leftOut(['rules'], lost.join('; '));
  const timeoutSeconds = service && (original.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS);
  const webhook = asStored({ ...rest, rules, timeoutSeconds });
  const restriction = restrictionOn(namespace, webhook);
  if (restriction)
    return leftOut(
      restriction.path,
      [pathText(restriction.path), restriction.message].filter(Boolean).join(': '),
    );
  const losses: Remark[] = [];
  if (lost.length > 0) losses.push({ path: ['rules'], message: `${title} sees less: ${lost.join('; ')}` });
  if (reinvocationPolicy === 'IfNeeded')
    losses.push({
      path: ['reinvocationPolicy'],
      message: `${title} is not called again after other mutations`,
    });
  return { webhook, losses };
}

/** A tenant's mutating webhooks run in the order of their names. */
function reordered(webhooks: Webhook[]): string[] {
  const mutating = webhooks.filter(({ type }) => type === 'Mutating');
  const overlap = (a: Webhook, { rules = [] }: Webhook): boolean =>
    [...needsOf(a)].some(({ group, entry }) => reaches(rules, [group, pluralOf(entry)]));
  return mutating.flatMap((first, index) =>
    mutating
      .slice(index + 1)
      .filter((later) => later.name < first.name && !later.policy === !first.policy)
      .filter((later) => overlap(first, later) || overlap(later, first))
      .map((later) => `${later.name} now runs before ${first.name}; rename them to keep the order`),
  );
}

/** The grant that a set needs, or why the operator would refuse the set even so. */
function grantFor(
  name: string,
  namespace: string,
  webhooks: Webhook[],
  installation: Installation,
): { grant: object } | { refusal: string } {
  const spec = neededGrant(namespace, webhooks);
  const labels = { [NAME_LABEL]: namespace };
  const own = tenantSpec.safeParse({ webhooks });
  const [issue] = [...remarksOf(own.error), ...remarksOf(grantManifest.shape.spec.safeParse(spec).error)];
  if (!own.data || issue)
    return { refusal: `${pathText(issue?.path ?? [])}: ${issue?.message}; import them in parts` };
  const [confined] = confine(tenancyOf({ name: namespace, labels }, [spec], installation), [
    { name, spec: own.data },
  ]);
  const [[webhook, refusal] = []] = confined?.refusals ?? [];
  if (refusal) return { refusal: `webhook ${webhook}: ${refusal.message}` };
  const { exemptGroups, ...needed } = spec;
  const metadata = { name: `${namespace}.${name}` };
  return { grant: { apiVersion: API_VERSION, kind: GRANT_KIND, metadata, spec: needed } };
}

/** Without a `home`, the set goes where the Services are. */
export async function importTenantSet(
  manifests: Manifest[],
  home: string | undefined,
  settings: ImportSettings,
): Promise<Imported> {
  const { drafts, diagnostics } = draftsIn(manifests, { ...settings, lockoutGuard: false });
  if (!drafts) return { diagnostics };
  const originalOf = ({ webhook }: Draft): Webhook => webhook as Webhook;
  const homes = [
    ...new Set(
      drafts
        .map(originalOf)
        .filter(isAdmission)
        .flatMap(({ service }) => service?.namespace ?? []),
    ),
  ];
  if (!home && homes.length > 1)
    return failure(
      `the Services are in the namespaces ${some(homes)}; name one, as in --namespaced ${homes[0]}`,
    );
  const namespace = home ?? homes[0];
  if (!namespace)
    return failure(`no Service shows the set's namespace; name it, as in --namespaced NAMESPACE`);

  const catalog = catalogWith(await builtInCatalog(), manifests);
  const results = await Promise.all(
    drafts.map(async (draft) => ({ draft, ...(await carriedOver(originalOf(draft), namespace, catalog)) })),
  );
  const webhooks = results.flatMap(({ webhook }) => webhook ?? []);
  const warnings = [
    ...results.flatMap(({ draft, losses }) => losses.map((loss) => draft.diagnose(loss))),
    ...[...reordered(webhooks), ...(await unknownScopes(webhooks, catalog))].map((message) => ({ message })),
  ].map((one): Diagnostic => ({ ...one, severity: 'warning' }));
  if (webhooks.length === 0) return failure(`nothing is left for a ${TENANT_SET_KIND}`, warnings);
  const { name } = settings;
  const made = grantFor(name, namespace, webhooks, settings);
  if ('refusal' in made) return failure(made.refusal, warnings);

  const fence = `this set sees only namespace ${namespace}, and no request of system:masters or the control plane, except what controllers create`;
  const grant = `an administrator must apply this grant:\n${printManifest(made.grant).trimEnd()}`;
  const notes = [
    ...new Set(results.flatMap(({ draft, webhook }) => (webhook && draft.notes) ?? [])),
    'keep the originals for as long as other namespaces, or what is left out, need them',
    grant,
  ];
  return {
    set: {
      apiVersion: API_VERSION,
      kind: TENANT_SET_KIND,
      metadata: { name, namespace },
      spec: { webhooks },
    },
    opened: [fence, ...warnings.map(({ message }) => `- ${message}`), grant].join('\n'),
    diagnostics: [
      // The notes on taking a conversion over do not apply.
      ...diagnostics.filter(({ path }) => !path?.startsWith('spec.conversion')),
      { severity: 'warning', message: fence },
      ...warnings,
      ...notes.map((message): Diagnostic => ({ severity: 'note', message })),
    ],
  };
}

async function unknownScopes(webhooks: Webhook[], catalog: Catalog): Promise<string[]> {
  const known = new Set((await catalog.contents()).resources.map(resourceName));
  const needed = webhooks.flatMap((webhook) => [...needsOf(webhook)]);
  const names = new Set(needed.map(({ group, entry }) => resourceName({ group, plural: pluralOf(entry) })));
  const unknown = [...names].filter((name) => !known.has(name) && !name.startsWith('*'));
  return unknown.length > 0
    ? [
        `${unknown.join(', ')}: taken to be namespaced, since no CRD is in the input. The set will not see those that are cluster-scoped`,
      ]
    : [];
}
