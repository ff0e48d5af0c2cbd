import type { Manifest } from './parse.js';

/** A file format of the commands `test` and `dev`. No cluster serves it. */
export const TEST_KIND = 'WebhookSetTest';

export const isTest = ({ kind }: Manifest): boolean => kind.toLowerCase() === TEST_KIND.toLowerCase();
