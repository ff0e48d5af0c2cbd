export { checkWebhook, hasChecks } from './check.js';
export { addedMistakes, describeMistakes } from './mistakes.js';
export { builtInCatalog, withCrds } from './offline.js';
export { ofOtherSet, podOnlyStepWarnings } from './pod-only-steps.js';
export { isWarning, type Report, type TypeFinding, type Unchecked, warningAt } from './report.js';
export { mentions } from './subjects.js';
export { expiredExceptions } from './exceptions.js';
