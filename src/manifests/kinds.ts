import { GROUP, KIND } from '../api/webhookset.js';
import type { Manifest } from './parse.js';

/** A file format of the commands `test` and `dev`. No cluster serves it. */
export const TEST_KIND = 'WebhookSetTest';

export const isTest = ({ kind }: Manifest): boolean => kind.toLowerCase() === TEST_KIND.toLowerCase();

/** A set, or what may be a misspelt one. That includes a test. */
export const isSet = ({ apiVersion, kind }: Manifest): boolean =>
  apiVersion.startsWith(`${GROUP}/`) || kind.toLowerCase() === KIND.toLowerCase();
