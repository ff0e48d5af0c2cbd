import type { Conversion } from '../../api/conversion.js';
import type { Cancel, Clock } from '../../common/clock.js';
import { Limiter } from '../../common/limiter.js';
import { conversionHandler } from '../../conversion/handler.js';
import { kindName } from '../../schema/catalog.js';
import type { Schema, SchemaSource } from '../../schema/schema.js';
import { partOf } from '../../server/list.js';
import { replyTo } from '../../server/reply.js';
import type { Offloaded, Reply, Route } from '../../server/route.js';
import type { Thread } from './thread.js';

interface OpenList {
  route: Route;
  /** One batch at a time. Or all that were sent ahead would be parsed while the first waits for its schemas. */
  turns: Limiter;
}

/** Converts batches of long lists by their rules, on a thread of its own. */
export class ListWorker {
  private readonly lists = new Map<number, OpenList>();

  constructor(private readonly main: SchemaSource) {}

  open(list: number, conversion: Conversion): void {
    // One list is converted by one state of its CRD.
    const known = new Map<string, Promise<Schema | undefined>>();
    const schemaOf: SchemaSource['schemaOf'] = (kind) => {
      const schema = known.get(kindName(kind)) ?? this.main.schemaOf(kind);
      known.set(kindName(kind), schema);
      return schema;
    };
    const handler = conversionHandler(conversion, { schemaOf });
    this.lists.set(list, { route: { type: 'Conversion', handler, revision: '' }, turns: new Limiter(1) });
  }

  answer(list: number, review: ArrayBuffer, first: boolean): Promise<ArrayBuffer | Reply> {
    const { route, turns } = this.lists.get(list) as OpenList;
    // Its depth was counted as it arrived.
    return turns.run(async () => partOf(await replyTo(Buffer.from(review), route, Infinity), first));
  }

  close(list: number): void {
    this.lists.delete(list);
  }
}

export type ListThread = Thread<Pick<ListWorker, 'open' | 'answer' | 'close'>>;

const IDLE = 60_000;

/** Runs a ListWorker while there are long lists. A crash fails the lists in hand, and the next starts another. */
export class Lists {
  private thread?: ListThread;
  private open = 0;
  private lastId = 0;
  private cancelStop?: Cancel;

  constructor(
    private readonly start: () => ListThread,
    private readonly schemas: SchemaSource,
    private readonly clock: Clock,
  ) {}

  offload(conversion: Conversion): Offloaded {
    const { channel } = this.running();
    const list = ++this.lastId;
    this.open++;
    this.cancelStop?.();
    channel.notify('open', list, conversion);
    return {
      answer: (review, first) => channel.call('answer', list, review, first),
      close: () => {
        channel.notify('close', list);
        if (--this.open === 0) this.cancelStop = this.clock.after(IDLE, () => this.stop());
      },
    };
  }

  stop(): void {
    this.cancelStop?.();
    this.thread?.stop();
  }

  private running(): ListThread {
    if (this.thread && !this.thread.ended.aborted) return this.thread;
    this.thread = this.start();
    this.thread.channel.offer({ schemaOf: (kind) => this.schemas.schemaOf(kind) } satisfies SchemaSource);
    return this.thread;
  }
}
