import type { AddressInfo } from 'node:net';
import type { KubeConfig } from '@kubernetes/client-node';
import { type Clock, systemClock } from '../common/clock.js';
import type { Logger } from '../common/logger.js';
import { Caches } from '../kube/caches.js';
import { Client } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { Transport } from '../kube/transport.js';
import { disposeOf, initPlugin } from '../plugins/load.js';
import type { Handler, Plugin } from '../server/plugin.js';
import { Secrecy } from '../server/secrecy.js';
import { type Limits, type Route, WebhookServer } from '../server/server.js';
import { followSecret } from './mounted-secret.js';

/** A handler as it is, or a plugin to initialise with its config. */
export type HostedWebhook = Pick<Route, 'type' | 'observe'> &
  ({ handler: Handler<object> } | { plugin: Plugin; config?: unknown });

export interface HostOptions {
  /** By URL path: the `service.path` of each webhook in the WebhookSet. */
  webhooks: Record<string, HostedWebhook>;
  /** Where the Secret with tls.crt and tls.key is mounted. */
  secretDirectory: string;
  address: { host?: string; port: number };
  logger: Logger;
  /** For `call.schema()`, and for plugins that want a client, caches or schemas. */
  kubeConfig?: KubeConfig;
  /** The text of plugins' flags, by name. */
  flags?: Record<string, string | undefined>;
  /** How long `stop` keeps serving, while the Service stops sending calls here. Default: 5000. */
  drainMs?: number;
  limits?: Partial<Limits>;
  clock?: Clock;
}

export interface WebhookHost {
  address: AddressInfo;
  /** Drains the server, disposes of the handlers, then ends its watches and connections. */
  stop(): Promise<void>;
}

/** Serves webhooks from a mounted Secret. It listens only once every handler is ready. */
export async function hostWebhooks(options: HostOptions): Promise<WebhookHost> {
  const { logger, limits, kubeConfig, flags = {}, drainMs = 5000, clock = systemClock } = options;
  const server = new WebhookServer({ logger, clock, limits });
  const cluster = kubeConfig && connect(kubeConfig, clock, logger);
  const stopped = new AbortController();
  // Keyed, so that a handler that serves several paths is disposed of once.
  const releases = new Map<object, () => Promise<void>>();
  const close = async (): Promise<void> => {
    stopped.abort();
    await Promise.all([...releases.values()].map((release) => release()));
    cluster?.schemas.stop();
    cluster?.client.transport.close();
  };

  const handlerOf = async (webhook: HostedWebhook, log: Logger, secrecy: Secrecy): Promise<Handler> => {
    if ('handler' in webhook) {
      releases.set(webhook.handler, () => disposeOf(webhook.handler, secrecy.logger(log), clock));
      return webhook.handler;
    }
    const { plugin, type, config = {} } = webhook;
    const { handler, release } = await initPlugin(plugin, type, config, {
      ...cluster,
      flags,
      clock,
      logger: log,
      secrecy,
    });
    releases.set(release, release);
    return handler;
  };

  try {
    for (const [path, webhook] of Object.entries(options.webhooks)) {
      if (!path.startsWith('/'))
        throw new TypeError(`the path of a webhook starts with "/", unlike "${path}"`);
      const { type, observe } = webhook;
      const log = logger.child({ webhook: path });
      const secrecy = new Secrecy();
      const handler = await handlerOf(webhook, log, secrecy);
      server.setRoute(path, {
        type,
        handler,
        observe,
        secrecy,
        revision: 'ok',
        logger: log,
        schemas: cluster?.schemas,
      });
    }
    const following = { clock, logger, signal: stopped.signal };
    await followSecret(options.secretDirectory, (pair) => server.setCertificate('*', pair), following);
    let stopping: Promise<void> | undefined;
    return {
      address: await server.listen(options.address),
      stop: () => (stopping ??= server.drain(drainMs).finally(close)),
    };
  } catch (error) {
    await close();
    throw error;
  }
}

function connect(
  config: KubeConfig,
  clock: Clock,
  logger: Logger,
): { client: Client; caches: Caches; schemas: Discovery } {
  const caches = new Caches({ client: new Client(new Transport(config, clock)), clock, logger });
  const { client } = caches;
  return { client, caches, schemas: new Discovery({ client, caches, clock, logger }) };
}
