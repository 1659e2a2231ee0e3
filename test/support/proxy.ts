import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { DatabaseAddress } from './database.js';
import { deferred } from './gates.js';
import type { DatabaseName } from './targets.js';

/**
 * - `before`: the server never receives the packet.
 * - `during`: it does, but the client is cut off without waiting.
 * - `after`: the server answers, and the answer is lost.
 */
export type CutMoment = 'before' | 'during' | 'after';

interface Cut {
  pattern: RegExp;
  moment: CutMoment;
  done: () => void;
}

/** Stands between an app and a loopback server. Give it to the app in place of the database. */
export class TcpProxy implements DatabaseAddress {
  readonly name: DatabaseName;
  url = '';
  /** How many bytes it has passed on, and how many packets it has dropped in silence. */
  bytes = 0;
  dropped = 0;
  private readonly silent = new WeakSet<Socket>();
  private silencesNew = false;
  private readonly sockets = new Set<Socket>();
  private readonly cuts: Cut[] = [];
  private readonly server = createServer({ noDelay: true }, (client) => this.relay(client));

  constructor(private readonly upstream: { name?: DatabaseName; url: string }) {
    this.name = upstream.name!;
  }

  async start(port = 0): Promise<this> {
    await once(this.server.listen(port, '127.0.0.1'), 'listening');
    const url = new URL(this.upstream.url);
    url.hostname = '127.0.0.1';
    url.port = String((this.server.address() as AddressInfo).port);
    this.url = url.href;
    return this;
  }

  /** Cuts the next connection whose client sends a matching packet, and then resolves. */
  cut(pattern: RegExp, moment: CutMoment = 'before'): Promise<void> {
    const { promise, resolve } = deferred();
    this.cuts.push({ pattern, moment, done: resolve });
    return promise;
  }

  /** The open connections pass on nothing more, not even their end. With `later`, neither do new ones. */
  silence({ later = false } = {}): void {
    for (const socket of this.sockets) this.mute(socket);
    this.silencesNew = later;
  }

  cutAll(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  async close(): Promise<void> {
    this.cutAll();
    await once(this.server.close(), 'close');
  }

  private mute(socket: Socket): void {
    this.silent.add(socket);
    socket.allowHalfOpen = true;
  }

  private relay(client: Socket): void {
    const { hostname, port } = new URL(this.upstream.url);
    const server = connect({ host: hostname, port: Number(port), noDelay: true });
    for (const [socket, other] of [
      [client, server],
      [server, client],
    ]) {
      this.sockets.add(socket);
      socket.on('error', () => socket.destroy());
      socket.on('close', () => {
        this.sockets.delete(socket);
        if (!this.silent.has(client)) other.end();
      });
    }

    let awaitingAnswer: Cut | undefined;
    const sever = (cut: Cut) => {
      client.destroy();
      cut.done();
    };
    if (this.silencesNew) this.mute(client);
    const passes = (packet: Buffer) => {
      if (this.silent.has(client)) this.dropped++;
      else this.bytes += packet.length;
      return !this.silent.has(client);
    };
    server.on('data', (packet) => {
      if (!passes(packet)) return;
      if (awaitingAnswer) sever(awaitingAnswer);
      else client.write(packet);
    });
    client.on('data', (packet) => {
      if (!passes(packet)) return;
      const index = this.cuts.findIndex(({ pattern }) => pattern.test(packet.toString('latin1')));
      const [cut] = index < 0 ? [] : this.cuts.splice(index, 1);
      if (cut?.moment !== 'before') server.write(packet);
      if (cut?.moment === 'after') awaitingAnswer = cut;
      else if (cut) sever(cut);
    });
  }
}

/** `upstream` is a database, or anything else with a URL, such as an app. */
export function startProxy(upstream: { name?: DatabaseName; url: string }): Promise<TcpProxy> {
  return new TcpProxy(upstream).start();
}
