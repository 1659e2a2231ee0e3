import type { IncomingMessage } from 'node:http';
import { Socket } from 'node:net';

interface Exchange {
  readonly request: IncomingMessage;
  readonly onHangUp: () => void;
}

const connections = new WeakMap<Socket, Connection>();

/**
 * Keeps a client's hang-up from the app until the returned function is called. Node, Nest, Fastify
 * and `pipeline()` each cancel work when a connection closes, and all learn of it from its socket.
 */
export function deferHangUp(request: IncomingMessage, onHangUp: () => void): () => void {
  const { socket, httpVersionMajor } = request;
  if (httpVersionMajor !== 1 || !(socket instanceof Socket) || socket.destroyed) {
    return () => undefined;
  }
  const connection = connections.get(socket) ?? new Connection(socket);
  connections.set(socket, connection);
  return connection.keepOpenFor({ request, onHangUp });
}

/** A socket, which several pipelined requests may share. */
class Connection {
  private readonly exchanges = new Set<Exchange>();
  private hangUp?: { error?: Error };

  constructor(private readonly socket: Socket) {
    const end = socket.end.bind(socket) as (...args: unknown[]) => Socket;
    const destroy = socket.destroy.bind(socket) as (...args: unknown[]) => Socket;
    socket.end = (...args: unknown[]) => (this.defersClosing() ? socket : end(...args));
    socket.destroy = (error?: Error, ...rest: unknown[]) =>
      this.defersClosing(error) ? socket : destroy(error, ...rest);
  }

  /** Half of a request can never be read to its end, so its reader must hear of the hang-up. */
  private get isNeeded(): boolean {
    return [...this.exchanges].some(({ request }) => request.complete);
  }

  keepOpenFor(exchange: Exchange): () => void {
    this.exchanges.add(exchange);
    if (this.hangUp) exchange.onHangUp();
    return () => {
      this.exchanges.delete(exchange);
      if (this.hangUp) this.socket.destroy(this.hangUp.error);
    };
  }

  /** Only for the client's doing. If the server or the app closes a connection, it closes. */
  private defersClosing(error?: NodeJS.ErrnoException): boolean {
    if (!this.isNeeded) return false;
    if (this.hangUp) return true;
    if (!this.socket.readableEnded && !error?.syscall) return false;
    this.hangUp = { error };
    this.discardWrites();
    for (const { onHangUp } of this.exchanges) onHangUp();
    return true;
  }

  /** Each write waits for a turn of the event loop, which an endless stream would otherwise block. */
  private discardWrites(): void {
    const { socket } = this;
    const drainSoon = (callback?: () => void): void =>
      void setImmediate(() => {
        callback?.();
        if (!socket.destroyed) socket.emit('drain');
      });
    Object.defineProperty(socket, 'writable', { get: () => !socket.destroyed, set: () => true });
    socket.write = (...args: unknown[]) => {
      drainSoon(args.find((arg) => typeof arg === 'function') as (() => void) | undefined);
      return false;
    };
    drainSoon();
  }
}
