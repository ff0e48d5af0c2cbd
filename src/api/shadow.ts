import * as z from 'zod';
import { digest } from '../common/digest.js';
import { text } from './fields.js';

/** `audit` sends its dry runs as this field manager, which webhooks and policies see in `request.options`. */
export const AUDIT_FIELD_MANAGER = 'webhookset-audit';

/**
 * A mutating policy in Shadow acts only on dry runs by this field manager, given its `SET/NAME`. With one for each
 * policy, `audit` can tell their changes apart, and no verdict is on an object that a shadow has changed.
 */
export const auditFieldManagerFor = (webhook: string): string => `${AUDIT_FIELD_MANAGER}-${digest(webhook)}`;

export const MAX_RECENT = 10;
export const MAX_RECENT_MESSAGE = 256;
const MAX_WARNING_MESSAGE = 512;

const DNS_LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const LABEL_NAME = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';

export const mode = z.enum(['Enforce', 'Shadow']);

export const enforceIn = z.strictObject({
  key: text(317)
    .regex(new RegExp(`^(${DNS_LABEL}(\\.${DNS_LABEL})*/)?${LABEL_NAME}$`), 'must be a label key')
    .describe("The namespace's label."),
  values: z
    .array(text(63).regex(new RegExp(`^(${LABEL_NAME})?$`), 'must be a label value'))
    .min(1)
    .max(256)
    .describe('The values of that label for which the webhook is enforced.'),
});

export const isShadow = (webhook: { mode?: z.infer<typeof mode> }): boolean => webhook.mode === 'Shadow';

const count = z.int().meta({ format: 'int64' });

const recent = z.strictObject({
  time: text(64).meta({ format: 'date-time' }).optional().describe('When it was judged.'),
  kind: text(63).describe("The object's kind."),
  namespace: text(63).optional().describe('Its namespace.'),
  name: text(253).optional().describe('Its name, or the prefix of a generated one.'),
  verdict: z.enum(['Deny', 'Mutate', 'Error']).describe('What the webhook would have done.'),
  message: text(MAX_RECENT_MESSAGE)
    .optional()
    .describe('The denial, the changed paths or the error. Absent for a Secret.'),
});
export type Recent = z.infer<typeof recent>;

export const shadowStatus = z.strictObject({
  since: text(64).meta({ format: 'date-time' }).describe('When the counts started. An edit restarts them.'),
  revision: text(16).optional().describe('An opaque id of the spec that is counted.'),
  calls: count.describe('The requests that it saw, without dry runs.'),
  denied: count.describe('Those that it would have denied.'),
  mutated: count.describe('Those that it would have changed.'),
  failed: count.describe('Those for which its backend failed, timed out or answered nonsense.'),
  dropped: count.describe('Those that its backend was not asked about, because the queue was full.'),
  recent: z
    .array(recent)
    .max(MAX_RECENT)
    .optional()
    .describe('The latest requests that were denied, changed or failed, newest first.'),
});
export type ShadowStatus = z.infer<typeof shadowStatus>;

export type Counts = Omit<ShadowStatus, 'since' | 'revision'>;
export const NO_COUNTS: Readonly<Counts> = { calls: 0, denied: 0, mutated: 0, failed: 0, dropped: 0 };

/** What one replica has counted for one version of a webhook, and not yet written. */
export interface Tally {
  set: string;
  webhook: string;
  revision: string;
  counts: Counts;
}

export function addCounts(earlier: Counts, later: Counts): Counts {
  const recent = [...(later.recent ?? []), ...(earlier.recent ?? [])]
    .sort((a, b) => (b.time ?? '').localeCompare(a.time ?? ''))
    .slice(0, MAX_RECENT);
  return {
    calls: earlier.calls + later.calls,
    denied: earlier.denied + later.denied,
    mutated: earlier.mutated + later.mutated,
    failed: earlier.failed + later.failed,
    dropped: earlier.dropped + later.dropped,
    ...(recent.length > 0 && { recent }),
  };
}

export type Verdict = 'Allow' | 'Deny' | 'Mutate' | 'Error';

/** What a called shadow tells a dry run. `Allow` is sent only to `audit`, as proof that the shadow was called. */
export interface ShadowWarning {
  /** `SET/NAME`. */
  webhook: string;
  verdict: Verdict;
  message: string;
}

/** One line of at most `max` characters. The API server drops a warning that holds a control character. */
export function oneLine(message: string, max: number): string {
  const line = message
    .slice(0, 4 * max)
    .replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, ' ')
    .trim();
  return (line.length > max ? `${line.slice(0, max - 1)}…` : line).replace(/\p{Cs}/gu, '\uFFFD');
}

/**
 * Once a response has 4,096 characters of warnings, the API server cuts each to 256 and drops the later ones.
 * The name and the verdict come first, so that they survive the cut.
 */
export function printShadowWarning({ webhook, verdict, message }: ShadowWarning): string {
  const line = oneLine(message, MAX_WARNING_MESSAGE);
  return `shadow ${webhook}: ${verdict}${line && `: ${line}`}`;
}

/** A warning of the shadowed backend itself. Its prefix keeps it from being read as a verdict. */
export const printBackendWarning = (webhook: string, warning: string): string =>
  `shadow ${webhook} would warn: ${oneLine(warning, MAX_WARNING_MESSAGE)}`;

const WARNING = /^shadow ([-a-z0-9.]+\/[-a-z0-9]+): (Allow|Deny|Mutate|Error)(?:: (.*))?$/;

/** Takes the text of one warning, without the code and quotes of its header. Undefined for any other warning. */
export function parseShadowWarning(warning: string): ShadowWarning | undefined {
  const [, webhook, verdict, message = ''] = WARNING.exec(warning) ?? [];
  return webhook ? { webhook, verdict: verdict as Verdict, message } : undefined;
}
