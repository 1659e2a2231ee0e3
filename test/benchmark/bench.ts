import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createDatabase, type TestDatabase } from '../support/database.js';
import { requireProgram } from '../support/programs.js';
import { Daemon, freePort } from '../support/servers/daemon.js';
import { type ServerName, startServer } from '../support/servers/database-servers.js';
import type { Setup } from './shop.js';
import { startSubject, type Subject } from './subject.js';

/** Everything that one scenario starts, on loopback, and stops again at its end. */
export class Bench {
  private readonly servers = new Map<string, string>();
  private readonly stops: (() => Promise<unknown>)[] = [];

  /** On a server with its vendor's settings for flushing to disk. */
  async database(name: ServerName = 'postgres'): Promise<TestDatabase> {
    if (!this.servers.has(name)) {
      const server = await startServer(name, { durable: true });
      this.stops.push(() => server.stop());
      this.servers.set(name, server.url);
    }
    return createDatabase(name, this.servers.get(name));
  }

  async subject(setup: Setup, database?: TestDatabase): Promise<Subject> {
    const subject = await startSubject(database ?? (await this.database()), setup);
    this.stops.push(() => subject.app.kill());
    return subject;
  }

  /** Flushes each write, as the databases do. It starts with that many keys. */
  async redis(keys = 0): Promise<string> {
    const [daemon, port] = [new Daemon(), String(await freePort())];
    const command = (...words: string[]) =>
      promisify(execFile)(requireProgram('redis-cli'), ['-e', '-p', port, ...words]);
    this.stops.push(() => daemon.stop());
    await daemon.start({
      program: requireProgram('redis-server'),
      args: [
        ...['--bind', '127.0.0.1', '--port', port, '--save', ''],
        ...['--appendonly', 'yes', '--appendfsync', 'always', '--enable-debug-command', 'local'],
      ],
      ready: () => command('PING'),
    });
    await command('DEBUG', 'POPULATE', String(keys), 'record', '200');
    return `redis://127.0.0.1:${port}`;
  }

  async close(): Promise<void> {
    for (const stop of this.stops.reverse()) await stop();
  }
}
