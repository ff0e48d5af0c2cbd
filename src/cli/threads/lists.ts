// The entry point of the thread that converts long lists by rules.
import { workerData } from 'node:worker_threads';
import { Channel } from '../../operator/threads/channel.js';
import { ListWorker } from '../../operator/threads/lists.js';
import type { ThreadData } from '../../operator/threads/thread.js';
import type { SchemaSource } from '../../schema/schema.js';

const main = new Channel<SchemaSource>((workerData as ThreadData<undefined>).port);
main.offer(new ListWorker({ schemaOf: (kind) => main.call('schemaOf', kind) }));
