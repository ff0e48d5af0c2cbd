// Patches that fit the schema, and yet make some requests fail.
import { EVERY } from '../../common/pointer.js';
import { podPathOf } from '../../api/mutations/pod.js';
import type { Webhook } from '../../api/webhook.js';
import { type Constraint, ownerConstraint, updateConstraints } from '../../schema/immutability/index.js';
import { operationsSeen } from '../exclusions.js';
import type { Remark } from '../observation.js';
import { type TypeFinding, warningAt } from '../report.js';
import type { Coverage } from '../rules.js';
import type { Subject } from '../subjects.js';
import { nameOf, type Place } from './place.js';

const warning = (message: string): Remark => ({ severity: 'warning', problem: () => message });

function isLocked(root: Constraint, path: string[]): boolean {
  let { lock, fields } = root;
  for (const key of path) {
    const child = fields.get(key) ?? fields.get(EVERY);
    if (!child) break;
    if (child.onceSet) return false;
    lock = child.lock ?? lock;
    fields = child.fields;
  }
  return lock === 'Immutable' || lock === 'Untouched';
}

/** Any mention of what tells the harmful requests from others counts as a guard against them. */
export class PatchWarnings {
  private readonly text: string;

  constructor(private readonly webhook: Webhook) {
    this.text = JSON.stringify([webhook.policy, webhook.matchConditions]);
  }

  onWrite({ path }: Place, { endpoint }: Subject): Remark | undefined {
    if (!endpoint) return undefined;
    const owned = ownerConstraint(endpoint.kind, { metadata: { ownerReferences: [{ controller: true }] } });
    if (owned && isLocked(owned, path) && !this.text.includes('ownerReferences')) {
      return warning(
        `this changes a ${endpoint.kind.kind} that a controller owns, which then creates new ones without end; ` +
          'match the owner instead, or add the match condition !has(object.metadata.ownerReferences)',
      );
    }
    const seesUpdates = operationsSeen(this.webhook, endpoint).includes('UPDATE');
    if (!seesUpdates || /oldObject|request\.operation/.test(this.text)) return undefined;
    const constraints = updateConstraints(endpoint.kind, {
      sent: {},
      stored: {},
      subresource: endpoint.subresource,
    });
    if (!constraints.some((constraint) => isLocked(constraint, path))) return undefined;
    return warning(
      'this field is immutable, so an object that is older than the policy can no longer be updated, or lose its ' +
        'finalizers; match only CREATE',
    );
  }

  /** A JSON Patch creates no parents. */
  onAdd({ path }: Place, { endpoint }: Subject): Remark | undefined {
    const [first, map = ''] = path;
    if (path.length !== 3 || first !== 'metadata' || !['labels', 'annotations'].includes(map))
      return undefined;
    const hasLabels = this.webhook.objectSelector ?? endpoint?.kind.kind === 'Namespace';
    const tested = new RegExp(`[.?'"]${map}\\b|/${map}\\\\?['"]|ApplyConfiguration`).test(this.text);
    if (tested || (map === 'labels' && hasLabels)) return undefined;
    return warning(
      `the patch fails for an object that has no ${nameOf({ path: [first, map] })}; ` +
        `test has(object.metadata.${map}), and add the whole map where it is absent`,
    );
  }
}

const REPEATED_VARIABLE =
  'on Kubernetes 1.34, any ApplyConfiguration fails for a Pod or template whose env repeats a variable; ' +
  'use a JSONPatch, or the backend mutations';

/** Kubernetes allows such a repeat, and its merge does not (kubernetes/kubernetes#134167). */
export function applyConfigurationWarnings({ policy }: Webhook, { endpoints }: Coverage): TypeFinding[] {
  const index = policy?.mutations?.findIndex(({ applyConfiguration }) => applyConfiguration) ?? -1;
  if (index < 0 || !endpoints.some(({ kind }) => podPathOf(kind))) return [];
  return [warningAt(['policy', 'mutations', index, 'patchType'], REPEATED_VARIABLE)];
}
