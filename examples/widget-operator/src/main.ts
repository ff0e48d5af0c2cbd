import { parseArgs } from 'node:util';
import winston from 'winston';
import { WidgetOperator } from './operator.js';

const { values: flags } = parseArgs({
  options: {
    host: { type: 'string' },
    port: { type: 'string', default: '8443' },
    'secret-directory': { type: 'string', default: '/tls' },
    'drain-seconds': { type: 'string', default: '5' },
  },
});

const operator = new WidgetOperator({
  address: { host: flags.host, port: Number(flags.port) },
  secretDirectory: flags['secret-directory'],
  drainMs: Number(flags['drain-seconds']) * 1000,
  logger: winston.createLogger({ transports: [new winston.transports.Console()] }),
});

await operator.start();
for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => void operator.stop());
