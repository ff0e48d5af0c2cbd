import { denialIn } from '../../admission/denials.js';
import { oneLine } from '../../api/shadow.js';
import { messageOf } from '../../common/errors.js';
import { ApiError, hasCode } from '../../kube/transport.js';
import { CALLER_REFUSED } from '../../server/server.js';
import { REACHED } from '../system/handler.js';
import { REACH_WEBHOOK, SYSTEM_NAME } from '../system/manifests.js';

/**
 * Where the API server's call ended. `misdirected` is at another server. `untrusted` is a failed handshake, which a
 * replica causes too while its certificate is being issued.
 */
export type Outcome =
  'reached' | 'refused' | 'blocked' | 'misdirected' | 'untrusted' | 'forbidden' | 'inconclusive';

export interface ReachResult {
  outcome: Outcome;
  /** What answered, or why the client certificate was refused. It is the same from one try to the next. */
  cause?: string;
}

const MAX_CAUSE = 300;

/** In the words of Go's TLS and HTTP clients. The first match counts, and `$1` is what it captured. */
const ANSWERS: [pattern: RegExp, outcome: Outcome, cause: string][] = [
  [/could not find the requested resource/, 'misdirected', 'HTTP 404'],
  [/an error on the server|the server (is|has|was|does|responded|rejected) /, 'misdirected', 'an HTTP error'],
  [/invalid webhook response|couldn't get version\/kind/, 'misdirected', 'no AdmissionReview'],
  [/HTTP response to HTTPS client/, 'misdirected', 'plain HTTP'],
  [/does not look like a TLS handshake/, 'misdirected', 'something other than TLS'],
  [
    /x509: (certificate (?:is valid for|is not valid for any|relies on legacy).*)/s,
    'misdirected',
    'another certificate (x509: $1)',
  ],
  // Without the current time, which the API server adds.
  [
    /x509: (certificate has expired or is not yet valid): current time \S+ is (.*)/s,
    'untrusted',
    'a certificate that it refuses (x509: $1: now is $2)',
  ],
  [/x509: (.*)/s, 'untrusted', 'a certificate that it refuses (x509: $1)'],
  [/remote error: (tls: .*)/s, 'untrusted', 'a refusal of the handshake ($1)'],
];

/** What the dry run's error shows. Only a replica's own denial is a success, and no error means that nobody denied. */
export function reachResultOf(error: unknown): ReachResult {
  if (!(error instanceof ApiError)) return { outcome: 'inconclusive' };
  const message = messageOf(error);
  if (message.includes(REACHED)) return { outcome: 'reached' };
  if (message.includes(CALLER_REFUSED))
    return { outcome: 'refused', cause: new RegExp(`${CALLER_REFUSED} \\(([\\w ]+)\\)`).exec(message)?.[1] };
  const denial = denialIn(message);
  if (denial?.name !== REACH_WEBHOOK) return { outcome: hasCode(error, 403) ? 'forbidden' : 'inconclusive' };
  if (!denial.failed) return { outcome: 'misdirected', cause: "another webhook's denial" };
  for (const [pattern, outcome, cause] of ANSWERS) {
    const found = pattern.exec(message)?.[0];
    if (found) return { outcome, cause: oneLine(found.replace(pattern, cause), MAX_CAUSE) };
  }
  const unrouted = [
    `service "${SYSTEM_NAME}" not found`,
    `no endpoints available for service "${SYSTEM_NAME}"`,
  ];
  return { outcome: unrouted.some((words) => message.includes(words)) ? 'inconclusive' : 'blocked' };
}
