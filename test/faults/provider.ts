import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { ChargeRequest } from './payments.js';

export interface Charge {
  instruction: string;
  /** Epoch milliseconds. */
  time: number;
}

/** The system that `external` routes and effects call. No rollback reaches its books. */
export class Provider {
  url = '';
  readonly charges: Charge[] = [];
  private readonly keys = new Set<string>();
  private readonly server = createServer((request, response) => {
    if (request.method === 'GET') {
      const isBooked = this.charges.some(({ instruction }) => `/${instruction}` === request.url);
      return void response.end(String(isBooked));
    }
    this.charge(request).then(
      () => response.end(),
      () => response.destroy(),
    );
  });

  async start(): Promise<void> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private async charge(request: IncomingMessage): Promise<void> {
    const { instruction, key, deadline = Infinity } = (await json(request)) as ChargeRequest;
    if (Date.now() > deadline) throw new Error('It came too late.');
    if (key !== undefined) {
      if (this.keys.has(key)) return;
      this.keys.add(key);
    }
    this.charges.push({ instruction, time: Date.now() });
  }
}
