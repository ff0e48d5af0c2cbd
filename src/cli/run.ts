import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { hostname } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { duration, parseDuration } from '../api/duration.js';
import { dnsName, text } from '../api/fields.js';
import { containerBudget, moduleLimitsOf } from '../common/budget.js';
import { type Clock, systemClock } from '../common/clock.js';
import { ClusterClock } from '../common/cluster-clock.js';
import { messageOf } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import { CONTROLLERS } from '../controllers/catalog.js';
import type { ListenAddress } from '../operator/health.js';
import { startReplica } from '../operator/replica.js';
import { operatorPlugins } from '../plugins/builtin.js';
import { type Named, selectControllers } from '../runtime/registry.js';
import type { Callers } from '../server/server.js';
import { letHeapShrink } from './heap.js';
import type { Io } from './io.js';
import { createLogger, LOG_LEVELS } from './logging.js';
import {
  addInstallationOptions,
  checkedBy,
  kubeconfigOption,
  pluginCodeOption,
  pluginOption,
} from './options.js';
import { addPluginFlags, type PluginArguments } from './plugin-flags.js';
import { lazyAccess } from '../kube/kubeconfig/access.js';
import { pluginThreads, startControlThread, startListThread } from './threads/start.js';

interface RunOptions {
  kubeconfig?: string;
  namespace: string;
  serviceAccount: string;
  identity?: string;
  logLevel: string;
  webhookAddress: ListenAddress;
  healthAddress: ListenAddress;
  externalAddress?: Required<ListenAddress>;
  controllers: Named[];
  drainTime: string;
  paramKindDelay: string;
  clientCa?: string;
  allowPluginCode?: boolean;
}

function listenAddress(text: string): ListenAddress {
  const [, bracketed, host, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535 || (bracketed && !isIPv6(bracketed))) {
    throw new InvalidArgumentError('must be HOST:PORT, or :PORT for every interface');
  }
  return { host: bracketed ?? (host || undefined), port: Number(port) };
}

function reachableAddress(text: string): Required<ListenAddress> {
  const { host = '', port } = listenAddress(text);
  if (port === 0 || !dnsName.safeParse(host).success) {
    throw new InvalidArgumentError('must be HOST:PORT, with a lower-case DNS name or an IPv4 address');
  }
  return { host, port };
}

function controllerList(list: string): Named[] {
  try {
    return selectControllers(
      CONTROLLERS,
      list
        .split(',')
        .map((name) => name.trim())
        .filter(Boolean),
    );
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

const controllerHelp = (): string =>
  [
    '',
    'Controllers:',
    ...CONTROLLERS.map(
      ({ name, aliases, description }) =>
        `  ${name.padEnd(31)} ${description} (alias: ${aliases.join(', ')})`,
    ),
  ].join('\n');

/** `plugins` are inspected before the command line is parsed, because they add flags to it. */
export function addRunCommand(program: Command, io: Io, plugins: PluginArguments): void {
  const command = addInstallationOptions(program.command('run'), io.env)
    .description('run the operator')
    .addOption(kubeconfigOption("the pod's service account"))
    .option(
      '--identity <name>',
      "this replica's name in Leases and status (default: the pod's name)",
      checkedBy(text(128).min(1)),
    )
    .addOption(
      new Option('--log-level <level>', 'the least severe level to log').choices(LOG_LEVELS).default('info'),
    )
    .addOption(
      new Option('--webhook-address <host:port>', 'where hosted webhooks listen')
        .argParser(listenAddress)
        .default({ port: 9443 }, ':9443'),
    )
    .addOption(
      new Option('--health-address <host:port>', 'where /healthz, /readyz and /metrics listen')
        .argParser(listenAddress)
        .default({ port: 8081 }, ':8081'),
    )
    .option(
      '--client-ca <file>',
      'take admission reviews only from callers with a client certificate of these CAs',
      checkedBy(text(4096).min(1)),
    )
    .option(
      '--external-address <host:port>',
      'how the API server reaches an operator outside the cluster',
      reachableAddress,
    )
    .addOption(
      new Option('--controllers <list>', 'comma-separated: * for all, NAME to add one, -NAME to remove one')
        .argParser(controllerList)
        .default(CONTROLLERS, '*'),
    )
    .option(
      '--drain-time <duration>',
      'how long hosted webhooks keep answering after SIGTERM',
      checkedBy(duration('0s')),
      '5s',
    )
    .option(
      '--param-kind-delay <duration>',
      "how long a policy waits for the API servers to learn of its paramKind's new CRD",
      checkedBy(duration('0s')),
      '32s',
    )
    .addOption(pluginOption())
    .addOption(pluginCodeOption("run the plugin.code of sets, with the operator's rights"))
    .addHelpText('after', controllerHelp());
  addPluginFlags(command, plugins);
  command.action((options: RunOptions) => run(options, plugins, io));
}

async function followClientCa(
  file: string | undefined,
  options: { clock: Clock; logger: Logger; signal: AbortSignal },
): Promise<Callers | undefined> {
  if (file === undefined) return undefined;
  // Only on demand, so that this thread otherwise does without the ASN.1 library.
  const { ClientCa } = await import('../operator/client-ca.js');
  return ClientCa.follow(file, options);
}

/** Answers calls on this thread, and runs the controllers on another, until a signal comes or that thread crashes. */
async function run(options: RunOptions, { modules, flags }: PluginArguments, io: Io): Promise<void> {
  const { kubeconfig, namespace, serviceAccount, externalAddress, logLevel, drainTime } = options;
  const logger = createLogger(logLevel, io.stderr);
  const identity = options.identity ?? io.env.POD_NAME ?? `${hostname()}-${randomBytes(3).toString('hex')}`;
  const controllers = options.controllers.map(({ name }) => name);
  const stopped = new AbortController();
  const clock = new ClusterClock(systemClock);
  const callers = await followClientCa(options.clientCa, { clock, logger, signal: stopped.signal });
  const verifiesCallers = callers !== undefined;
  letHeapShrink();
  const thread = startControlThread(
    {
      kubeconfig,
      namespace,
      serviceAccount,
      externalAddress,
      verifiesCallers,
      drainTime: parseDuration(drainTime),
      paramKindDelay: parseDuration(options.paramKindDelay),
      moduleLimits: options.allowPluginCode ? moduleLimitsOf(containerBudget(), modules.length) : undefined,
      identity,
      controllers,
      logLevel,
    },
    logger,
  );
  void thread.crashed.then(({ message, trace }) => {
    logger.error('The controllers have crashed', { error: message, stack: trace });
    io.exitCode = 1;
  });
  try {
    const registry = new Registry();
    collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
    const credentials = await thread.connect();
    const ending = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT'), thread.crashed]);
    const replica = await startReplica({
      callers,
      webhookAddress: options.webhookAddress,
      healthAddress: options.healthAddress,
      access: lazyAccess(credentials, io.env),
      plugins: operatorPlugins(namespace),
      flags,
      modules,
      allowPluginCode: options.allowPluginCode,
      startModule: pluginThreads({ flags, credentials, logLevel }, logger),
      startListThread: () => startListThread(logger),
      control: thread.control,
      clock,
      logger,
      registry,
    });
    await ending;
    logger.info('Draining', { drainTime });
    await replica.stop(parseDuration(drainTime));
  } finally {
    stopped.abort();
    thread.stop();
  }
}
