export { checkWebhook, hasChecks } from './check.js';
export { builtInCatalog, withCrds } from './offline.js';
export type { Report, TypeFinding, Unchecked } from './report.js';
export { mentions } from './subjects.js';
