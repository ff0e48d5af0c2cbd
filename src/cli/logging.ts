import winston from 'winston';
import type { Logger } from '../common/logger.js';
import type { Io } from './io.js';

export const LOG_LEVELS = ['error', 'warn', 'info', 'debug'] as const;

const { format, transports } = winston;

// Messages quote what users wrote, which must not start a line of its own or steer the terminal.
const plain = (text: unknown): string =>
  String(text).replace(/\p{Cc}/gu, (control) => JSON.stringify(control).slice(1, -1));

const readable = format.printf(({ timestamp, level, message, ...fields }) => {
  const pairs = Object.entries(fields).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}=${JSON.stringify(value)}`,
  );
  return [String(timestamp).slice(11, 23), level.padEnd(5), plain(message), ...pairs].join(' ');
});

/** Readable on a terminal, and JSON everywhere else. */
export function createLogger(level: string, stream: Io['stderr']): Logger {
  return winston.createLogger({
    level,
    format: format.combine(format.timestamp(), stream.isTTY ? readable : format.json()),
    transports: [new transports.Stream({ stream })],
  });
}
