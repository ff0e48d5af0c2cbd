// The API server's counters of admission and conversion. Under failurePolicy Ignore a failure looks like consent,
// and only these tell the two apart.

/** Values by series, as /metrics prints them. */
export type Counters = Map<string, number>;

/** The increase of one series. */
export interface Count {
  /**
   * - `failed`: a call or an expression failed, in a way that may have let the request pass.
   * - `conditionFailed`: a match condition failed. The API server counts that even if another is false, and skips the
   * webhook.
   */
  event: 'ran' | 'failed' | 'conditionFailed';
  of: 'MutatingWebhook' | 'ValidatingWebhook' | 'policy' | 'conversion';
  /** Of the webhook's entry, the policy or the CRD. */
  name: string;
  operation?: string;
  times: number;
}

type Labels = Partial<Record<string, string>>;

export const labelsIn = (series: string): Labels =>
  Object.fromEntries(
    [...series.matchAll(/(\w+)="([^"]*)"/g)].map(([, key = '', text]) => [key, text] as const),
  );

const EVENTS: Record<string, (labels: Labels) => Count['event']> = {
  admission_webhook_request_total: () => 'ran',
  admission_webhook_fail_open_count: () => 'failed',
  admission_match_condition_evaluation_errors_total: () => 'conditionFailed',
  // A validating policy's `allow` is counted only after an error.
  validating_admission_policy_check_total: (labels) =>
    labels.enforcement_action === 'allow' ? 'failed' : 'ran',
  mutating_admission_policy_check_total: (labels) => (labels.error_type === 'no_error' ? 'ran' : 'failed'),
  crd_conversion_webhook_duration_seconds_count: () => 'ran',
};
const SERIES = new RegExp(`^(apiserver_(?:${Object.keys(EVENTS).join('|')})\\{.*\\}) (\\S+)$`, 'gm');

export const countersIn = (metrics: string): Counters =>
  new Map([...metrics.matchAll(SERIES)].map(([, series = '', value]) => [series, Number(value)]));

function ownerOf({
  crd_name,
  policy,
  kind = 'webhook',
  type,
  name = '',
}: Labels): Pick<Count, 'of' | 'name'> {
  if (crd_name) return { of: 'conversion', name: crd_name };
  if (policy ?? kind !== 'webhook') return { of: 'policy', name: policy ?? name };
  return { of: type === 'admit' ? 'MutatingWebhook' : 'ValidatingWebhook', name };
}

/** What happened between two readings of one API server. */
export const countsBetween = (before: Counters | undefined, after: Counters): Count[] =>
  [...after].flatMap(([series, value]) => {
    const times = value - (before?.get(series) ?? 0);
    const eventOf = EVENTS[series.slice('apiserver_'.length, series.indexOf('{'))];
    if (times <= 0 || !eventOf) return [];
    const labels = labelsIn(series);
    return { event: eventOf(labels), ...ownerOf(labels), operation: labels.operation, times };
  });

export const isFailure = ({ event }: Count): boolean => event === 'failed' || event === 'conditionFailed';
