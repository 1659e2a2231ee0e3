import type { Socket } from 'node:net';

/** One of an app's connections, as it passes through a wire tap. */
export class Link {
  private delayed?: (() => unknown)[];

  constructor(
    readonly app: Socket,
    readonly server: Socket,
  ) {
    for (const [socket, other] of [
      [app, server],
      [server, app],
    ]) {
      socket.on('error', () => socket.destroy());
      for (const event of ['end', 'close']) socket.on(event, () => this.pass(() => other.end()));
    }
  }

  send(to: Socket, packet: Buffer): void {
    this.pass(() => to.write(packet));
  }

  /** From now on neither side hears anything of the other, not even that it has closed. */
  pause(): void {
    this.delayed ??= [];
  }

  /** Delivers all that was sent meanwhile. */
  resume(): void {
    const { delayed = [] } = this;
    this.delayed = undefined;
    for (const deliver of delayed) deliver();
  }

  cut(): void {
    this.app.destroy();
    this.server.destroy();
  }

  private pass(deliver: () => unknown): void {
    if (this.delayed) this.delayed.push(deliver);
    else deliver();
  }
}
