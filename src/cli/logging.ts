import winston from 'winston';
import type { Logger } from '../common/logger.js';
import type { Io } from './io.js';
import { printable } from '../common/terminal.js';

export const LOG_LEVELS = ['error', 'warn', 'info', 'debug'] as const;

const { format, transports } = winston;

const readable = format.printf(({ timestamp, level, message, ...fields }) => {
  const pairs = Object.entries(fields).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}=${JSON.stringify(value)}`,
  );
  const line = [String(timestamp).slice(11, 23), level.padEnd(5), String(message), ...pairs].join(' ');
  // Messages quote what users wrote, which must not start a line of its own.
  return printable(line).replaceAll('\n', '\\n');
});

/** Readable on a terminal, and JSON everywhere else. */
export function createLogger(level: string, stream: Io['stderr']): Logger {
  return winston.createLogger({
    level,
    format: format.combine(format.timestamp(), stream.isTTY ? readable : format.json()),
    transports: [new transports.Stream({ stream })],
  });
}
