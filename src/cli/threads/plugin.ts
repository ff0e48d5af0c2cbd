// The entry point of a plugin module's thread.
import { Console } from 'node:console';
import { Writable } from 'node:stream';
import { inspect } from 'node:util';
import { workerData } from 'node:worker_threads';
import { systemClock as clock } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { connectHandlers, type HandlerCluster } from '../../operator/cluster.js';
import type { Connectable, ModuleOwner } from '../../operator/modules/protocol.js';
import { ModuleWorker, type WorkerEnvironment } from '../../operator/modules/worker.js';
import { Channel } from '../../operator/threads/channel.js';
import { ownProcFolder } from '../../operator/threads/faults.js';
import { threadLogger } from '../../operator/threads/log.js';
import { LogQuota } from '../../operator/threads/quota.js';
import type { ThreadData } from '../../operator/threads/thread.js';
import { PluginError } from '../../plugins/load.js';
import { kindName } from '../../schema/catalog.js';
import type { Schema, SchemaSource } from '../../schema/schema.js';
import type { Plugin } from '../../server/plugin.js';
import { Secrecy, WITHHELD, withheldError } from '../../server/secrecy.js';
import { traceToSource } from '../../plugins/code/lines.js';
import { type BuiltModule, loadModule } from '../../plugins/code/load.js';
import { type Credentials, lazyAccess } from '../../kube/kubeconfig/access.js';
import { cachesHolding } from '../../testing/caches.js';
import { letHeapShrink } from '../heap.js';
import type { PluginSettings } from './start.js';

const { port, settings, seenSecret } = workerData as ThreadData<PluginSettings>;
const { source, flags, credentials, forCommand, logLevel } = settings;
const main = new Channel<ModuleOwner>(port);
main.notify('started', ownProcFolder());
const quota = new LogQuota(settings.logQuota);
const logger = threadLogger(main, logLevel, quota);
const secrecy = new Secrecy(seenSecret);
for (const stream of [process.stdout, process.stderr]) {
  quota.guard(stream);
  secrecy.guard(stream, () =>
    logger.info(`The plugin wrote to the console; ${WITHHELD}`, { module: source.name }),
  );
}
if (!credentials) {
  // A command's standard output is its report. The thread's own streams would lose what precedes an endless loop.
  const write = (text: Buffer, _: unknown, done: () => void): void => {
    main.notify('print', String(text));
    done();
  };
  const stream = new Writable({ write });
  quota.guard(stream);
  globalThis.console = new Console(stream);
}

function beforeRun(built?: BuiltModule): void {
  if (built) traceToSource(built.url, built.code);
  main.notify('running');
}

// Code that can never load refuses each webhook. After any other failure this never settles: the main thread ends
// this one, and with it every call.
const plugins = new Promise<Plugin[]>((resolve, refuse) => {
  loadModule(source, beforeRun).then(resolve, (error) =>
    error instanceof PluginError ? refuse(error) : main.notify('cannotLoad', messageOf(error)),
  );
});
plugins.catch(() => undefined);
const connect = (given: Credentials): HandlerCluster =>
  connectHandlers(lazyAccess(given, process.env), clock, logger);

if (forCommand) {
  // The command knows the CRDs in its files, too.
  const known = new Map<string, Promise<Schema | undefined>>();
  const schemaOf: SchemaSource['schemaOf'] = (kind) => {
    const schema = known.get(kindName(kind)) ?? main.call('schemaOf', kind);
    known.set(kindName(kind), schema);
    return schema;
  };
  const schemas: SchemaSource = { schemaOf, definitionOf: (kind) => main.call('definitionOf', kind) };
  const environment: WorkerEnvironment = { flags, clock, logger, schemas, direct: true };
  main.offer(new ModuleWorker(plugins, environment));
  main.offer({
    connect(given) {
      if (!environment.client) Object.assign(environment, connect(given), { schemas });
    },
    fillCaches: (objects) => void (environment.caches = cachesHolding(objects)),
  } satisfies Connectable);
} else {
  main.offer(
    new ModuleWorker(plugins, { ...(credentials && connect(credentials)), flags, clock, logger, secrecy }),
  );
  letHeapShrink();
  // What a plugin throws from a timer or a stray promise is logged, and its other calls go on.
  process.on('uncaughtException', (error) =>
    logger.error('Uncaught exception', {
      module: source.name,
      error: secrecy.hasSeenSecret ? withheldError(error) : inspect(error),
    }),
  );
}
