import { GRANT_KIND } from '../api/tenants/grant.js';
import { TENANT_SET_KIND } from '../api/tenants/set.js';
import { GROUP, KIND } from '../api/webhookset.js';
import type { Manifest } from './parse.js';

/** A file format of the commands `test` and `dev`. No cluster serves it. */
export const TEST_KIND = 'WebhookSetTest';

export const isTest = ({ kind }: Manifest): boolean => kind.toLowerCase() === TEST_KIND.toLowerCase();

export const isTenantSet = ({ kind }: Manifest): boolean =>
  kind.toLowerCase() === TENANT_SET_KIND.toLowerCase();

export const isGrant = ({ kind }: Manifest): boolean => kind.toLowerCase() === GRANT_KIND.toLowerCase();

/** A set, or what may be a misspelt one. That includes a test, a tenant's set and a grant. */
export const isSet = (manifest: Manifest): boolean =>
  manifest.apiVersion.startsWith(`${GROUP}/`) ||
  manifest.kind.toLowerCase() === KIND.toLowerCase() ||
  isTenantSet(manifest) ||
  isGrant(manifest);
