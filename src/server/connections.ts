import type { Socket } from 'node:net';
import { memoize } from '../common/memo.js';

export interface Connection {
  readonly key: string;
  readonly socket: Socket;
  /** Its calls in flight. */
  calls: number;
  /** The number of its latest call among all. Zero if it has never called a webhook. */
  lastCall: number;
}

// A TLS socket does not tell which plain one it wraps.
const keyOf = (socket: Socket): string =>
  `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress}`;

/** Keeps at most `limit` connections. Refusing new ones would let idle ones shut the API server out, so one of those goes. */
export class Connections {
  private readonly open = new Map<string, Connection>();
  private readonly behind = memoize((socket: Socket) => this.open.get(keyOf(socket)));
  private calls = 0;

  constructor(private readonly limit: number) {}

  add(socket: Socket): void {
    const key = keyOf(socket);
    if (!socket.remoteAddress || (this.open.size >= this.limit && !this.closeIdlest()))
      return void socket.destroy();
    this.open.set(key, { key, socket, calls: 0, lastCall: 0 });
    socket.on('close', () => this.open.get(key)?.socket === socket && this.open.delete(key));
  }

  /** Counts a call. The caller takes it off `calls` when it ends. */
  use(socket: Socket): Connection | undefined {
    const connection = this.behind(socket);
    if (!connection) return undefined;
    connection.calls++;
    connection.lastCall = ++this.calls;
    return connection;
  }

  closeAll(): void {
    for (const { socket } of this.open.values()) socket.destroy();
  }

  /** One that has never called goes first. But a few of those may be the API server's, in their handshake. */
  private closeIdlest(): boolean {
    let oldestUnused: Connection | undefined;
    let idlest: Connection | undefined;
    let unused = 0;
    for (const connection of this.open.values()) {
      if (connection.lastCall === 0) {
        oldestUnused ??= connection;
        unused++;
      } else if (connection.calls === 0 && (!idlest || connection.lastCall < idlest.lastCall))
        idlest = connection;
    }
    const closed = unused > this.limit / 4 ? oldestUnused : (idlest ?? oldestUnused);
    closed?.socket.destroy();
    return closed !== undefined && this.open.delete(closed.key);
  }
}
