import { inspect } from 'node:util';
import { errorFields } from '../../common/errors.js';
import { printJson } from '../../common/json.js';
import type { LogFields, Logger } from '../../common/logger.js';
import type { Channel } from './channel.js';
import { cut, LONGEST_LINE, type LogQuota } from './quota.js';

const LEVELS = ['error', 'warn', 'info', 'debug'] as const;
type Level = (typeof LEVELS)[number];

/** The main thread alone writes the log, so that no two lines mix. */
export interface LogSink {
  log(level: Level, entry: string): void;
}

export const logSink = (logger: Logger): LogSink => ({
  log(level, entry) {
    try {
      logger[level](...(JSON.parse(entry) as [string, LogFields]));
    } catch {
      // winston throws on some fields, such as a `message` that has no text form. That must not end the process.
      logger[level](entry);
    }
  },
});

/** A plugin may pass an Error as the message, as the fields or among them. JSON would print it as `{}`. */
function entryOf(message: unknown, fields: unknown, bound: LogFields): string {
  const text = message instanceof Error ? message.message : (message as string);
  const error = [fields, message].find((value) => value instanceof Error);
  const all = { ...bound, ...(error && errorFields(error)), ...(fields as LogFields) };
  return printEntry(text, withErrorsShown(all, ERROR_DEPTH) as LogFields);
}

/** Deep enough for `{ results: [{ reason: error }] }`. */
const ERROR_DEPTH = 4;

function withErrorsShown(value: unknown, depth: number): unknown {
  if (value instanceof Error) {
    const { error: message, ...rest } = errorFields(value);
    return { message, ...rest };
  }
  if (depth === 0 || typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => withErrorsShown(item, depth - 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, withErrorsShown(item, depth - 1)]),
  );
}

/** As JSON, since a plugin may log what cannot be cloned, such as a draft or a function. */
function printEntry(message: string, fields: LogFields): string {
  try {
    return printJson([message, fields]);
  } catch {
    const shown = Object.entries(fields).map(([key, value]) => [
      key,
      typeof value === 'string' ? value : inspect(value),
    ]);
    return JSON.stringify([String(message), Object.fromEntries(shown)]);
  }
}

/** An entry that is too long keeps its start, as text. */
const shortened = (entry: string): string =>
  entry.length > LONGEST_LINE ? JSON.stringify(['An entry was too long', { entry: cut(entry) }]) : entry;

/** A logger for a worker thread. It sends nothing less severe than `least`. */
export function threadLogger(
  main: Pick<Channel<LogSink>, 'notify'>,
  least: string,
  quota?: LogQuota,
  bound: LogFields = {},
): Logger {
  const send = (level: Level, print: () => string): void => {
    const entry = quota ? quota.take(() => shortened(print())) : print();
    if (entry !== undefined) main.notify('log', level, entry);
  };
  const at = (level: Level): Logger['info'] =>
    LEVELS.indexOf(level) > LEVELS.indexOf(least as Level)
      ? () => undefined
      : (message, fields) => send(level, () => entryOf(message, fields, bound));
  return {
    error: at('error'),
    warn: at('warn'),
    info: at('info'),
    debug: at('debug'),
    child: (fields) => threadLogger(main, least, quota, { ...bound, ...fields }),
  };
}
