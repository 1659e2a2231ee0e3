import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { DatabaseAddress } from '../support/database.js';
import { deferred } from '../support/gates.js';
import type { CutMoment } from '../support/proxy.js';
import { Link } from './link.js';

/** What only the connection for leases sends. */
export const CLAIM = /INSERT[^;(]*idempotency_lease/;
export const COMMIT = /COMMIT\b/;

export interface Trap {
  statement: RegExp;
  moment: CutMoment;
  /** Only on the connection that has carried this text. */
  following?: string;
}

interface ArmedTrap extends Trap {
  link?: Link;
  /** What it catches is paused, not lost. */
  delays: boolean;
  spring(link: Link): void;
}

/** Stands between one app and its database, and stops a connection at a chosen statement. */
export class WireTap implements DatabaseAddress {
  url = '';
  /** The connection that sent the latest claim. */
  leaseLink?: Link;
  private isPaused = false;
  private readonly traps = new Set<ArmedTrap>();
  private readonly links = new Set<Link>();
  // Half open, or the app would get an answer to its closing from a link that is silent.
  private readonly server = createServer({ noDelay: true, allowHalfOpen: true }, (app) =>
    this.relay(app),
  );

  /** Change `upstream` to move the address to another server, as a failover does. */
  constructor(public upstream: DatabaseAddress) {}

  get name() {
    return this.upstream.name;
  }

  async start(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    const url = new URL(this.upstream.url);
    url.port = String((this.server.address() as AddressInfo).port);
    this.url = url.href;
    return this;
  }

  /** Resolves once a connection hangs at that statement, with the function that cuts it. */
  async arm(trap: Trap): Promise<() => void> {
    const link = await this.set(trap, false);
    return () => void link.app.destroy();
  }

  /** Resolves with the connection once it is paused, just `before` or `during` that statement. */
  delay(trap: Trap): Promise<Link> {
    return this.set(trap, true);
  }

  disarm(following: Trap['following']): void {
    for (const trap of this.traps) if (trap.following === following) this.traps.delete(trap);
  }

  cutAll(): void {
    for (const link of this.links) link.cut();
  }

  /** As when the network is gone: new connections hang too, and nobody is told. */
  pauseAll(): void {
    this.isPaused = true;
    for (const link of this.links) link.pause();
  }

  resumeAll(): void {
    this.isPaused = false;
    for (const link of this.links) link.resume();
  }

  async close(): Promise<void> {
    this.cutAll();
    await once(this.server.close(), 'close');
  }

  private set(trap: Trap, delays: boolean): Promise<Link> {
    const { promise, resolve } = deferred<Link>();
    this.traps.add({ ...trap, delays, spring: resolve });
    return promise;
  }

  private relay(app: Socket): void {
    const port = Number(new URL(this.upstream.url).port);
    const server = connect({ host: '127.0.0.1', port, noDelay: true });
    const link = new Link(app, server);
    this.links.add(link);
    if (this.isPaused) link.pause();
    for (const socket of [app, server]) {
      socket.on('close', () => app.destroyed && server.destroyed && this.links.delete(link));
    }

    let caught: ArmedTrap | undefined;
    server.on('data', (packet) => (caught ? caught.spring(link) : link.send(app, packet)));
    app.on('data', (packet) => {
      if (caught) return;
      const text = packet.toString('latin1');
      if (CLAIM.test(text)) this.leaseLink = link;
      const trap = this.trapFor(link, text);
      if (!trap) return link.send(server, packet);

      if (trap.moment !== 'before') link.send(server, packet);
      if (trap.delays) {
        link.pause();
        if (trap.moment === 'before') link.send(server, packet);
      } else caught = trap;
      if (trap.moment !== 'after') trap.spring(link);
    });
  }

  private trapFor(link: Link, text: string): ArmedTrap | undefined {
    for (const trap of this.traps) {
      if (text.includes(trap.following ?? '')) trap.link = link;
      if (trap.link !== link || !trap.statement.test(text)) continue;
      this.traps.delete(trap);
      return trap;
    }
    return undefined;
  }
}
