import { GRANT_KIND, GRANT_PLURAL, type WebhookGrant } from '../api/tenants/grant.js';
import { type NamespacedWebhookSet, TENANT_SET_KIND, TENANT_SET_PLURAL } from '../api/tenants/set.js';
import { API_VERSION } from '../api/webhookset.js';
import { resource } from './resources.js';

export const tenantSets = resource<NamespacedWebhookSet>(API_VERSION, TENANT_SET_KIND, TENANT_SET_PLURAL);
export const webhookGrants = resource<WebhookGrant>(API_VERSION, GRANT_KIND, GRANT_PLURAL);
