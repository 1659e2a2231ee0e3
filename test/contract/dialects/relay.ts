import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DatabaseAddress } from '../../support/index.js';

/** The link to a loopback database. It shows what the app sends, and can be made slow. */
export class Relay implements DatabaseAddress {
  url = '';
  /** All that the app has sent to the server. */
  sent = '';
  /** From the server to the app, over all connections together. */
  bytesPerSecond = Infinity;
  private busyUntil = 0;
  private readonly server = createServer({ noDelay: true }, (app) => this.join(app));

  constructor(private readonly database: DatabaseAddress) {}

  get name() {
    return this.database.name;
  }

  async start(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    const url = new URL(this.database.url);
    url.port = String((this.server.address() as AddressInfo).port);
    this.url = url.href;
    return this;
  }

  /** Close the app first. */
  async close(): Promise<void> {
    await once(this.server.close(), 'close');
  }

  private join(app: Socket): void {
    const port = Number(new URL(this.database.url).port);
    const server = connect({ host: '127.0.0.1', port, noDelay: true });
    app.on('data', (packet) => (this.sent += packet.toString('latin1')));
    const ignoreCuts = () => undefined;
    pipeline(app, server, ignoreCuts);
    pipeline(server, (packets) => this.slowDown(packets), app, ignoreCuts);
  }

  private async *slowDown(packets: AsyncIterable<Buffer>) {
    for await (const packet of packets) {
      const now = performance.now();
      this.busyUntil = Math.max(this.busyUntil, now) + (packet.length / this.bytesPerSecond) * 1000;
      if (this.busyUntil > now) await sleep(this.busyUntil - now);
      yield packet;
    }
  }
}
