// The entry point of a plugin module's thread.
import { Console } from 'node:console';
import { inspect } from 'node:util';
import { workerData } from 'node:worker_threads';
import { systemClock as clock } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { connectHandlers } from '../../operator/cluster.js';
import type { ModuleOwner } from '../../operator/modules/protocol.js';
import { ModuleWorker } from '../../operator/modules/worker.js';
import { Channel } from '../../operator/threads/channel.js';
import { threadLogger } from '../../operator/threads/log.js';
import type { ThreadData } from '../../operator/threads/thread.js';
import { PluginError } from '../../plugins/load.js';
import type { Plugin } from '../../server/plugin.js';
import { Secrecy, WITHHELD, withheldError } from '../../server/secrecy.js';
import { loadModule } from '../../plugins/code/load.js';
import { lazyAccess } from '../../kube/kubeconfig/access.js';
import type { PluginSettings } from './start.js';

const { port, settings, seenSecret } = workerData as ThreadData<PluginSettings>;
const { source, flags, credentials, logLevel } = settings;
const main = new Channel<ModuleOwner>(port);
const logger = threadLogger(main, logLevel);
const secrecy = new Secrecy(seenSecret);
for (const stream of [process.stdout, process.stderr])
  secrecy.guard(stream, () =>
    logger.info(`The plugin wrote to the console; ${WITHHELD}`, { module: source.name }),
  );
// A thread that only describes its module may be a command's, whose standard output is a report.
if (!credentials) globalThis.console = new Console(process.stderr);

// Code that can never load refuses each webhook. After any other failure this never settles: the main thread ends
// this one, and with it every call.
const plugins = new Promise<Plugin[]>((resolve, refuse) => {
  loadModule(source).then(resolve, (error) =>
    error instanceof PluginError ? refuse(error) : main.notify('cannotLoad', messageOf(error)),
  );
});
plugins.catch(() => undefined);
const cluster = credentials && connectHandlers(lazyAccess(credentials, process.env), clock, logger);
main.offer(new ModuleWorker(plugins, { ...cluster, flags, clock, logger, secrecy }));

// What a plugin throws from a timer or a stray promise is logged, and its other calls go on.
process.on('uncaughtException', (error) =>
  logger.error('Uncaught exception', {
    module: source.name,
    error: secrecy.hasSeenSecret ? withheldError(error) : inspect(error),
  }),
);
