import * as z from 'zod';

const texts = z.record(z.string(), z.string()).default({});

/** The API server refuses any object whose label or annotation is a bare `true` or `1`. */
export const LABELLED = { labels: texts, annotations: texts };
