import type { Webhook } from '../../api/webhook.js';
import type { TriedHandler } from '../../model/acceptance/handler.js';
import type { Refusal } from '../../plugins/load.js';
import type { PemPair } from '../../server/server.js';

/** The user's server behind a shadow. */
export interface Upstream {
  /** The name that its certificate must have. */
  serverName: string;
  /** For the Host header. */
  authority: string;
  path: string;
  /** In PEM. Empty for the system's roots. */
  caBundle: string;
  endpoints: { host: string; port: number }[];
  /** Why it has no endpoints. */
  problem?: string;
}

/** One version of a hosted webhook, or of a shadow of a user's server. */
export interface HostedVersion {
  set: string;
  path: string;
  revision: string;
  webhook: Webhook;
  upstream?: Upstream;
}

/** The side of a replica that answers calls, as the controllers see it. All that passes is plain data, in order. */
export interface Serving {
  /** Tries the webhook's handler and drops it again. `inUse` is as for `judgeHandler`. */
  check(webhook: Webhook, inUse?: boolean): Promise<TriedHandler>;
  /** Starts the handler of a plain path. If that is refused, the one before it keeps answering. */
  serve(version: HostedVersion): Promise<Refusal | undefined>;
  withdraw(path: string): void;
  /** Takes calls at this path, for the handler of its plain form. A handler answers nowhere else. */
  openPath(path: string): void;
  closePath(path: string): void;
  setCertificate(serverName: string, pair: PemPair): void;
  deleteCertificate(serverName: string): void;
}
