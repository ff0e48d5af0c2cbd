import { createHmac } from 'node:crypto';

// The API server takes only DNS names as the segments of a Service's path.
const SECRET_SEGMENT = /\/secret\.[0-9a-f]{32}(?![\w./-])/g;

/** Each path gets a secret of its own, so one that leaks opens no other. Replicas of all releases must agree on it. */
export const secretPath = (path: string, key: string): string =>
  `${path}/secret.${createHmac('sha256', key).update(path).digest('hex').slice(0, 32)}`;

/** For a path, or for a message of the API server, which quotes the URL of a call that failed. */
export const withoutPathSecrets = (text: string): string => text.replace(SECRET_SEGMENT, '');
